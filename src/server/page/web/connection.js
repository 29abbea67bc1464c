// Reaching the server, with the API key if it needs one.

/** @import { Ending, Query, Refusal, ServerEvent } from "./types.js" */

import { readSetting, writeSetting } from "./store.js";
import { askForKey, sentence } from "./ui.js";

/** The server sends a heartbeat every two seconds. After this long without a message, it is lost. */
export const SILENCE_MS = 8000;
const RETRY_MS = 1000;

/** @type {Refusal} */
export const UNREACHABLE = { type: "error", code: "unreachable", message: "" };
/** @type {Refusal} */
export const STOPPED = { type: "error", code: "stopped", message: "" };

/** @type {Record<string, string>} */
const EXPLANATIONS = {
  unreachable: "The server cannot be reached.",
  stopped: "",
  unauthorized: "This server needs an API key. Ask whoever runs it for one.",
  overloaded: "The server is full.",
  key_limit: "This key is in use as often as the server allows.",
  room_taken: "Somebody else is speaking in this room.",
  shutting_down: "The server is restarting.",
  suspended: "The server is restarting.",
};

/** An error whose message tells a user of the page what a refusal means. */
export class Refused extends Error {
  /** @param {Refusal} refusal */
  constructor({ code, message }) {
    super(EXPLANATIONS[code] ?? sentence(message));
    this.code = code;
  }
}

// OBS cannot type a key. A fragment is never sent, and so stays out of logs.
const fragment = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
let key = fragment.get("key") ?? readSetting("key", "sessionStorage") ?? "";

/** A header can hold only ASCII. A key with other characters is wrong in any case. */
export function authorization() {
  return `Bearer ${key.replace(/[^!-~]/g, "?")}`;
}

/** Resolves with whether the user has given a key. It is kept until the tab is closed. */
export async function askForNewKey() {
  const given = await askForKey(key !== "");
  if (given === null) return false;
  key = given;
  writeSetting("key", key, "sessionStorage");
  return true;
}

/**
 * Escapes all but letters, digits and `-_.~`. So a room's name reads the same to a proxy in a path and
 * in a query, and a key can be a subprotocol.
 * @param {string} text
 */
export function escaped(text) {
  const percent = (/** @type {string} */ sign) =>
    `%${sign.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeURIComponent(text).replace(/[!'()*]/g, percent);
}

/**
 * Returns the one form that all spellings of a room's name share, as the server's `checked_name` does.
 * @param {string} name
 */
export function roomKey(name) {
  return name.trim().replaceAll("’", "'").normalize().toLowerCase().normalize();
}

/**
 * @param {string} path
 * @param {Query} query Its empty values are left out.
 */
export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  const pairs = given.map(([name, value]) => `${name}=${escaped(String(value))}`);
  return new URL(`${path}?${pairs.join("&")}`, location.href);
}

/**
 * Opens a websocket, and gives each event to `onEvent`. Resolves with what has ended it.
 * @param {string} path
 * @param {Query} query
 * @param {(event: ServerEvent, socket: WebSocket) => void} onEvent
 * @param {AbortSignal} [signal]
 * @returns {Promise<Ending>}
 */
export function converse(path, query, onEvent, signal) {
  if (signal?.aborted) return Promise.resolve(STOPPED);
  const url = address(path, { ...query, heartbeat: true });
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url, key ? ["token", escaped(key)] : []);
  return new Promise((resolve) => {
    let watchdog = 0;
    // Closing takes long when the server does not answer, so this does not wait for it.
    const end = (/** @type {Ending} */ ending) => {
      clearTimeout(watchdog);
      signal?.removeEventListener("abort", stop);
      socket.onmessage = socket.onclose = null;
      socket.close();
      resolve(ending);
    };
    const stop = () => end(STOPPED);
    const watch = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => end(UNREACHABLE), SILENCE_MS);
    };
    watch();
    signal?.addEventListener("abort", stop);
    socket.onclose = () => end(UNREACHABLE);
    socket.onmessage = ({ data }) => {
      watch();
      const event = JSON.parse(data);
      if (event.type === "done" || event.type === "error") end(event);
      else onEvent(event, socket);
    };
  });
}

/**
 * Its length is random, so that the clients of a server that has stopped do not all return at once.
 * @returns {Promise<void>}
 */
export function pause() {
  return new Promise((resolve) => setTimeout(resolve, RETRY_MS * (0.5 + Math.random())));
}

/**
 * Resolves with a successful response, and otherwise fails with `Refused`.
 * @param {string} method
 * @param {URL} url
 * @param {unknown} [content] It is sent as JSON.
 */
export async function request(method, url, content) {
  const headers = { "Content-Type": "application/json", Authorization: authorization() };
  const [body, late] = [JSON.stringify(content), new AbortController()];
  const watchdog = setTimeout(() => late.abort(), SILENCE_MS);
  const response = await fetch(url, { method, headers, body, signal: late.signal }).catch(() => {});
  clearTimeout(watchdog);
  if (response?.ok) return response;
  // A proxy whose server is down answers with a page of its own.
  const refusal = await response?.json().catch(() => {});
  throw new Refused(refusal?.type === "error" ? refusal : UNREACHABLE);
}
