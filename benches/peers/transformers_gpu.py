"""Time transformers in bf16 under torch.compile, on clips as long as a manifest's.

The peer gets every advantage. Clips are sorted by length and need no mask, features are on the
device already, and only the network and the choice of labels are timed. Weights are seeded, since
speed does not depend on them.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import torch
import transformers
from clips import report
from transformers import ParakeetCTCConfig, ParakeetForCTC

HOPS_PER_SECOND = 100
MEL_BINS = 80


def make_model(dynamic: bool) -> ParakeetForCTC:
    """A dynamic model takes batches of any shape without being compiled again."""
    config = ParakeetCTCConfig(encoder_config={"hidden_size": 1024, "num_hidden_layers": 24})
    with torch.device("cuda"):
        model = ParakeetForCTC(config).to(torch.bfloat16).eval()
    for module in [model.encoder.subsampling, *model.encoder.layers]:
        module.compile(dynamic=dynamic)
    return model


def make_batch(seconds: list[float]) -> torch.Tensor:
    shape = len(seconds), round(HOPS_PER_SECOND * max(seconds)), MEL_BINS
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
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[64, 128, 256])
    parser.add_argument("--clips", type=int, default=4800, help="reached by repeating the manifest")
    args = parser.parse_args()

    lines = args.manifest.read_text(encoding="utf-8-sig").splitlines()
    seconds = [json.loads(line)["duration"] for line in lines] * -(-args.clips // len(lines))
    seconds.sort()
    model = make_model(dynamic=True)
    for size in args.batch_sizes:
        batches = [make_batch(seconds[i : i + size]) for i in range(0, len(seconds), size)]
        name = f"transformers {transformers.__version__} bf16, compiled, batch {size}"
        report(name, sum(seconds), partial(label_all, model, batches))


if __name__ == "__main__":
    main()
