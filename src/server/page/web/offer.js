// What the server offers, which the page learns once it has any key that is needed.

/** @import { ServerOffer } from "./types.js" */

import { address, askForNewKey, Refused, request } from "./connection.js";
import { part } from "./ui.js";

/** @type {ServerOffer | null} */
export let offer = null;

/** It has a `change` event. */
export const offerEvents = new EventTarget();

/** Resolves with null if the server needs a key. */
export async function loadOffer() {
  /** @type {ServerOffer | null} */
  const latest = await (await request("GET", address("page/server"))).json();
  part("enter-key").hidden = latest !== null;
  if (JSON.stringify(latest) !== JSON.stringify(offer)) {
    offer = latest;
    offerEvents.dispatchEvent(new Event("change"));
  }
  return latest;
}

/** Asks for the key until it is right. It fails if the user declines, or the server is down. */
export async function requireOffer() {
  for (;;) {
    const latest = await loadOffer();
    if (latest) return latest;
    if (!(await askForNewKey())) {
      throw new Refused({ type: "error", code: "unauthorized", message: "" });
    }
  }
}
