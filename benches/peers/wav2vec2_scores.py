"""Store wav2vec2's logits for a manifest's clips, in order, for `pyctcdecode_search.py`."""

import argparse
import json
from pathlib import Path

import librosa
import numpy as np
import torch
from clips import RATE
from transformers import AutoModelForCTC, AutoProcessor

MODEL = "facebook/wav2vec2-base-960h"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("output", type=Path, help="an npz file, which also gets the labels")
    args = parser.parse_args()

    processor, model = AutoProcessor.from_pretrained(MODEL), AutoModelForCTC.from_pretrained(MODEL)
    scores = []
    for line in args.manifest.read_text(encoding="utf-8-sig").splitlines():
        samples, _ = librosa.load(
            args.manifest.parent / json.loads(line)["audio_filepath"], sr=RATE
        )
        with torch.inference_mode():
            inputs = processor(samples, sampling_rate=RATE, return_tensors="pt")
            scores.append(model(**inputs).logits[0].numpy())
    vocabulary = processor.tokenizer.get_vocab()
    np.savez(args.output, *scores, labels=sorted(vocabulary, key=vocabulary.get))


if __name__ == "__main__":
    main()
