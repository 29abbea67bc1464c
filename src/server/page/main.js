// `/` is for a speaker, `/?room=NAME` for a viewer, and `/?room=NAME&overlay` for OBS.

import { setUpSpeaker } from "./speaker.js";
import { setUpView } from "./ui.js";
import { follow } from "./viewer.js";

const query = new URLSearchParams(location.search);
const room = query.get("room");
document.documentElement.classList.toggle("viewer", Boolean(room));
document.documentElement.classList.toggle("overlay", Boolean(room) && query.has("overlay"));
document.body.hidden = false;

setUpView();
if (room) follow(room);
else setUpSpeaker();
