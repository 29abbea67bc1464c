"""Decode the scores of `wav2vec2_scores.py` with pyctcdecode and with sayso, on one core.

Each gets the weights that suit it best on every third clip, and is measured on the others.
pyctcdecode needs an old NumPy, so give this an environment with only it, kenlm, jiwer and sayso.
"""

import argparse
import itertools
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jiwer
import numpy as np
import pyctcdecode
from clips import report

import sayso

FRAME_SECONDS = 0.02
WEIGHTS = list(itertools.product([0.1, 0.15, 0.2, 0.3, 0.5], [0.0, 0.8, 1.5]))
# pyctcdecode's own pruning. Its `decode` also gives only the best path, and no confidences.
SAME_PRUNING = {"label_beam": 5.0, "beam": 10.0}

Decode = Callable[[Any], str]
Clips = list[tuple[Any, str]]


def errors(decode: Decode, clips: Clips) -> float:
    texts = [decode(scores) for scores, _ in clips]
    return 100 * float(jiwer.wer([text.lower() for _, text in clips], texts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("scores", type=Path)
    parser.add_argument("arpa", help="a language model in lower case")
    args = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])

    stored, lines = np.load(args.scores), args.manifest.read_text(encoding="utf-8-sig").splitlines()
    labels = [str(label).lower() for label in stored["labels"]]
    clips = [(stored[f"arr_{at}"], json.loads(line)["text"]) for at, line in enumerate(lines)]
    tuning, others = clips[::3], [clip for at, clip in enumerate(clips) if at % 3]
    seconds = FRAME_SECONDS * sum(len(scores) for scores, _ in others)
    peer = pyctcdecode.build_ctcdecoder(labels, args.arpa)

    def theirs(weights: tuple[float, float]) -> Decode:
        peer.reset_params(alpha=weights[0], beta=weights[1])
        return lambda scores: str(peer.decode(scores))

    def ours(weights: tuple[float, float], **limits: float) -> Decode:
        search = {"lm_weight": weights[0], "word_bonus": weights[1], **limits}
        decoder = sayso.CtcDecoder(labels, lm=args.arpa, search=search)
        return lambda scores: decoder.decode(scores).text

    def measure(name: str, decode: Decode) -> None:
        name = f"{name}: WER {errors(decode, others):.2f}%"
        report(name, seconds, lambda: [decode(scores) for scores, _ in others])

    their_best = min(WEIGHTS, key=lambda weights: errors(theirs(weights), tuning))
    our_best = min(WEIGHTS, key=lambda weights: errors(ours(weights), tuning))
    measure("pyctcdecode with its defaults", theirs((0.5, 1.5)))
    measure(f"pyctcdecode with {their_best}", theirs(their_best))
    measure("sayso with its defaults", ours((0.15, 0.8)))
    measure(f"sayso with {our_best}", ours(our_best))
    measure("and the same pruning", ours(our_best, **SAME_PRUNING))
    measure("and only the best path", ours(our_best, lattice_beam=0, **SAME_PRUNING))


if __name__ == "__main__":
    main()
