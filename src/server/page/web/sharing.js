// The speaker's room: its name, its viewers, and the links and the QR code that bring them.

import { address, escaped, Refused, request, roomKey } from "./connection.js";
import { offer, offerEvents } from "./offer.js";
import { readSetting, writeSetting } from "./store.js";
import { afterPause, element, messageOf, part, sentence, setProblem, setText } from "./ui.js";

const TYPING_PAUSE_MS = 300;
/** A link's token lasts a day, and is renewed while it still has most of that. */
const [TOKEN_SECONDS, RENEW_MS] = [86_400, 3_600_000];
const LOOPBACK = /^(.+\.)?localhost$|^127(\.\d+){3}$|^0\.0\.0\.0$|^\[::1?\]$/;
const ONLY_HERE =
  "Phones cannot reach this server, since it listens only on this computer. Start it with " +
  "--bind 0.0.0.0:PORT and a key in SAYSO_API_KEY. These links work on this computer.";
const NO_TOKEN = "Viewers will be asked for a key, since yours cannot make one for them.";
const FOR_A_DAY = "These links work for a day.";
const NOT_SECURE = "Without HTTPS, the page cannot keep a phone's screen on.";

const [field, link] = ["room", "link"].map((id) => element(id, HTMLInputElement));
const [hosts, code] = [element("host", HTMLSelectElement), element("qr", HTMLImageElement)];

/** What the links on the screen were made for. */
let linked = "";

export function setUpSharing() {
  const checkLater = afterPause(checkRoom, TYPING_PAUSE_MS);
  field.value = readSetting("room") ?? "";
  field.oninput = () => {
    writeSetting("room", field.value);
    hideRoom();
    checkLater();
  };
  hosts.onchange = checkRoom;
  offerEvents.addEventListener("change", () => {
    hosts.replaceChildren(...(offer?.hosts ?? []).map((host) => new Option(host)));
  });
  part("copy").onclick = copy;
  part("clear-room").onclick = async () => {
    if (!confirm("Delete this room's talk from the server and from its viewers' screens?")) return;
    try {
      await request("DELETE", address(`v1/rooms/${escaped(chosenRoom())}/transcript`));
      setProblem("room");
      setText("share-result", "The room is empty.");
    } catch (error) {
      setProblem("room", messageOf(error));
    }
  };
}

export function chosenRoom() {
  return roomKey(field.value);
}

/** Asks the server about the room, and shows what it says. If it is away, a later call does. */
export async function checkRoom() {
  const [name, wasRecording] = [field.value.trim(), field.matches(":disabled")];
  if (!name || !offer) return hideRoom();
  try {
    const response = await request("GET", address("page/room", { room: roomKey(name) }));
    /** @type {{problem?: string, viewers: number, has_speaker: boolean}} */
    const { problem, viewers, has_speaker } = await response.json();
    if (name !== field.value.trim()) return;
    field.ariaInvalid = String(Boolean(problem));
    if (problem) return setText("room-notes", sentence(problem));
    const isTaken = has_speaker && !wasRecording && !field.matches(":disabled");
    setText("room-notes", isTaken ? "Somebody else is speaking in this room." : "");
    setText("viewers", `${name}: ${viewers} ${viewers === 1 ? "viewer" : "viewers"}`);
    await showLinks(name);
  } catch {
    for (const id of ["viewers", "room-notes"]) setText(id, "");
  }
}

function hideRoom() {
  [linked, field.ariaInvalid, part("share").hidden] = ["", null, true];
  for (const id of ["viewers", "room-notes", "share-result"]) setText(id, "");
}

/** @param {string} name */
async function showLinks(name) {
  const wanted = JSON.stringify([name, hosts.value, offer, Math.floor(Date.now() / RENEW_MS)]);
  if (wanted === linked) return;
  const token = offer?.viewers_need_key ? await mintToken(name) : "";
  const [viewer, overlay] = ["", "&overlay"].map(
    (kind) =>
      new URL(`?room=${escaped(name)}${kind}${token ? `#key=${token}` : ""}`, location.href),
  );
  const isLocal = LOOPBACK.test(location.hostname);
  const isReachable = !isLocal || hosts.value !== "";
  if (isLocal && isReachable) viewer.host = hosts.value;
  const picture = isReachable && (await (await request("POST", address("page/qr"), viewer)).text());
  if (name !== field.value.trim()) return;

  linked = wanted;
  link.value = element("viewer-link", HTMLAnchorElement).href = viewer.href;
  element("overlay-link", HTMLAnchorElement).href = overlay.href;
  URL.revokeObjectURL(code.src);
  if (picture) code.src = URL.createObjectURL(new Blob([picture], { type: "image/svg+xml" }));
  code.hidden = !picture;
  part("host-field").hidden = !isLocal || hosts.length < 2;
  const notes = [
    !isReachable && ONLY_HERE,
    token === null ? NO_TOKEN : token && FOR_A_DAY,
    isReachable && viewer.protocol === "http:" && NOT_SECURE,
  ];
  setText("share-notes", notes.filter(Boolean).join(" "));
  part("share").hidden = false;
}

/**
 * The speaker's own key must never be in a link. This token can only watch the room.
 * @param {string} name
 * @returns {Promise<string | null>} It is null if the speaker has only a token themselves.
 */
async function mintToken(name) {
  try {
    const wish = { watch: name, ttl_seconds: TOKEN_SECONDS };
    return (await (await request("POST", address("v1/tokens"), wish)).json()).token;
  } catch (error) {
    if (error instanceof Refused && error.code === "forbidden") return null;
    throw error;
  }
}

function copy() {
  link.select();
  // The clipboard's own interface needs HTTPS, which a server on a LAN often lacks.
  const isCopied = document.execCommand("copy");
  part("copy").focus();
  setText("share-result", isCopied ? "The link is copied." : "Copy the link from its field.");
}
