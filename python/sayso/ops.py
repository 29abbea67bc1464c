"""Batched sequence operations on the tensors of PyTorch, NumPy, or any library that has DLPack.

Tensors must be contiguous, and are not copied. Results are tensors of the same library, on the
same device. On a GPU, work is queued on PyTorch's or CuPy's current stream, or else on the default
stream. Lengths and CTC's labels are read on the host, so they may also be lists.
"""

from __future__ import annotations

from typing import Any, TypeVar

from ._ctc import Counts, LabelRows, Labels, counts_of, label_rows, run_ctc
from ._tensors import place_of

__all__ = ["beam_step", "ctc_loss", "ctc_score", "pack", "sample", "top_k", "unpack"]

Tensor = TypeVar("Tensor")


def ctc_loss(
    logits: Tensor,
    labels: Labels,
    lengths: Counts,
    label_lengths: Counts | None = None,
    *,
    blank: int = 0,
    batch_first: bool = True,
) -> tuple[Tensor, Tensor]:
    """Returns each item's CTC loss, and the gradient of their sum with respect to the `logits`.

    Those are float32 `[items, frames, classes]`, or `[frames, items, classes]` unless
    `batch_first`, and `lengths` are each item's frames. The softmax is applied here. The `labels`
    are a row for each item. With `label_lengths`, the rows are padded, or are laid end to end.

    An item that cannot be aligned has an infinite loss, and one with a NaN has NaN. Their
    gradient is zero.
    """
    return _ctc(logits, label_rows(labels, label_lengths), lengths, blank, batch_first, True)


def ctc_score(
    logits: Tensor,
    labels: Labels,
    lengths: Counts,
    label_lengths: Counts | None = None,
    *,
    blank: int = 0,
    batch_first: bool = True,
) -> Tensor:
    """Returns the log-probability of each item's labels, which is its negated `ctc_loss`."""
    losses, _ = _ctc(logits, label_rows(labels, label_lengths), lengths, blank, batch_first, False)
    scores: Tensor = -losses
    return scores


def _ctc(
    logits: Any, rows: LabelRows, lengths: Counts, blank: int, batch_first: bool, gradient: bool
) -> tuple[Any, Any]:
    choices = {"blank": blank, "batch_first": batch_first, "needs_gradient": gradient}
    with place_of(logits) as place:
        return run_ctc(place, logits, rows, lengths, **choices)


def top_k(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Returns the log-probabilities and the int32 labels of the `k` best classes, up to 64.

    The `logits` are float32 or float16 `[..., classes]`. Both results are `[..., k]`, best first.
    """
    with place_of(logits) as place:
        scores, labels = map(place.adopt, place.ops.top_k(place.lend(logits), k))
    return scores, labels


def beam_step(
    logits: Tensor,
    scores: Tensor,
    k: int,
    *,
    finished: Tensor | None = None,
    end: int = 0,
    bias: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the scores, labels and parents of each item's `k` best continuations, `[items, k]`.

    The `logits` are `[items, beams, classes]`, and the `scores` so far `[items, beams]`. Where
    the mask `finished` is true, a beam can go on only with the label `end`, at no cost. The `bias`
    is `[classes]`, and is added before the softmax.
    """
    with place_of(logits) as place:
        ended = None if finished is None else (place.lend(finished), end)
        added = None if bias is None else place.lend(bias)
        step = place.ops.beam_step(place.lend(logits), place.lend(scores), k, ended, added)
        best, labels, parents = map(place.adopt, step)
    return best, labels, parents


def sample(
    logits: Tensor,
    seed: int,
    *,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
) -> Tensor:
    """Draws an int32 label from each row of `[..., classes]`. Give each step another `seed`."""
    with place_of(logits) as place:
        drawn = place.ops.sample(place.lend(logits), seed, temperature, top_k, top_p)
        labels: Tensor = place.adopt(drawn)
    return labels


def pack(padded: Tensor, lengths: Counts) -> Tensor:
    """Lays the first `lengths[i]` steps of each row of `[rows, length, ...]` end to end."""
    with place_of(padded) as place:
        packed: Tensor = place.adopt(place.ops.pack(place.lend(padded), counts_of(lengths)))
    return packed


def unpack(
    packed: Tensor, lengths: Counts, *, length: int | None = None, fill: float = 0
) -> tuple[Tensor, Tensor]:
    """Undoes `pack`, up to `length` or the longest row. A mask is true for the rows' own steps."""
    with place_of(packed) as place:
        padded = place.ops.unpack(place.lend(packed), counts_of(lengths), length, fill)
        values, mask = map(place.adopt, padded)
    return values, mask
