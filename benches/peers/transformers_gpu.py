"""Time transformers in bf16 under torch.compile, on clips of a manifest's mean length.

The peer gets every advantage. All clips have one length, so it needs no mask and no padding, and is
compiled for one shape. Features are on the device already, and only the network and the choice of
labels are timed. Weights are seeded, since speed does not depend on them.
"""

import argparse
import json
import statistics
from functools import partial
from pathlib import Path

import torch
import transformers
from clips import report
from transformers import ParakeetCTCConfig, ParakeetForCTC

HOPS_PER_SECOND = 100
MEL_BINS = 80
BATCHES = 10


def make_model() -> ParakeetForCTC:
    config = ParakeetCTCConfig(encoder_config={"hidden_size": 1024, "num_hidden_layers": 24})
    with torch.device("cuda"):
        model = ParakeetForCTC(config).to(torch.bfloat16).eval()
    for module in [model.encoder.subsampling, *model.encoder.layers]:
        module.compile(dynamic=False)
    return model


def make_batch(size: int, seconds: float) -> torch.Tensor:
    shape = size, round(HOPS_PER_SECOND * seconds), MEL_BINS
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


@torch.inference_mode()
def label(model: ParakeetForCTC, features: torch.Tensor) -> None:
    model(input_features=features).logits.argmax(-1)


def label_all(model: ParakeetForCTC, batches: list[torch.Tensor]) -> None:
    for features in batches:
        label(model, features)
    torch.cuda.synchronize()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[128, 256])
    args = parser.parse_args()

    lines = args.manifest.read_text(encoding="utf-8-sig").splitlines()
    seconds = statistics.mean(json.loads(line)["duration"] for line in lines)
    model = make_model()
    for size in args.batch_sizes:
        batches = [make_batch(size, seconds) for _ in range(BATCHES)]
        name = f"transformers {transformers.__version__} bf16, compiled, batch {size}"
        report(name, BATCHES * size * seconds, partial(label_all, model, batches))


if __name__ == "__main__":
    main()
