// `/` is for a speaker, `/?room=NAME` for a viewer, and `/?room=NAME&overlay` for OBS.

import { setUpOverlay } from "./overlay.js";
import { setUpSpeaker } from "./speaker.js";
import { setUpView } from "./view.js";
import { setUpViewer } from "./viewer.js";

const query = new URLSearchParams(location.search);
const room = query.get("room");
const kind = room ? (query.has("overlay") ? "overlay" : "viewer") : "speaker";
document.documentElement.dataset.page = kind;

if (room && kind === "overlay") {
  setUpOverlay(room, query);
} else {
  setUpView();
  if (room) setUpViewer(room);
  else await setUpSpeaker();
}
document.body.hidden = false;
