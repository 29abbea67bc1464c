// One recording on its way to `/v1/stream`. It keeps its recent audio, and so outlives both a lost
// connection and a server that has forgotten it.

import { converse, pause } from "./connection.js";

const SAMPLE_BYTES = 2;
/** Of what has been sent. It is more than the network can hold. */
const KEPT_BYTES = 16 << 20;
const MOST_BUFFERED_BYTES = 1 << 20;
const PATIENCE_MS = 120_000;
/** A word sounds about this long before and after the times that it is given. */
const WORD_MARGIN_SECONDS = 0.3;
/** After these, the server has nothing to resume. */
const FORGOTTEN = ["cannot_resume", "shutting_down", "idle"];
const PASSING = ["unreachable", "suspended", "overloaded", "slow_reader", "room_taken"];
PASSING.push("key_limit", ...FORGOTTEN);

export class Stream {
  /** The finals, with times from the start of the recording. */
  segments = [];
  /** Each has `bytes`, and their place in the recording as `start`. */
  #packets = [];
  #length = 0;
  #sent = 0;
  #hasEnded = false;
  #phrases = [];
  #socket = null;
  #isEndSent = false;
  /** The server's stream: where in the recording it began, its token, and its finals so far. */
  #remote = { start: 0, token: null, finals: 0 };
  /** When the speech after the last final begins, if a partial has told. */
  #nextStart = Infinity;
  #timer;

  constructor(sampleRate, room) {
    this.query = { sample_rate: sampleRate, resumable: true, ...(room && { room }) };
  }

  get duration() {
    return this.#seconds(this.#length);
  }

  /** Takes an `Int16Array`. */
  push(samples) {
    const bytes = new Uint8Array(samples.buffer);
    this.#packets.push({ start: this.#length, bytes });
    this.#length += bytes.length;
    this.#pump();
  }

  setPhrases(phrases) {
    this.#phrases = phrases;
    this.#socket?.send(JSON.stringify({ type: "configure", phrases }));
  }

  end() {
    this.#hasEnded = true;
    this.#pump();
  }

  /** Ends it without the audio that has not been sent. */
  cutShort() {
    this.#packets = this.#packets.filter(({ start }) => start < this.#sent);
    const last = this.#packets.at(-1);
    this.#length = last ? last.start + last.bytes.length : 0;
    this.end();
  }

  /** Gives `take` the events, and `{type: "lost"}` while it tries to connect again. */
  async run(take) {
    let deadline = 0;
    for (;;) {
      const { token, finals } = this.#remote;
      // A proxy needs the room to choose a replica, also when resuming.
      const query = { ...this.query, ...(token && { resume: token, finals }) };
      const ending = await converse("v1/stream", query, (event, socket) => {
        if (event.type === "ready") this.#begin(event, socket);
        if (event.type === "final") this.#keep(event);
        if (event.type === "partial" && event.text) {
          this.#nextStart = event.start + this.#seconds(this.#remote.start);
        }
        take(event);
      });
      if (this.#socket) deadline = Date.now() + PATIENCE_MS;
      this.#socket = null;
      if (ending.type === "done") return;
      if (!PASSING.includes(ending.code) || Date.now() > deadline) throw new Error(ending.message);
      if (FORGOTTEN.includes(ending.code)) this.#startAgain(ending.transcribed_until);
      take({ type: "lost" });
      await pause();
    }
  }

  #begin({ token, received_bytes }, socket) {
    this.#remote.token = token;
    this.#sent = this.#remote.start + received_bytes;
    [this.#socket, this.#isEndSent] = [socket, false];
    if (this.#phrases.length > 0) this.setPhrases(this.#phrases);
    this.#pump();
  }

  #keep(segment) {
    const shift = this.#seconds(this.#remote.start);
    const shifted = (part) => ({ ...part, start: part.start + shift, end: part.end + shift });
    this.segments.push({ ...shifted(segment), words: segment.words.map(shifted) });
    this.#remote.finals += 1;
    this.#nextStart = Infinity;
  }

  /** The next connection opens a new stream, from where the server has stopped or the last final. */
  #startAgain(transcribedUntil) {
    const end = this.segments.at(-1)?.end;
    // By itself, the tail of the last word would be heard as another.
    const quiet = Math.min(end + WORD_MARGIN_SECONDS, this.#nextStart - WORD_MARGIN_SECONDS);
    let seconds = end === undefined ? 0 : Math.min(Math.max(end, quiet), this.duration);
    if (transcribedUntil !== undefined) {
      seconds = Math.min(this.#seconds(this.#remote.start) + transcribedUntil, this.duration);
    }
    const samples = Math.round(seconds * this.query.sample_rate);
    const start = Math.max(samples * SAMPLE_BYTES, this.#packets[0]?.start ?? 0);
    this.#remote = { start, token: null, finals: 0 };
  }

  #pump() {
    clearTimeout(this.#timer);
    const socket = this.#socket;
    if (socket?.readyState !== WebSocket.OPEN) return;
    while (this.#sent < this.#length) {
      if (socket.bufferedAmount > MOST_BUFFERED_BYTES) {
        this.#timer = setTimeout(() => this.#pump(), 50);
        return;
      }
      const { start, bytes } = this.#packets.findLast(({ start }) => start <= this.#sent);
      socket.send(bytes.subarray(this.#sent - start));
      this.#sent = start + bytes.length;
      while (this.#packets[0].start < this.#sent - KEPT_BYTES) this.#packets.shift();
    }
    if (this.#hasEnded && !this.#isEndSent) socket.send(JSON.stringify({ type: "end" }));
    this.#isEndSent = this.#hasEnded;
  }

  #seconds(bytes) {
    return bytes / SAMPLE_BYTES / this.query.sample_rate;
  }
}
