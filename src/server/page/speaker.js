// The controls that send the microphone or a file.

import { FILE_RATE, decodeFile, openMicrophone } from "./audio.js";
import * as captions from "./captions.js";
import { Stream } from "./stream.js";
import { addTake, setUpDownloads } from "./takes.js";
import { $, setPassingProblem, setProblem, setStatus } from "./ui.js";

const SUSPECT_ZEROS_SECONDS = 3;
const ONLY_ZEROS = "The microphone is silent. Is it muted, or does the browser lack permission?";

/** The recording in progress: its `stream` and how to `stop` it, once it has them. */
let current = null;

export function setUpSpeaker() {
  $("listen").onclick = () => (current ? current.stop?.() : record(listen));
  $("open").onclick = () => $("file").click();
  $("file").onchange = () => {
    takeFiles([...$("file").files]);
    $("file").value = "";
  };
  $("phrases").onchange = () => current?.stream?.setPhrases(phrases());
  $("room").oninput = showLinks;
  showLinks();
  setUpDownloads();

  const onDrag = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") takeFiles([...event.dataTransfer.files]);
  };
  ["dragover", "dragleave", "drop"].forEach((type) => addEventListener(type, onDrag));
}

function phrases() {
  return $("phrases").value.split("\n").filter((line) => line.trim());
}

function showLinks() {
  const room = $("room").value.trim();
  $("links").hidden = !room;
  $("viewer-link").href = `?${new URLSearchParams({ room })}`;
  $("overlay-link").href = `?${new URLSearchParams({ room })}&overlay`;
}

function takeFiles(files) {
  if (current) setProblem("Stop this recording first.");
  else if (files.length > 1) setProblem("Give one file at a time.");
  else if (files.length === 1) record(() => sendFile(files[0]));
}

async function record(send) {
  const setBusy = (isBusy) => {
    current = isBusy ? {} : null;
    $("listen").textContent = isBusy ? "Stop" : "Start microphone";
    $("open").disabled = $("room").disabled = isBusy;
  };
  setBusy(true);
  setProblem("");
  setStatus("Starting…");
  try {
    await send();
    setStatus("Done");
  } catch ({ message }) {
    setStatus("Stopped");
    setProblem(message);
  }
  setBusy(false);
  captions.clearPartial();
  $("level").hidden = $("progress").hidden = true;
}

async function listen() {
  const microphone = await openMicrophone();
  const stream = new Stream(microphone.sampleRate, $("room").value.trim());
  let lastSound = 0;
  microphone.onpacket = (samples, decibels) => {
    stream.push(samples);
    $("level").value = Math.max(decibels, $("level").value - 2);
    if (decibels > -Infinity) lastSound = stream.duration;
    const isMute = stream.duration - lastSound > SUSPECT_ZEROS_SECONDS;
    if (isMute !== ($("problem").textContent === ONLY_ZEROS)) setProblem(isMute ? ONLY_ZEROS : "");
  };
  current.stop = async () => {
    setStatus("Finishing…");
    await microphone.close();
    microphone.onpacket = null;
    stream.end();
  };
  microphone.onended = () => {
    setProblem("The microphone was disconnected.");
    current.stop();
  };
  $("level").hidden = false;
  const awake = navigator.wakeLock?.request().catch(() => null);
  try {
    await transcribe(stream, `Microphone, ${new Date().toLocaleTimeString()}`, "Listening");
  } finally {
    microphone.close();
    (await awake)?.release();
  }
}

async function sendFile(file) {
  const stream = new Stream(FILE_RATE, $("room").value.trim());
  (await decodeFile(file)).forEach((packet) => stream.push(packet));
  stream.end();
  current.stop = () => {
    setStatus("Finishing…");
    stream.cutShort();
  };
  Object.assign($("progress"), { hidden: false, max: stream.duration || 1, value: 0 });
  await transcribe(stream, file.name, "Transcribing");
}

async function transcribe(stream, name, activity) {
  let hasBegun = false;
  current.stream = stream;
  stream.setPhrases(phrases());
  await stream.run((event) => {
    switch (event.type) {
      case "ready":
        setStatus(activity, true);
        if (!hasBegun) {
          captions.showHeading(name);
          addTake(name, stream);
        }
        hasBegun = true;
        break;
      case "partial":
      case "final":
        captions.show(event);
        $("progress").value = stream.segments.at(-1)?.end ?? 0;
        break;
      case "lost":
        setStatus("Connecting again; the audio is kept…");
        break;
      case "overload":
        setPassingProblem(`The server is ${event.delay.toFixed(1)} s behind. No audio is lost.`);
        break;
      case "warning":
        setProblem(`${$("problem").textContent}\n${event.message}`.trim());
        break;
    }
  });
}
