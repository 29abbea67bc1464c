"""CTC's arguments, from the forms in which callers have them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ._audio import Samples, as_array
from ._errors import InputError
from ._tensors import Place

Counts = Samples | Sequence[int]
Labels = Counts | Sequence[Counts]


class LabelRows(NamedTuple):
    """`src/ops.rs` reads these fields, and checks that they fit each other."""

    labels: bytes
    counts: list[int]
    padded_length: int | None


def run_ctc(
    place: Place, logits: Any, rows: LabelRows, lengths: Counts, **choices: int
) -> tuple[Any, Any]:
    """Returns each item's loss, and their gradient if one of the `choices` is `needs_gradient`."""
    losses, gradient = place.ops.ctc(place.lend(logits), rows, counts_of(lengths), choices)
    return place.adopt(losses), None if gradient is None else place.adopt(gradient)


def counts_of(lengths: Counts, name: str = "lengths") -> list[int]:
    # NumPy would take longer for a plain list than a small batch takes on a GPU.
    if isinstance(lengths, list | tuple) and all(
        type(it) is int and it >> 32 == 0 for it in lengths
    ):
        return list(lengths)
    counts: list[int] = _integers(lengths, name).reshape(-1).tolist()
    if min(counts, default=0) < 0:
        raise InputError(f"{name}: they must be integers from 0 on")
    return counts


def label_rows(labels: Any, label_lengths: Counts | None) -> LabelRows:
    if label_lengths is None:
        rows = [_integers(row, "labels") for row in labels]
        return LabelRows(b"".join(row.tobytes() for row in rows), [row.size for row in rows], None)
    counts, array = counts_of(label_lengths, "label_lengths"), _integers(labels, "labels")
    if array.ndim not in (1, 2):
        raise InputError("labels: they must be padded rows, or be laid end to end")
    return LabelRows(array.tobytes(), counts, array.shape[1] if array.ndim == 2 else None)


def _integers(values: object, name: str) -> Any:
    array = as_array(values)
    if array.size and array.dtype.kind not in "iu":
        raise InputError(f"{name}: they must be integers from 0 on")
    return array.astype("<i8", copy=False)
