"""Live streams. `sayso transcribe --stream` is the oracle."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sayso
from support import KETTLE_TEXT, PATIENCE, clip, finals, silence, tiny_command, two_sentences, wav


@pytest.fixture(scope="module")
def speech():
    return np.tile(two_sentences(), 3)


@pytest.fixture(scope="module")
def expected(speech, tmp_path_factory):
    path = tmp_path_factory.mktemp("speech") / "speech.wav"
    path.write_bytes(wav(speech))
    lines = tiny_command("transcribe", "--stream", "--format", "json", path).splitlines()
    records = [record for record in map(json.loads, lines) if record["type"] == "final"]
    assert len(records) > 1
    return sayso.Transcript.from_json({"duration": 0, "segments": records}).segments


def packets(whole, size):
    return [whole[start : start + size] for start in range(0, len(whole), size)]


@pytest.mark.parametrize(
    "cut",
    [
        lambda speech: [speech],
        lambda speech: packets(speech / 32768, 320),
        lambda speech: packets(np.stack([speech, speech], axis=1), 4000),
        lambda speech: packets(speech.tobytes(), 777),
    ],
)
def test_finals_do_not_depend_on_the_packets(tiny, speech, expected, cut):
    events = []
    with tiny.stream() as stream:
        for packet in cut(speech):
            stream.push(packet)
            events += stream.events()
        rest = stream.finish()
    assert finals(events) + rest.segments == expected
    assert rest.duration == len(speech) // 16 / 1000


def test_one_thread_reads_while_another_pushes(tiny, speech, expected):
    with tiny.stream() as stream, ThreadPoolExecutor() as threads:
        events = threads.submit(list, stream)
        for packet in packets(speech, 1600):
            stream.push(packet)
        stream.end()
        assert finals(events.result(PATIENCE)) == expected


def test_many_asyncio_streams_share_a_loop_and_a_cancelled_read_loses_nothing(
    tiny, speech, expected
):
    async def speak(stream):
        for packet in packets(speech, 16000):
            await stream.push(packet)
            await asyncio.sleep(0)
        stream.end()

    async def listen():
        async with tiny.async_stream() as stream:
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(anext(stream), 0.01)
            speaker = asyncio.create_task(speak(stream))
            events = [event async for event in stream]
            await speaker
            return finals(events)

    async def main():
        return await asyncio.wait_for(asyncio.gather(*(listen() for _ in range(20))), PATIENCE)

    assert asyncio.run(main()) == [expected] * 20


def test_a_snapshot_goes_on_in_another_stream(tiny, speech, expected):
    with tiny.stream() as stream:
        stream.push(speech[:50000])
        snapshot = stream.snapshot()

    async def go_on():
        stream = tiny.async_stream(snapshot=snapshot)
        await stream.push(speech[50000:])
        return await stream.finish()

    assert asyncio.run(go_on()).segments == expected
    with pytest.raises(sayso.InputError):
        tiny.stream(snapshot=snapshot[:-1])


def test_a_turn_has_typed_events(engine):
    with engine.stream(turns=True) as stream:
        stream.set_phrases(["Kettle"])
        stream.set_endpointing(turn_patience=0)
        stream.push(np.concatenate([clip("kettle"), silence(2)]))
        stream.skip(1.5, "the line dropped")
        stream.end()
        events = list(stream)
    kinds = [type(event) for event in events]
    assert kinds[0] is sayso.TurnStart and sayso.Partial in kinds
    assert kinds[-3:] == [sayso.Segment, sayso.TurnEnd, sayso.Gap]
    assert events[-3].text == KETTLE_TEXT.replace("kettle", "Kettle")
    assert events[-1].end - events[-1].start == pytest.approx(1.5)


def test_a_flush_gives_the_final_without_more_audio(engine):
    with engine.stream(48000, encoding="f32le") as stream:
        stream.push((clip("kettle").repeat(3) / 32768).astype("<f4").tobytes())
        stream.flush()
        assert next(it for it in stream if isinstance(it, sayso.Segment)).text == KETTLE_TEXT


def test_misuse_is_named_and_closing_wakes_a_reader(tiny):
    stream = tiny.stream()
    for call, error in [
        (lambda: stream.push(np.full(9, np.nan)), "NaN"),
        (lambda: stream.push(np.zeros(9, np.int64)), "int64"),
        (lambda: stream.skip(-1), "from 0 on"),
        (lambda: stream.set_phrases("Kubernetes"), "list of strings"),
        (lambda: stream.set_endpointing(endpoint_ms=1), "endpoint_ms"),
        (lambda: tiny.stream(encoding="mp3"), "mulaw"),
    ]:
        with pytest.raises(sayso.Error, match=error):
            call()
    with ThreadPoolExecutor() as threads:
        reader = threads.submit(list, stream)
        stream.close()
        assert "closed" in str(reader.exception(PATIENCE))
