"""CTC's loss for PyTorch, with autograd."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch

from . import ops
from ._errors import ConfigError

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
    """Replaces `torch.nn.functional.ctc_loss`. The sums are in float64, and all else in float32."""
    if reduction not in ("none", "mean", "sum"):
        raise ConfigError(f"unknown reduction `{reduction}`, expected none, mean or sum")
    is_batched = log_probs.dim() != 2
    if not is_batched:
        log_probs, targets = log_probs.unsqueeze(1), targets.reshape(1, -1)
    logits, labels = log_probs.float(), (targets.long(), input_lengths, target_lengths)
    losses: torch.Tensor
    if logits.requires_grad and torch.is_grad_enabled():
        losses = _Losses.apply(logits, labels, blank)
    else:
        values, batch_first = _as_stored(logits)
        losses = -ops.ctc_score(values, *labels, blank=blank, batch_first=batch_first)
    if zero_infinity:
        losses = losses.masked_fill(losses.isinf(), 0)
    losses = losses.to(torch.promote_types(log_probs.dtype, torch.float32))
    if reduction == "mean":
        counts = torch.as_tensor(target_lengths).reshape(-1).clamp(min=1).to(losses.device)
        return (losses / counts).mean()
    return losses if reduction == "none" and is_batched else losses.sum()


class _Losses(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: torch.Tensor, labels: Any, blank: int) -> torch.Tensor:
        values, batch_first = _as_stored(logits)
        losses, gradient = ops.ctc_loss(values, *labels, blank=blank, batch_first=batch_first)
        ctx.save_for_backward(losses, gradient.transpose(0, 1) if batch_first else gradient)
        return losses

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, weights: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        losses, gradient = ctx.saved_tensors
        # As in PyTorch, a loss that is not finite spoils its gradient, which is how a gradient
        # scaler knows to skip the step. One that `zero_infinity` has removed has no weight.
        is_spoiled = losses.isnan() | (losses.isinf() & (weights != 0))
        return gradient * weights.masked_fill(is_spoiled, torch.nan)[:, None], None, None


def _as_stored(logits: torch.Tensor) -> tuple[torch.Tensor, bool]:
    """Returns it contiguous, and whether the batch is first. A model's own order needs no copy."""
    batch_first = not logits.is_contiguous()
    values = logits.transpose(0, 1).contiguous() if batch_first else logits
    return values.clone() if values.data_ptr() % ALIGNMENT else values, batch_first
