"""Measure alignment on a manifest whose items have `segments`, or the fit on one of short clips.

`spans` counts the words inside their own utterance's span: with the true text, and with one
utterance removed and one invented. `labels` swaps a tenth of the transcripts, and counts the finds.
"""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from process import SAYSO

INVENTED = "the committee had never once considered painting the old lighthouse a brighter colour"

Item = dict[str, Any]


def sayso(*arguments: object) -> Item:
    command = [SAYSO, "--format", "json", *map(str, arguments)]
    return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def spans(items: list[Item], scratch: Path) -> None:
    for is_edited in (False, True):
        inside = total = flagged = wrongly_flagged = 0
        for item in (item for item in items if "segments" in item):
            utterances = list(item["segments"])
            if is_edited:
                del utterances[len(utterances) // 3]
                utterances.insert(2 * len(utterances) // 3, {"text": INVENTED})
            (scratch / "text").write_text("\n".join(utterance["text"] for utterance in utterances))
            record = sayso("align", item["audio_filepath"], scratch / "text")
            words = [word for segment in record["segments"] for word in segment["words"]]
            owners = [utterance for utterance in utterances for _ in utterance["text"].split()]
            for word, owner in zip(words, owners, strict=True):
                if "start" in owner:
                    total += 1
                    inside += owner["start"] <= word["start"] and word["end"] <= owner["end"]
                    wrongly_flagged += "unspoken" in word
                else:
                    flagged += "unspoken" in word
            print("  extra speech:", [(it["start"], it["end"]) for it in record["extra_speech"]])
        print(
            f"{'edited' if is_edited else 'true'} text: {inside} of {total} words are inside, "
            f"{wrongly_flagged} are flagged wrongly, and {flagged} invented ones are flagged"
        )


def labels(items: list[Item], scratch: Path) -> None:
    swapped = random.Random(0).sample(range(len(items)), len(items) // 10)
    texts = [items[index]["text"] for index in swapped]
    for index, text in zip(swapped, texts[1:] + texts[:1], strict=True):
        items[index] |= {"text": text, "swapped": True}
    (scratch / "set.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
    (scratch / "job.yaml").write_text("inputs: set.jsonl")
    lines = Path(sayso("batch", scratch / "job.yaml")["results"]).read_text().splitlines()
    for name, is_swapped in (("swapped", True), ("true", False)):
        own = [result for result in map(json.loads, lines) if ("swapped" in result) == is_swapped]
        found, fits = sum(it["suspect"] for it in own), sorted(it["fit"] for it in own)
        print(f"{name}: {found} of {len(own)} are suspect; fits {fits[:4]} to {fits[-4:]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["spans", "labels"])
    parser.add_argument("manifest", type=Path)
    args = parser.parse_args()
    items = list(map(json.loads, args.manifest.read_text(encoding="utf-8-sig").splitlines()))
    for item in items:
        item["audio_filepath"] = str(args.manifest.parent.absolute() / item["audio_filepath"])
    with tempfile.TemporaryDirectory() as scratch:
        (spans if args.measure == "spans" else labels)(items, Path(scratch))


if __name__ == "__main__":
    main()
