import pytest

import sayso
from support import TINY, command, skip


@pytest.fixture(scope="session")
def tiny():
    """Its weights are seeded noise, so its words are nonsense, but depend on every sample."""
    return sayso.Engine(TINY, device="cpu", threads=1)


@pytest.fixture(scope="session")
def engine():
    if "parakeet-ctc-0.6b (ready" not in command("model", "list"):
        skip("MODEL", "the model is not cached; run `sayso model pull`")
    return sayso.Engine()


@pytest.fixture
def torch():
    try:
        import torch
    except ImportError:
        skip("TOOLS", "PyTorch is not installed")
    torch.manual_seed(0)
    return torch


@pytest.fixture(params=["cpu", "cuda"])
def device(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        skip("GPU", "there is no GPU")
    return request.param
