import asyncio

from speech import ADDRESS, PCM, RATE, TEXT, packets
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.error import Error
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.ping import Ping, Pong


async def ask(client: AsyncTcpClient, request: Transcribe, pcm: bytes) -> Event:
    chunks = [AudioChunk(RATE, 2, 1, packet) for packet in packets(pcm, 2048)]
    for message in [request, AudioStart(RATE, 2, 1), *chunks, AudioStop()]:
        await client.write_event(message.event())
    return await client.read_event()


async def main() -> None:
    host, port = ADDRESS.split(":")
    async with AsyncTcpClient(host, int(port)) as client:
        await client.write_event(Describe().event())
        [program] = Info.from_event(await client.read_event()).asr
        assert program.models[0].installed and program.models[0].languages == ["en"]
        await client.write_event(Ping("héllo").event())
        assert Pong.from_event(await client.read_event()).text == "héllo"

        for request, pcm, text in [
            (Transcribe(language="en"), PCM, TEXT),
            (Transcribe(), b"", ""),
            (
                Transcribe(transcript_names=["Kettle", "Lamp:20", "x" * 300]),
                PCM,
                TEXT.replace("kettle", "Kettle"),
            ),
        ]:
            assert Transcript.from_event(await ask(client, request, pcm)).text == text
        assert "only en" in Error.from_event(await ask(client, Transcribe(language="ja"), PCM)).text
        assert await client.read_event() is None


asyncio.run(main())
