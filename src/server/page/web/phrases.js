// The names and terms that the speaker types. The server checks them first, so that a line which it
// cannot use is pointed out, and ends no recording.

import { address, Refused, request } from "./connection.js";
import { offer } from "./offer.js";
import { streamOptions } from "./settings.js";
import { readSetting, writeSetting } from "./store.js";
import { afterPause, element, sentence, setText } from "./ui.js";

const TYPING_PAUSE_MS = 400;

const field = element("phrases", HTMLTextAreaElement);

/** @type {string[]} */
export let phrases = [];
/** It has a `change` event. */
export const phraseEvents = new EventTarget();
/** The question that `phrases` is the answer to. */
let checked = "";

export function setUpPhrases() {
  const checkLater = afterPause(checkPhrases, TYPING_PAUSE_MS);
  field.value = readSetting("phrases") ?? "";
  field.oninput = () => {
    writeSetting("phrases", field.value);
    checkLater();
  };
}

/** Brings `phrases` up to date with the field. If the server is away, a later call does. */
export async function checkPhrases() {
  const question = () => JSON.stringify([field.value, streamOptions()]);
  const asked = question();
  if (asked === checked || !offer) return;
  try {
    const lines = field.value.split("\n");
    const response = await request("POST", address("page/phrases", streamOptions()), lines);
    /** @type {{phrases: string[], warnings: string[]}} */
    const answer = await response.json();
    // The field may have changed meanwhile, or another call may have had this answer.
    if (asked !== question()) return await checkPhrases();
    if (asked === checked) return;
    [checked, phrases] = [asked, answer.phrases];
    setText("phrase-notes", answer.warnings.map(sentence).join("\n"));
    phraseEvents.dispatchEvent(new Event("change"));
  } catch (error) {
    if (!(error instanceof Refused && error.code === "too_large")) return;
    checked = asked;
    setText("phrase-notes", "The list is too long, and is not used.");
  }
}
