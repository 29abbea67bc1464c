// The captions on the screen. Only finals are in the live region, so that a screen reader says each
// word once.

/** @import { PartialText } from "./types.js" */

import { keepPlace } from "./scroll.js";
import { part, setText } from "./ui.js";

const COLOURS = 6;
const ABBREVIATION = /^(\p{L}|\d+|Mrs?|Ms|Dr|St|Prof)\.$/u;

/**
 * One final. Lines with the same `voice` have the same speaker, who is called `name`.
 * @typedef {{text: string, voice?: string, name?: string}} Caption
 */

/** @type {(Caption & {element: HTMLElement})[]} */
let lines = [];
/** @type {Map<string, number>} */
const colours = new Map();
let hasWordElements = false;

/** From now on each word is an element, which can be clicked. */
export function makeWordsClickable() {
  hasWordElements = true;
}

/**
 * Returns the line's index.
 * @param {Caption} caption
 */
export function append(caption) {
  const element = document.createElement("p");
  element.dir = "auto";
  element.dataset.line = String(lines.length);
  lines.push({ ...caption, element });
  draw(lines.length - 1);
  part("finals").append(element);
  return lines.length - 1;
}

/**
 * @param {number} index
 * @param {string} text
 */
export function rewrite(index, text) {
  lines[index].text = text;
  draw(index);
  // The next line needs its speaker's name if this one has become empty.
  const next = lines.findIndex((line, at) => at > index && line.text);
  if (next >= 0) draw(next);
}

/**
 * @param {string} voice
 * @param {string} name
 */
export function rename(voice, name) {
  lines.forEach((line, index) => {
    if (line.voice !== voice) return;
    line.name = name;
    if (line.element.querySelector("b")) draw(index);
  });
}

/** @param {PartialText | null} partial */
export function showPartial(partial) {
  const [words, stable] = [wordsOf(partial?.text ?? ""), partial?.stable ?? 0];
  const spaced = words.map((word) => word.text + word.after);
  setText("stable", spaced.slice(0, stable).join(""));
  setText("provisional", spaced.slice(stable).join(""));
  keepPlace();
}

export function clear() {
  lines = [];
  part("finals").replaceChildren();
  showPartial(null);
}

/** @returns {Caption[]} */
export function all() {
  return lines;
}

/**
 * @param {number} line
 * @param {number} word
 */
export function wordElement(line, word) {
  return lines[line]?.element.querySelector(`[data-word="${word}"]`);
}

/**
 * Returns each word with the space after it. A sentence begins a line.
 * @param {string} text
 */
function wordsOf(text) {
  return [...text.matchAll(/([^ \n]+)([ \n]*)/g)].map(([, word, space]) => {
    const endsSentence = /[.?!…]["”»)]?$/.test(word) && !ABBREVIATION.test(word);
    return { text: word, after: space === " " && endsSentence ? "\n" : space };
  });
}

/** @param {number} index */
function draw(index) {
  const { text, voice, name, element } = lines[index];
  const content = document.createElement("span");
  if (voice) {
    if (!colours.has(voice)) colours.set(voice, colours.size % COLOURS);
    element.dataset.colour = String(colours.get(voice));
    let before = index - 1;
    while (before >= 0 && !lines[before].text) before -= 1;
    if (text && lines[before]?.voice !== voice) {
      content.appendChild(document.createElement("b")).textContent = `${name}: `;
    }
  }
  for (const [at, word] of wordsOf(text).entries()) {
    content.append(hasWordElements ? clickable(word.text, at) : word.text, word.after);
  }
  content.normalize();
  element.replaceChildren(...(text ? [content] : []));
  keepPlace();
}

/**
 * @param {string} word
 * @param {number} index
 */
function clickable(word, index) {
  const element = document.createElement("span");
  element.dataset.word = String(index);
  element.textContent = word;
  return element;
}
