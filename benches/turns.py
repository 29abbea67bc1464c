"""Measure when the finals and the turns of recordings come.

    turns.py pauses MANIFEST FOLDER      puts a pause of 1 s between two words of each clip
    turns.py play MANIFEST               plays recordings to a server in real time
    turns.py replay MANIFEST [OPTIONS]   times their turns by the audio that it took to tell

The first writes FOLDER/pauses.jsonl. For the others, the manifest's items have `turns`, each with
its `start` and `end`. The audio must be mono at 16 kHz. The options go to `sayso transcribe`.
"""

import argparse
import asyncio
import json
import statistics
import subprocess
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from process import RATE, SAYSO
from websockets.asyncio.client import connect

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


async def play_all(items: list[Json], url: str, streams: int) -> list[list[Json]]:
    slots = asyncio.Semaphore(streams)
    return await asyncio.gather(*(play(url, item["path"], slots) for item in items))


def replay(items: list[Json], options: list[str]) -> list[list[Json]]:
    """Each recording's turn events, as if each had come `at` the last sample that it needed."""
    events: dict[str, list[Json]] = {item["path"]: [] for item in items}
    command = [SAYSO, "transcribe", "--stream", "--turns", "--format=json", *events, *options]
    # A shell may have passed the settings as an open file, as in `--config <(echo ...)`.
    for line in subprocess.check_output(command, close_fds=False).splitlines():
        if (event := json.loads(line))["type"].startswith("turn_"):
            # An event names its recording only if there are several.
            events[event.get("audio", items[0]["path"])].append(event | {"at": event["heard"]})
    return [events[item["path"]] for item in items]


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


def report(items: list[Json], results: list[list[Json]]) -> None:
    kinds = Counter(event["type"] for events in results for event in events)
    groups: dict[tuple[str, str], list[float]] = defaultdict(list)
    for item, events in zip(items, results, strict=True):
        for turn in item.get("turns", []):
            for name, value in measure(turn, events).items():
                groups[name, item.get("background", "all")].append(value)
    for (name, background), values in sorted(groups.items()):
        if name == "ended by the pause":
            print(f"{name}: {sum(values)} of {len(values)}")
        elif name != "last final" or kinds["final"]:
            median, in_time = statistics.median(values), sum(value < 1 for value in values)
            print(f"{name}, {background}: median {median:.2f} s, {in_time} of {len(values)} in 1 s")
    minutes = sum(soundfile.info(item["path"]).duration for item in items) / 60
    print(f"in {minutes:.1f} min: {dict(kinds)}")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("work", choices=["pauses", "play", "replay"])
    parser.add_argument("manifest", type=Path)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("pauses"))
    parser.add_argument("--server", default="127.0.0.1:8750")
    parser.add_argument("--query", default="")
    parser.add_argument("--streams", type=int, default=4, help="recordings that play at once")
    args, options = parser.parse_known_args()
    items = read(args.manifest)
    if args.work == "replay":
        report(items, replay(items, options))
    elif options:
        parser.error(f"only replay takes {options[0]}")
    elif args.work == "pauses":
        add_pauses(items, args.folder)
    else:
        url = f"ws://{args.server}/v1/stream?turns=true&{args.query}"
        report(items, asyncio.run(play_all(items, url, args.streams)))


if __name__ == "__main__":
    main()
