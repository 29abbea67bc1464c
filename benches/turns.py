"""Play recordings to a server in real time, and measure when their finals and turns come.

`turns.py pauses MANIFEST FOLDER` puts a pause of 1 s between two words of each clip, and writes
FOLDER/pauses.jsonl. `turns.py play MANIFEST [--query turn_patience=0.25]` plays a manifest whose
items have `turns`, each with its `start` and `end`. The audio must be mono at 16 kHz.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from websockets.asyncio.client import connect

SAYSO = os.environ.get("SAYSO", str(Path(__file__).parent / "../target/release/sayso"))
RATE = 16000
HOP = 320
# An event may come this many seconds before the end that is marked, as a word fades.
SLACK = 0.3

Json = dict[str, Any]


def read(manifest: Path) -> list[Json]:
    items = map(json.loads, manifest.read_text(encoding="utf-8-sig").splitlines())
    return [item | {"path": str(manifest.parent / item["audio_filepath"])} for item in items]


def add_pauses(items: list[Json], folder: Path) -> None:
    command = [SAYSO, "transcribe", "--format=json", *(item["path"] for item in items)]
    records = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    random, lines = np.random.default_rng(0), []
    folder.mkdir(parents=True, exist_ok=True)
    for index, (item, record) in enumerate(zip(items, map(json.loads, records), strict=True)):
        words = [word for segment in record["segments"] for word in segment["words"]]
        if len(words) < 4:
            continue
        samples, after = soundfile.read(item["path"])[0], random.integers(1, len(words))
        power = np.convolve(samples**2, np.ones(HOP) / HOP, "same")
        first, last = int(words[after - 1]["end"] * RATE), int(words[after]["start"] * RATE)
        cut = first + int(power[first : last + 2 * HOP].argmin())
        room = random.normal(0, np.sqrt(np.percentile(power, 3)), 4 * RATE)
        audio = np.concatenate([samples[:cut], room[:RATE], samples[cut:], room[RATE:]])
        soundfile.write(folder / f"{index}.wav", audio, RATE)
        loud = np.flatnonzero(power > samples.var() / 100) / RATE
        turn = {"start": loud[0], "end": loud[-1] + 1, "pause": cut / RATE}
        lines.append(json.dumps({"audio_filepath": f"{index}.wav", "turns": [turn]}) + "\n")
    (folder / "pauses.jsonl").write_text("".join(lines))


async def play(url: str, path: str, slots: asyncio.Semaphore) -> list[Json]:
    """The stream's events, each with the seconds after its start `at` which it came."""
    samples = soundfile.read(path, dtype="int16")[0]
    async with slots, connect(url) as socket:
        start = time.monotonic()

        async def speak() -> None:
            for first in range(0, len(samples), HOP):
                await asyncio.sleep(start + (first + HOP) / RATE - time.monotonic())
                await socket.send(samples[first : first + HOP].tobytes())
            await socket.send(json.dumps({"type": "end"}))

        speaker = asyncio.create_task(speak())
        events = [json.loads(text) | {"at": time.monotonic() - start} async for text in socket]
        await speaker
        return events


def measure(turn: Json, events: list[Json]) -> dict[str, float]:
    """The delays of one turn in seconds, which are infinite for an event that never came."""

    def first(kind: str, after: float) -> float:
        times = (it["at"] for it in events if it["type"] == kind and it["at"] > after)
        return float(next(times, np.inf))

    finals = [it for it in events if it["type"] == "final" and it["start"] < turn["end"]]
    last_final = finals[-1]["at"] if finals and finals[-1]["end"] > turn["start"] else np.inf
    delays = {
        "turn_start": first("turn_start", turn["start"]) - turn["start"],
        "last final": last_final - turn["end"],
        "turn_end": first("turn_end", turn["end"] - SLACK) - turn["end"],
    }
    if "pause" in turn:
        ends = (it["end"] for it in events if it["type"] == "turn_end")
        delays["ended by the pause"] = any(abs(end - turn["pause"]) < 0.6 for end in ends)
    return delays


async def report(items: list[Json], url: str, streams: int) -> None:
    slots = asyncio.Semaphore(streams)
    results = await asyncio.gather(*(play(url, item["path"], slots) for item in items))
    groups: dict[tuple[str, str], list[float]] = defaultdict(list)
    for item, events in zip(items, results, strict=True):
        for turn in item.get("turns", []):
            for name, value in measure(turn, events).items():
                groups[name, item.get("background", "all")].append(value)
    for (name, background), values in sorted(groups.items()):
        if name == "ended by the pause":
            print(f"{name}: {sum(values)} of {len(values)}")
            continue
        median, in_time = statistics.median(values), sum(value < 1 for value in values)
        print(f"{name}, {background}: median {median:.2f} s, {in_time} of {len(values)} in 1 s")
    kinds = [event["type"] for events in results for event in events]
    print({kind: kinds.count(kind) for kind in ("turn_start", "final", "overload", "error")})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["pauses", "play"])
    parser.add_argument("manifest", type=Path)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("pauses"))
    parser.add_argument("--server", default="127.0.0.1:8750")
    parser.add_argument("--query", default="")
    parser.add_argument("--streams", type=int, default=4, help="recordings that play at once")
    args = parser.parse_args()
    if args.work == "pauses":
        add_pauses(read(args.manifest), args.folder)
    else:
        url = f"ws://{args.server}/v1/stream?turns=true&{args.query}"
        asyncio.run(report(read(args.manifest), url, args.streams))


if __name__ == "__main__":
    main()
