"""Measure the text options through `sayso render`, which needs no model.

numerals FILE    JSON Lines with a `spoken` and a `written` form of each sentence
coverage FOLDER  NeMo's test cases, as `spoken~written` on each line
breaks FILE      where subtitles break, in the output of `transcribe --format json`
time FILE        all the stages on that output, repeated 100 and 1,000 times
"""

import argparse
import json
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

from process import SAYSO

NUMERAL = re.compile(r"[$€£]?\d[\d,.]*%?")
DIGITS = "zero|one|two|three|four|five|six|seven|eight|nine"
ORDINALS = "zeroth|first|second|third|fourth|fifth|sixth|seventh|eighth|ninth"
NEVER_BEFORE_BREAK = re.compile(
    r"\b(an?|the|of|in|on|at|to|for|with|from|by|about|into|over|under|through|upon|between|among"
    r"|after|before|without|against|(mr|mrs|ms|dr|st)\.?|mister|missus|miss|doctor)$",
    re.IGNORECASE,
)


def render(text: str, *options: str) -> str:
    command = [SAYSO, "render", "-", *options]
    return subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout


def numerals_in(text: str) -> Counter[str]:
    return Counter(found.replace(",", "").rstrip(".") for found in NUMERAL.findall(text))


def numerals(path: Path) -> None:
    cases = [json.loads(line) for line in path.read_text().splitlines()]
    written = render("\n".join(case["spoken"] for case in cases), "--numerals")
    expected = [numerals_in(case["written"]) for case in cases]
    pairs = list(zip(expected, map(numerals_in, written.splitlines()), strict=True))
    right = sum((wanted & found).total() for wanted, found in pairs)
    wanted, found = (sum(side.total() for side in sides) for sides in zip(*pairs, strict=True))
    score = 2 * right / (wanted + found)
    print(f"precision {right / found:.1%}, recall {right / wanted:.1%}, F-score {score:.1%}")
    without = [found for wanted, found in pairs if not wanted]
    print(f"digits in {sum(map(bool, without))} of {len(without)} sentences that have none")


def without_style(text: str, kind: str) -> str:
    """Keeps a numeral's digits and signs, or the letters of anything else."""
    text = text.lower()
    for names in (DIGITS, ORDINALS) if kind == "ordinal" else (DIGITS,):
        for value, name in enumerate(names.split("|")):
            text = re.sub(rf"\b{name}\b", str(value), text)
    if kind in ("electronic", "whitelist", "word"):
        return text.replace(" ", "")
    if kind == "time":
        text = re.sub(r":00|\b0(?=\d:)", "", text)
    text = re.sub(r"(?<!\d)\.(?=\d)", "0.", text)
    return re.sub(r"[^\d.$€£%]|(?<!\d)\.|\.(?!\d)", "", text)


def coverage(folder: Path) -> None:
    for path in sorted(folder.glob("*.txt")):
        cases = [line.split("~") for line in path.read_text().splitlines() if "~" in line]
        written = render("\n".join(case[0] for case in cases), "--numerals").splitlines()
        right = sum(
            without_style(found, path.stem) == without_style(case[1], path.stem)
            for found, case in zip(written, cases, strict=True)
        )
        print(f"{path.stem}: {right} of {len(cases)}")


def breaks(path: Path) -> None:
    cues = render(path.read_text(), "--readable", "--format", "srt").strip().split("\n\n")
    lines = [line for cue in cues for line in cue.splitlines()[2:]][:-1]
    bad = [line for line in lines if NEVER_BEFORE_BREAK.search(line)]
    print(f"{len(bad)} of {len(lines)} breaks follow an article, a preposition or a title: {bad}")


def repeated(result: str, times: int) -> str:
    whole = json.loads(result)
    segments = []
    for copy in range(times):
        for segment in json.loads(result)["segments"]:
            for timed in [segment, *segment["words"]]:
                timed["start"] += copy * whole["duration"]
                timed["end"] += copy * whole["duration"]
            segments.append(segment)
    return json.dumps(whole | {"duration": times * whole["duration"], "segments": segments})


def timing(path: Path) -> None:
    for times in (100, 1000):
        result = repeated(path.read_text(), times)
        for options in ([], ["--readable", "--redact", "all"], ["--format", "srt"]):
            start = time.perf_counter()
            render(result, *options)
            words = result.count('"word"')
            print(f"{words} words, {options}: {time.perf_counter() - start:.2f} s")


def main() -> None:
    works = {"numerals": numerals, "coverage": coverage, "breaks": breaks, "time": timing}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", choices=works)
    parser.add_argument("path", type=Path)
    args = parser.parse_args()
    works[args.work](args.path)


if __name__ == "__main__":
    main()
