// A microphone or a tab's sound, as packets of mono 16-bit samples.

import { Refused, STOPPED } from "./connection.js";
import { messageOf } from "./ui.js";

/** The source that stands for a tab's sound. Any other is a microphone's id, or empty for the default. */
export const TAB = "tab";

/** The model does best on the sound as it is. */
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };

/** Resolves with each source's id and name. Browsers name microphones only once one has been allowed. */
export async function listSources() {
  const devices = (await navigator.mediaDevices?.enumerateDevices()) ?? [];
  const named = devices.filter(
    ({ kind, deviceId, label }) => kind === "audioinput" && label && deviceId !== "default",
  );
  const sources = [["", "Default microphone"], ...named.map((it) => [it.deviceId, it.label])];
  const canShare = "getDisplayMedia" in (navigator.mediaDevices ?? {});
  return canShare ? [...sources, [TAB, "A tab's sound"]] : sources;
}

/** @param {string} source */
async function openMedia(source) {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers allow the microphone only on localhost and over HTTPS.");
  }
  if (source === TAB) {
    // A browser shares no sound without a picture.
    return navigator.mediaDevices.getDisplayMedia({ video: true, audio: UNPROCESSED }).catch(() => {
      throw new Error("No tab was shared.");
    });
  }
  const audio = source ? { ...UNPROCESSED, deviceId: { exact: source } } : UNPROCESSED;
  return navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    const remedy =
      error.name === "NotAllowedError" ? "Check the site's permissions." : "Choose another.";
    throw new Error(
      `The microphone cannot be opened (${messageOf(error) || error.name}). ${remedy}`,
    );
  });
}

export class Microphone {
  /** @type {(samples: Int16Array<ArrayBuffer>) => void} */
  onpacket = () => {};
  /** Is called if the device is unplugged, or the tab is no longer shared. */
  onended = () => {};

  /**
   * @param {string} source
   * @param {AbortSignal} stopped It also ends the wait for the user's permission.
   */
  static async open(source, stopped) {
    const opening = openMedia(source).then((media) => new Microphone(media));
    /** @type {Promise<never>} */
    const stopping = new Promise((_, reject) => {
      stopped.addEventListener("abort", () => reject(new Refused(STOPPED)));
    });
    try {
      const microphone = await Promise.race([opening, stopping]);
      await Promise.race([microphone.#connect(), stopping]);
      return microphone;
    } catch (error) {
      opening.then((microphone) => microphone.close()).catch(() => {});
      throw error;
    }
  }

  /** @param {MediaStream} media */
  constructor(media) {
    this.media = media;
    this.context = new AudioContext();
  }

  async #connect() {
    const [track] = this.media.getAudioTracks();
    if (!track) {
      throw new Error("That has no sound. In Chrome or Edge, choose a tab and share its audio.");
    }
    // A phone suspends it for a call.
    this.context.onstatechange = () => this.context.resume().catch(() => {});
    track.onended = () => this.onended();
    await this.context.audioWorklet.addModule("page/worklet.js");
    const packer = new AudioWorkletNode(this.context, "packer", {
      channelCount: 1,
      channelCountMode: "explicit",
      numberOfOutputs: 0,
    });
    packer.port.onmessage = ({ data }) => this.onpacket(data);
    this.context.createMediaStreamSource(this.media).connect(packer);
  }

  /** Resolves after the last packet. */
  async close() {
    this.context.onstatechange = null;
    for (const track of this.media.getTracks()) track.stop();
    // It fails if it has been closed before.
    await this.context.close().catch(() => {});
    this.onpacket = () => {};
  }
}
