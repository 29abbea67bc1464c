// Follows a room for as long as the page is open.

/** @import { ServerEvent } from "./types.js" */

import * as captions from "./captions.js";
import {
  address,
  askForNewKey,
  converse,
  escaped,
  pause,
  Refused,
  request,
  roomKey,
} from "./connection.js";
import { setUpDownloads, textOnScreen } from "./downloads.js";
import { clearProblems, part, setProblem, setStatus, setText } from "./ui.js";
import { keepAwake } from "./view.js";

/** Trying again would not mend these. */
const LASTING = ["bad_request", "unauthorized", "forbidden"];

/**
 * The last message that has come. What is on the screen stays even if the server has lost the talk.
 * @type {{talk?: string, after?: number}}
 */
let position = {};
/** @type {Map<string, number>} The index of each final's line, by its talk and its number. */
const lines = new Map();
/** @type {Map<string, string>} Speakers' names, by their recording and their label. */
const names = new Map();

/** @param {string} room */
export function setUpViewer(room) {
  document.title = `${room} · sayso captions`;
  setText("title", room);
  setText("hint", "The captions will appear here.");
  keepAwake();
  setUpDownloads(
    () => room,
    async (format) => {
      if (format === "txt") return textOnScreen();
      const response = await request("GET", address(`${pathOf(room)}/transcript`, { format }));
      const cues = await response.text();
      const talks = new Set([...lines.keys()].map((line) => line.split(" ")[0]));
      if (talks.size > 1 || !cues.includes("-->")) {
        setProblem("download", "The server has lost part of this talk. Only the text has it all.");
      }
      return cues;
    },
  );
  const start = () => follow(room, true, () => {});
  part("enter-key").onclick = async () => (await askForNewKey()) && start();
  start();
}

/**
 * @param {string} room
 * @param {boolean} isAttended Whether somebody can type a key, and wants the talk so far.
 * @param {(event: ServerEvent) => void} onShown
 */
export async function follow(room, isAttended, onShown) {
  clearProblems();
  part("enter-key").hidden = true;
  setStatus("Connecting…");
  for (;;) {
    const query = isAttended ? position : { history: false };
    const ending = await converse(pathOf(room), query, (event) => {
      show(event);
      onShown(event);
    });
    if (ending.type === "done") continue;
    const { code, message } = new Refused(ending);
    if (code === "unauthorized" && isAttended && (await askForNewKey())) continue;
    if (LASTING.includes(code)) {
      setStatus("Not connected");
      setProblem("room", message);
      part("enter-key").hidden = code === "bad_request";
      return;
    }
    const cause = code === "overloaded" ? "The server has all the viewers it can take." : message;
    setStatus(`${cause} Trying again…`, "lost");
    await pause();
  }
}

/** Empties the screen. Corrections of the finals that were on it are then ignored. */
export function forget() {
  lines.clear();
  captions.clear();
  part("downloads").hidden = true;
}

/** @param {string} room */
function pathOf(room) {
  return `v1/rooms/${escaped(roomKey(room))}`;
}

/** @param {ServerEvent} event */
function show(event) {
  if ("number" in event) position = { talk: event.talk, after: event.number };
  switch (event.type) {
    case "speaker":
      setStatus(
        event.present ? "Live" : "Waiting for the speaker",
        event.present ? "live" : "idle",
      );
      // The words of a speaker who has lost their connection stay until they are back.
      if (event.present) captions.showPartial(null);
      break;
    case "partial":
      captions.showPartial(event);
      break;
    case "final": {
      // Replicas that share no folder have different talks, and each starts again from its first final.
      if (lines.has(`${event.talk} ${event.number}`)) break;
      const voice = event.speaker && `${event.recording} ${event.speaker}`;
      const name = names.get(voice ?? "") || event.speaker;
      lines.set(
        `${event.talk} ${event.number}`,
        captions.append({ text: event.text, voice, name }),
      );
      captions.showPartial(null);
      if (event.text) part("downloads").hidden = false;
      break;
    }
    case "correction": {
      const line = lines.get(`${event.talk} ${event.replaces}`);
      if (line !== undefined) captions.rewrite(line, event.text);
      break;
    }
    case "speaker_name": {
      const voice = `${event.recording} ${event.speaker}`;
      names.set(voice, event.name);
      captions.rename(voice, event.name || event.speaker);
      break;
    }
    case "cleared":
      forget();
      break;
  }
}
