// What the speaker's and the viewer's pages share around the captions.

const ZOOM_STEP = 1.2;
const PASSING_MS = 8000;

export const $ = (id) => document.getElementById(id);

export function setStatus(text, isLive = false) {
  $("status").textContent = text;
  document.documentElement.classList.toggle("live", isLive);
}

export function setProblem(text) {
  $("problem").textContent = text;
}

export function setPassingProblem(text) {
  setProblem(text);
  setTimeout(() => $("problem").textContent === text && setProblem(""), PASSING_MS);
}

/** Resolves with the key, or with null if the user declines. */
export function askForKey(wasWrong) {
  const dialog = $("unlock");
  $("key-label").textContent = wasWrong ? "That API key is wrong" : "This server needs an API key";
  $("key").value = dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue ? $("key").value.trim() : null);
  });
}

export function setUpView() {
  const root = document.documentElement;
  let steps = 0;
  const zoom = (change) => {
    steps = Math.min(Math.max(steps + change, -3), 5);
    root.style.setProperty("--zoom", ZOOM_STEP ** steps);
  };
  $("smaller").onclick = () => zoom(-1);
  $("larger").onclick = () => zoom(1);
  $("fullscreen").hidden = !document.fullscreenEnabled;
  $("fullscreen").onclick = () =>
    document.fullscreenElement ? document.exitFullscreen() : root.requestFullscreen();
}
