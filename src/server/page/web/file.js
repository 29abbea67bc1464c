// Sends a file to the server, which decodes it as the command line does.

/** @import { Take } from "./take.js" */
/** @import { Ending, ServerEvent } from "./types.js" */

import {
  address,
  authorization,
  Refused,
  request,
  SILENCE_MS,
  STOPPED,
  UNREACHABLE,
} from "./connection.js";
import { loadOffer } from "./offer.js";
import { phrases } from "./phrases.js";
import * as takes from "./takes.js";
import { afterPause, clock, element, setProblem, setStatus, setText } from "./ui.js";

/** After this long without progress, the server is asked whether it is still there. */
const SENDING_CHECK_MS = 1500;

const bar = element("progress", HTMLProgressElement);

/**
 * @param {Take} take
 * @param {File} file
 * @param {number} maxBytes
 * @param {AbortSignal} stopped
 */
export async function transcribeFile(take, file, maxBytes, stopped) {
  if (file.size > maxBytes) {
    const most = `${(maxBytes / 1e6).toLocaleString()} MB`;
    throw new Error(`${file.name} is over this server's ${most}. Give it to sayso transcribe.`);
  }
  take.file = file;
  const form = new FormData();
  form.append("phrases", phrases.join("\n"));
  form.append("file", file);
  const url = address("page/file", { ...take.record.options, recording: take.record.id });
  await request("GET", url);
  setStatus(`Sending ${file.name}`, "live");
  showProgress(0, "");
  bar.hidden = false;
  const onSent = (/** @type {number} */ share) =>
    showProgress(share, `${Math.round(100 * share)}%`);
  const ending = await upload(url, form, onSent, (event) => receive(take, event), stopped);
  bar.hidden = true;
  showProgress(0, "");
  if (ending.type === "done") return;
  throw ending.code === "bad_audio"
    ? new Error(`${file.name} cannot be read: ${ending.message}.`)
    : new Refused(ending);
}

/**
 * @param {Take} take
 * @param {ServerEvent} event
 */
function receive(take, event) {
  const { record } = take;
  if (event.type === "measured") {
    record.duration = event.duration;
    takes.begin(take);
    setStatus(`Transcribing ${record.name}`, "live");
    setProblem("file", event.warnings.map((warning) => `${record.name}: ${warning}.`).join("\n"));
  }
  if (event.type === "measured" || event.type === "progress") {
    const heard = event.type === "progress" ? event.heard : 0;
    showProgress(heard / (record.duration || 1), `${clock(heard)} of ${clock(record.duration)}`);
  }
  takes.receive(take, event);
}

/**
 * @param {number} share
 * @param {string} text
 */
function showProgress(share, text) {
  bar.value = share;
  setText("progress-text", text);
}

/**
 * Gives each line of the reply to `onEvent`, and resolves with what has ended it. It does not use `fetch`,
 * which cannot tell how much has been sent.
 * @param {URL} url
 * @param {FormData} form
 * @param {(share: number) => void} onSent
 * @param {(event: ServerEvent) => void} onEvent
 * @param {AbortSignal} stopped
 * @returns {Promise<Ending>}
 */
function upload(url, form, onSent, onEvent, stopped) {
  if (stopped.aborted) return Promise.resolve(STOPPED);
  const sender = new XMLHttpRequest();
  /** @type {Ending} */
  let ending = UNREACHABLE;
  let [sent, read] = [0, 0];
  // Only the reply has heartbeats. A slow line can show no progress for long while a file is sent.
  const watch = afterPause(() => sender.abort(), SILENCE_MS);
  const watchSending = afterPause(() => {
    const before = sent;
    const giveUp = () => sent === before && sender.readyState === sender.OPENED && sender.abort();
    if (sender.readyState === sender.OPENED) loadOffer().then(watchSending, giveUp);
  }, SENDING_CHECK_MS);
  const readLines = (/** @type {number} */ end) => {
    const lines = sender.responseText.slice(read, end).split("\n");
    read = end;
    for (const event of lines.filter(Boolean).map((line) => JSON.parse(line))) {
      if (event.type === "done" || event.type === "error") ending = event;
      else onEvent(event);
    }
  };
  sender.upload.onprogress = ({ loaded, total }) => {
    sent = loaded;
    watchSending();
    onSent(loaded / total);
  };
  sender.onprogress = () => {
    watch();
    if (sender.status === 200) readLines(sender.responseText.lastIndexOf("\n") + 1);
  };
  // A refusal is one line without an end. A proxy's own error is no JSON.
  sender.onload = () => {
    const isJson = sender.getResponseHeader("Content-Type")?.includes("json");
    if (isJson) readLines(sender.responseText.length);
  };
  stopped.addEventListener("abort", () => {
    ending = STOPPED;
    sender.abort();
  });
  sender.open("POST", url);
  sender.setRequestHeader("Authorization", authorization());
  sender.send(form);
  watchSending();
  return new Promise((resolve) => sender.addEventListener("loadend", () => resolve(ending)));
}
