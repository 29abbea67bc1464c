"""Soak a server with clients that come, go and misbehave: `soak.py MINUTES CLIENTS [OPTIONS]`.

It prints the server's memory each minute. It fails unless the server has counted each sample once,
each whole stream had the finals of the command line, and nothing is left open at the end.
"""

import asyncio
import base64
import json
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from process import RATE, SAMPLE, SAYSO, megabytes, serving, speech, wav_header
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed

Event = dict[str, Any]

PACKET_BYTES = 2 * RATE // 5
SETTINGS: dict[str, object] = {
    "snapshot_dir": "streams",
    "max_streams": 1000,
    "max_delay_ms": 60_000,
    "idle_timeout_ms": 10_000,
    "resume_timeout_ms": 20_000,
}
END = json.dumps({"type": "end"})


def finals(events: list[Event]) -> list[str]:
    return [event["text"] for event in events if event["type"] == "final"]


class Clients:
    """Each public method is one visit."""

    def __init__(self, address: str, expected: list[str]) -> None:
        self.address, self.expected, self.audio = address, expected, speech()
        self.sent_bytes = 0
        self.tally: Counter[str] = Counter()

    async def speaks(self, query: str = "") -> None:
        socket, _ = await self._open(query)
        await self._play(socket, self.audio)
        await socket.send(END)
        self._check(await self._rest(socket))

    async def sends_all_at_once(self) -> None:
        socket, _ = await self._open()
        await self._send(socket, self.audio)
        await socket.send(END)
        self._check(await self._rest(socket))

    async def drops_and_resumes(self) -> None:
        socket, ready = await self._open("resumable=true")
        token, received = ready["token"], 0
        for _ in range(2):
            await socket.send(self.audio[received : random.randint(received, len(self.audio))])
            # A network that has failed answers no ping.
            socket.transport.pause_reading()
            await asyncio.sleep(random.random())
            socket.transport.abort()
            socket, ready = await self._open(f"resume={token}")
            received = ready["received_bytes"]
        await socket.send(self.audio[received:])
        self.sent_bytes += len(self.audio)
        await socket.send(END)
        self._check(await self._rest(socket))

    async def vanishes(self) -> None:
        socket, _ = await self._open(random.choice(["", "resumable=true"]))
        await socket.send(json.dumps({"type": "configure", "phrases": ["Morning Ferry"]}))
        await self._play(socket, self._some())
        # What the server has not read is lost with the connection, and cannot be counted.
        await (await socket.ping())
        socket.transport.abort()

    async def sends_nonsense(self) -> None:
        socket, _ = await self._open()
        await self._play(socket, self._some())
        await socket.send("{" if random.getrandbits(1) else bytes(2**20 + 2))
        assert (await self._rest(socket))[-1]["code"] in ("bad_message", "too_large")

    async def falls_silent(self) -> None:
        socket, _ = await self._open()
        await self._send(socket, self._some())
        assert (await self._rest(socket))[-1]["code"] == "idle"

    async def never_reads(self) -> None:
        socket, _ = await self._open()
        socket.transport.pause_reading()
        await self._play(socket, self.audio)
        await socket.send(END)
        await asyncio.sleep(12)
        socket.transport.abort()

    async def has_a_viewer(self) -> None:
        room = random.getrandbits(64)
        async with connect(f"ws://{self.address}/v1/rooms/{room}", max_queue=None):
            await self.speaks(f"room={room}")

    async def speaks_vosk(self) -> None:
        async with connect(f"ws://{self.address}/vosk") as socket:
            await socket.send(json.dumps({"config": {"sample_rate": RATE}}))
            await self._play(socket, self.audio)
            await socket.send(json.dumps({"eof": 1}))
            assert any(reply.get("text") for reply in await self._rest(socket))

    async def speaks_flux(self) -> None:
        query = f"encoding=linear16&sample_rate={RATE}&eager_eot_threshold=0.5"
        async with connect(f"ws://{self.address}/v2/listen?{query}", max_queue=None) as socket:
            await self._play(socket, self.audio)
            await socket.send(json.dumps({"type": "CloseStream"}))
            assert (await self._rest(socket))[-1]["event"] == "EndOfTurn"

    async def speaks_realtime(self) -> None:
        detection = random.choice([None, {"type": "semantic_vad"}])
        settings = {"format": {"type": "audio/pcm", "rate": RATE}, "turn_detection": detection}
        audio = base64.b64encode(self.audio).decode()
        async with connect(f"ws://{self.address}/v1/realtime", max_queue=None) as socket:
            for message in [
                {"type": "session.update", "session": {"audio": {"input": settings}}},
                {"type": "input_audio_buffer.append", "audio": audio},
                {"type": "input_audio_buffer.commit"},
                {"type": "input_audio_buffer.clear"},
            ]:
                await socket.send(json.dumps(message))
            self.sent_bytes += len(self.audio)
            events = [json.loads(await socket.recv())]
            while not events[-1]["type"].endswith("cleared"):
                events.append(json.loads(await socket.recv()))
            assert any(event.get("transcript") for event in events)

    async def uploads(self) -> None:
        url, audio = f"http://{self.address}/v1/listen", self._some()
        reply = json.load(await asyncio.to_thread(urlopen, url, wav_header() + audio))
        assert abs(reply["metadata"]["duration"] - len(audio) / 2 / RATE) < 1e-3
        self.sent_bytes += len(audio)

    async def never_asks(self) -> None:
        reader, writer = await asyncio.open_connection(*self.address.split(":"))
        writer.write(b"GET / HTTP/1.1\r\n")
        await reader.read()
        writer.close()

    def _some(self) -> bytes:
        return self.audio[: random.randrange(32, len(self.audio), 32)]

    async def _open(self, query: str = "") -> tuple[ClientConnection, Event]:
        url = f"ws://{self.address}/v1/stream?{query}"
        socket = await connect(url, max_queue=None, ping_interval=None)
        ready = json.loads(await socket.recv())
        assert ready["type"] == "ready", ready
        return socket, ready

    async def _send(self, socket: ClientConnection, audio: bytes) -> None:
        await socket.send(audio)
        self.sent_bytes += len(audio)

    async def _play(self, socket: ClientConnection, audio: bytes) -> None:
        for start in range(0, len(audio), PACKET_BYTES):
            await self._send(socket, audio[start : start + PACKET_BYTES])
            await asyncio.sleep(PACKET_BYTES / 2 / RATE)

    async def _rest(self, socket: ClientConnection) -> list[Event]:
        events = []
        try:
            while True:
                events.append(json.loads(await socket.recv()))
        except ConnectionClosed:
            return events

    def _check(self, events: list[Event]) -> None:
        assert events[-1]["type"] == "done", events[-1]
        if finals(events) == self.expected:
            self.tally["exact"] += 1
        else:
            assert any(event["type"] == "overload" for event in events), events
            self.tally["other words under overload"] += 1


