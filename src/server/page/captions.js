// The captions on the screen. Only finals are in the live region, so that a screen reader says each
// word once.

import { $ } from "./ui.js";

const MOST_LINES = 500;
const COLOURS = 6;
const QUIET_MS = 6000;
const ABBREVIATION = /^(\p{L}|\d+|Mrs?|Ms|Dr|St|Prof)\.$/u;

const [view, finals, stable, provisional] = ["captions", "finals", "stable", "provisional"].map($);
const colours = new Map();
let isFollowing = true;
let quietTimer;

// Someone who has scrolled back to read is left there.
let lastTop = 0;
view.onscroll = () => {
  const isAtEnd = view.scrollHeight - view.scrollTop - view.clientHeight < 40;
  isFollowing = isAtEnd || (isFollowing && view.scrollTop >= lastTop);
  lastTop = view.scrollTop;
};
new ResizeObserver(scroll).observe(view);

/** Takes a `partial` or a `final`. */
export function show({ type, text, stable: settled, speaker }) {
  const words = text.split(" ").map(withBreak);
  const shown = type === "partial" ? words : [];
  stable.textContent = shown.slice(0, settled).join(" ");
  provisional.textContent = shown.slice(settled).join(" ");
  if (type === "final" && text) markSpeaker(append("p", words.join(" ")), speaker);
  view.classList.remove("quiet");
  clearTimeout(quietTimer);
  quietTimer = setTimeout(() => view.classList.add("quiet"), QUIET_MS);
  scroll();
}

export function showHeading(text) {
  $("hint").hidden = true;
  append("h2", text);
  isFollowing = true;
  scroll();
}

export function clearPartial() {
  stable.textContent = provisional.textContent = "";
}

export function clear() {
  finals.replaceChildren();
  clearPartial();
}

/** Each sentence begins a line. */
function withBreak(word, index, words) {
  const endsSentence = /[.?!…]["”»)]?$/.test(word) && !ABBREVIATION.test(word);
  return endsSentence && index + 1 < words.length ? `${word}\n` : word;
}

function append(tag, text) {
  const line = document.createElement(tag);
  line.appendChild(document.createElement("span")).textContent = text;
  finals.append(line);
  if (finals.childElementCount > MOST_LINES) finals.firstChild.remove();
  return line;
}

/** Gives a line its speaker's colour, and their label if the line before is somebody else's. */
function markSpeaker(line, speaker) {
  if (!speaker) return;
  if (!colours.has(speaker)) colours.set(speaker, colours.size % COLOURS);
  line.dataset.speaker = speaker;
  line.dataset.colour = colours.get(speaker);
  if (line.previousElementSibling?.dataset.speaker === speaker) return;
  const label = document.createElement("b");
  label.textContent = `${speaker}: `;
  line.firstChild.prepend(label);
}

function scroll() {
  if (isFollowing) view.scrollTop = view.scrollHeight;
}
