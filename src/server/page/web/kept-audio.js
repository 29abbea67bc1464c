// The part of a recording that may have to be sent again. Positions are bytes from its start.

/** @import { Leftover } from "./types.js" */

const SAMPLE_BYTES = 2;
const BLOCK_BYTES = 1 << 16;

export class KeptAudio {
  /** @type {Map<number, Uint8Array<ArrayBuffer>>} */
  #blocks = new Map();

  /**
   * @param {number} sampleRate
   * @param {number} startSeconds
   */
  constructor(sampleRate, startSeconds = 0) {
    this.sampleRate = sampleRate;
    this.start = this.positionAt(startSeconds);
    this.end = this.start;
  }

  /** @param {number} seconds */
  positionAt(seconds) {
    return Math.round(seconds * this.sampleRate) * SAMPLE_BYTES;
  }

  /** @param {number} position */
  secondsAt(position) {
    return position / SAMPLE_BYTES / this.sampleRate;
  }

  /** @param {ArrayBuffer} samples */
  push(samples) {
    for (let bytes = new Uint8Array(samples); bytes.length > 0; ) {
      const [index, within] = [Math.floor(this.end / BLOCK_BYTES), this.end % BLOCK_BYTES];
      const block = this.#blocks.get(index) ?? new Uint8Array(BLOCK_BYTES);
      const taken = bytes.subarray(0, BLOCK_BYTES - within);
      block.set(taken, within);
      this.#blocks.set(index, block);
      this.end += taken.length;
      bytes = bytes.subarray(taken.length);
    }
  }

  /**
   * Returns some of the bytes from a `position` before the end.
   * @param {number} position
   */
  read(position) {
    const index = Math.floor(position / BLOCK_BYTES);
    const block = this.#blocks.get(index) ?? new Uint8Array(BLOCK_BYTES);
    return block.subarray(position % BLOCK_BYTES, this.end - index * BLOCK_BYTES);
  }

  /** @param {number} seconds */
  dropBefore(seconds) {
    this.start = Math.max(this.start, Math.min(this.positionAt(seconds), this.end));
    for (const index of this.#blocks.keys()) {
      if ((index + 1) * BLOCK_BYTES > this.start) break;
      this.#blocks.delete(index);
    }
  }

  /**
   * @param {number} start
   * @returns {Leftover | null}
   */
  leftoverFrom(start) {
    const parts = [];
    for (let at = this.positionAt(start); at < this.end; at += parts[parts.length - 1].length) {
      parts.push(this.read(at));
    }
    return parts.length ? { start, sampleRate: this.sampleRate, samples: new Blob(parts) } : null;
  }
}

/** @param {Leftover} leftover */
export function secondsOf({ sampleRate, samples }) {
  return samples.size / SAMPLE_BYTES / sampleRate;
}

/** @param {Leftover} leftover */
export function wavFile({ sampleRate, samples }) {
  const [formatBytes, integerPcm, channels, bits] = [16, 1, 1, 8 * SAMPLE_BYTES];
  return new Blob([
    ...["RIFF", Uint32Array.of(36 + samples.size), "WAVEfmt ", Uint32Array.of(formatBytes)],
    Uint16Array.of(integerPcm, channels),
    Uint32Array.of(sampleRate, sampleRate * SAMPLE_BYTES),
    Uint16Array.of(SAMPLE_BYTES, bits),
    ...["data", Uint32Array.of(samples.size), samples],
  ]);
}
