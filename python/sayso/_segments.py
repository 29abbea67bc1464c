"""Words and segments. Times are seconds from the start of the audio."""

from __future__ import annotations

from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Word:
    """A word and when it was said."""

    word: str
    start: float
    end: float
    confidence: float
    """The probability that it is right."""
    speaker: str | None = None
    unspoken: bool = False
    """In an alignment, whether the audio lacks it."""
    spoken: tuple[Word, ...] | None = None
    """If the text options have rewritten it, the words that the model wrote."""
    begins: Literal["line", "paragraph"] | None = None


@dataclass(frozen=True, slots=True)
class Alternative:
    """A text that a segment may have. Its score is a log-probability, so higher is better."""

    text: str
    score: float


@dataclass(frozen=True, slots=True)
class Segment:
    """Speech between two pauses. From a stream it is a final, and is never revised."""

    start: float
    end: float
    text: str
    confidence: float
    """The mean of its words' confidences."""
    words: tuple[Word, ...]
    alternatives: tuple[Alternative, ...]
    """With `nbest`, the best distinct texts, its own first."""
    no_match: bool = False
    """Whether this is speech that the grammar does not allow. It then has no words."""
    language: str | None = None
    speaker: str | None = None
    """A known voice's name, or `S1`, `S2` and so on."""
    omitted: tuple[Word, ...] = ()
    """The words that the text options have left out, such as "um"."""
    channel: str | None = None
    """With `channels`, the label of its audio channel."""


def segment_of(record: dict[str, Any]) -> Segment:
    """Reads a segment as JSON has it. Fields of later versions are ignored."""
    return Segment(
        record["start"],
        record["end"],
        record["text"],
        record["confidence"],
        _words_of(record["words"]),
        tuple(Alternative(it["text"], it["score"]) for it in record.get("alternatives", ())),
        record.get("no_match", False),
        record.get("language"),
        record.get("speaker"),
        _words_of(record.get("omitted", [])),
        record.get("channel"),
    )


def plain(value: Any) -> Any:
    """Returns it as JSON has it, which leaves out the fields that are at their defaults."""
    if isinstance(value, tuple):
        return [plain(item) for item in value]
    if not is_dataclass(value):
        return value
    pairs = ((field, getattr(value, field.name)) for field in fields(value))
    return {field.name: plain(own) for field, own in pairs if own != field.default}


def _words_of(records: list[dict[str, Any]]) -> tuple[Word, ...]:
    return tuple(
        Word(
            word["word"],
            word["start"],
            word["end"],
            word["confidence"],
            word.get("speaker"),
            word.get("unspoken", False),
            _words_of(word["spoken"]) if "spoken" in word else None,
            word.get("begins"),
        )
        for word in records
    )
