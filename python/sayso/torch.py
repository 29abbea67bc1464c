"""CTC's loss for PyTorch, with autograd."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import torch

from ._ctc import LabelRows, label_rows, run_ctc
from ._errors import ConfigError
from ._tensors import place_of

__all__ = ["CTCLoss", "ctc_loss"]

Lengths: TypeAlias = torch.Tensor | Sequence[int]

# The kernels load this many bytes at a time.
ALIGNMENT = 16


class CTCLoss(torch.nn.Module):
    """Replaces `torch.nn.CTCLoss`. It applies the softmax itself, so it takes logits too."""

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__()
        self.blank, self.reduction, self.zero_infinity = blank, reduction, zero_infinity

    def forward(
        self,
        log_probs: torch.Tensor,
        targets: torch.Tensor,
        input_lengths: Lengths,
        target_lengths: Lengths,
    ) -> torch.Tensor:
        settings = self.blank, self.reduction, self.zero_infinity
        return ctc_loss(log_probs, targets, input_lengths, target_lengths, *settings)


def ctc_loss(
    log_probs: torch.Tensor,
    targets: torch.Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> torch.Tensor:
    """Replaces `torch.nn.functional.ctc_loss`. The recursion is in float64, all else in float32."""
    if reduction not in ("none", "mean", "sum"):
        raise ConfigError(f"unknown reduction `{reduction}`, expected none, mean or sum")
    if log_probs.dim() == 2:
        log_probs, targets = log_probs.unsqueeze(1), targets.reshape(1, -1)
        reduction = "sum" if reduction == "none" else reduction
    rows = label_rows(targets.long(), target_lengths)
    logits = log_probs.float()
    needs_gradient = logits.requires_grad and torch.is_grad_enabled()
    batch = _Batch(rows, input_lengths, blank, reduction, zero_infinity, needs_gradient)
    loss: torch.Tensor = _Loss.apply(logits, batch)
    return loss.double() if log_probs.dtype == torch.float64 else loss


class _Batch(NamedTuple):
    rows: LabelRows
    lengths: Lengths
    blank: int
    reduction: str
    zero_infinity: bool
    needs_gradient: bool


class _Loss(torch.autograd.Function):
    """It uses few of PyTorch's operations, since launching one takes as long as a small kernel."""

    @staticmethod
    def forward(ctx: Any, logits: torch.Tensor, batch: _Batch) -> Any:
        rows, lengths, blank, reduction, zero_infinity, needs_gradient = batch
        values, batch_first = _as_stored(logits)
        choices = {"blank": blank, "batch_first": batch_first, "needs_gradient": needs_gradient}
        items, is_mean = len(rows.counts), reduction == "mean"
        with place_of(values) as place:
            losses, gradient = run_ctc(place, values, rows, lengths, **choices)
            parts = [1 / (items * max(count, 1)) if is_mean else 1.0 for count in rows.counts]
            shares = place.upload(parts, [items])
        if zero_infinity:
            losses = losses.nan_to_num(nan=math.nan, posinf=0.0)
        if needs_gradient:
            # As in PyTorch, a loss that is not finite spoils its gradient, which is how a gradient
            # scaler knows to skip the step. Zero times such a loss is NaN.
            factors = shares.add(losses, alpha=0)
            ctx.save_for_backward(gradient.transpose(0, 1) if batch_first else gradient, factors)
        return losses if reduction == "none" else losses.dot(shares)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, weights: torch.Tensor) -> tuple[torch.Tensor, None]:
        gradient, factors = ctx.saved_tensors
        factors = factors * weights
        if weights.dim():
            # An infinite loss that the caller has removed has no weight.
            factors = factors.masked_fill(weights == 0, 0.0)
        return gradient * factors.unsqueeze(1), None


def _as_stored(logits: torch.Tensor) -> tuple[torch.Tensor, bool]:
    """Returns it contiguous, and whether the batch is first. A model's own order needs no copy."""
    batch_first = not logits.is_contiguous()
    values = logits.transpose(0, 1).contiguous() if batch_first else logits
    return values.clone() if values.data_ptr() % ALIGNMENT else values, batch_first
