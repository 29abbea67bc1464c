"""Print PyTorch's results in float64, for inputs that `tests/ops` makes in the same way."""

import json
import math

import torch
from torch.nn import functional


def sequence(seed: int, count: int, below: int) -> torch.Tensor:
    values = []
    for _ in range(count):
        seed = (seed * 6364136223846793005 + 1442695040888963407) % 2**64
        values.append((seed >> 33) % below)
    return torch.tensor(values, dtype=torch.long)


def logits_of(seed: int, *shape: int) -> torch.Tensor:
    return (sequence(seed, math.prod(shape), 1 << 20) / 2**17 - 4).double().view(shape)


def rounded(values: torch.Tensor) -> list[float]:
    return [float(f"{value:.8g}") for value in values.flatten().tolist()]


def ctc(classes: int, blank: int, frames: list[int], labels: list[int], step: int) -> object:
    logits = logits_of(1, max(frames), len(frames), classes).requires_grad_()
    targets = (sequence(2, sum(labels), classes - 1) + blank + 1) % classes
    losses = functional.ctc_loss(logits.log_softmax(-1), targets, frames, labels, blank, "none")
    (gradient,) = torch.autograd.grad(losses.sum(), logits)
    shape = {"classes": classes, "blank": blank, "frames": frames, "labels": labels, "step": step}
    return shape | {"losses": rounded(losses), "gradient": rounded(gradient.flatten()[::step])}


def beam_step(items: int = 3, beams: int = 4, classes: int = 1025, k: int = 8) -> object:
    logits = logits_of(3, items * beams, classes)
    plain = logits.log_softmax(-1).topk(k)
    steps = (logits + logits_of(4, classes)).log_softmax(-1)
    steps[1::3] = functional.one_hot(torch.tensor(7), classes).double().log()
    best = (steps + logits_of(5, items * beams, 1)).view(items, -1).topk(k)
    return {
        name: [rounded(found.values), found.indices.flatten().tolist()]
        for name, found in [("top_k", plain), ("beam_step", best)]
    }


def main() -> None:
    cases = [
        ctc(4, 0, [9, 12, 1, 12], [3, 0, 1, 6], 1),
        ctc(29, 13, [120, 75, 90], [40, 31, 32], 23),
        ctc(2500, 2499, [40, 33], [12, 9], 401),
        ctc(7, 6, [4000, 3000], [2100, 1023], 101),
    ]
    print(json.dumps({"ctc": cases, "selection": beam_step()}))


if __name__ == "__main__":
    main()
