"""Print a clip's voice vectors by transformers in f32, for every fourth frame, as JSON."""

import json

import soundfile
import torch
from safetensors import safe_open
from transformers import AutoFeatureExtractor, ParakeetForCTC

MODEL = "nvidia/parakeet-ctc-0.6b"


def main() -> None:
    samples, rate = soundfile.read("tests/fixtures/kettle.flac", dtype="float32")
    extractor = AutoFeatureExtractor.from_pretrained(MODEL)
    encoder = ParakeetForCTC.from_pretrained(MODEL, dtype=torch.float32).encoder.eval()
    with safe_open("models/parakeet-ctc.voices.safetensors", "pt") as table, torch.inference_mode():
        encoder.layers = encoder.layers[: int(table.metadata()["layer"])]
        inputs = extractor(samples, sampling_rate=rate, return_tensors="pt")
        frames = encoder(**inputs).last_hidden_state[0, :32:4]
        vectors = frames @ table.get_tensor("weight").float().T + table.get_tensor("bias")
    print(json.dumps([round(value, 2) for value in vectors.flatten().tolist()]))


if __name__ == "__main__":
    main()
