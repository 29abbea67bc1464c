// Keeps the reader's place: at the live end, or at the sentence that they have scrolled back to.

import { part } from "./ui.js";

const NEAR_END_PX = 40;

const [view, lines, toLive] = [part("captions"), part("finals"), part("to-live")];

/**
 * The line at the top of the view, the share of it that is above that, and the scroll position that
 * this came to. It is null while the view follows the end.
 * @type {{line: HTMLElement, share: number, top: number} | null}
 */
let place = null;
let [lastTop, lastShape, frame] = [0, "", 0];

/** When this changes, the text has been laid out anew. */
const shape = () => `${view.clientWidth} ${view.clientHeight} ${getComputedStyle(view).fontSize}`;

function placeAtTop() {
  const all = /** @type {HTMLCollectionOf<HTMLElement>} */ (lines.children);
  const top = view.scrollTop;
  let [first, last] = [0, all.length - 1];
  while (first < last) {
    const middle = Math.floor((first + last) / 2);
    if (all[middle].offsetTop + all[middle].offsetHeight > top) last = middle;
    else first = middle + 1;
  }
  const line = all.item(first);
  return line && { line, share: (top - line.offsetTop) / (line.offsetHeight || 1), top };
}

function restore() {
  cancelAnimationFrame(frame);
  frame = 0;
  if (place && !place.line.isConnected) place = null;
  const top = place ? place.line.offsetTop + place.share * place.line.offsetHeight : 0;
  // Setting the position without need would stop a finger's swipe.
  if (!place) view.scrollTop = view.scrollHeight;
  else if (Math.abs(top - place.top) >= 1) view.scrollTop = place.top = top;
  [lastTop, lastShape] = [view.scrollTop, shape()];
  toLive.hidden = !place;
}

view.onscroll = () => {
  // The browser also scrolls by itself when the view changes its shape.
  if (shape() !== lastShape) return restore();
  if (view.scrollTop === lastTop) return;
  const isAtEnd = view.scrollHeight - view.scrollTop - view.clientHeight < NEAR_END_PX;
  if (isAtEnd) place = null;
  else if (place || view.scrollTop < lastTop) place = placeAtTop();
  lastTop = view.scrollTop;
  toLive.hidden = !place;
};
new ResizeObserver(restore).observe(view);

toLive.onclick = () => {
  followEnd();
  view.focus();
};

/** Call this after any change to the text or its size. Many calls cost one layout. */
export function keepPlace() {
  frame ||= requestAnimationFrame(restore);
}

export function followEnd() {
  place = null;
  keepPlace();
}
