"""Make recordings with several speakers, and measure known voices and --main-speaker on them.

    speakers.py make SPEECH NOISE FOLDER    writes the recordings and their manifests
    speakers.py names FOLDER [OPTIONS]      names the people of two meetings, half of them known
    speakers.py talker FOLDER [OPTIONS]     plays turns beside a talker who is 15 dB down

SPEECH has the manifests `read` and `long`, whose speakers were left out of the tables' fit. The
options go to sayso. Score the meetings with `sayso eval FOLDER/hour.jsonl --speakers`.
"""

import json
import statistics
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import scipy.signal
import soundfile
from process import RATE, SAYSO

PEOPLE = "7018 5142 7902 1221 dictation 5105 4198 3080 2609 2033 3331 367".split()  # noqa: SIM905
LEVEL = 0.04
HOP = 320
CLIP_SECONDS = 10

Json = dict[str, Any]
Samples = npt.NDArray[np.floating[Any]]
random = np.random.default_rng(0)


def read(path: Path) -> Samples:
    samples, rate = soundfile.read(path, always_2d=True)
    mono = scipy.signal.resample_poly(samples.mean(axis=1), RATE, rate)
    return np.asarray(mono * LEVEL / mono.std(), np.float32)


def items_of(manifest: Path) -> list[Json]:
    return [json.loads(line) for line in manifest.read_text().splitlines()]


def write(manifest: Path, items: list[Json]) -> None:
    manifest.write_text("".join(json.dumps(item) + "\n" for item in items))


