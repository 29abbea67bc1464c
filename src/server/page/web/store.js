// What the browser keeps from one visit to the next. Nothing here is sent to the server.

/** @import { Leftover, Segment, TakeRecord } from "./types.js" */

import { messageOf, setProblem } from "./ui.js";

const PREFIX = "sayso.";
const STORES = ["takes", "segments", "leftovers"];

/**
 * A browser that blocks a site's storage throws when that is so much as named. The page then works
 * with its defaults.
 * @param {string} name
 * @param {"localStorage" | "sessionStorage"} place
 */
export function readSetting(name, place = "localStorage") {
  try {
    return window[place].getItem(PREFIX + name);
  } catch {
    return null;
  }
}

/**
 * @param {string} name
 * @param {string} value
 * @param {"localStorage" | "sessionStorage"} place
 */
export function writeSetting(name, value, place = "localStorage") {
  try {
    window[place].setItem(PREFIX + name, value);
  } catch {
    // The setting still holds until the page is closed.
  }
}

export function deleteSettings() {
  for (const storage of [localStorage, sessionStorage]) {
    for (const name of Object.keys(storage)) if (name.startsWith(PREFIX)) storage.removeItem(name);
  }
}

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** @type {Promise<IDBDatabase> | undefined} */
let database;

async function openDatabase() {
  const request = indexedDB.open("sayso", 1);
  request.onupgradeneeded = () => {
    request.result.createObjectStore("takes", { keyPath: "id" });
    // A segment is stored by itself, so that a final costs as little in the third hour as in the first.
    request.result.createObjectStore("segments");
    request.result.createObjectStore("leftovers");
  };
  return resultOf(request);
}

/**
 * Resolves when the `work` is stored. If it cannot be, the user is told, and the result is undefined.
 * @template T
 * @param {(...stores: IDBObjectStore[]) => IDBRequest<T>} work It gets the `STORES`.
 * @returns {Promise<T | undefined>}
 */
async function transact(work) {
  try {
    database ??= openDatabase();
    const transaction = (await database).transaction(STORES, "readwrite");
    const request = work(...STORES.map((name) => transaction.objectStore(name)));
    await new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
    return request.result;
  } catch (error) {
    const remedy = "Download them before you leave.";
    setProblem("store", `This browser cannot keep transcripts (${messageOf(error)}). ${remedy}`);
    return undefined;
  }
}

/** @param {string} id */
const segmentsOf = (id) => IDBKeyRange.bound([id, 0], [id, Infinity]);

/** @returns {Promise<TakeRecord[]>} The oldest comes first. */
export async function readTakes() {
  const records = (await transact((takes) => takes.getAll())) ?? [];
  return records.sort((a, b) => a.created - b.created);
}

/**
 * @param {string} id
 * @returns {Promise<Segment[]>}
 */
export async function readSegments(id) {
  return (await transact((_, segments) => segments.getAll(segmentsOf(id)))) ?? [];
}

/**
 * Stores a take's record, and with it the segment that is new or has changed, if any.
 * @param {TakeRecord} record
 * @param {{index: number, segment: Segment}} [changed]
 */
export async function writeTake(record, changed) {
  await transact((takes, segments) => {
    if (changed) segments.put(changed.segment, [record.id, changed.index]);
    return takes.put(record);
  });
}

/**
 * @param {string} id
 * @returns {Promise<Leftover | null>}
 */
export async function readLeftover(id) {
  return (await transact((_, __, leftovers) => leftovers.get(id))) ?? null;
}

/**
 * @param {string} id
 * @param {Leftover | null} leftover
 */
export async function writeLeftover(id, leftover) {
  await transact((_, __, leftovers) => leftovers.put(leftover, id));
}

/** @param {string} id */
export async function deleteTake(id) {
  await transact((takes, segments, leftovers) => {
    leftovers.delete(id);
    segments.delete(segmentsOf(id));
    return takes.delete(id);
  });
}

export async function deleteTakes() {
  await transact((takes, segments, leftovers) => {
    leftovers.clear();
    segments.clear();
    return takes.clear();
  });
}
