// Transcribes a microphone as it is heard, or the audio that was left over from one.

/** @import { Refused } from "./connection.js" */
/** @import { Take } from "./take.js" */
/** @import { ServerEvent } from "./types.js" */

import { Microphone, TAB } from "./audio.js";
import { KeptAudio } from "./kept-audio.js";
import { phraseEvents, phrases } from "./phrases.js";
import { showSources } from "./settings.js";
import { Stream } from "./stream.js";
import * as takes from "./takes.js";
import { afterPause, element, setProblem, setStatus } from "./ui.js";

const SUSPECT_ZEROS_SECONDS = 3;
/** An hour of audio takes about 350 MB of the browser's memory. */
const LONGEST_OUTAGE_SECONDS = 3600;
/**
 * During an outage the audio is stored, in case the page is closed. All of it is written each time, so
 * that waits for so many seconds, or for this share of its length.
 */
const [STORE_SECONDS, STORE_SHARE] = [3, 0.05];
/** After Stop, a server that is away has this long to come back for the last words. */
const LAST_CHANCE_MS = 4000;
const OVERLOAD_NOTICE_MS = 8000;

const level = element("level", HTMLMeterElement);
const endOverloadNotice = afterPause(() => setProblem("overload"), OVERLOAD_NOTICE_MS);

/**
 * @param {Take} take
 * @param {string} source
 * @param {AbortSignal} stopped
 */
export async function listen(take, source, stopped) {
  const microphone = await Microphone.open(source, stopped);
  const audio = new KeptAudio(microphone.context.sampleRate);
  const stream = new Stream(audio, { ...take.record.options, recording: take.record.id }, []);
  const ended = new AbortController();
  const end = async (problem = "") => {
    if (problem) setProblem("source", problem);
    await microphone.close();
    level.hidden = true;
    setProblem("silence");
    stream.end();
    ended.abort();
  };
  let [lastSound, storeAt] = [0, 0];
  const watchPackets = afterPause(() => {
    if (!level.hidden) setProblem("silence", "The browser has interrupted the sound.");
  }, SUSPECT_ZEROS_SECONDS * 1000);
  microphone.onpacket = (samples) => {
    stream.push(samples.buffer);
    watchPackets();
    take.record.duration = audio.secondsAt(audio.end);
    const keptSeconds = audio.secondsAt(audio.end - audio.start);
    if (stream.isConnected) {
      if (take.leftover) take.setLeftover(null).then(takes.showControls);
      storeAt = take.record.duration + STORE_SECONDS;
    } else if (takes.shownTake() === take && take.record.duration > storeAt) {
      keepLeftover(take, stream).then(takes.showControls);
      storeAt = take.record.duration + Math.max(STORE_SECONDS, STORE_SHARE * keptSeconds);
    }
    const peak = samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
    level.value = Math.max(20 * Math.log10(peak / 32768), level.value - 2);
    if (peak > 0) lastSound = take.record.duration;
    const isMute = source !== TAB && take.record.duration - lastSound > SUSPECT_ZEROS_SECONDS;
    setProblem("silence", isMute ? "The microphone is silent. Is it muted, or not allowed?" : "");
    if (keptSeconds > LONGEST_OUTAGE_SECONDS) {
      end("The recording has stopped, since the server was away for an hour.");
    }
  };
  microphone.onended = () =>
    end(source === TAB ? "The tab is no longer shared." : "The microphone was disconnected.");
  // The room then gets the last words, although this page does not.
  const onLeaving = () => stream.end();
  addEventListener("pagehide", onLeaving);
  stopped.addEventListener("abort", () => end());
  try {
    level.hidden = false;
    showSources();
    await transcribe(take, stream, "Listening", ended.signal);
  } finally {
    removeEventListener("pagehide", onLeaving);
    await microphone.close();
    level.hidden = true;
    setProblem("silence");
  }
}

/**
 * @param {Take} take
 * @param {AbortSignal} stopped
 */
export async function transcribeLeftover(take, stopped) {
  const [{ options, id }, leftover] = [take.record, take.leftover];
  if (!leftover) return;
  const audio = new KeptAudio(leftover.sampleRate, leftover.start);
  audio.push(await leftover.samples.arrayBuffer());
  const stream = new Stream(audio, { ...options, recording: id }, take.segments);
  stream.end();
  await transcribe(take, stream, "Transcribing", stopped, stopped);
}

/**
 * @param {Take} take
 * @param {Stream} stream
 */
async function keepLeftover(take, stream) {
  await Promise.all([
    take.store(),
    take.setLeftover(stream.audio.leftoverFrom(stream.untranscribedFrom)),
  ]);
}

/**
 * Runs a stream to its end. Whatever audio that leaves without text is kept in the `take`.
 * @param {Take} take
 * @param {Stream} stream
 * @param {string} activity
 * @param {AbortSignal} ended No more audio comes, so the server is no longer waited for.
 * @param {AbortSignal} [cancelled] It is not waited for even if it is there.
 */
async function transcribe(take, stream, activity, ended, cancelled) {
  const givenUp = new AbortController();
  const giveUpLater = afterPause(() => stream.isConnected || givenUp.abort(), LAST_CHANCE_MS);
  ended.addEventListener("abort", () => {
    setStatus("Finishing…");
    giveUpLater();
  });
  let wasConnected = false;
  const receive = (/** @type {ServerEvent} */ event) => {
    if (event.type === "ready") {
      wasConnected = true;
      takes.begin(take);
      if (!ended.aborted) setStatus(activity, "live");
    } else if (event.type === "overload") {
      setProblem("overload", `The server is ${event.delay.toFixed(1)} s behind. Nothing is lost.`);
      endOverloadNotice();
    }
    takes.receive(take, event);
  };
  const onLost = (/** @type {Refused} */ { message }) => {
    if (!ended.aborted) setStatus(`${message} The audio is kept. Trying again…`, "lost");
    else if (wasConnected) giveUpLater();
    wasConnected = false;
  };
  const usePhrases = () => stream.setPhrases(phrases);
  usePhrases();
  phraseEvents.addEventListener("change", usePhrases);
  try {
    await stream.run(
      receive,
      onLost,
      AbortSignal.any([givenUp.signal, cancelled ?? givenUp.signal]),
    );
    take.record.unfinished = null;
    if (take.leftover) await take.setLeftover(null);
  } catch (error) {
    if (takes.shownTake() === take) await keepLeftover(take, stream);
    throw error;
  } finally {
    phraseEvents.removeEventListener("change", usePhrases);
  }
}
