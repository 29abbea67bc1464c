// The captions on the screen. Only finals are in the live region, so that a screen reader says each
// word once.

import { $ } from "./ui.js";

const MOST_LINES = 500;
const QUIET_MS = 6000;

const [view, finals, stable, provisional] = ["captions", "finals", "stable", "provisional"].map($);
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
export function show({ type, text, stable: settled }) {
  const words = type === "partial" ? text.split(" ") : [];
  stable.textContent = words.slice(0, settled).join(" ");
  provisional.textContent = words.slice(settled).join(" ");
  if (type === "final" && text) append("p", text);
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

function append(tag, text) {
  const line = document.createElement(tag);
  line.appendChild(document.createElement("span")).textContent = text;
  finals.append(line);
  if (finals.childElementCount > MOST_LINES) finals.firstChild.remove();
}

function scroll() {
  if (isFollowing) view.scrollTop = view.scrollHeight;
}
