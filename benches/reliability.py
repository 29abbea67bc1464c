"""Plot word confidence against the share of words that are right, and print the AUC.

Usage: sayso transcribe --format json AUDIO... | reliability.py MANIFEST PLOT.svg
"""

import argparse
import json
import sys
from pathlib import Path

import jiwer
import numpy as np
from matplotlib import pyplot
from sklearn.metrics import roc_auc_score

BIN_EDGES = [0.3, 0.5, 0.7, 0.85, 0.95, 0.99]


def judged_words(manifest: Path) -> list[tuple[float, bool]]:
    """Each word's confidence, and whether it is right."""
    items = map(json.loads, manifest.read_text(encoding="utf-8-sig").splitlines())
    references = {Path(item["audio_filepath"]).stem: item["text"] for item in items}
    judged = []
    for record in map(json.loads, sys.stdin):
        words = [word for segment in record["segments"] for word in segment["words"]]
        reference = references[Path(record["audio"]).stem]
        for part in jiwer.process_words(reference, record["text"]).alignments[0]:
            for word in words[part.hyp_start_idx : part.hyp_end_idx]:
                judged.append((word["confidence"], part.type == "equal"))
    return judged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("plot", type=Path)
    args = parser.parse_args()
    confidence, is_right = np.array(judged_words(args.manifest)).T
    print(f"AUC {roc_auc_score(is_right, confidence):.3f} on {len(confidence)} words")

    bins = np.digitize(confidence, BIN_EDGES)
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(4.5, 4.2), layout="constrained")
    axes.plot([0, 1], [0, 1], color="grey", linewidth=0.8, linestyle="--")
    for chosen in (bins == index for index in np.unique(bins)):
        mean, share, count = confidence[chosen].mean(), is_right[chosen].mean(), chosen.sum()
        margin = 1.96 * np.sqrt(share * (1 - share) / count)
        axes.errorbar(mean, share, margin, fmt="o", color="tab:blue", markersize=4)
    axes.set(xlabel="Confidence", ylabel="Share of words that are right, with 95% interval")
    figure.savefig(args.plot, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
