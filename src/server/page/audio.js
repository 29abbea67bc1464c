// The microphone and files, as packets of mono 16-bit samples.

export const FILE_RATE = 16_000;
/** A browser decodes a file whole, and in memory. */
const LARGEST_FILE_MB = 200;
const FILE_PACKET_SAMPLES = 2 * FILE_RATE;

/** Set `onpacket` and `onended` on the result. */
export async function openMicrophone() {
  if (!navigator.mediaDevices) {
    throw new Error("browsers allow the microphone only on localhost and over HTTPS");
  }
  // The model does best on the sound as it is.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const media = await navigator.mediaDevices.getUserMedia({ audio }).catch(({ message }) => {
    throw new Error(`the microphone cannot be opened (${message}); check the site's permissions`);
  });
  const context = new AudioContext();
  await context.audioWorklet.addModule("page/worklet.js");
  const mono = { channelCount: 1, channelCountMode: "explicit", numberOfOutputs: 0 };
  const packer = new AudioWorkletNode(context, "packer", mono);
  context.createMediaStreamSource(media).connect(packer);

  const microphone = {
    sampleRate: context.sampleRate,
    /** Resolves after the last packet. */
    async close() {
      media.getTracks().forEach((track) => track.stop());
      if (context.state !== "closed") await context.close();
    },
  };
  packer.port.onmessage = ({ data }) => microphone.onpacket?.(pcm(data), decibels(data));
  media.getTracks()[0].onended = () => microphone.onended();
  return microphone;
}

/** Resolves with the packets, at `FILE_RATE`. */
export async function decodeFile(file) {
  const remedy = "give it to `sayso transcribe`";
  if (file.size > LARGEST_FILE_MB * 1e6) {
    throw new Error(`${file.name} is over ${LARGEST_FILE_MB} MB; ${remedy}`);
  }
  const decoder = new OfflineAudioContext(1, 1, FILE_RATE);
  const sound = await decoder.decodeAudioData(await file.arrayBuffer()).catch(() => {
    throw new Error(`${file.name} is not audio that this browser can read; ${remedy}`);
  });
  const channels = Array.from({ length: sound.numberOfChannels }, (_, i) => sound.getChannelData(i));
  const packets = [];
  for (let start = 0; start < sound.length; start += FILE_PACKET_SAMPLES) {
    const mean = (_, i) => channels.reduce((sum, own) => sum + own[start + i], 0) / channels.length;
    packets.push(pcm(channels[0].subarray(start, start + FILE_PACKET_SAMPLES).map(mean)));
  }
  return packets;
}

function pcm(samples) {
  const scaled = (sample) => Math.max(-32768, Math.min(32767, Math.round(sample * 32768)));
  return new Int16Array(samples.map(scaled));
}

function decibels(samples) {
  return 20 * Math.log10(samples.reduce((peak, sample) => Math.max(peak, Math.abs(sample)), 0));
}
