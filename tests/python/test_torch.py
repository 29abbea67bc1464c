"""`sayso.torch.CTCLoss`. `torch.nn.CTCLoss` is the oracle."""

import pytest


@pytest.fixture
def losses(torch):
    import sayso.torch

    return sayso.torch.CTCLoss, torch.nn.CTCLoss


def assert_same(torch, losses, settings, logits, *labels, layout=lambda scores: scores):
    """Compares both losses and gradients, with PyTorch's in float64."""
    results = []
    for kind, precision in zip(losses, [torch.float32, torch.float64], strict=True):
        leaf = logits.to(precision).detach().requires_grad_()
        loss = kind(**settings)(layout(leaf.log_softmax(-1)), *labels)
        weights = torch.arange(loss.numel(), device=loss.device).view(loss.shape) + 0.5
        loss.backward(weights.to(loss.dtype))
        with torch.no_grad():
            unrecorded = kind(**settings)(layout(leaf.log_softmax(-1)), *labels)
        results.append([it.float() for it in (loss, leaf.grad, unrecorded)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4, equal_nan=True)


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("blank", [0, 11])
def test_each_form_of_the_arguments(torch, losses, device, reduction, blank):
    settings = {"reduction": reduction, "blank": blank}
    logits = 3 * torch.randn(40, 5, 12, device=device)
    padded = torch.randint(1, 11, (5, 9), device=device)
    frames, counts = [40, 31, 20, 40, 7], [9, 4, 0, 1, 3]
    joined = torch.cat([row[:count] for row, count in zip(padded, counts, strict=True)])
    lengths = torch.tensor(frames, device=device), torch.tensor(counts, device=device)
    assert_same(torch, losses, settings, logits, padded, *lengths)
    assert_same(torch, losses, settings, logits, joined, tuple(frames), tuple(counts))
    assert_same(torch, losses, settings, logits, padded, *(it[:, None] for it in lengths))
    batch_first = logits.transpose(0, 1).contiguous()
    assert_same(
        torch, losses, settings, batch_first, padded, *lengths, layout=lambda it: it.transpose(0, 1)
    )
    assert_same(torch, losses, settings, logits[:, 0], padded[0], lengths[0][0], lengths[1][0])


@pytest.mark.parametrize("zero_infinity", [False, True])
def test_labels_that_cannot_be_aligned(torch, losses, device, zero_infinity):
    logits = torch.randn(3, 2, 4, device=device)
    targets = torch.tensor([[1, 2, 3], [1, 1, 1]], device=device)
    settings = {"reduction": "none", "zero_infinity": zero_infinity}
    assert_same(torch, losses, settings, logits, targets, (3, 3), (3, 3))


def test_half_precision_has_a_gradient_of_its_own_type(torch, losses, device):
    logits = torch.randn(9, 2, 5, device=device, dtype=torch.bfloat16, requires_grad=True)
    labels = torch.tensor([[1, 2], [3, 4]], device=device), (9, 9), (2, 2)
    loss = losses[0]()(logits, *labels)
    loss.backward()
    torch.testing.assert_close(loss, losses[1]()(logits.float().log_softmax(-1), *labels))
    assert logits.grad.dtype == torch.bfloat16 and logits.grad.any()


def test_a_small_model_trains_to_the_same_loss(torch, losses, device):
    targets = torch.randint(1, 10, (16, 8))
    features = torch.eye(10)[targets].repeat_interleave(5, dim=1) + 0.3 * torch.randn(16, 40, 10)
    curves = []
    for kind in losses:
        torch.manual_seed(1)
        model = torch.nn.Conv1d(10, 10, 7, padding=3).to(device)
        optimiser, curve = torch.optim.Adam(model.parameters(), 0.03), []
        for _ in range(100):
            scores = model(features.to(device).transpose(1, 2)).permute(2, 0, 1).log_softmax(-1)
            loss = kind()(scores, targets.to(device), (40,) * 16, (8,) * 16)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            curve.append(loss.item())
        curves.append(curve)
    assert curves[0] == pytest.approx(curves[1], rel=0.01) and curves[0][-1] < curves[0][0] / 10