def phrases_of(samples: Samples) -> list[Samples]:
    """Cuts speech at its pauses of 160 ms or more, and leaves those out."""
    power = np.square(samples[: len(samples) // HOP * HOP]).reshape(-1, HOP).mean(axis=1)
    floor = max(np.quantile(power, 0.9) / 300, 3 * np.quantile(power, 0.05))
    is_speech = np.convolve(power > floor, np.ones(9), "same") > 0
    edges = np.flatnonzero(np.diff(is_speech, prepend=False, append=False)).reshape(-1, 2) * HOP
    return [samples[start:end] for start, end in edges if end - start >= RATE // 2]


def turn_of(phrases: list[Samples], seconds: float) -> Samples:
    index, parts = int(random.integers(len(phrases))), list[Samples]()
    while sum(map(len, parts)) < seconds * RATE:
        parts.append(phrases[(index + len(parts)) % len(phrases)])
    return np.concatenate(parts)


def meeting(people: dict[str, list[Samples]], noise: Samples, seconds: int) -> tuple[Samples, Any]:
    """Half of the turns are one phrase. Some people say three times as much as others."""
    names, audio, turns = list(people), np.zeros(seconds * RATE, np.float32), list[Json]()
    shares, gains = random.uniform(1, 3, len(names)), 10 ** (random.uniform(-4, 4, len(names)) / 20)
    at, last = RATE, -1
    while True:
        weights = shares * (np.arange(len(names)) != last)
        last = int(random.choice(len(names), p=weights / weights.sum()))
        turn = turn_of(people[names[last]], random.choice([0.1, random.uniform(2, 8)]))
        if at + len(turn) > len(audio):
            return audio + np.resize(noise, len(audio)) * 10 ** (-15 / 20), turns
        audio[at : at + len(turn)] = turn * gains[last]
        turns.append({"start": at / RATE, "end": (at + len(turn)) / RATE, "speaker": names[last]})
        at += len(turn) + int(random.uniform(0, 0.6) * RATE)


def with_talker(near: list[Samples], far: list[Samples]) -> tuple[Samples, Any]:
    """One person has five turns 5 s apart. From the first on, another talks throughout."""
    parts, turns = [np.zeros(RATE, np.float32)], []
    for _ in range(5):
        start, turn = sum(map(len, parts)) / RATE, turn_of(near, random.uniform(1, 5))
        turns.append({"start": start, "end": start + len(turn) / RATE, "speaker": "near"})
        parts += [turn, np.zeros(5 * RATE, np.float32)]
    audio = np.concatenate(parts)
    audio[2 * RATE :] += turn_of(far, len(audio) / RATE)[: len(audio) - 2 * RATE] * 10 ** (-15 / 20)
    return audio + random.normal(0, LEVEL / 100, len(audio)), turns


def make(speech: Path, noises: Path, folder: Path) -> None:
    people = defaultdict[str, list[Samples]](list)
    for item in items_of(speech / "read.jsonl") + items_of(speech / "long.jsonl"):
        path = speech / item["audio_filepath"]
        if (name := path.stem.split("-")[0]) in PEOPLE:
            people[name] += phrases_of(read(path))
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    for name, phrases in people.items():
        clip = list[Samples]()
        while sum(map(len, clip)) < CLIP_SECONDS * RATE:
            clip.append(phrases.pop(0))
        soundfile.write(folder / f"clips/{name}.flac", np.hstack(clip)[: CLIP_SECONDS * RATE], RATE)

    def save(name: str, audio: Samples, turns: list[Json]) -> Json:
        soundfile.write(folder / f"{name}.flac", audio.clip(-1, 1), RATE)
        return {"audio_filepath": f"{name}.flac", "turns": turns}

    noise = np.concatenate([read(path) for path in sorted((noises / "places").iterdir())])
    for length, seconds in [("hour", 3600), ("short", 300)]:
        groups = ({name: people[name] for name in PEOPLE[:count]} for count in (2, 4, 8, 12))
        made = [save(f"{length}-{len(it)}", *meeting(it, noise, seconds)) for it in groups]
        write(folder / f"{length}.jsonl", made)
    pairs = ((people[PEOPLE[at]], people[PEOPLE[(at + 5) % 12]]) for at in range(0, 12, 2))
    made = [save(f"talker-{index}", *with_talker(*pair)) for index, pair in enumerate(pairs)]
    write(folder / "talker.jsonl", made)


def run(path: Path, options: list[str]) -> tuple[list[Json], list[Json]]:
    """Returns the objects that sayso prints, and all their words."""
    output = subprocess.check_output([SAYSO, "transcribe", "--format=json", path, *options])
    objects = [json.loads(line) for line in output.splitlines()]
    segments = [segment for it in objects for segment in it.get("segments", [it])]
    return objects, [word for segment in segments for word in segment.get("words", [])]


def speaker_at(turns: list[Json], time: float, slack: float = 0) -> str | None:
    own = (it["speaker"] for it in turns if it["start"] - slack <= time <= it["end"] + slack)
    return next(own, None)


def names(folder: Path, options: list[str]) -> None:
    counts = Counter[str]()
    for half, item in enumerate(items_of(folder / "short.jsonl")[2:]):
        known = folder / f"known-{half}"
        known.mkdir(exist_ok=True)
        for name in PEOPLE[half::2]:
            (known / f"{name}.flac").write_bytes((folder / f"clips/{name}.flac").read_bytes())
        for word in run(folder / item["audio_filepath"], [f"--voices={known}", *options])[1]:
            if (speaker := speaker_at(item["turns"], word["start"])) in PEOPLE[half::2]:
                counts.update(known=1, right=word["speaker"] == speaker)
            elif speaker:
                counts.update(strangers=1, named=word["speaker"] in PEOPLE)
    print(f"named rightly: {counts['right'] / counts['known']:.1%} of {counts['known']} words")
    print(f"strangers named: {counts['named'] / counts['strangers']:.1%} of {counts['strangers']}")


def talker(folder: Path, options: list[str]) -> None:
    words, delays = Counter[tuple[bool, bool]](), []
    for item in items_of(folder / "talker.jsonl"):
        for keeps_to_main in (False, True):
            own = ["--stream", "--turns", *["--main-speaker"] * keeps_to_main, *options]
            events, found = run(folder / item["audio_filepath"], own)
            is_near = (speaker_at(item["turns"], word["start"], 0.1) for word in found)
            words.update((keeps_to_main, bool(it)) for it in is_near)
        ends = [event["heard"] for event in events if event["type"] == "turn_end"]
        for turn in item["turns"]:
            delays.append(next((it for it in ends if it > turn["end"] - 0.3), np.inf) - turn["end"])
    for who, is_own in [("the talker's words", False), ("the main speaker's words", True)]:
        print(f"{who}: {words[True, is_own]} are left of {words[False, is_own]}")
    in_time = sum(delay < 2.5 for delay in delays)
    print(
        f"turn_end: median {statistics.median(delays):.2f} s, {in_time} of {len(delays)} in 2.5 s"
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["make", speech, noises, folder]:
            make(Path(speech), Path(noises), Path(folder))
        case ["names", folder, *options]:
            names(Path(folder), options)
        case ["talker", folder, *options]:
            talker(Path(folder), options)
        case _:
            sys.exit(__doc__)
