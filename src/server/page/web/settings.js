// The speaker's choices of source, model, language and speaker labels.

/** @import { Query } from "./types.js" */

import { listSources } from "./audio.js";
import { offer, offerEvents } from "./offer.js";
import { readSetting, writeSetting } from "./store.js";
import { element, part } from "./ui.js";

const [source, model, language] = ["source", "model", "language"].map((id) =>
  element(id, HTMLSelectElement),
);
const speakers = element("speakers", HTMLInputElement);

/** @param {() => void} onChange */
export function setUpSettings(onChange) {
  for (const list of [source, model, language]) {
    list.onchange = () => {
      writeSetting(list.id, list.value);
      showModels();
      onChange();
    };
  }
  speakers.onchange = () => writeSetting("speakers", String(speakers.checked));
  offerEvents.addEventListener("change", showModels);
  navigator.mediaDevices?.addEventListener("devicechange", showSources);
  showModels();
  // A browser may hold this list back while the page is not in front.
  fill(source, [["", "Default microphone"]]);
  showSources().then(onChange);
}

export function chosenSource() {
  return source.value;
}

/** @returns {Query} */
export function streamOptions() {
  const hasSpeakers = !part("speakers-field").hidden;
  return {
    model: model.value,
    language: language.value,
    speakers: hasSpeakers ? speakers.checked : undefined,
  };
}

export async function showSources() {
  fill(source, await listSources());
}

function showModels() {
  const models = offer?.models ?? [];
  fill(
    model,
    models.map(({ name }) => [name, name]),
  );
  const chosen = models.find(({ name }) => name === model.value);
  const codes = chosen && chosen.languages.length > 1 ? chosen.languages : [];
  const names = new Intl.DisplayNames("en", { type: "language" });
  const languages = codes.map((code) => [code, names.of(code) ?? code]);
  fill(language, [["", "Automatic"], ...languages.sort((a, b) => a[1].localeCompare(b[1]))]);
  speakers.checked = (readSetting("speakers") ?? String(offer?.speakers)) === "true";
  part("model-field").hidden = models.length < 2;
  part("language-field").hidden = codes.length === 0;
  part("speakers-field").hidden = !chosen?.has_speakers;
}

/**
 * Gives a list its options. The user's last choice is selected if it is among them.
 * @param {HTMLSelectElement} list
 * @param {string[][]} options Each has its value and its name.
 */
function fill(list, options) {
  const last = readSetting(list.id) ?? list.value;
  list.replaceChildren(...options.map(([value, name]) => new Option(name, value)));
  list.selectedIndex = Math.max(
    options.findIndex(([value]) => value === last),
    0,
  );
}
