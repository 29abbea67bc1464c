"""Fit the table that turns one layer of a Parakeet encoder into voice vectors.

    pip install librosa scipy soundfile torch transformers
    python scripts/fit_voices.py MODEL voices.jsonl --noise FOLDER --layer 6 -o voices.safetensors

The manifests list clean recordings of one person each, with an `audio_filepath` and a `speaker`.
Without a `speaker`, it is the file's name up to the first "-". Give a few hundred people, with 20 s
of each. It takes about 20 minutes on two cores.

The recordings are mixed into short conversations. The table is then trained to tell from a second
of speech who says it, by a softmax over cosines with a margin.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import mixtures
import numpy as np
import safetensors.torch
import scipy.signal
import torch
import transformers
from mixtures import RATE, Samples
from torch.nn import functional

VERSION = 1
VOICE_WIDTH = 64
# Each person is also played slower and faster, in tenths, and then counts as another.
SPEEDS = [9, 10, 11]
VOICES_IN_MIXTURE = [1, 2, 2, 3, 3, 4, 4]
# An example is the mean of about so many frames of speech, and of no fewer than the second number.
EXAMPLE_FRAMES, MIN_FRAMES = 10, 6
STEPS, BATCH, LEARNING_RATE, WEIGHT_DECAY, DROPOUT = 2400, 256, 3e-3, 0.5, 0.35
MARGIN, SCALE = 0.15, 20

# Who speaks, at which speed, and the layer's output for each frame of their speech.
Turn = tuple[tuple[str, int], Samples]


def read_people(manifests: list[Path], left_out: list[str]) -> dict[str, Samples]:
    clips = defaultdict(list)
    for manifest in manifests:
        for line in filter(str.strip, manifest.read_text("utf-8-sig").splitlines()):
            item = json.loads(line)
            path = manifest.parent / item["audio_filepath"]
            clips[str(item.get("speaker", path.name.split("-")[0]))].append(path)
    return {
        name: mixtures.without_long_pauses(np.concatenate([mixtures.read(it) for it in paths]))
        for name, paths in clips.items()
        if name not in left_out
    }


def encode_mixtures(
    model: str, layer: int, people: dict[str, Samples], noises: list[Samples], count: int
) -> Iterator[Turn]:
    encoder = transformers.AutoModel.from_pretrained(model, dtype=torch.float32).encoder.eval()
    encoder.layers = encoder.layers[:layer]
    extractor = transformers.ParakeetFeatureExtractor(feature_size=encoder.config.num_mel_bins)
    names, random = list(people), np.random.default_rng(0)
    shares = np.array([min(len(people[name]), 40 * RATE) for name in names], float)
    for _ in range(count):
        size = random.choice(VOICES_IN_MIXTURE)
        chosen = random.choice(len(names), size, replace=False, p=shares / shares.sum())
        speeds = random.choice(SPEEDS, size)
        who = [(names[index], int(speed)) for index, speed in zip(chosen, speeds, strict=True)]
        voices = [scipy.signal.resample_poly(people[name], 10, speed) for name, speed in who]
        samples, pieces = mixtures.mix(voices, noises, int(random.integers(60, 260)), random)
        with torch.inference_mode():
            features = extractor(samples, sampling_rate=RATE, return_tensors="pt")
            frames = encoder(**features).last_hidden_state[0].half().numpy()
        for piece in pieces:
            own = frames[piece.first_frame :][: len(piece.is_speech)]
            yield who[piece.voice], own[piece.is_speech]


def fit(turns: Iterable[Turn]) -> dict[str, torch.Tensor]:
    rows, classes, numbers = [], [], dict[tuple[str, int], int]()
    for who, frames in turns:
        if len(frames) >= MIN_FRAMES:
            for part in np.array_split(frames, round(len(frames) / EXAMPLE_FRAMES)):
                rows.append(part.mean(axis=0, dtype=np.float32))
                classes.append(numbers.setdefault(who, len(numbers)))
    examples, targets = torch.tensor(np.array(rows)), torch.tensor(classes)
    mean, deviation = examples.mean(0), examples.std(0)
    examples = (examples - mean) / deviation

    torch.manual_seed(0)
    weight = torch.nn.Parameter(torch.randn(VOICE_WIDTH, len(mean)) * 0.005)
    centres = torch.nn.Parameter(torch.randn(len(numbers), VOICE_WIDTH) * 0.05)
    optimiser = torch.optim.AdamW([weight, centres], weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=STEPS)
    for _ in range(STEPS):
        batch = torch.randint(len(examples), (BATCH,))
        voices = functional.dropout(examples[batch], DROPOUT) @ weight.T
        cosines = functional.normalize(voices) @ functional.normalize(centres).T
        margins = MARGIN * functional.one_hot(targets[batch], len(numbers))
        optimiser.zero_grad()
        functional.cross_entropy(SCALE * (cosines - margins), targets[batch]).backward()
        optimiser.step()
        schedule.step()

    # The bias is computed from the rounded weights, so that it still takes out the mean.
    rounded = (weight.detach() / deviation).bfloat16()
    return {"weight": rounded, "bias": -rounded.float() @ mean}


def save(table: dict[str, torch.Tensor], layer: int, credit: str, path: Path) -> None:
    metadata = {"version": str(VERSION), "layer": str(layer), "credit": credit}
    safetensors.torch.save_file(table, path, metadata)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", help="a checkpoint's folder, or its name on the hub")
    parser.add_argument("manifests", nargs="+", type=Path)
    parser.add_argument("--layer", type=int, default=6, help="counted from 1")
    parser.add_argument("--noise", type=Path, help="a folder of recordings without speech")
    parser.add_argument("--leave-out", nargs="*", default=[], help="speakers to keep for tests")
    parser.add_argument("--mixtures", type=int, default=1400, help="of about 13 s each")
    parser.add_argument("--credit", default="", help="whose recordings they are")
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()

    files = sorted(args.noise.rglob("*")) if args.noise else []
    noises = [mixtures.read(path) for path in files if path.suffix in (".flac", ".ogg", ".wav")]
    people = read_people(args.manifests, args.leave_out)
    if len(people) < max(VOICES_IN_MIXTURE):
        parser.error(f"the manifests have only {len(people)} speakers")
    turns = encode_mixtures(args.model, args.layer, people, noises, args.mixtures)
    save(fit(turns), args.layer, args.credit, args.output)


if __name__ == "__main__":
    main()
