// The shapes of the server's messages, and of what the page stores. Only the type check reads this.

/**
 * @typedef {object} Word
 * @property {string} word
 * @property {number} start
 * @property {number} end
 * @property {number} confidence
 * @property {string} [speaker]
 * @property {"line" | "paragraph"} [begins]
 */

/**
 * @typedef {object} Segment
 * @property {number} start
 * @property {number} end
 * @property {string} text
 * @property {number} confidence
 * @property {Word[]} words
 * @property {unknown[]} alternatives
 * @property {string} [speaker]
 */

/** @typedef {{start: number, end: number, text: string, stable: number}} PartialText */

/**
 * A message's place in a room's talk.
 * @typedef {{talk: string, number: number, recording: string}} Numbered
 */

/**
 * Beside the server's codes, there are `unreachable` and `stopped`.
 * @typedef {{type: "error", code: string, message: string, transcribed_until?: number}} Refusal
 * @typedef {{type: "done"} | Refusal} Ending
 */

/**
 * @typedef {{type: "ready", token: string, offset: number, received_bytes: number}
 *   | ({type: "partial"} & PartialText)
 *   | ({type: "final"} & Segment & Numbered)
 *   | ({type: "correction", replaces: number} & Segment & Numbered)
 *   | ({type: "speaker_name", speaker: string, name: string} & Numbered)
 *   | {type: "speaker", present: boolean}
 *   | {type: "overload", delay: number}
 *   | {type: "measured", duration: number, warnings: string[]}
 *   | {type: "progress", heard: number}
 *   | {type: "cleared" | "heartbeat" | "warning"}} ServerEvent
 */

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

/**
 * @typedef {object} ServerOffer
 * @property {{name: string, languages: string[], has_speakers: boolean}[]} models
 * @property {boolean} speakers Whether it labels speakers unless it is told otherwise.
 * @property {number} max_upload_bytes
 * @property {boolean} viewers_need_key
 * @property {string[]} hosts Where other devices can reach it.
 */

/** @typedef {{start: number, words: Word[]} | {speaker: string, name: string}} Correction */

/**
 * Audio that the server has not transcribed, as 16-bit samples from the time `start` on.
 * @typedef {{start: number, sampleRate: number, samples: Blob}} Leftover
 */

/**
 * All that is stored of one recording, but for its segments and its leftover audio.
 * @typedef {object} TakeRecord
 * @property {string} id It is also the secret with which the recording is continued and corrected.
 * @property {string} name
 * @property {number} created
 * @property {number} duration
 * @property {Query} options Those that it was transcribed with, and its `room`.
 * @property {Record<string, string>} names The speakers' names, by their labels.
 * @property {PartialText | null} unfinished The words that have had no final.
 * @property {Correction[]} unsent The corrections that its room has not had yet.
 */

export {};
