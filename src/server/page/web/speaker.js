// The speaker's page: starting and stopping a recording, and all that it keeps up to date.

/** @import { ServerOffer } from "./types.js" */

import { TAB } from "./audio.js";
import { transcribeFile } from "./file.js";
import { listen, transcribeLeftover } from "./live.js";
import { loadOffer, offer, requireOffer } from "./offer.js";
import { checkPhrases, setUpPhrases } from "./phrases.js";
import { chosenSource, setUpSettings, streamOptions } from "./settings.js";
import { checkRoom, chosenRoom, setUpSharing } from "./sharing.js";
import { Take } from "./take.js";
import * as takes from "./takes.js";
import { clearProblems, element, messageOf, part, setProblem, setStatus, setText } from "./ui.js";
import { keepAwake } from "./view.js";

const POLL_MS = 2000;
/** A second press of the main button within this time is part of a double click. */
const DOUBLE_CLICK_MS = 600;

const picker = element("file", HTMLInputElement);

/** @type {AbortController | null} It stops the recording in progress. */
let current = null;

export async function setUpSpeaker() {
  setUpPhrases();
  setUpSharing();
  setUpSettings(showState);
  showState();
  await takes.setUpTakes();

  let pressedAt = -Infinity;
  part("listen").onclick = ({ timeStamp }) => {
    if (timeStamp - pressedAt < DOUBLE_CLICK_MS) return;
    pressedAt = timeStamp;
    if (current) current.abort();
    else recordSource();
  };
  part("open").onclick = () => picker.click();
  picker.onchange = () => {
    recordFile([...(picker.files ?? [])]);
    picker.value = "";
  };
  part("transcribe-rest").onclick = () => {
    const take = takes.shownTake();
    part("listen").focus();
    if (take) record(() => take, transcribeLeftover);
  };
  part("enter-key").onclick = () => {
    clearProblems();
    requireOffer().then(update, (error) => setProblem("recording", messageOf(error)));
  };
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    addEventListener(type, onDrag);
  }
  addEventListener("beforeunload", (event) => {
    if (!current) return;
    // The latest partial may not have been stored yet.
    takes.shownTake()?.store();
    event.preventDefault();
  });
  keepUpdating();
}

async function update() {
  if (!offer) await loadOffer().catch(() => {});
  await Promise.all([checkRoom(), checkPhrases(), takes.sendCorrections()]);
}

async function keepUpdating() {
  await update();
  setTimeout(keepUpdating, POLL_MS);
}

/** @param {DragEvent} event */
function onDrag(event) {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
  if (event.type === "drop") recordFile([...event.dataTransfer.files]);
}

/** @param {string} name */
function newTake(name) {
  return Take.begin(name, { ...streamOptions(), room: chosenRoom() });
}

function recordSource() {
  const source = chosenSource();
  record(
    () => newTake(source === TAB ? "Tab" : "Microphone"),
    (take, stopped) => listen(take, source, stopped),
  );
}

/** @param {File[]} files */
function recordFile([file, ...others]) {
  if (current) setProblem("recording", "Stop this recording first.");
  else if (others.length > 0) setProblem("recording", "Give one file at a time.");
  else if (file) {
    record(
      () => newTake(file.name),
      (take, stopped, offer) => transcribeFile(take, file, offer.max_upload_bytes, stopped),
    );
  }
}

/**
 * @param {() => Take} chooseTake It is called once the server has said which models it has.
 * @param {(take: Take, stopped: AbortSignal, offer: ServerOffer) => Promise<void>} transcribe
 */
async function record(chooseTake, transcribe) {
  current = new AbortController();
  const [stopped, allowSleep] = [current.signal, keepAwake()];
  showState();
  clearProblems();
  setStatus("Starting…");
  /** @type {Take | undefined} */
  let take;
  let [status, problem] = ["Stopped", ""];
  try {
    const offer = await requireOffer();
    await checkPhrases();
    if (!stopped.aborted) {
      take = chooseTake();
      await transcribe(take, stopped, offer);
      status = take.hasWords ? "Done" : "Done, but no speech was found";
    }
  } catch (error) {
    problem = messageOf(error);
  }
  if (take) await takes.finish(take);
  current = null;
  allowSleep();
  showState();
  setStatus(status);
  setProblem("recording", problem);
}

function showState() {
  const start = chosenSource() === TAB ? "Start with a tab" : "Start microphone";
  setText("hint", current ? "The words will appear here." : `${start}, or drop a recording here.`);
  setText("listen", current ? "Stop" : start);
  for (const control of document.querySelectorAll("[data-while-idle]")) {
    control.toggleAttribute("disabled", current !== null);
  }
}
