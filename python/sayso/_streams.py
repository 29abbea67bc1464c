"""Live streams, for threads and for asyncio.

The native stream never waits. Each call that may have to is tried, and tried again whenever the
stream has changed. So one thread or task can push audio while another reads events.
"""

from __future__ import annotations

import asyncio
import json
import queue
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from . import _audio, _native, _settings
from ._audio import Bytes, Samples
from ._call import Call
from ._events import Event, event_of
from ._segments import Segment
from ._transcript import Transcript

if TYPE_CHECKING:
    from typing_extensions import Self

# The native stream takes this many bytes of f32le whole or not at all.
BYTES_AT_ONCE = 4 << 16
# On Windows, Ctrl-C does not end a wait.
WAIT_SECONDS = 0.2

T = TypeVar("T")


class Changes:
    """Wakes all who wait for a stream. It has no lock, since a signal handler may end a stream."""

    def __init__(self) -> None:
        self._wakers: set[Callable[[], object]] = set()

    @contextmanager
    def calling(self, wake: Callable[[], object]) -> Iterator[None]:
        self._wakers.add(wake)
        try:
            yield
        finally:
            self._wakers.discard(wake)

    def announce(self) -> None:
        for wake in self._wakers.copy():
            wake()


class BaseStream:
    """The calls that never wait."""

    def __init__(
        self, engine: _native.Engine, call: Call, beginning: int | bytes, encoding: str | None
    ) -> None:
        self._changes, self._layout = Changes(), call.layout
        self._decoder = _native.PcmDecoder(encoding or "s16le")
        self._has_encoding = encoding is not None
        self._stream = _native.Stream(engine, call.options, beginning, self._changes.announce)

    @property
    def duration(self) -> float:
        """The length of the audio so far, in seconds."""
        return self._stream.duration()

    def events(self) -> list[Event]:
        """Takes the events that are ready, without waiting."""
        events = []
        while event := _event(self._stream.next_event() or "null"):
            events.append(event)
        self._changes.announce()
        return events

    def set_phrases(self, phrases: Iterable[str]) -> None:
        """Replaces this stream's own phrases, for all speech that has not settled yet."""
        self._stream.set_phrases(_settings.phrase_list(phrases))

    def set_endpointing(
        self,
        *,
        endpoint_ms: int | None = None,
        max_segment_ms: int | None = None,
        turn_patience: float | None = None,
    ) -> None:
        """Changes when segments and turns end, for the audio that follows."""
        self._stream.set_endpointing(endpoint_ms, max_segment_ms, turn_patience)

    def flush(self) -> None:
        """Ends the segment and the turn in progress, so that the final follows at once."""
        self._stream.flush()
        self._changes.announce()

    def skip(self, seconds: float, reason: str = "audio was lost") -> None:
        """Says that audio was lost. A `Gap` follows, and later times count the lost audio."""
        self._stream.skip(seconds, reason)
        self._changes.announce()

    def end(self) -> None:
        """Ends the audio. The remaining events can still be read."""
        self._stream.end()
        self._changes.announce()

    def close(self) -> None:
        """Stops its work at once, and frees its state in the engine."""
        self._stream.close()
        self._changes.announce()

    def _pushes(self, packet: Bytes | Samples) -> Iterator[Callable[[], bool | None]]:
        data = _audio.bytes_of(packet, is_encoded=self._has_encoding)
        samples = _audio.mono_packet(packet) if data is None else self._decoder.decode(data)
        for start in range(0, len(samples), BYTES_AT_ONCE):
            yield partial(self._stream.push, samples[start : start + BYTES_AT_ONCE])

    def _transcript(self, events: Iterable[Event]) -> Transcript:
        finals = tuple(event for event in events if isinstance(event, Segment))
        return Transcript(self.duration, finals, layout=self._layout)


class Stream(BaseStream):
    """One speaker's audio on its way through an engine. `Engine.stream` opens it.

    Results depend on the samples alone, and not on how they are cut into packets.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Event]:
        """Waits for each event, until the last one of a stream that has been ended."""
        while event := _event(self._done(self._stream.next_event)):
            yield event

    def push(self, packet: Bytes | Samples) -> None:
        """Takes an array, or bytes that are cut anywhere. It waits only if the engine is behind."""
        for push in self._pushes(packet):
            self._done(push)

    def finish(self) -> Transcript:
        """Ends the audio, and waits for the finals that have not been taken as events."""
        self.end()
        return self._transcript(self)

    def snapshot(self) -> bytes:
        """Returns its whole state, from which `Engine.stream` can go on in any process."""
        return self._done(self._stream.snapshot)

    def _done(self, attempt: Callable[[], T | None]) -> T:
        if (result := attempt()) is None:
            changes: queue.SimpleQueue[None] = queue.SimpleQueue()
            with self._changes.calling(partial(changes.put, None)):
                while (result := attempt()) is None:
                    with suppress(queue.Empty):
                        changes.get(timeout=WAIT_SECONDS)
        self._changes.announce()
        return result


class AsyncStream(BaseStream):
    """A `Stream` for asyncio, which `Engine.async_stream` opens. A cancelled read loses nothing."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def __aiter__(self) -> AsyncIterator[Event]:
        return self

    async def __anext__(self) -> Event:
        if event := _event(await self._done(self._stream.next_event)):
            return event
        raise StopAsyncIteration

    async def push(self, packet: Bytes | Samples) -> None:
        for push in self._pushes(packet):
            await self._done(push)

    async def finish(self) -> Transcript:
        self.end()
        return self._transcript([event async for event in self])

    async def snapshot(self) -> bytes:
        return await self._done(self._stream.snapshot)

    async def _done(self, attempt: Callable[[], T | None]) -> T:
        if (result := attempt()) is None:
            loop, changed = asyncio.get_running_loop(), asyncio.Event()

            def wake() -> None:
                # The loop may have been closed.
                with suppress(RuntimeError):
                    loop.call_soon_threadsafe(changed.set)

            with self._changes.calling(wake):
                while (result := attempt()) is None:
                    await changed.wait()
                    changed.clear()
        self._changes.announce()
        return result


def _event(text: str) -> Event | None:
    record = json.loads(text)
    return None if record is None else event_of(record)
