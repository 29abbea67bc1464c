// Reaching the server, with the API key if it needs one.

import { askForKey } from "./ui.js";

const RETRY_MS = 1000;
const UNREACHABLE = {
  code: "unreachable",
  message: "the server cannot be reached, or serve.allowed_origins lacks this page's address",
};

// OBS cannot type a key. A fragment is never sent, and so stays out of logs.
let key = decodeURIComponent(location.hash.match(/^#key=(.*)/)?.[1] ?? "");

/**
 * Gives each event, and the socket, to `take`. Resolves when the socket has closed, with the `done`
 * or `error` that ended it.
 */
export async function converse(path, query, take) {
  const url = new URL(`${path}?${new URLSearchParams(query)}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  // A subprotocol may hold fewer signs than a URL.
  const escaped = encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
  const socket = new WebSocket(url, key ? ["token", escaped] : []);
  let ending = UNREACHABLE;
  socket.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    if (event.type === "done" || event.type === "error") ending = event;
    else take(event, socket);
  };
  await new Promise((resolve) => (socket.onclose = resolve));
  if (ending.code !== "unauthorized") return ending;
  const given = await askForKey(key !== "");
  if (given === null) return ending;
  key = given;
  return converse(path, query, take);
}

/** Of a random length, so that the clients of a server that has stopped do not return at once. */
export function pause() {
  return new Promise((resolve) => setTimeout(resolve, RETRY_MS * (0.5 + Math.random())));
}

export async function post(path, content) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${key}` };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(content) });
  if (!response.ok) throw new Error((await response.json()).message);
  return response.text();
}
