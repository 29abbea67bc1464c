"""The keyword arguments. They have the names and the meanings of `config/defaults.yaml`."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from . import _native
from ._errors import ConfigError

FilePath = str | os.PathLike[str]
Encoding = Literal["s16le", "f32le", "mulaw", "alaw"]


class TextSettings(TypedDict, total=False):
    """How the words are rewritten."""

    readable: bool
    numerals: bool | None
    no_fillers: bool | None
    sentences: bool | None
    paragraphs: bool | None
    dictation: bool
    redact: str | Sequence[str]
    replace: FilePath | Mapping[str, str]


class LayoutSettings(TypedDict, total=False):
    """How subtitles and paragraphs are laid out."""

    line_length: int
    lines: int
    min_cue_ms: int
    max_cue_ms: int
    reading_speed: float
    word_times: bool
    timestamps: bool


class RenderSettings(TextSettings, LayoutSettings, total=False):
    pass


class ResourceSettings(TypedDict, total=False):
    """What is searched, and how. These take time to load."""

    language: str | None
    phrases: FilePath | Sequence[str] | None
    lm: FilePath | None
    grammar: FilePath | None
    graph: FilePath | None
    words: FilePath | None
    nbest: int
    search: Mapping[str, float | bool | None]


class DecoderSettings(ResourceSettings, RenderSettings, total=False):
    device: str
    min_confidence: float


class SharedSettings(ResourceSettings, RenderSettings, total=False):
    """What an engine has by default, and one call can change."""

    endpoint_ms: int
    max_segment_ms: int
    min_confidence: float
    turns: bool
    turn_patience: float
    speakers: bool
    num_speakers: int | None
    min_speakers: int | None
    max_speakers: int | None
    main_speaker: bool
    track: int | str | None


class EngineSettings(SharedSettings, total=False):
    device: str
    devices: Sequence[str]
    threads: int
    batch_frames: int
    fp8: bool
    file_window: Mapping[str, int]
    live_window: Mapping[str, int]
    voices: FilePath | None
    voice_projection: FilePath | None


class CallSettings(SharedSettings, total=False):
    voices: Sequence[_native.Voice]
    priority: Literal["normal", "low", "background"]


class FileSettings(CallSettings, total=False):
    channels: Literal["mix", "split"] | Sequence[str]


class StreamSettings(CallSettings, total=False):
    real_time: bool
    extra_partials: bool


def check(settings: Mapping[str, object], kind: Any, caller: str) -> None:
    """Refuses the keys that the `kind` of settings lacks."""
    known = kind.__optional_keys__
    for key in settings.keys() - known:
        if key == "model" or key in EngineSettings.__optional_keys__:
            raise ConfigError(f"{caller} does not take {key}; give it to Engine()")
        raise ConfigError(f"{caller} does not take {key}; it takes {', '.join(sorted(known))}")


def applied(config: _native.Config, settings: Mapping[str, object]) -> _native.Config:
    return config.with_settings(to_json(settings)) if settings else config


def to_json(settings: Mapping[str, object]) -> str:
    try:
        return json.dumps(settings, default=_plain, sort_keys=True, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"a setting cannot be used: {error}") from None


def phrase_list(phrases: Iterable[str] | None) -> list[str]:
    if isinstance(phrases, str):
        raise ConfigError("phrases must be a list of strings, and not one string")
    return [] if phrases is None else list(phrases)


def _plain(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    # NumPy's numbers and arrays, and pandas' columns, have this method.
    if hasattr(value, "tolist"):
        return value.tolist()
    # What is left may be one of PyTorch's devices.
    return list(value) if isinstance(value, Iterable) else str(value)
