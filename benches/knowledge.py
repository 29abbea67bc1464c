"""Write texts for the measurements of knowledge: `knowledge.py MANIFEST_WITH_PHRASES FOLDER`.

`unspoken.txt` has 1,000 of the manifest's phrases that are in none of its recordings, and `own.txt`
has its transcripts.
"""

import json
import random
import sys
from pathlib import Path


def main(manifest: Path, folder: Path) -> None:
    items = [json.loads(line) for line in manifest.read_text().splitlines()]
    spoken = {word for item in items for word in item["text"].split()}
    unspoken = sorted({phrase for item in items for phrase in item["phrases"]} - spoken)
    (folder / "unspoken.txt").write_text("\n".join(random.Random(0).sample(unspoken, 1000)))
    (folder / "own.txt").write_text("\n".join(item["text"] for item in items))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
