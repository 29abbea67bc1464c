"""What a live stream reports. Times are seconds from the start of the audio."""

from dataclasses import dataclass
from typing import Any

from ._segments import Segment, segment_of


@dataclass(frozen=True, slots=True)
class Partial:
    """The best guess at the speech since the last final. It replaces the partial before it."""

    start: float
    end: float
    text: str
    stable: int
    """How many of its first words will not change."""


@dataclass(frozen=True, slots=True)
class TurnStart:
    """With `turns`, somebody has begun to speak."""

    start: float
    heard: float
    """The seconds of audio that it took to tell."""


@dataclass(frozen=True, slots=True)
class TurnEnd:
    """With `turns`, the speaker has finished. It follows the turn's last final."""

    start: float
    end: float
    heard: float


@dataclass(frozen=True, slots=True)
class Gap:
    """Audio was lost, as the stream was told by `skip`."""

    start: float
    end: float
    reason: str


@dataclass(frozen=True, slots=True)
class Overload:
    """With `real_time`, results are `delay` seconds late, and the stream takes larger steps."""

    start: float
    delay: float


Event = Partial | Segment | TurnStart | TurnEnd | Gap | Overload

_KINDS: dict[str, type[Event]] = {
    "partial": Partial,
    "turn_start": TurnStart,
    "turn_end": TurnEnd,
    "gap": Gap,
    "overload": Overload,
}


def event_of(record: dict[str, Any]) -> Event:
    kind = record.pop("type")
    return segment_of(record) if kind == "final" else _KINDS[kind](**record)
