"""Whole results, and the formats that they are written in."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from . import _native, _settings
from ._errors import ConfigError, InputError
from ._segments import Segment, Word, plain, segment_of
from ._settings import LayoutSettings, RenderSettings, TextSettings

if TYPE_CHECKING:
    from typing_extensions import Unpack

Format = Literal["text", "json", "srt", "vtt", "markdown", "tsv", "ctm", "rttm"]

_SEPARATORS = {None: " ", "line": "\n", "paragraph": "\n\n"}


@dataclass(frozen=True, slots=True)
class TalkTime:
    """How much one speaker has said."""

    speaker: str
    seconds: float
    words: int


@dataclass(frozen=True)
class Transcript:
    """Everything that was said in one recording."""

    duration: float
    segments: tuple[Segment, ...]
    audio: str = field(default="audio", compare=False)
    """The recording's path, if it has one."""
    layout: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)
    """The settings that its subtitles have by default, which are those of its engine."""

    def __str__(self) -> str:
        return self.text

    @property
    def text(self) -> str:
        """All the words, with a space or a line break between them."""
        return "".join(_SEPARATORS[word.begins] + word.word for word in self.words).lstrip()

    @property
    def words(self) -> tuple[Word, ...]:
        return tuple(word for segment in self.segments for word in segment.words)

    @property
    def speakers(self) -> tuple[TalkTime, ...]:
        """They are in the order in which they first speak."""
        said: dict[str, list[Segment]] = {}
        for segment in self.segments:
            if segment.speaker is not None:
                said.setdefault(segment.speaker, []).append(segment)
        return tuple(
            TalkTime(
                speaker,
                round(sum(it.end - it.start for it in segments), 3),
                sum(len(it.words) for it in segments),
            )
            for speaker, segments in said.items()
        )

    @property
    def channels(self) -> tuple[str, ...]:
        """The labels of the audio channels on which something was said, in alphabetical order."""
        return tuple(sorted({it.channel for it in self.segments if it.channel is not None}))

    def channel(self, label: str) -> Transcript:
        """Returns what was said on one audio channel, which may be nothing."""
        segments = (replace(it, channel=None) for it in self.segments if it.channel == label)
        return replace(self, segments=tuple(segments))

    def renamed(self, names: Mapping[str, str]) -> Transcript:
        """Returns it with other names for speakers, as in `{"S1": "Anna"}`."""
        known = [it.speaker for it in self.speakers]
        for speaker in names.keys() - known:
            raise ConfigError(f"there is no speaker {speaker}; there are {known}")

        def rename(record: dict[str, Any]) -> dict[str, Any]:
            speaker = record.get("speaker", "")
            return record | {"speaker": names[speaker]} if speaker in names else record

        records = json.loads(json.dumps(plain(self.segments)), object_hook=rename)
        return replace(self, segments=tuple(map(segment_of, records)))

    def rewritten(self, *, from_spoken: bool = False, **text: Unpack[TextSettings]) -> Transcript:
        """Returns it with text options, on top of any that it has unless it is `from_spoken`."""
        _settings.check(text, TextSettings, "rewritten()")
        config = _settings.applied(_native.Config(None), text)
        rewritten = _native.rewrite(self._native_json(), from_spoken, config)
        return transcript_of(json.loads(rewritten), self.audio, self.layout)

    def to_text(self, **layout: Unpack[LayoutSettings]) -> str:
        """Returns it as a text file, in which speakers and channels make a dialogue."""
        return self._rendered("text", layout)

    def to_srt(self, **layout: Unpack[LayoutSettings]) -> str:
        return self._rendered("srt", layout)

    def to_vtt(self, **layout: Unpack[LayoutSettings]) -> str:
        return self._rendered("vtt", layout)

    def to_markdown(self, **layout: Unpack[LayoutSettings]) -> str:
        return self._rendered("markdown", layout)

    def to_tsv(self) -> str:
        return self._rendered("tsv", {})

    def to_ctm(self) -> str:
        return self._rendered("ctm", {})

    def to_rttm(self) -> str:
        return self._rendered("rttm", {})

    def to_dict(self) -> dict[str, Any]:
        """Returns the object that `--format json` prints."""
        record = {"audio": self.audio, "duration": self.duration, "text": self.text}
        speakers = {"speakers": plain(self.speakers)} if self.speakers else {}
        channels = {"channels": list(self.channels)} if self.channels else {}
        return record | channels | speakers | {"segments": plain(self.segments)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), ensure_ascii=False)

    @staticmethod
    def from_json(result: str | bytes | Mapping[str, Any]) -> Transcript:
        """Reads one result of `to_json`, of `--format json`, or of a batch job."""
        try:
            text = result.removeprefix("\ufeff") if isinstance(result, str) else result
            record = text if isinstance(text, Mapping) else json.loads(text)
            if "error" in record:
                raise ValueError(record["error"])
            return transcript_of(record, record.get("audio", "audio"), {})
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"it is not one result as sayso writes it ({error!r})") from None

    def _native_json(self) -> str:
        return json.dumps({"duration": self.duration, "segments": plain(self.segments)})

    def _rendered(self, format: str, layout: Mapping[str, object]) -> str:
        _settings.check(layout, LayoutSettings, "a format")
        if format in ("srt", "vtt") and len(self.channels) > 1:
            raise ConfigError(
                "people talk over each other, so subtitles are for one channel; "
                f"take one with .channel({self.channels[0]!r})"
            )
        config = _settings.applied(_native.Config(None), {**self.layout, **layout})
        return _native.render(self._native_json(), format, self.audio, config)


@dataclass(frozen=True, slots=True)
class ExtraSpeech:
    """Speech that an aligned text lacks, as the model spells it."""

    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Alignment:
    """A known text, aligned with a recording."""

    words: tuple[Word, ...]
    """All the words of the text, including the `unspoken` ones."""
    spoken: Transcript
    """The words that are spoken, for example to make subtitles of them."""
    extra_speech: tuple[ExtraSpeech, ...]
    fit: float | None
    """The share of the letters of text and speech that agree, from 0 to 1."""


def render(
    result: Transcript | str,
    format: Format = "text",
    *,
    from_spoken: bool = False,
    **settings: Unpack[RenderSettings],
) -> str:
    """Applies text options and a format to a result, or text options to plain text."""
    _settings.check(settings, RenderSettings, "render()")
    if isinstance(result, str):
        if format != "text":
            raise ConfigError(f"plain text has no times for {format}; give a Transcript")
        return _native.rewrite_text(result, _settings.applied(_native.Config(None), settings))
    text: dict[str, Any] = dict(settings)
    layout = {key: text.pop(key) for key in LayoutSettings.__optional_keys__ & text.keys()}
    result = result.rewritten(from_spoken=from_spoken, **text)
    return result.to_json() + "\n" if format == "json" else result._rendered(format, layout)


def transcript_of(
    record: Mapping[str, Any], audio: str, layout: Mapping[str, object]
) -> Transcript:
    return Transcript(record["duration"], tuple(map(segment_of, record["segments"])), audio, layout)
