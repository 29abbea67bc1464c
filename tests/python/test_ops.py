"""The operations on other libraries' tensors. PyTorch and NumPy are the oracles."""

import gc
import weakref

import numpy as np
import pytest

import sayso
from sayso import ops
from support import skip


def test_numpy_arrays_come_back_and_nothing_is_kept():
    logits = np.log(np.array([[0.1, 0.6, 0.3]], np.float32))
    logits.flags.writeable = np.lib.NumpyVersion(np.__version__) < "2.1.0"
    scores, labels = ops.top_k(logits, 2)
    given = weakref.ref(logits)
    del logits
    gc.collect()
    assert given() is None and isinstance(scores, np.ndarray)
    assert labels.tolist() == [[1, 2]] and np.exp(scores[0]) == pytest.approx([0.6, 0.3])


def test_ctc_of_a_case_that_can_be_counted():
    logits, labels = np.zeros((2, 2, 2), np.float32), [[1], [1, 1]]
    losses, gradient = ops.ctc_loss(logits, labels, [2, 2])
    assert losses.tolist() == pytest.approx([-np.log(0.75), np.inf])
    assert gradient[0, 0] == pytest.approx([1 / 6, -1 / 6]) and not gradient[1].any()
    assert (ops.ctc_score(logits, [[1, -100], [1, 1]], [2, 2], [1, 2]) == -losses).all()


@pytest.mark.parametrize("kind", ["float32", "float16"])
def test_top_k(torch, device, kind):
    # All values differ, so that no tie leaves the order open.
    logits = torch.randperm(1500, device=device).view(3, 5, 100).to(getattr(torch, kind)) / 64
    scores, labels = ops.top_k(logits.requires_grad_(), 7)
    expected = logits.float().log_softmax(-1).topk(7)
    torch.testing.assert_close(scores, expected.values)
    torch.testing.assert_close(labels, expected.indices.int())


def test_a_beam_step(torch, device):
    logits, scores = torch.randn(3, 4, 50, device=device), torch.randn(3, 4, device=device)
    finished, bias = torch.rand(3, 4, device=device) < 0.3, torch.randn(50, device=device)
    best, labels, parents = ops.beam_step(logits, scores, 4, finished=finished, end=2, bias=bias)
    steps = (logits + bias).log_softmax(-1)
    steps[finished] = torch.eye(50, device=device)[2].log()
    expected = (steps + scores[..., None]).flatten(1).topk(4)
    torch.testing.assert_close(best, expected.values)
    torch.testing.assert_close(parents * 50 + labels, expected.indices.int())


def test_samples_follow_their_distribution(torch, device):
    logits = torch.tensor([0.5, 0.3, 0.2], device=device).log().repeat(20000, 1)
    drawn = ops.sample(logits, 1, top_k=2)
    assert drawn.bincount(minlength=3).tolist() == pytest.approx([12500, 7500, 0], rel=0.03)
    assert drawn.equal(ops.sample(logits, 1, top_k=2))


@pytest.mark.parametrize("kind", ["bool", "int8", "float16", "bfloat16", "float32", "int64"])
def test_pack_and_unpack(torch, device, kind):
    padded, lengths = (9 * torch.randn(3, 4, 2, 3, device=device)), torch.tensor([4, 0, 2])
    padded = padded.to(getattr(torch, kind))
    packed = ops.pack(padded, lengths)
    assert packed.equal(torch.cat([padded[0], padded[2, :2]]))
    values, mask = ops.unpack(packed, lengths, fill=-3)
    assert mask.cpu().equal(torch.arange(4) < lengths[:, None])
    assert values.equal(padded.masked_fill(~mask[..., None, None], -3))


def test_work_is_on_the_callers_stream(torch):
    if not torch.cuda.is_available():
        skip("GPU", "there is no GPU")
    with torch.cuda.stream(torch.cuda.Stream()):
        logits = torch.zeros(4096, 1000, device="cuda")
        ops.top_k(logits, 1)
        torch.cuda._sleep(500_000_000)
        logits[:, 77] = 1
        assert (ops.top_k(logits, 1)[1] == 77).all()


FLOATS = np.zeros((2, 3, 4), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.top_k([1.0], 1), "no tensor"),
        (lambda: ops.top_k(FLOATS.T, 1), "not contiguous"),
        (lambda: ops.top_k(FLOATS.astype(float), 1), "float32"),
        (lambda: ops.top_k(FLOATS, 99), "k"),
        (lambda: ops.ctc_loss(FLOATS, [[1], [1]], [3]), "one for each item"),
        (lambda: ops.ctc_loss(FLOATS, [[1], [4]], [3, 3]), "below 4"),
        (lambda: ops.ctc_loss(FLOATS, [[1], [1]], [3, -1]), "from 0 on"),
        (lambda: ops.ctc_loss(FLOATS, [1, 1, 1], [3, 3], [1, 1]), "do not fit"),
        (lambda: ops.beam_step(FLOATS, np.zeros((3, 2), "f4"), 1), "items, beams"),
        (lambda: ops.pack(FLOATS, [4, 1]), "4 steps"),
        (lambda: ops.unpack(FLOATS, [1, 5]), "add up"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(sayso.InputError, match=message):
        call()
