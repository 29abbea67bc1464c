"""What the peers share: reading a manifest's audio, greedy decoding and the report."""

import json
import statistics
import time
import wave
from collections.abc import Callable
from itertools import groupby
from pathlib import Path

import numpy as np
import numpy.typing as npt

Samples = npt.NDArray[np.float32]
RATE = 16000


def read_clips(manifest: Path) -> list[Samples]:
    """Read a manifest of 16 kHz, 16-bit mono WAV files."""
    clips = []
    for line in manifest.read_text(encoding="utf-8-sig").splitlines():
        with wave.open(str(manifest.parent / json.loads(line)["audio_filepath"])) as audio:
            pcm = np.frombuffer(audio.readframes(audio.getnframes()), dtype="<i2")
        clips.append((pcm / 32768).astype(np.float32))
    return clips


def collapse(labels: list[int], blank: int) -> list[int]:
    """Greedy CTC decoding of the best label of each frame."""
    return [label for label, _ in groupby(labels) if label != blank]


def report(name: str, seconds: float, work: Callable[[], object], runs: int = 3) -> None:
    """Warm up and time `work` on `seconds` of audio, and print seconds of audio a second."""
    work()
    speeds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        speeds.append(seconds / (time.perf_counter() - start))
    low, median, high = min(speeds), statistics.median(speeds), max(speeds)
    print(f"{name}: {median:.1f} times real time ({low:.1f} to {high:.1f})", flush=True)
