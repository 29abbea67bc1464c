// Runs on the browser's audio thread, and gathers its blocks of 128 samples into packets.

const PACKET_SECONDS = 0.04;

class Packer extends AudioWorkletProcessor {
  packet = new Float32Array(Math.round(PACKET_SECONDS * sampleRate));
  length = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.packet[this.length++] = sample;
      if (this.length === this.packet.length) {
        this.port.postMessage(this.packet);
        this.length = 0;
      }
    }
    return true;
  }
}

registerProcessor("packer", Packer);
