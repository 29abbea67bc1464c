"""Print the best label of every frame of each clip, by transformers in f32, as JSON Lines."""

import argparse
import json
import os
from pathlib import Path

import soundfile
import torch
from transformers import AutoFeatureExtractor, ParakeetForCTC


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", nargs="+", type=Path, help="16 kHz mono clips of up to 32 s")
    parser.add_argument("--model", default="nvidia/parakeet-ctc-0.6b")
    parser.add_argument("--relative-to", type=Path, default=Path(), help="the output's folder")
    args = parser.parse_args()

    extractor = AutoFeatureExtractor.from_pretrained(args.model)
    model = ParakeetForCTC.from_pretrained(args.model, dtype=torch.float32).eval()
    for path in args.audio:
        samples, rate = soundfile.read(path, dtype="float32")
        inputs = extractor(samples, sampling_rate=rate, return_tensors="pt")
        frames = -(-int(inputs["attention_mask"].sum()) // 8)
        with torch.inference_mode():
            labels = model(**inputs).logits[0, :frames].argmax(-1).tolist()
        name = os.path.relpath(path, args.relative_to)
        print(json.dumps({"audio_filepath": name, "labels": labels}), flush=True)


if __name__ == "__main__":
    main()
