"""Score and time senko's speakers beside sayso's: `senko_speakers.py SAYSO MANIFEST...`.

Both label sayso's words. A word counts if it begins where the reference has exactly one speaker.
"""

import json
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.optimize
import scipy.signal
import senko
import silero_vad
import soundfile
from clips import RATE, Samples

Json = dict[str, Any]


def read(path: Path) -> Samples:
    samples, rate = soundfile.read(path, always_2d=True)
    return np.asarray(scipy.signal.resample_poly(samples.mean(1), RATE, rate), np.float32)


def transcribe(sayso: str, paths: list[Path], *options: str) -> tuple[list[Json], float]:
    start = time.perf_counter()
    command = [sayso, "transcribe", "--model=parakeet-tdt", "--format=json", *options]
    lines = subprocess.check_output([*command, *map(str, paths)]).splitlines()
    return [json.loads(line) for line in lines], time.perf_counter() - start


def nearest(turns: list[Json], word: Json) -> str:
    middle = (word["start"] + word["end"]) / 2
    turn = min(turns, key=lambda it: max(it["start"] - middle, middle - it["end"]), default={})
    return str(turn.get("speaker"))


def wrong_words(pairs: list[tuple[str, str]]) -> int:
    """Each pair has a word's true speaker and its label."""
    if not pairs:
        return 0
    counts, (people, labels) = Counter(pairs), map(set, zip(*pairs, strict=True))
    table = np.array([[counts[person, label] for label in labels] for person in people])
    return len(pairs) - int(table[scipy.optimize.linear_sum_assignment(table, True)].sum())


def compare(sayso: str, manifest: Path, peer: senko.Diarizer) -> None:
    items = [json.loads(line) for line in manifest.read_text("utf-8-sig").splitlines() if line]
    paths = [manifest.parent / item["audio_filepath"] for item in items]
    # This run is not timed, so that both of the others find the files in memory.
    transcribe(sayso, paths)
    plain, plain_seconds = transcribe(sayso, paths)
    labelled, labelled_seconds = transcribe(sayso, paths, "--speakers")
    assert [it["text"] for it in plain] == [it["text"] for it in labelled]

    counts, peer_seconds = Counter[str](), 0.0
    for item, path, result in zip(items, paths, labelled, strict=True):
        samples, start = read(path), time.perf_counter()
        found = (peer.diarize_samples(samples) or {}).get("merged_segments", [])
        peer_seconds += time.perf_counter() - start
        own, others = [], []
        for word in (word for segment in result["segments"] for word in segment["words"]):
            turns = (it for it in item["turns"] if it["start"] <= word["start"] < it["end"])
            if len(people := {it["speaker"] for it in turns}) == 1:
                own.append((str(*people), word["speaker"]))
                others.append((str(*people), nearest(found, word)))
        counts.update(words=len(own), sayso=wrong_words(own), senko=wrong_words(others))

    audio, words = sum(it["duration"] for it in plain), counts["words"]
    print(f"{manifest.stem}: {words} words, {audio / plain_seconds:.1f} times real time unlabelled")
    for name, seconds in [("sayso", labelled_seconds), ("senko", plain_seconds + peer_seconds)]:
        print(f"  {name}: {counts[name] / words:.1%} wrong, {audio / seconds:.1f} times real time")


if __name__ == "__main__":
    # PyTorch 2.16 cannot load Silero's TorchScript, so senko gets the same network as ONNX.
    silero_vad.load_silero_vad = partial(silero_vad.load_silero_vad, onnx=True)
    diarizer = senko.Diarizer(warmup=False)
    # The first call compiles the clustering.
    diarizer.diarize_samples(np.tile(read(Path(__file__).parents[2] / "samples/harbour.flac"), 5))
    for name in sys.argv[2:]:
        compare(sys.argv[1], Path(name), diarizer)
