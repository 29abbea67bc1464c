// The transcript of one recording. Each change is stored at once, and sent on to its room.

/** @import { Correction, Leftover, PartialText, Query, Segment, TakeRecord, Word } from "./types.js" */

import { address, escaped, Refused, request } from "./connection.js";
import { deleteTake, readLeftover, readSegments, writeLeftover, writeTake } from "./store.js";

/** Partials come many times a second, and are stored at most this often. */
const PARTIAL_STORE_MS = 1000;
const SEPARATORS = { line: "\n", paragraph: "\n\n" };

export class Take {
  /** @type {Segment[]} They are there after `load`, as is the leftover. */
  segments = [];
  /** @type {Leftover | null} */
  leftover = null;
  /** @type {File | undefined} An opened file's sound, which a reload does not keep. */
  file;
  #isLoaded = false;
  #isDeleted = false;
  #isSending = false;
  #storedAt = 0;

  /** @param {TakeRecord} record */
  constructor(record) {
    this.record = record;
  }

  /**
   * @param {string} name
   * @param {Query} options
   */
  static begin(name, options) {
    const take = new Take({
      id: crypto.getRandomValues(new Uint32Array(4)).join("-"),
      name,
      created: Date.now(),
      duration: 0,
      options,
      names: {},
      unfinished: null,
      unsent: [],
    });
    take.#isLoaded = true;
    return take;
  }

  async load() {
    if (this.#isLoaded) return;
    const stored = await Promise.all([readSegments(this.record.id), readLeftover(this.record.id)]);
    if (!this.#isLoaded) [this.segments, this.leftover] = stored;
    this.#isLoaded = true;
  }

  delete() {
    this.#isDeleted = true;
    return deleteTake(this.record.id);
  }

  /** @param {Leftover | null} leftover */
  async setLeftover(leftover) {
    this.leftover = leftover;
    await writeLeftover(this.record.id, leftover);
  }

  get hasWords() {
    return this.segments.some(({ text }) => text) || this.record.unfinished !== null;
  }

  /** @param {number} [index] That of a segment which is new or has changed. */
  async store(index) {
    // A correction that was being sent must not bring a deleted take back.
    if (this.#isDeleted) return;
    this.#storedAt = Date.now();
    const changed = index === undefined ? undefined : { index, segment: this.segments[index] };
    await writeTake(this.record, changed);
  }

  /** @param {Segment} segment */
  add(segment) {
    this.record.unfinished = null;
    this.record.duration = Math.max(this.record.duration, segment.end);
    this.store(this.segments.push(segment) - 1);
  }

  /** @param {PartialText} partial */
  setUnfinished({ start, end, text }) {
    this.record.unfinished = text ? { start, end, text, stable: 0 } : null;
    this.record.duration = Math.max(this.record.duration, end);
    if (Date.now() - this.#storedAt > PARTIAL_STORE_MS) this.store();
  }

  /** @param {string | undefined} label */
  nameOf(label) {
    const { names } = this.record;
    return (label && Object.hasOwn(names, label) && names[label]) || label;
  }

  /**
   * Replaces one word by those of the `text`, which may be none.
   * @param {number} index The segment's.
   * @param {number} at The word's.
   * @param {string} text
   */
  correct(index, at, text) {
    const segment = this.segments[index];
    const { start, end, speaker, begins } = segment.words[at];
    const words = spread(text, start, end, 1).map((word) => ({ ...word, speaker }));
    segment.words.splice(at, 1, ...words);
    if (begins && at < segment.words.length) segment.words[at].begins = begins;
    const before = (/** @type {Word} */ word) => (word.begins ? SEPARATORS[word.begins] : " ");
    segment.text = segment.words
      .map((word) => before(word) + word.word)
      .join("")
      .trimStart();
    segment.alternatives = [];
    this.#tellRoom({ start: segment.start, words: segment.words }, index);
  }

  /**
   * @param {string} speaker The label.
   * @param {string} name
   */
  rename(speaker, name) {
    this.record.names[speaker] = name;
    this.#tellRoom({ speaker, name });
  }

  /** Returns the segments with their speakers' names, and the words that have had no final. */
  forDownload() {
    const named = this.segments.map((segment) => {
      const speaker = this.nameOf(segment.speaker);
      return { ...segment, speaker, words: segment.words.map((word) => ({ ...word, speaker })) };
    });
    /** @type {Segment[]} */
    const segments = named.filter(({ text }) => text);
    if (this.record.unfinished) {
      const { start, end, text } = this.record.unfinished;
      const words = spread(text, start, end, 0);
      segments.push({ start, end, text, words, confidence: 0, alternatives: [] });
    }
    return segments;
  }

  /**
   * Sends the corrections that the room lacks, in order. It fails if one has to wait.
   * @param {() => void} onDropped Is called for one that the room will never take.
   */
  async sendCorrections(onDropped) {
    const { id, options, unsent } = this.record;
    if (this.#isSending) return;
    this.#isSending = true;
    try {
      while (unsent.length > 0) {
        if (!(await isTakenByRoom(String(options.room), id, unsent[0]))) onDropped();
        unsent.shift();
        this.store();
      }
    } finally {
      this.#isSending = false;
    }
  }

  /**
   * @param {Correction} correction
   * @param {number} [index]
   */
  #tellRoom(correction, index) {
    if (this.record.options.room) this.record.unsent.push(correction);
    this.store(index);
  }
}

/**
 * @param {string} room
 * @param {string} recording
 * @param {Correction} correction
 * @returns {Promise<boolean>}
 */
async function isTakenByRoom(room, recording, correction) {
  const url = address(`v1/rooms/${escaped(room)}/corrections`);
  try {
    return (await (await request("POST", url, { recording, ...correction })).json()).found;
  } catch (error) {
    if (error instanceof Refused && ["bad_request", "too_large"].includes(error.code)) return false;
    throw error;
  }
}

/**
 * Returns the words of a `text`, each with an equal share of the time.
 * @param {string} text
 * @param {number} start
 * @param {number} end
 * @param {number} confidence
 * @returns {Word[]}
 */
function spread(text, start, end, confidence) {
  const words = text.match(/[^ \p{Cc}\p{Zl}\p{Zp}]+/gu) ?? [];
  const time = (/** @type {number} */ at) =>
    Math.round(1000 * (start + ((end - start) * at) / words.length)) / 1000;
  return words.map((word, at) => ({ word, start: time(at), end: time(at + 1), confidence }));
}
