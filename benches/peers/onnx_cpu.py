"""Time ONNX Runtime with int8 products on a manifest, from samples in memory to pieces."""

import argparse
from pathlib import Path

import onnxruntime
import torch
from clips import RATE, collapse, read_clips, report
from onnxruntime.quantization import QuantType, quantize_dynamic
from transformers import AutoFeatureExtractor, ParakeetForCTC

MODEL = "nvidia/parakeet-ctc-0.6b"


class Network(torch.nn.Module):
    """The model without a mask, which one clip at a time does not need."""

    def __init__(self) -> None:
        super().__init__()
        self.model = ParakeetForCTC.from_pretrained(
            MODEL, dtype=torch.float32, attn_implementation="eager"
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.model(input_features=features).logits
        return logits


def export(target: Path) -> None:
    """Export the model and quantise its matrix products, per channel."""
    exported = target.parent / "f32" / "model.onnx"
    exported.parent.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        Network().eval(),
        (torch.randn(1, 801, 80),),
        str(exported),
        input_names=["features"],
        dynamic_axes={"features": {1: "frames"}},
        dynamo=False,
    )
    quantize_dynamic(
        exported,
        target,
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        weight_type=QuantType.QInt8,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--onnx", type=Path, default=Path("target/onnx/int8.onnx"))
    args = parser.parse_args()
    if not args.onnx.exists():
        export(args.onnx)

    clips = read_clips(args.manifest)
    extractor = AutoFeatureExtractor.from_pretrained(MODEL)
    session = onnxruntime.InferenceSession(args.onnx)
    # PyTorch's idle threads would otherwise spin on the cores that ONNX Runtime needs.
    torch.set_num_threads(1)

    def transcribe() -> None:
        for clip in clips:
            features = extractor(clip, sampling_rate=RATE, return_tensors="np")["input_features"]
            [logits] = session.run(None, {"features": features})
            collapse(logits[0].argmax(-1).tolist(), blank=logits.shape[-1] - 1)

    seconds = sum(map(len, clips)) / RATE
    report(f"ONNX Runtime {onnxruntime.__version__} int8", seconds, transcribe)


if __name__ == "__main__":
    main()
