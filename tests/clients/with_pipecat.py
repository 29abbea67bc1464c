import asyncio

from pipecat.frames.frames import (
    EndFrame,
    Frame,
    InputAudioRawFrame,
    InterimTranscriptionFrame,
    TranscriptionFrame,
)
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.runner import PipelineRunner
from pipecat.pipeline.task import PipelineTask
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
from pipecat.services.deepgram.stt import DeepgramSTTService
from speech import ADDRESS, KEY, PCM, RATE, SENTENCES, packets


class Collector(FrameProcessor):
    def __init__(self) -> None:
        super().__init__()
        self.finals, self.interims = asyncio.Queue(), []

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, TranscriptionFrame):
            self.finals.put_nowait(frame.text)
        elif isinstance(frame, InterimTranscriptionFrame):
            self.interims.append(frame.text)
        await self.push_frame(frame, direction)


async def main() -> None:
    stt = DeepgramSTTService(api_key=KEY, base_url=f"ws://{ADDRESS}", sample_rate=RATE)
    collector = Collector()
    task = PipelineTask(Pipeline([stt, collector]), enable_rtvi=False)
    running = asyncio.create_task(PipelineRunner(handle_sigint=False).run(task))
    # The service drops audio until it has connected, so a microphone's silence comes first.
    for packet in packets(bytes(6 * RATE) + PCM + bytes(2 * RATE), 3200):
        await task.queue_frame(InputAudioRawFrame(packet, RATE, 1))
        await asyncio.sleep(0.1)
    finals = [await collector.finals.get() for _ in SENTENCES]
    await task.queue_frame(EndFrame())
    await running
    assert [text.lower().rstrip(".") for text in finals] == SENTENCES and collector.interims, finals


asyncio.run(main())
