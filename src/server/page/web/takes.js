// The list of the speaker's transcripts, and the one of them that is on the screen.

/** @import { Segment, ServerEvent } from "./types.js" */

import * as captions from "./captions.js";
import { address, request } from "./connection.js";
import { save, setUpDownloads, textOnScreen } from "./downloads.js";
import { closeEditor, editTake } from "./editor.js";
import { secondsOf, wavFile } from "./kept-audio.js";
import { followEnd } from "./scroll.js";
import { deleteSettings, deleteTakes, readTakes } from "./store.js";
import { Take } from "./take.js";
import { clock, element, messageOf, part, setProblem, setStatus, setText } from "./ui.js";

const list = element("takes", HTMLSelectElement);

/** @type {Take[]} */
const takes = [];
/** @type {Take | undefined} */
let shown;

export function shownTake() {
  return shown;
}

export async function setUpTakes() {
  captions.makeWordsClickable();
  for (const record of await readTakes()) addToList(new Take(record));
  await show(takes.at(-1));
  list.onchange = () => {
    setStatus("");
    show(takes[list.selectedIndex]);
  };
  setUpDownloads(fileName, render);
  part("save-audio").onclick = () => {
    if (shown?.leftover) save(`${fileName()}.wav`, wavFile(shown.leftover));
  };
  part("delete").onclick = () => {
    if (!shown || !confirm(`Delete “${shown.record.name}” from this browser?`)) return;
    setStatus("Deleted");
    remove(shown);
    part("listen").focus();
  };
  part("delete-all").onclick = async () => {
    if (!confirm("Delete all transcripts and settings from this browser?")) return;
    await deleteTakes();
    deleteSettings();
    location.reload();
  };
}

/**
 * Puts a new take on the screen, unless it is there already.
 * @param {Take} take
 */
export function begin(take) {
  if (takes.includes(take)) return;
  addToList(take);
  take.store();
  draw(take);
}

/**
 * Takes a partial or a final of the take that is on the screen.
 * @param {Take} take
 * @param {ServerEvent} event
 */
export function receive(take, event) {
  if (event.type === "partial") {
    take.setUnfinished(event);
    captions.showPartial(event);
  } else if (event.type === "final") {
    take.add(event);
    appendLine(take, event);
    captions.showPartial(null);
  }
  if (part("downloads").hidden) showControls();
}

/**
 * Stores a take whose recording has ended. One that holds nothing is dropped.
 * @param {Take} take
 */
export async function finish(take) {
  if (!takes.includes(take)) return;
  if (!take.hasWords && !take.leftover) return remove(take);
  captions.showPartial(take.record.unfinished);
  showControls();
  await take.store();
}

/** Sends the corrections that any room lacks. */
export async function sendCorrections() {
  const onDropped = () =>
    setProblem("dropped", "The change is saved here, but the room no longer holds that line.");
  try {
    for (const take of [...takes]) await take.sendCorrections(onDropped);
    setProblem("corrections");
  } catch (error) {
    setProblem("corrections", `${messageOf(error)} Viewers will get the correction later.`);
  }
}

/** @param {Take} take */
function addToList(take) {
  const { name, created } = take.record;
  const time = new Date(created).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
  takes.push(take);
  list.add(new Option(`${name}, ${time}`));
}

/** @param {Take} take */
async function remove(take) {
  const index = takes.indexOf(take);
  takes.splice(index, 1);
  list.remove(index);
  await take.delete();
  await show(takes.at(-1));
}

/** @param {Take | undefined} take */
async function show(take) {
  const before = shown;
  await take?.load();
  // A recording may have begun meanwhile.
  if (shown === before) draw(take);
}

/** @param {Take | undefined} take */
function draw(take) {
  shown = take;
  closeEditor();
  captions.clear();
  if (take) {
    list.selectedIndex = takes.indexOf(take);
    for (const segment of take.segments) appendLine(take, segment);
    captions.showPartial(take.record.unfinished);
  }
  editTake(take, sendCorrections);
  followEnd();
  showControls();
}

/**
 * @param {Take} take
 * @param {Segment} segment
 */
function appendLine(take, { text, speaker }) {
  captions.append({ text, voice: speaker, name: take.nameOf(speaker) });
}

export function showControls() {
  const leftover = shown?.leftover;
  part("transcripts").hidden = takes.length === 0;
  part("downloads").hidden = part("how-to-correct").hidden = !shown?.hasWords;
  part("leftover").hidden = !leftover;
  if (leftover) {
    setText("leftover-length", `The last ${clock(secondsOf(leftover))} has not been transcribed.`);
  }
}

function fileName() {
  return shown?.record.name.replace(/\.[a-z]\w*$/i, "") ?? "";
}

/** @param {string} format */
async function render(format) {
  const content = { format, duration: shown?.record.duration, segments: shown?.forDownload() };
  const plain = textOnScreen(shown?.record.unfinished?.text);
  try {
    return await (await request("POST", address("v1/subtitles"), content)).text();
  } catch (error) {
    if (format === "txt") return plain;
    throw error;
  }
}
