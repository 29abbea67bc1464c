"""Time the Python package: files beside `sayso bench`, and CTCLoss beside PyTorch's."""

import argparse
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from clips import RATE, read_clips, report

import sayso
import sayso.torch

# Frames, items, classes and labels, as in `sayso bench ops`.
SHAPES = [(50, 8, 32, 10), (400, 64, 1025, 80), (1000, 32, 29, 250), (4000, 16, 1025, 1000)]


def files(manifest: Path, model: str, device: str, copies: int) -> None:
    command = [sys.executable, "-m", "sayso", "bench", str(manifest), "--model", model]
    subprocess.run([*command, "--device", device], check=True)
    engine, clips = sayso.Engine(model, device=device), read_clips(manifest) * copies
    seconds = sum(map(len, clips)) / RATE
    report("Python", seconds, lambda: [it.result().text for it in engine.transcribe_many(clips)])


def microseconds(call: Callable[[], object], device: str) -> float:
    def each_of(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        torch.get_device_module(device).synchronize()
        return (time.perf_counter() - start) / calls

    each_of(1)
    calls = math.ceil(0.04 / each_of(1))
    return 1e6 * statistics.median(each_of(calls) for _ in range(5))


def loss(device: str, frames: int, items: int, classes: int, labels: int) -> None:
    scores = torch.randn(frames, items, classes, device=device).log_softmax(-1).requires_grad_()
    targets = torch.randint(1, classes, (items, labels), device=device)

    def step(function: torch.nn.Module) -> object:
        value = function(scores, targets, (frames,) * items, (labels,) * items)
        return torch.autograd.grad(value, scores)

    functions = sayso.torch.CTCLoss(), torch.nn.CTCLoss()
    ours, theirs = (microseconds(partial(step, function), device) for function in functions)
    print(f"{frames, items, classes, labels}: {ours:.0f} µs, and PyTorch {theirs:.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("manifest", type=Path, nargs="?", help="16 kHz 16-bit mono WAV files")
    parser.add_argument("--model", default="parakeet-ctc")
    parser.add_argument("--copies", type=int, default=1, help="a GPU needs thousands of clips")
    args = parser.parse_args()
    if args.manifest:
        return files(args.manifest, args.model, args.device, args.copies)
    for shape in SHAPES if args.device == "cuda" else SHAPES[:3]:
        loss(args.device, *shape)


if __name__ == "__main__":
    main()
