// A room's last lines on a transparent page, for a browser source in OBS.

import { afterPause, setProblem } from "./ui.js";
import { follow, forget } from "./viewer.js";

/** After this long without new words, the lines are cleared for good. */
const QUIET_MS = 6000;

/**
 * @param {string} value
 * @param {number} least
 * @param {number} most
 */
const isWithin = (value, least, most) => Number(value) >= least && Number(value) <= most;

/**
 * An address cannot hold a `#`, so hexadecimal digits need none.
 * @param {string} value
 */
const colour = (value) => [value, `#${value}`].find((text) => CSS.supports("color", text));

/**
 * Each parameter's variable in the style sheet, how its value is read, and what that must be.
 * @type {Record<string, [string, (value: string) => string | false | undefined, string]>}
 */
const PARAMETERS = {
  size: ["--size", (value) => isWithin(value, 8, 400) && `${Number(value)}px`, "8 to 400 pixels"],
  lines: ["--lines", (value) => /^([1-9]|10)$/.test(value) && value, "1 to 10"],
  color: ["--text", colour, "a colour such as yellow or ffcc00"],
  background: ["--box", colour, "a colour such as transparent or 000000cc"],
};

/**
 * @param {string} room
 * @param {URLSearchParams} query
 */
export function setUpOverlay(room, query) {
  document.title = `${room} · sayso overlay`;
  const clearLater = afterPause(forget, QUIET_MS);
  follow(room, false, (event) => {
    if ((event.type === "partial" || event.type === "final") && event.text) clearLater();
  });
  for (const [given, value] of query) {
    const name = given.toLowerCase().replace("colour", "color");
    if (!Object.hasOwn(PARAMETERS, name)) continue;
    const [variable, read, expected] = PARAMETERS[name];
    const style = read(value.trim().replace(/px$/i, ""));
    if (style) document.documentElement.style.setProperty(variable, style);
    else setProblem(name, `In the address, ${given} is “${value}”, but must be ${expected}.`);
  }
}
