"""Print transformers' features and log-probabilities for the tiny seeded checkpoint, as JSON."""

import argparse
import json

import soundfile
import torch
from transformers import AutoFeatureExtractor, ParakeetForCTC

# Neither a whole number of hops nor of encoder frames, so that the right edge is exercised.
SAMPLES = 20_101


def rounded(values: torch.Tensor) -> list[float]:
    return [round(value, 5) for value in values.flatten().tolist()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("audio")
    args = parser.parse_args()

    samples, rate = soundfile.read(args.audio, dtype="float32", frames=SAMPLES)
    extractor = AutoFeatureExtractor.from_pretrained(args.checkpoint)
    inputs = extractor(samples, sampling_rate=rate, return_tensors="pt")
    mel_frames = int(inputs["attention_mask"].sum())
    model = ParakeetForCTC.from_pretrained(args.checkpoint, dtype=torch.float32).eval()
    with torch.inference_mode():
        logits = model(**inputs).logits[0, : -(-mel_frames // 8)]
    reference = {
        "samples": SAMPLES,
        "features": rounded(inputs["input_features"][0, :mel_frames]),
        "log_probabilities": rounded(logits.log_softmax(-1)),
    }
    print(json.dumps(reference, separators=(",", ":")))


if __name__ == "__main__":
    main()
