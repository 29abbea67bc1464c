"""Transcribe the recordings in a bucket on a Ray cluster, and write the results as Parquet.

    pip install 'ray[data]'
    python examples/ray_transcribe.py s3://archive/calls s3://archive/text --actors 8 --gpus 1

Every node needs sayso, and credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or in a role.
For storage other than Amazon's, add `?endpoint_override=HOST:PORT&scheme=http` to both addresses.

If a worker dies, Ray gives its batches to another, so each recording gets exactly one row. One that
cannot be read has an `error` in place of a `text`.
"""

import argparse
from pathlib import Path
from typing import Any

import pyarrow
import ray
from pyarrow import fs

import sayso

SUFFIXES = (".wav", ".flac", ".mp3", ".m4a", ".ogg", ".opus", ".mp4", ".mkv", ".webm")
SCHEMA = pyarrow.schema(
    [
        ("path", pyarrow.string()),
        ("duration", pyarrow.float64()),
        ("text", pyarrow.large_string()),
        # `sayso.Transcript.from_json` reads this, for word times or subtitles.
        ("json", pyarrow.large_string()),
        ("error", pyarrow.string()),
    ]
)


class Download:
    """Opens its object at the first read, which is on one of the engine's threads."""

    def __init__(self, storage: fs.FileSystem, path: str) -> None:
        self.storage, self.name = storage, path
        self.stream: pyarrow.NativeFile | None = None

    def read(self, size: int) -> bytes:
        if self.stream is None:
            self.stream = self.storage.open_input_stream(self.name)
        return bytes(self.stream.read(size))


class Transcriber:
    """An actor, which loads the model once. Audio goes straight from the storage to its decoder."""

    def __init__(self, storage: fs.FileSystem, config: Path | None, device: str) -> None:
        self.storage = storage
        self.engine = sayso.Engine(config=config, device=device)

    def __call__(self, batch: pyarrow.Table) -> pyarrow.Table:
        downloads = (Download(self.storage, path) for path in batch["path"].to_pylist())
        rows = [row_of(outcome) for outcome in self.engine.transcribe_many(downloads)]
        return pyarrow.Table.from_pylist(rows, SCHEMA)


def row_of(outcome: sayso.Outcome[Download]) -> dict[str, Any]:
    if outcome.error:
        return {"path": outcome.audio.name, "error": str(outcome.error)}
    result = outcome.result()
    fields = {"duration": result.duration, "text": result.text, "json": result.to_json()}
    return {"path": outcome.audio.name, **fields}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("recordings", help="a folder, such as s3://archive/calls")
    parser.add_argument("results", help="a folder that is empty or does not exist yet")
    parser.add_argument("--config", type=Path, help="sayso's settings, at a path on every node")
    parser.add_argument("--actors", type=int, default=1)
    parser.add_argument("--gpus", type=int, choices=[0, 1], default=0, help="for each actor")
    parser.add_argument("--cpus", type=float, default=1, help="for each actor")
    parser.add_argument("--batch", type=int, default=512, help="recordings in one task")
    args = parser.parse_args()

    storage, folder = fs.FileSystem.from_uri(args.recordings)
    target_storage, target = fs.FileSystem.from_uri(args.results)
    if target_storage.get_file_info(fs.FileSelector(target, allow_not_found=True)):
        parser.error(f"{target} is not empty, so recordings could be in it twice")
    listing = storage.get_file_info(fs.FileSelector(folder, recursive=True))
    paths = [it.path for it in listing if it.is_file and it.path.lower().endswith(SUFFIXES)]
    if not paths:
        parser.error(f"{folder} has no recordings")

    batches = [paths[start : start + args.batch] for start in range(0, len(paths), args.batch)]
    ray.data.from_arrow([pyarrow.table({"path": batch}) for batch in batches]).map_batches(
        Transcriber,
        fn_constructor_args=(storage, args.config, "cuda" if args.gpus else "cpu"),
        batch_size=args.batch,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(size=args.actors),
        num_cpus=args.cpus,
        num_gpus=args.gpus,
    ).write_parquet(target, filesystem=target_storage)


if __name__ == "__main__":
    main()
