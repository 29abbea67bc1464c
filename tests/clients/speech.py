"""What `tests/live/clients.rs` gives each client: a server on loopback, and two sentences."""

import json
import sys
from pathlib import Path

ADDRESS, KEY, FOLDER = sys.argv[1], sys.argv[2], Path(sys.argv[3])
RATE = 16_000
PCM = (FOLDER / "speech.raw").read_bytes()
DURATION = len(PCM) / 2 / RATE
# The output of `sayso transcribe`.
EXPECTED = json.loads((FOLDER / "speech.json").read_text())
TEXT = EXPECTED["text"]
SENTENCES = [segment["text"] for segment in EXPECTED["segments"]]
WORDS = [word for segment in EXPECTED["segments"] for word in segment["words"]]


def packets(data: bytes, size: int) -> list[bytes]:
    return [data[start : start + size] for start in range(0, len(data), size)]


def check_words(words: list[tuple[str, float, float]]) -> None:
    """Live windows and codecs may move a word by a frame or two."""
    assert [word for word, _, _ in words] == TEXT.split(), words
    for (_, start, end), expected in zip(words, WORDS, strict=True):
        assert abs(start - expected["start"]) < 0.2 and abs(end - expected["end"]) < 0.2, words
