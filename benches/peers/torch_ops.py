"""Time PyTorch at the shapes of `sayso bench ops --format json`, whose output is read first."""

import json
import math
import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch.nn import functional

WINDOW_SECONDS = 0.04
WINDOWS = 5

Times = dict[str, float]


def microseconds(call: Callable[[], object]) -> float:
    def each_of(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / calls

    each_of(3)
    calls = math.ceil(WINDOW_SECONDS / each_of(1))
    return 1e6 * statistics.median(each_of(calls) for _ in range(WINDOWS))


def noise(*shape: int) -> torch.Tensor:
    return torch.rand(shape, device="cuda") * 8 - 4


def ctc(frames: int, items: int, classes: int, labels: int) -> Times:
    logits = noise(frames, items, classes).requires_grad_()
    targets = torch.randint(1, classes, (items * labels,), dtype=torch.int32)
    lengths = [frames] * items, [labels] * items

    def step(targets: torch.Tensor) -> object:
        loss = functional.ctc_loss(logits.log_softmax(-1), targets, *lengths, reduction="sum")
        return torch.autograd.grad(loss, logits)

    # cuDNN takes only 32-bit labels, and fewer than 256 of them.
    native = targets.long().cuda()
    times = {"native": microseconds(lambda: step(native))}
    if torch._use_cudnn_ctc_loss(logits, targets, *lengths, 0):
        times["cuDNN"] = microseconds(lambda: step(targets))
    return times


def top_k(dtype: torch.dtype, rows: int, classes: int, k: int) -> Times:
    logits = noise(rows, classes).to(dtype)
    return {"log_softmax and topk": microseconds(lambda: logits.log_softmax(-1).topk(k))}


def copy(unpacks: bool, rows: int, longest: int, width: int) -> Times:
    """A copy that reads and writes as many bytes as the operation must."""
    ragged = 4 * width * sum(longest - longest // 2 * row // rows for row in range(rows))
    written = rows * longest * (4 * width + 1) if unpacks else ragged
    source = noise((ragged + written) // 8)
    target = torch.empty_like(source)
    return {"copy": microseconds(lambda: target.copy_(source))}


def peer(operation: str, shape: list[int]) -> Times:
    if operation == "ctc_loss":
        return ctc(*shape)
    if operation.startswith("top_k"):
        return top_k(torch.float16 if operation.endswith("16") else torch.float32, *shape)
    return copy(operation == "unpack", *shape)


def main() -> None:
    for ours in [json.loads(line) for line in sys.stdin]:
        operation, shape, own = ours["operation"], ours["shape"], ours["microseconds"]
        times = peer(operation, shape)
        others = ", ".join(f"{name} {value:.1f}" for name, value in times.items())
        ratio = min(times.values()) / own
        print(f"{operation:10} {shape!s:24} {own:9.1f} µs, {ratio:5.2f} times as fast ({others})")


if __name__ == "__main__":
    main()
