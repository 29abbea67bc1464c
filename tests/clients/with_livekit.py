import asyncio

import aiohttp
from livekit import rtc
from livekit.agents.stt import SpeechEventType
from livekit.plugins import deepgram
from speech import ADDRESS, KEY, PCM, RATE, SENTENCES, TEXT, check_words, packets


def frame(data: bytes) -> rtc.AudioFrame:
    return rtc.AudioFrame(data, RATE, 1, len(data) // 2)


async def main() -> None:
    async with aiohttp.ClientSession() as session:
        url = f"http://{ADDRESS}/v1/listen"
        stt = deepgram.STT(base_url=url, api_key=KEY, http_session=session)
        assert (await stt.recognize(frame(PCM))).alternatives[0].text == TEXT

        stream, events = stt.stream(), []
        for packet in packets(PCM + bytes(2 * RATE), 1600):
            stream.push_frame(frame(packet))
        async for event in stream:
            events.append(event)
            if [it.type for it in events].count(SpeechEventType.END_OF_SPEECH) == 2:
                break
        await stream.aclose()

    finals = [it.alternatives[0] for it in events if it.type == SpeechEventType.FINAL_TRANSCRIPT]
    assert [it.text for it in finals] == SENTENCES, finals
    # LiveKit adds the time that it took to connect.
    words = [word for it in finals for word in it.words]
    check_words(
        [
            (str(it), it.start_time - it.start_time_offset, it.end_time - it.start_time_offset)
            for it in words
        ]
    )
    assert events[0].type == SpeechEventType.START_OF_SPEECH
    assert any(it.type == SpeechEventType.INTERIM_TRANSCRIPT for it in events)


asyncio.run(main())
