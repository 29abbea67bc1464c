"""CTC's arguments, from the forms in which callers have them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ._audio import Samples, as_array
from ._errors import InputError
from ._tensors import Place

Counts = Samples | Sequence[int]
Labels = Counts | Sequence[Counts]
# All the labels as u32le, and how many each item has.
LabelRows = tuple[bytes, list[int]]


def run_ctc(
    place: Place, logits: Any, rows: LabelRows, lengths: Counts, **choices: int
) -> tuple[list[float], Any]:
    """Returns each item's loss, and their gradient if one of the `choices` is `needs_gradient`."""
    losses, gradient = place.ops.ctc(place.lend(logits), rows, counts_of(lengths), choices)
    return losses, None if gradient is None else place.adopt(gradient)


def counts_of(lengths: Counts, name: str = "lengths") -> list[int]:
    # NumPy would take longer for a plain list than a small batch takes on a GPU.
    if isinstance(lengths, list | tuple) and all(
        type(it) is int and it >> 32 == 0 for it in lengths
    ):
        return list(lengths)
    counts: list[int] = _integers(lengths, name).reshape(-1).tolist()
    return counts


def label_rows(labels: Any, label_lengths: Counts | None) -> LabelRows:
    if label_lengths is None:
        rows = [_integers(row, "labels") for row in labels]
        return b"".join(row.tobytes() for row in rows), [row.size for row in rows]
    counts, array = counts_of(label_lengths, "label_lengths"), as_array(labels)
    if array.ndim == 2 and len(array) == len(counts) and max(counts, default=0) <= array.shape[1]:
        import numpy

        # The padding may be any number, such as -100.
        array = array[numpy.arange(array.shape[1]) < numpy.array(counts)[:, None]]
    if array.shape != (sum(counts),):
        raise InputError("label_lengths: they do not fit the labels")
    return _integers(array, "labels").tobytes(), counts


def _integers(values: object, name: str) -> Any:
    array = as_array(values)
    if array.size and (array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= 1 << 32):
        raise InputError(f"{name}: they must be integers from 0 on")
    return array.astype("<u4")
