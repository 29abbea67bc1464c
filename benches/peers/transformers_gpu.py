"""Time transformers in bf16 on a GPU, at several batch sizes, on clips as long as a manifest's.

The peer gets every advantage: clips are sorted by length, features are on the device already, and
only the network and the choice of labels are timed. Weights are seeded, since speed does not depend
on them.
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

Batch = tuple[torch.Tensor, torch.Tensor]


def make_model() -> ParakeetForCTC:
    config = ParakeetCTCConfig(encoder_config={"hidden_size": 1024, "num_hidden_layers": 24})
    with torch.device("cuda"):
        return ParakeetForCTC(config).to(torch.bfloat16).eval()


def make_batch(seconds: list[float]) -> Batch:
    hops = torch.tensor([round(HOPS_PER_SECOND * length) for length in seconds], device="cuda")
    mask = torch.arange(int(hops.max()), device="cuda") < hops[:, None]
    return torch.randn(*mask.shape, MEL_BINS, device="cuda", dtype=torch.bfloat16), mask


@torch.inference_mode()
def label(model: ParakeetForCTC, batches: list[Batch]) -> None:
    for features, mask in batches:
        model(input_features=features, attention_mask=mask).logits.argmax(-1)
    torch.cuda.synchronize()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[64, 128, 256, 512])
    parser.add_argument("--clips", type=int, default=2400, help="reached by repeating the manifest")
    args = parser.parse_args()

    lines = args.manifest.read_text(encoding="utf-8-sig").splitlines()
    seconds = [json.loads(line)["duration"] for line in lines] * -(-args.clips // len(lines))
    seconds.sort()
    model = make_model()
    for size in args.batch_sizes:
        batches = [make_batch(seconds[i : i + size]) for i in range(0, len(seconds), size)]
        name = f"transformers {transformers.__version__} bf16, batch {size}"
        report(name, sum(seconds), partial(label, model, batches))


if __name__ == "__main__":
    main()
