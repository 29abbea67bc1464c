// Runs on the browser's audio thread, and gathers its blocks into packets of 16-bit samples.

const PACKET_SECONDS = 0.04;

class Packer extends AudioWorkletProcessor {
  packet = new Int16Array(Math.round(PACKET_SECONDS * sampleRate));
  length = 0;

  /** @param {Float32Array[][]} inputs */
  process(inputs) {
    for (const sample of inputs[0][0] ?? []) {
      this.packet[this.length++] = Math.max(-32768, Math.min(32767, Math.round(sample * 32768)));
      if (this.length === this.packet.length) {
        this.port.postMessage(this.packet);
        this.length = 0;
      }
    }
    return true;
  }
}

registerProcessor("packer", Packer);
