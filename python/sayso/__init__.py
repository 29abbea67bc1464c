"""Streaming speech to text, on an NVIDIA GPU or a CPU.

import sayso

print(sayso.Engine(readable=True).transcribe("talk.mp3").text)
"""

from . import ops
from ._audio import Audio, Samples
from ._decoder import CtcDecoder
from ._engine import Engine, Outcome
from ._errors import ConfigError, DeviceError, Error, ForkError, InputError, ModelError
from ._events import Event, Gap, Overload, Partial, TurnEnd, TurnStart
from ._native import VERSION, Voice
from ._segments import Alternative, Segment, Word
from ._streams import AsyncStream, Stream
from ._transcript import Alignment, ExtraSpeech, TalkTime, Transcript, render

__version__: str = VERSION

__all__ = [
    "Alignment",
    "Alternative",
    "AsyncStream",
    "Audio",
    "ConfigError",
    "CtcDecoder",
    "DeviceError",
    "Engine",
    "Error",
    "Event",
    "ExtraSpeech",
    "ForkError",
    "Gap",
    "InputError",
    "ModelError",
    "Outcome",
    "Overload",
    "Partial",
    "Samples",
    "Segment",
    "Stream",
    "TalkTime",
    "Transcript",
    "TurnEnd",
    "TurnStart",
    "Voice",
    "Word",
    "ops",
    "render",
]
