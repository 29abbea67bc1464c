"""Turns the keyword arguments of one call into what the engine takes."""

import functools
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _native, _settings
from ._errors import ConfigError
from ._settings import ResourceSettings
from ._transcript import Transcript, transcript_of

# An engine keeps so many of the language models and grammars that its calls have named.
KEPT_RESOURCES = 8


@dataclass
class Request:
    """`src/engine.rs` reads these fields."""

    config: _native.Config
    given: set[str]
    resources: _native.Resources | None
    phrases: list[str]
    voices: Sequence[_native.Voice] | None
    live: bool
    real_time: bool
    extra_partials: bool
    priority: str
    channels: Sequence[str] | None


@dataclass
class Call:
    options: _native.Options
    layout: Mapping[str, object]

    def transcript(self, result: str, audio: object) -> Transcript:
        return transcript_of(json.loads(result), name_of(audio), self.layout)


class Calls:
    """Prepares the calls of one engine."""

    def __init__(self, engine: _native.Engine, config: _native.Config) -> None:
        @functools.lru_cache(KEPT_RESOURCES)
        def load(settings: str, file_versions: object) -> _native.Resources:
            return engine.load_resources(config.with_settings(settings))

        self._engine, self._config, self._load = engine, config, load

    def prepare(self, given: Mapping[str, object], *, live: bool) -> Call:
        settings: dict[str, Any] = dict(given)
        channels = _channel_labels(settings.pop("channels", None))
        voices = settings.pop("voices", None)
        if isinstance(voices, str | os.PathLike):
            raise ConfigError("give a folder of voices to Engine(), or a list from learn_voice()")
        # A list adds to the engine's phrases, and needs no other resources.
        is_file = isinstance(settings.get("phrases"), str | os.PathLike)
        phrases = [] if is_file else _settings.phrase_list(settings.pop("phrases", None))
        real_time = settings.pop("real_time", False)
        extra_partials = settings.pop("extra_partials", True)
        priority = settings.pop("priority", "normal")
        config = _settings.applied(self._config, settings)
        request = Request(
            config,
            set(settings),
            self._resources(settings),
            phrases,
            voices,
            live,
            real_time,
            extra_partials,
            priority,
            channels,
        )
        return Call(self._engine.options(request), json.loads(config.layout))

    def _resources(self, settings: Mapping[str, Any]) -> _native.Resources | None:
        own = {key: settings[key] for key in ResourceSettings.__optional_keys__ & settings.keys()}
        if not own:
            return None
        files = (own[key] for key in sorted(own) if isinstance(own[key], str | os.PathLike))
        return self._load(_settings.to_json(own), tuple(map(_version_of, files)))


def name_of(audio: object) -> str:
    return os.fsdecode(audio) if isinstance(audio, str | os.PathLike) else "audio"


def _channel_labels(channels: Any) -> list[str] | None:
    """A mix has no labels, and channels that are to be numbered have an empty list."""
    if channels in (None, "mix", "split"):
        return [] if channels == "split" else None
    is_list = isinstance(channels, list | tuple) and all(isinstance(it, str) for it in channels)
    if not is_list or not 0 < len(set(channels)) == len(channels):
        raise ConfigError('channels must be "mix", "split", or a list of different labels')
    return list(channels)


def _version_of(path: _settings.FilePath) -> tuple[int, int, int] | None:
    """A file that has been edited is loaded again."""
    try:
        status = os.stat(os.path.expanduser(path))
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
