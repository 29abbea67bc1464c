// One recording on its way to `/v1/stream`. It outlives both a lost connection and a server that has
// forgotten it, by sending its audio again.

/** @import { KeptAudio } from "./kept-audio.js" */
/** @import { Query, Segment, ServerEvent } from "./types.js" */

import { askForNewKey, converse, pause, Refused, STOPPED } from "./connection.js";

const MOST_BUFFERED_BYTES = 1 << 20;
const SEND_AGAIN_MS = 50;
/** A word sounds about this long before and after the times that it is given. */
const WORD_MARGIN_SECONDS = 0.4;
/** After twice this long without any text, the audio from before this long ago was not speech. */
const QUIET_SECONDS = 60;
/** After these, the server still has the stream, or has not been asked for it. */
const RESUMABLE = ["unreachable", "suspended", "overloaded", "slow_reader", "room_taken"];
RESUMABLE.push("key_limit", "unauthorized");
/** Trying again would not mend these. */
const LASTING = ["bad_request", "forbidden", "unauthorized", "stopped"];

export class Stream {
  /** @type {WebSocket | null} */
  #socket = null;
  /** @type {{resume: string, finals: number} | null} The server's stream, and its finals so far. */
  #remote = null;
  /** @type {string[]} */
  #phrases = [];
  #sent = 0;
  #hasEnded = false;
  #isEndSent = false;
  #timer = 0;
  #lastTextAt = 0;
  #speakerLabels = 0;
  /** All speech before the first time has had its final, and none begins before the second. */
  #finalEnd = -Infinity;
  #nextStart = Infinity;
  /** @type {number | undefined} Where a server that was stopping has said that it got to. */
  #transcribedUntil;

  /**
   * @param {KeptAudio} audio
   * @param {Query} options
   * @param {Segment[]} finals Those that the recording has already.
   */
  constructor(audio, options, finals) {
    this.audio = audio;
    this.options = { ...options, sample_rate: audio.sampleRate, resumable: true };
    for (const segment of finals) this.#pass(segment);
  }

  get isConnected() {
    return this.#socket !== null;
  }

  /** The time from which the audio has had no final. */
  get untranscribedFrom() {
    // By itself, the tail of the last word would be heard as another.
    const quiet = Math.min(
      this.#finalEnd + WORD_MARGIN_SECONDS,
      this.#nextStart - WORD_MARGIN_SECONDS,
    );
    const time = this.#transcribedUntil ?? Math.max(this.#finalEnd, quiet);
    return Math.max(time, this.audio.secondsAt(this.audio.start));
  }

  /** @param {ArrayBuffer} samples */
  push(samples) {
    this.audio.push(samples);
    this.#send();
  }

  /** @param {string[]} phrases */
  setPhrases(phrases) {
    this.#phrases = phrases;
    if (!this.#isEndSent) this.#socket?.send(JSON.stringify({ type: "configure", phrases }));
  }

  end() {
    this.#hasEnded = true;
    this.#send();
  }

  /**
   * Resolves after the last final. Once it has connected, it tries again for as long as it takes.
   * @param {(event: ServerEvent) => void} onEvent
   * @param {(cause: Refused) => void} onLost
   * @param {AbortSignal} signal
   */
  async run(onEvent, onLost, signal) {
    let hasConnected = false;
    const receive = (/** @type {ServerEvent} */ event, /** @type {WebSocket} */ socket) => {
      hasConnected = true;
      this.#follow(event, socket);
      onEvent(event);
    };
    for (;;) {
      // A proxy needs the room to choose a replica, also when resuming.
      const offsets = { offset: this.untranscribedFrom, speaker_offset: this.#speakerLabels };
      const query = { ...this.options, ...offsets, ...this.#remote };
      const ending = await converse("v1/stream", query, receive, signal);
      this.#socket = null;
      if (ending.type === "done") return;
      if (!RESUMABLE.includes(ending.code)) this.#remote = null;
      this.#transcribedUntil = ending.transcribed_until ?? this.#transcribedUntil;
      if (ending.code === "cannot_resume") continue;
      if (ending.code === "unauthorized" && (await askForNewKey())) continue;
      if (LASTING.includes(ending.code) || !hasConnected) throw new Refused(ending);
      // The server has been started again with a lower limit on phrases.
      if (["bad_message", "too_large"].includes(ending.code)) this.#phrases = [];
      onLost(new Refused(ending));
      await pause();
      if (signal.aborted) throw new Refused(STOPPED);
    }
  }

  /**
   * @param {ServerEvent} event
   * @param {WebSocket} socket
   */
  #follow(event, socket) {
    if (event.type === "ready") {
      this.#remote ??= { resume: event.token, finals: 0 };
      this.#sent = this.audio.positionAt(event.offset) + event.received_bytes;
      [this.#socket, this.#isEndSent] = [socket, false];
      this.setPhrases(this.#phrases);
      this.#send();
    } else if (event.type === "final" && this.#remote) {
      this.#remote.finals += 1;
      this.#pass(event);
    } else if (event.type === "partial" && event.text) {
      this.#nextStart = event.start;
    }
    if (event.type !== "heartbeat") this.#lastTextAt = Date.now();
    else if (Date.now() - this.#lastTextAt > 2 * QUIET_SECONDS * 1000) {
      this.audio.dropBefore(this.audio.secondsAt(this.#sent) - QUIET_SECONDS);
    }
  }

  /** @param {Segment} segment A final, whose audio is not needed again. */
  #pass({ end, speaker }) {
    const label = Number(speaker?.match(/^S(\d+)$/)?.[1] ?? 0);
    this.#speakerLabels = Math.max(this.#speakerLabels, label);
    if (this.audio.positionAt(end) <= this.audio.start) return;
    [this.#finalEnd, this.#nextStart, this.#transcribedUntil] = [end, Infinity, undefined];
    this.audio.dropBefore(end);
  }

  #send() {
    clearTimeout(this.#timer);
    const socket = this.#socket;
    if (socket?.readyState !== WebSocket.OPEN || this.#isEndSent) return;
    while (this.#sent < this.audio.end) {
      if (socket.bufferedAmount > MOST_BUFFERED_BYTES) {
        this.#timer = setTimeout(() => this.#send(), SEND_AGAIN_MS);
        return;
      }
      const bytes = this.audio.read(this.#sent);
      socket.send(bytes);
      this.#sent += bytes.length;
    }
    if (this.#hasEnded) socket.send(JSON.stringify({ type: "end" }));
    this.#isEndSent = this.#hasEnded;
  }
}
