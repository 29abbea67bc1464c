"""Time a live speaker beside careless clients: `fairness.py SECONDS [OPTIONS]`.

The speaker talks for so long alone, and then beside 30 senders of ten minutes each and 32 uploads
of five. A step's delay runs from its last sample to its partial. The options go to `sayso serve`.
"""

import asyncio
import json
import sys
import time
from contextlib import suppress

from process import RATE, megabytes, serving, speech, wav_header
from websockets.asyncio.client import connect

SENDERS, UPLOADS = 30, 32
BYTES_A_SECOND = 2 * RATE
PACKET_SECONDS = 0.08
AUDIO = speech()


def talk(seconds: float) -> bytes:
    length = 2 * int(seconds * RATE)
    return (AUDIO * (length // len(AUDIO) + 1))[:length]


async def speak(address: str, seconds: float) -> list[float]:
    """Returns the delays in order of size, or none if the speaker is refused."""
    async with connect(f"ws://{address}/v1/stream") as socket:
        if json.loads(await socket.recv())["type"] != "ready":
            return []
        start, audio, size = time.monotonic(), talk(seconds), int(PACKET_SECONDS * BYTES_A_SECOND)

        async def play() -> None:
            for end in range(size, len(audio) + 1, size):
                await asyncio.sleep(start + end / BYTES_A_SECOND - time.monotonic())
                await socket.send(audio[end - size : end])
            await socket.send(json.dumps({"type": "end"}))

        playing, delays = asyncio.create_task(play()), []
        async for message in socket:
            if heard := json.loads(message).get("heard"):
                delays.append(time.monotonic() - start - heard)
        await playing
    return sorted(delays)


async def send_at_once(address: str, heard: list[float], index: int) -> None:
    async with connect(f"ws://{address}/v1/stream", ping_interval=5) as socket:
        audio = talk(600)
        for start in range(0, len(audio), 8 * BYTES_A_SECOND):
            await socket.send(audio[start : start + 8 * BYTES_A_SECOND])
        async for message in socket:
            heard[index] = json.loads(message).get("heard", heard[index])


async def upload(address: str, seconds: float) -> str:
    """Returns its status and how long it took."""
    start, body = time.monotonic(), wav_header() + talk(seconds)
    reader, writer = await asyncio.open_connection(*address.split(":"))
    try:
        writer.write(
            f"POST /v1/listen HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
        )
        return f"{(await reader.read()).split()[1].decode()} after {time.monotonic() - start:.2f} s"
    finally:
        writer.close()


def describe(delays: list[float]) -> str:
    if not delays:
        return "refused"
    p50, p99 = (1000 * delays[int(share * len(delays))] for share in (0.5, 0.99))
    return f"p50 {p50:.0f} ms, p99 {p99:.0f} ms, of {len(delays)} partials"


async def measure(address: str, pid: int, seconds: float) -> None:
    print(f"alone: {describe(await speak(address, seconds))}; {megabytes(pid)} MB")
    print(f"an upload of 2 s: {await upload(address, 2)}")
    heard = [0.0] * SENDERS
    others = asyncio.gather(
        *(send_at_once(address, heard, index) for index in range(SENDERS)),
        *(upload(address, 300) for _ in range(UPLOADS)),
        return_exceptions=True,
    )
    await asyncio.sleep(5)
    print(f"beside the others: {describe(await speak(address, seconds))}; {megabytes(pid)} MB")
    for length in (2, 2, 10):
        with suppress(TimeoutError):
            print(f"an upload of {length} s: {await asyncio.wait_for(upload(address, length), 60)}")
    refused = sum([not await speak(address, 1) for _ in range(5)])
    print(f"{refused} of 5 more speakers are refused; the senders have had {sum(heard):.0f} s")
    others.cancel()
    with suppress(asyncio.CancelledError):
        await others
    await asyncio.sleep(12)
    print(f"12 s after all have gone: {megabytes(pid)} MB")


if __name__ == "__main__":
    with serving({"max_uploads": 64}, sys.argv[2:]) as (address, server):
        asyncio.run(measure(address, server.pid, float(sys.argv[1])))