async def visit_until(clients: Clients, deadline: float) -> None:
    names = [name for name in vars(Clients) if not name.startswith("_")]
    while time.monotonic() < deadline:
        name = random.choice(names)
        visit: Callable[[], Awaitable[None]] = getattr(clients, name)
        try:
            await asyncio.wait_for(visit(), 300)
        except Exception as error:
            print(f"{name}: {error!r}"[:300], flush=True)
            name = "failed"
        clients.tally[name] += 1


def metrics(address: str) -> dict[str, float]:
    lines = urlopen(f"http://{address}/metrics").read().decode().splitlines()
    pairs = (line.removeprefix("sayso_").split() for line in lines if line.startswith("sayso_"))
    return {name: float(value) for name, value in pairs}


async def soak(clients: Clients, pid: int, minutes: int, count: int) -> bool:
    def report(when: str) -> dict[str, float]:
        now, files = metrics(clients.address), len(list(Path(f"/proc/{pid}/fd").iterdir()))
        print(f"{when}: {megabytes(pid)} MB, {now['streams']:g} streams, {files} files", flush=True)
        return now

    deadline = time.monotonic() + 60 * minutes
    visits = asyncio.gather(*(visit_until(clients, deadline) for _ in range(count)))
    for minute in range(1, minutes + 1):
        await asyncio.sleep(60)
        report(f"minute {minute}")
    await visits
    # Abandoned streams expire.
    await asyncio.sleep(25)
    end = report("at the end")
    sent, counted = clients.sent_bytes // 2, round(end["audio_seconds_total"] * RATE)
    print(f"{dict(clients.tally)}\n{sent} samples sent, {counted} counted")
    is_empty = not any(end[name] for name in ("streams", "channels", "viewers", "uploads"))
    return is_empty and sent == counted and not clients.tally["failed"]


def main() -> None:
    minutes, count, options = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
    random.seed(0)
    command = [SAYSO, "transcribe", "--stream", "--format=json", str(SAMPLE), *options]
    expected = finals([json.loads(line) for line in subprocess.check_output(command).splitlines()])
    with serving(SETTINGS, options) as (address, server):
        clients = Clients(address, expected)
        has_passed = asyncio.run(soak(clients, server.pid, minutes, count))
    sys.exit(0 if has_passed and server.returncode == 0 else 1)


if __name__ == "__main__":
    main()
