"""The engine."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from . import _audio, _cuda, _native, _settings
from ._audio import Audio
from ._call import Call, Calls, name_of
from ._errors import InputError
from ._segments import segment_of
from ._settings import Encoding, EngineSettings, FilePath, FileSettings, StreamSettings
from ._streams import AsyncStream, Stream
from ._transcript import Alignment, ExtraSpeech, Transcript

if TYPE_CHECKING:
    from typing_extensions import Unpack

# That is enough clips of a second each to keep a GPU's batches full.
MAX_UNDER_WAY = 4096

AudioT = TypeVar("AudioT", bound=Audio)


@dataclass(frozen=True)
class Outcome(Generic[AudioT]):
    """What has become of one input of `Engine.transcribe_many`."""

    index: int
    """Its place among the inputs, from 0."""
    audio: AudioT
    _result: Transcript | InputError

    @property
    def error(self) -> InputError | None:
        return self._result if isinstance(self._result, InputError) else None

    def result(self) -> Transcript:
        """Returns its transcript, or raises its `error`."""
        if isinstance(self._result, InputError):
            raise self._result
        return self._result


class Engine:
    """A model on one device or several. Any number of threads and streams can share it.

    The `settings` replace those of the YAML file `config`. On first use, the model is downloaded
    and converted.
    """

    def __init__(
        self,
        model: FilePath | None = None,
        *,
        config: FilePath | None = None,
        **settings: Unpack[EngineSettings],
    ) -> None:
        _settings.check(settings, EngineSettings, "Engine()")
        named = {} if model is None else {"model": model}
        file = None if config is None else os.path.expanduser(config)
        self._config = _settings.applied(_native.Config(file), {**settings, **named})
        if not self._config.uses_only_cpu:
            _cuda.load_libraries()
        self._engine = _native.Engine(self._config)
        self._calls = Calls(self._engine, self._config)

    def __repr__(self) -> str:
        return f"<sayso.Engine {self.model} on {self.device}>"

    def __reduce__(self) -> str:
        raise TypeError("an Engine cannot be sent to another process; make one in each process")

    @property
    def model(self) -> str:
        return self._config.model

    @property
    def device(self) -> str:
        """The device in use, in words."""
        return self._engine.device

    @property
    def languages(self) -> list[str]:
        """The codes of the languages that the model knows."""
        return self._engine.languages

    def transcribe(
        self,
        audio: Audio,
        sample_rate: int = 16000,
        *,
        encoding: Encoding | None = None,
        **settings: Unpack[FileSettings],
    ) -> Transcript:
        """Transcribes a path, the bytes of a file, a file object, or an array of samples.

        The `sample_rate` is that of an array, or of mono samples without a header, which need an
        `encoding`. All other audio says its own rate.
        """
        _settings.check(settings, FileSettings, "transcribe()")
        call = self._calls.prepare(settings, live=False)
        recording = _audio.recording(audio, sample_rate, encoding)
        return call.transcript(self._engine.transcribe(recording, call.options), audio)

    def transcribe_many(
        self,
        inputs: Iterable[AudioT],
        sample_rate: int = 16000,
        *,
        encoding: Encoding | None = None,
        **settings: Unpack[FileSettings],
    ) -> Iterator[Outcome[AudioT]]:
        """Transcribes many inputs at once, which is far faster on a GPU than one after another.

        Outcomes come as they finish. The `inputs` are taken as there is room for them, and one that
        fails does not stop the others. Leaving the loop stops the work. The arrays of a list may
        be read in place, so change none before its outcome has come. A generator may reuse one.
        """
        _settings.check(settings, FileSettings, "transcribe_many()")
        if isinstance(inputs, str | bytes | os.PathLike):
            raise InputError("transcribe_many() takes a list; give one input to transcribe()")
        call = self._calls.prepare(settings, live=False)
        return self._outcomes(inputs, sample_rate, encoding, call)

    def stream(
        self,
        sample_rate: int = 16000,
        *,
        encoding: Encoding | None = None,
        snapshot: bytes | None = None,
        **settings: Unpack[StreamSettings],
    ) -> Stream:
        """Opens a live stream. Packets of bytes are s16le, unless they have another `encoding`.

        With a `snapshot`, it goes on from there, with the rate, phrases and text options it had.
        """
        _settings.check(settings, StreamSettings, "stream()")
        call = self._calls.prepare(settings, live=True)
        return Stream(self._engine, call, sample_rate if snapshot is None else snapshot, encoding)

    def async_stream(
        self,
        sample_rate: int = 16000,
        *,
        encoding: Encoding | None = None,
        snapshot: bytes | None = None,
        **settings: Unpack[StreamSettings],
    ) -> AsyncStream:
        """Opens the same stream for asyncio."""
        _settings.check(settings, StreamSettings, "async_stream()")
        call = self._calls.prepare(settings, live=True)
        beginning = sample_rate if snapshot is None else snapshot
        return AsyncStream(self._engine, call, beginning, encoding)

    def align(
        self,
        audio: Audio,
        text: str,
        sample_rate: int = 16000,
        *,
        encoding: Encoding | None = None,
    ) -> Alignment:
        """Finds the times of the words of a known `text`, and where it differs from the speech."""
        call = self._calls.prepare({}, live=False)
        recording = _audio.recording(audio, sample_rate, encoding)
        result = self._engine.align(recording, text, call.options)
        duration, records, extra_speech, fit = json.loads(result)
        segments = [segment_of(record) for record in records]
        spoken = tuple(it for it in segments if not any(word.unspoken for word in it.words))
        return Alignment(
            tuple(word for segment in segments for word in segment.words),
            Transcript(duration, spoken, name_of(audio), call.layout),
            tuple(ExtraSpeech(**speech) for speech in extra_speech),
            fit,
        )

    def learn_voice(
        self,
        name: str,
        audio: Audio,
        sample_rate: int = 16000,
        *,
        encoding: Encoding | None = None,
    ) -> _native.Voice:
        """Learns a voice from about 10 s of speech, for the setting `voices` of a call."""
        return self._engine.learn_voice(name, _audio.recording(audio, sample_rate, encoding))

    def warm_up(self) -> None:
        """Runs the slow first steps, so that the first speaker does not wait for them."""
        self._engine.warm_up()

    def _outcomes(
        self, inputs: Iterable[AudioT], sample_rate: int, encoding: Encoding | None, call: Call
    ) -> Iterator[Outcome[AudioT]]:
        reuses = not isinstance(inputs, list | tuple)
        holds_copies = reuses or not all(map(_audio.is_read_in_place, inputs))
        jobs = _native.Jobs(self._engine, call.options, holds_copies)
        under_way: dict[int, AudioT] = {}

        def finished() -> Iterator[Outcome[AudioT]]:
            while taken := jobs.take():
                index, result = taken
                audio = under_way.pop(index)
                try:
                    if isinstance(result, Exception):
                        raise result
                    outcome = Outcome(index, audio, call.transcript(result, audio))
                except InputError as error:
                    outcome = Outcome(index, audio, error)
                yield outcome

        try:
            for index, audio in enumerate(inputs):
                try:
                    recording = _audio.recording(audio, sample_rate, encoding, may_be_reused=reuses)
                except InputError as error:
                    yield Outcome(index, audio, error)
                    continue
                while len(under_way) >= MAX_UNDER_WAY or not jobs.offer(index, recording):
                    jobs.wait(len(under_way) < MAX_UNDER_WAY)
                    yield from finished()
                under_way[index] = audio
                yield from finished()
            while under_way:
                jobs.wait(False)
                yield from finished()
        finally:
            jobs.cancel()
