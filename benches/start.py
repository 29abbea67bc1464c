"""Time single recordings: `start.py cpu|cuda FILE...`.

Each is transcribed by the command, from its start to its exit, and then by the Python package with
a model that is loaded. The times are medians of three runs, after one that fills the caches.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

from process import SAYSO

import sayso


def median_seconds(work: Callable[[], object]) -> float:
    def seconds() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    work()
    return statistics.median(seconds() for _ in range(3))


def run_command(device: str, file: str, peaks: list[int]) -> None:
    """Adds the command's largest resident memory to `peaks`, in MB."""
    command = [SAYSO, "transcribe", "--device", device, file]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{file} was not transcribed")
    peaks.append(usage.ru_maxrss // 1024)


def main(device: str, *files: str) -> None:
    for file in files:
        peaks: list[int] = []
        seconds = median_seconds(partial(run_command, device, file, peaks))
        print(f"{file}: {seconds:.2f} s and {max(peaks)} MB from the start", flush=True)
    engine = sayso.Engine(device=device)
    for file in files:
        seconds = median_seconds(partial(engine.transcribe, file))
        print(f"{file}: {seconds:.2f} s with a model that is loaded", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
