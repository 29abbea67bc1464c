"""Store transformers' log-probabilities for a manifest's clips in an npz file, by their stems."""

import argparse
import json
from pathlib import Path

import librosa
import numpy as np
import torch
from clips import RATE
from transformers import AutoFeatureExtractor, ParakeetForCTC

MODEL = "nvidia/parakeet-ctc-0.6b"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()

    extractor = AutoFeatureExtractor.from_pretrained(MODEL)
    model = ParakeetForCTC.from_pretrained(MODEL, dtype=torch.float32).eval()
    scores = {}
    for line in args.manifest.read_text(encoding="utf-8-sig").splitlines():
        path = args.manifest.parent / json.loads(line)["audio_filepath"]
        inputs = extractor(librosa.load(path, sr=RATE)[0], sampling_rate=RATE, return_tensors="pt")
        frames = -(-int(inputs["attention_mask"].sum()) // 8)
        with torch.inference_mode():
            logits = model(**inputs).logits[0, :frames]
        scores[path.stem] = logits.log_softmax(-1).numpy()
    np.savez(args.output, allow_pickle=False, **scores)


if __name__ == "__main__":
    main()
