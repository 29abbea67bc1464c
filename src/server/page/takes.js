// The transcripts of this visit, one for each recording, and their downloads.

import { post } from "./connection.js";
import { $, setProblem } from "./ui.js";

const takes = [];

export function addTake(name, stream) {
  takes.push({ name, stream });
  $("takes").add(new Option(name, "", true, true));
  $("takes").hidden = takes.length < 2;
  $("downloads").hidden = false;
}

export function setUpDownloads() {
  for (const button of $("downloads").querySelectorAll("button")) {
    button.onclick = () =>
      download(takes[$("takes").selectedIndex], button.value).catch(({ message }) =>
        setProblem(`The server did not make the subtitles (${message}). Text needs no server.`),
      );
  }
}

async function download({ name, stream: { segments, duration } }, format) {
  const text =
    format === "txt"
      ? segments.map(({ text, speaker }) => text && `${speaker ? `${speaker}: ` : ""}${text}\n`).join("")
      : await post("v1/subtitles", { format, duration, segments });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text]));
  link.download = `${name.replace(/\.[a-z]\w*$/i, "")}.${format}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
