// The buttons that download a transcript.

import * as captions from "./captions.js";
import { messageOf, part, setProblem } from "./ui.js";

const KEPT_MS = 60_000;

/**
 * @param {string} name
 * @param {Blob} content
 */
export function save(name, content) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEPT_MS);
}

/**
 * Returns the captions as plain text, for which no server is needed.
 * @param {string} unfinished The words after the last final.
 */
export function textOnScreen(unfinished = "") {
  const said = captions.all().filter(({ text }) => text);
  const lines = said.map(({ text, name }) => (name ? `${name}: ${text}\n` : `${text}\n`));
  return lines.join("") + (unfinished && `${unfinished}\n`);
}

/**
 * @param {() => string} name Returns the file's name without its extension.
 * @param {(extension: string) => Promise<string>} render
 */
export function setUpDownloads(name, render) {
  for (const button of part("downloads").querySelectorAll("button")) {
    button.onclick = async () => {
      setProblem("download");
      try {
        const file = `${name()}.${button.value}`;
        save(file, new Blob([await render(button.value)]));
      } catch (error) {
        setProblem("download", `${messageOf(error)} Only the text can be downloaded now.`);
      }
    };
  }
}
