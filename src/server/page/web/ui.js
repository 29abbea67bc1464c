// The status line, the problems below the captions, and the dialog for the key.

/**
 * Returns the element with that id, which must be of that kind.
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
export function element(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new TypeError(`#${id} is not an ${kind.name}`);
  return found;
}

/** @param {string} id */
export const part = (id) => element(id, HTMLElement);

/**
 * A screen reader would say a text again if it were set again.
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  if (part(id).textContent !== text) part(id).textContent = text;
}

/**
 * @param {string} text
 * @param {"live" | "lost" | "idle"} state
 */
export function setStatus(text, state = "idle") {
  setText("status", text);
  part("status").dataset.state = state;
}

/** @type {Map<string, string>} */
const problems = new Map();

/**
 * Shows a problem until its `topic` has another, or none.
 * @param {string} topic
 * @param {string} text
 */
export function setProblem(topic, text = "") {
  if (text) problems.set(topic, text);
  else problems.delete(topic);
  setText("problem", [...problems.values()].join("\n"));
  part("dismiss").hidden = problems.size === 0;
}

export function clearProblems() {
  for (const topic of problems.keys()) setProblem(topic);
}

part("dismiss").onclick = () => {
  clearProblems();
  part("captions").focus();
};

/**
 * Makes a sentence of one of the server's messages.
 * @param {string} message
 */
export function sentence(message) {
  return `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Resolves with the key, or with null if the user declines.
 * @param {boolean} wasWrong
 * @returns {Promise<string | null>}
 */
export function askForKey(wasWrong) {
  const [dialog, key] = [element("unlock", HTMLDialogElement), element("key", HTMLInputElement)];
  setText(
    "key-label",
    wasWrong ? "That API key is wrong or has expired" : "This server needs an API key",
  );
  key.value = "";
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    const answer = () => resolve(dialog.returnValue ? key.value.trim() : null);
    dialog.addEventListener("close", answer, { once: true });
  });
}

/**
 * Returns a function that calls `work` once it has not been called itself for `ms`.
 * @param {() => void} work
 * @param {number} ms
 */
export function afterPause(work, ms) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, ms);
  };
}

/** @param {number} seconds */
export function clock(seconds) {
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}
