// How the captions look, and keeping the screen on.

import { keepPlace } from "./scroll.js";
import { readSetting, writeSetting } from "./store.js";
import { element, part } from "./ui.js";

const ZOOM_STEP = 1.2;
const [SMALLEST_ZOOM, LARGEST_ZOOM] = [-3, 5];

const root = document.documentElement;

export function setUpView() {
  let steps = Number(readSetting("zoom")) || 0;
  const zoom = (/** @type {number} */ change) => {
    steps = Math.min(Math.max(steps + change, SMALLEST_ZOOM), LARGEST_ZOOM);
    if (change) writeSetting("zoom", String(steps));
    root.style.setProperty("--zoom", String(ZOOM_STEP ** steps));
    keepPlace();
  };
  zoom(0);
  part("smaller").onclick = () => zoom(-1);
  part("larger").onclick = () => zoom(1);

  const theme = element("theme", HTMLSelectElement);
  const prefers = (/** @type {string} */ what) => matchMedia(`(prefers-${what})`).matches;
  const preferred = prefers("color-scheme: light") ? "light" : "dark";
  theme.value = readSetting("theme") ?? (prefers("contrast: more") ? "contrast" : preferred);
  root.dataset.theme = theme.value;
  theme.onchange = () => {
    root.dataset.theme = theme.value;
    writeSetting("theme", theme.value);
  };

  part("fullscreen").hidden = !document.fullscreenEnabled;
  part("fullscreen").onclick = () =>
    document.fullscreenElement ? document.exitFullscreen() : root.requestFullscreen();
}

/**
 * Keeps the screen on, and returns a function that ends that. Browsers allow it only on localhost and
 * over HTTPS, and may refuse when the battery is low.
 */
export function keepAwake() {
  /** @type {Promise<WakeLockSentinel | null> | undefined} */
  let lock;
  const request = () => {
    if (!document.hidden) lock = navigator.wakeLock?.request().catch(() => null);
  };
  request();
  // A browser takes the lock back whenever the page is hidden.
  document.addEventListener("visibilitychange", request);
  return async () => {
    document.removeEventListener("visibilitychange", request);
    await (await lock)?.release();
  };
}
