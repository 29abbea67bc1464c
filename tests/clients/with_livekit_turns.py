import asyncio

import aiohttp
from livekit import rtc
from livekit.agents.stt import STT, SpeechEventType
from livekit.agents.utils import http_context
from livekit.plugins import deepgram, openai
from speech import ADDRESS, KEY, PCM, RATE, SENTENCES, packets

START, END = SpeechEventType.START_OF_SPEECH, SpeechEventType.END_OF_SPEECH
FINAL, INTERIM = SpeechEventType.FINAL_TRANSCRIPT, SpeechEventType.INTERIM_TRANSCRIPT


async def check(stt: STT) -> None:
    stream, events = stt.stream(), []
    for packet in packets(PCM + bytes(4 * RATE), 1600):
        stream.push_frame(rtc.AudioFrame(packet, RATE, 1, len(packet) // 2))
    async for event in stream:
        events.append(event)
        types = [it.type for it in events]
        if types.count(END) == types.count(FINAL) == 2:
            break
    await stream.aclose()
    await stt.aclose()
    assert [it.alternatives[0].text for it in events if it.type == FINAL] == SENTENCES, events
    assert [it for it in types if it in (START, END)] == [START, END] * 2 and INTERIM in types


async def main() -> None:
    async with aiohttp.ClientSession() as session, http_context.open():
        url = f"ws://{ADDRESS}/v2/listen"
        await check(deepgram.STTv2(base_url=url, api_key=KEY, http_session=session))
        await check(openai.STT(base_url=f"http://{ADDRESS}/v1", api_key=KEY, use_realtime=True))


asyncio.run(main())
