// Choosing a word of the transcript, to correct it, to name its speaker, or to hear it.

/** @import { Take } from "./take.js" */

import * as captions from "./captions.js";
import { element, part, setProblem, setText } from "./ui.js";

/** Playing begins this long before a word, and ends this long after its line. */
const MARGIN_SECONDS = 0.2;

const [view, form] = [part("captions"), element("editor", HTMLFormElement)];
const [wordField, nameField] = ["word", "speaker-name"].map((id) => element(id, HTMLInputElement));
const player = element("player", HTMLAudioElement);

/** @type {Take | undefined} */
let take;
/** @type {{line: number, word: number} | null} */
let chosen = null;
let playUntil = 0;

/**
 * @param {Take | undefined} shown The take that is on the screen from now on.
 * @param {() => void} onCorrected
 */
export function editTake(shown, onCorrected) {
  take = shown;
  URL.revokeObjectURL(player.src);
  if (take?.file) player.src = URL.createObjectURL(take.file);
  else player.removeAttribute("src");
  part("play").hidden = !take?.file;

  view.onclick = onClick;
  view.onkeydown = onKey;
  form.onkeydown = ({ key }) => {
    if (key === "Escape") leave();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    apply();
    leave();
    onCorrected();
  };
  part("close-editor").onclick = leave;
  part("play").onclick = () => (player.paused ? play() : player.pause());
  player.onplay = player.onpause = () => setText("play", player.paused ? "Play" : "Pause");
  player.ontimeupdate = () => player.currentTime > playUntil && player.pause();
}

export function closeEditor() {
  view.querySelector(".chosen")?.classList.remove("chosen");
  [chosen, form.hidden] = [null, true];
  player.pause();
  setProblem("play");
}

function leave() {
  closeEditor();
  view.focus();
}

/** @param {MouseEvent} event */
function onClick({ target }) {
  if (!(target instanceof HTMLElement) || getSelection()?.type === "Range") return;
  const [line, isName] = [target.closest("p")?.dataset.line, target.matches("b")];
  if (line === undefined || !(isName || target.dataset.word)) return;
  choose(Number(line), Number(target.dataset.word ?? 0));
  if (!isName && take?.file) play();
  else edit(isName ? nameField : wordField);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "ArrowLeft") move(-1);
  else if (event.key === "ArrowRight") move(1);
  else if (event.key === "Escape") closeEditor();
  else if (event.key === "Enter" && chosen) edit(wordField);
  else return;
  event.preventDefault();
}

/** @param {HTMLInputElement} field */
function edit(field) {
  field.focus();
  field.select();
}

/**
 * Chooses the next word or the one before. The first to be chosen is the last that is in view.
 * @param {1 | -1} step
 */
function move(step) {
  const segments = take?.segments ?? [];
  if (!chosen) {
    const { bottom } = view.getBoundingClientRect();
    const isInView = (/** @type {number} */ line) =>
      (captions.wordElement(line, 0)?.getBoundingClientRect().top ?? bottom) < bottom;
    const line = segments.findLastIndex((_, index) => isInView(index));
    if (line >= 0) choose(line, step > 0 ? 0 : segments[line].words.length - 1);
    return;
  }
  let { line, word } = chosen;
  word += step;
  while (segments[line] && !segments[line].words[word]) {
    line += step;
    word = step > 0 ? 0 : (segments[line]?.words.length ?? 0) - 1;
  }
  if (segments[line]) choose(line, word);
}

/**
 * @param {number} line
 * @param {number} word
 */
function choose(line, word) {
  const segment = take?.segments[line];
  if (!take || !segment?.words[word]) return;
  closeEditor();
  [chosen, form.hidden] = [{ line, word }, false];
  wordField.value = segment.words[word].word;
  nameField.value = take.nameOf(segment.speaker) ?? "";
  part("speaker-field").hidden = !segment.speaker;
  setText("chosen-word", wordField.value);
  captions.wordElement(line, word)?.classList.add("chosen");
  // The form has made the view smaller, and the view first goes back to its place.
  requestAnimationFrame(() =>
    setTimeout(() => view.querySelector(".chosen")?.scrollIntoView({ block: "nearest" })),
  );
}

function apply() {
  if (!take || !chosen) return;
  const segment = take.segments[chosen.line];
  if (wordField.value.trim() !== segment.words[chosen.word].word) {
    take.correct(chosen.line, chosen.word, wordField.value);
    captions.rewrite(chosen.line, segment.text);
  }
  const name = nameField.value.replace(/\p{Cc}/gu, " ").trim();
  if (segment.speaker && name !== take.nameOf(segment.speaker)) {
    take.rename(segment.speaker, name);
    captions.rename(segment.speaker, name || segment.speaker);
  }
}

/** Plays from the chosen word to the end of its line. */
function play() {
  if (!take || !chosen) return;
  const segment = take.segments[chosen.line];
  playUntil = segment.end + MARGIN_SECONDS;
  player.currentTime = Math.max(segment.words[chosen.word].start - MARGIN_SECONDS, 0);
  player.play().catch(({ name }) => {
    if (name !== "AbortError") setProblem("play", "This browser cannot play that kind of file.");
  });
}
