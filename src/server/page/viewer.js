// Follows a room for as long as the page is open.

import * as captions from "./captions.js";
import { converse, pause } from "./connection.js";
import { setProblem, setStatus } from "./ui.js";

export async function follow(room) {
  document.title = `${room} · sayso captions`;
  for (;;) {
    const ending = await converse(`v1/rooms/${encodeURIComponent(room)}`, {}, (event) => {
      // The latest finals come again after `ready`.
      if (event.type === "ready") captions.clear();
      if (event.type === "partial" || event.type === "final") captions.show(event);
      if (event.type === "speaker") {
        setStatus(event.present ? room : `${room}: waiting for the speaker`, event.present);
        captions.clearPartial();
      }
    });
    if (["bad_request", "unauthorized", "forbidden"].includes(ending.code)) {
      setStatus("");
      setProblem(ending.message);
      return;
    }
    setStatus("Connecting…");
    await pause();
  }
}
