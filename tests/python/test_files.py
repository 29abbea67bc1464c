"""Whole recordings. The command line is the oracle."""

import io
import itertools
import logging
import threading

import numpy as np
import pytest

import sayso
from support import (
    FIXTURES,
    KETTLE,
    KETTLE_TEXT,
    PATIENCE,
    TINY,
    clip,
    command,
    run,
    silence,
    tiny_command,
    tiny_result,
    tool,
    two_sentences,
    wav,
)


def test_the_default_engine_hears_a_sentence(engine):
    assert engine.transcribe(KETTLE).text == KETTLE_TEXT
    assert engine.languages == ["en"]


def test_a_path_gives_the_json_of_the_command(tiny):
    expected = tiny_result(KETTLE, "--nbest", 3)
    assert expected["text"]
    assert tiny.transcribe(KETTLE, nbest=3).to_dict() == expected


FORMS = {
    "str": lambda _: str(KETTLE),
    "bytes": lambda _: KETTLE.read_bytes(),
    "memoryview": lambda samples: memoryview(wav(samples)),
    "file object": lambda _: io.BytesIO(KETTLE.read_bytes()),
    "memoryview of samples": memoryview,
    "int16": lambda samples: samples,
    "big-endian": lambda samples: samples.astype(">i2"),
    "int32": lambda samples: samples.astype(np.int32) << 16,
    "int64 that holds 16 bits": lambda samples: samples.astype(np.int64),
    "uint16": lambda samples: (samples.astype(np.int32) + 32768).astype(np.uint16),
    "float32": lambda samples: samples.astype(np.float32) / 32768,
    "float64": lambda samples: samples / 32768,
    "strided": lambda samples: samples.repeat(3)[::3],
    "one row": lambda samples: samples[None],
    "channels last": lambda samples: np.stack([samples, samples], axis=1),
    "channels first": lambda samples: np.stack([samples, samples]) / 32768,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_audio_gives_the_same_result(tiny, form):
    assert tiny.transcribe(FORMS[form](clip("kettle")), 16000) == tiny.transcribe(KETTLE)


def test_a_tensor_and_raw_samples_do_too(tiny, torch):
    tensor = torch.tensor(clip("kettle") / 32768, requires_grad=True)
    raw = tiny.transcribe(clip("kettle").tobytes(), encoding="s16le")
    assert tiny.transcribe(tensor) == raw == tiny.transcribe(KETTLE)


def test_an_array_of_encoded_bytes_is_decoded(tiny):
    codes = (clip("kettle") >> 8).astype(np.uint8)
    expected = tiny.transcribe(codes.tobytes(), 8000, encoding="mulaw")
    assert (
        tiny.transcribe(codes, 8000, encoding="mulaw") == expected != tiny.transcribe(codes, 8000)
    )


def test_an_array_has_the_rate_that_is_given(tiny):
    assert tiny.transcribe(clip("kettle"), 8000) == tiny.transcribe(wav(clip("kettle"), 8000))


def test_no_samples_give_no_text(tiny):
    assert tiny.transcribe(np.zeros(0)) == sayso.Transcript(0, ())


class Broken(io.BytesIO):
    def read(self, size):
        if data := super().read(size):
            return data
        raise OSError("the share has gone")


@pytest.mark.parametrize("format", ["wav", "flac", "mp3", "ac3"])
def test_a_file_object_that_fails_part_of_the_way_gives_no_result(tiny, tmp_path, format):
    run(tool("ffmpeg"), "-stream_loop", 30, "-i", KETTLE, path := tmp_path / f"a.{format}")
    with pytest.raises(sayso.InputError, match="the share has gone"):
        tiny.transcribe(Broken(path.read_bytes()[: path.stat().st_size // 2]))


@pytest.mark.parametrize(
    ("audio", "rate", "message"),
    [
        ("missing.wav", 16000, "missing.wav.*check the path"),
        (b"", 16000, "empty"),
        (b"hello, this is no recording" * 9, 16000, "the bytes"),
        (io.StringIO(), 16000, "open as text"),
        (Broken(), 16000, "the share has gone"),
        (None, 16000, "not NoneType"),
        ([[1], [2, 3]], 16000, "not an array"),
        (np.zeros((100, 100)), 16000, "shape"),
        (np.zeros(9, complex), 16000, "complex"),
        (np.full(999, np.nan), 16000, "NaN"),
        (np.zeros(9), 16, "16 Hz"),
    ],
)
def test_bad_audio_is_named(tiny, audio, rate, message):
    with pytest.raises(sayso.InputError, match=message):
        tiny.transcribe(audio, rate)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"redable": True}, "does not take redable; it takes .*readable"),
        ({"threads": 2}, "give it to Engine"),
        ({"endpoint_ms": 1}, "endpoint_ms"),
        ({"readable": "very"}, "readable"),
        ({"search": {"bean": 1}}, "bean"),
        ({"lm": "missing.arpa"}, "missing.arpa"),
        ({"channels": "left"}, "channels must be"),
        ({"priority": "first"}, "priority"),
        ({"min_confidence": float("nan")}, "cannot be used"),
    ],
)
def test_a_bad_setting_is_named(tiny, settings, message):
    with pytest.raises(sayso.ConfigError, match=message):
        tiny.transcribe(KETTLE, **settings)


def test_models_and_devices_have_exceptions_of_their_own(tmp_path):
    with pytest.raises(sayso.ModelError):
        sayso.Engine(tmp_path)
    with pytest.raises(sayso.DeviceError, match="cuda:99"):
        sayso.Engine(TINY, device="cuda:99")


def test_keywords_replace_the_settings_of_a_file():
    config = FIXTURES / "formats/ctc.yaml"
    expected = tiny_result(KETTLE, "--config", config, "--nbest", 1)
    assert expected != tiny_result(KETTLE, "--nbest", 1)
    assert sayso.Engine(config=config, nbest=1).transcribe(KETTLE).to_dict() == expected


def test_a_call_changes_only_the_search_settings_that_it_names():
    settings = {"lm": FIXTURES / "formats/words.arpa", "nbest": 2, "phrases": None}
    heavy = sayso.Engine(TINY, device="cpu", search={"lm_weight": 3}, **settings)
    result = heavy.transcribe(KETTLE, search={"seed": 1}, phrases=None)
    assert (
        result == heavy.transcribe(KETTLE) != heavy.transcribe(KETTLE, search={"lm_weight": 0.15})
    )


def test_a_call_has_its_own_phrases_and_text_options(engine):
    assert "Kettle" in engine.transcribe(KETTLE, phrases=["Kettle"]).text
    replaced = engine.transcribe(KETTLE, replace={"kettle": "urn"}, sentences=True)
    assert replaced.text == "Please put the urn on before the guests arrive."
    assert engine.transcribe(KETTLE).text == KETTLE_TEXT


def test_a_grammar_is_read_again_once_it_is_edited(engine, tmp_path):
    grammar = tmp_path / "commands.txt"
    grammar.write_text("open the door\n")
    assert [it.no_match for it in engine.transcribe(KETTLE, grammar=grammar).segments] == [True]
    grammar.write_text(KETTLE_TEXT)
    assert engine.transcribe(KETTLE, grammar=grammar).text == KETTLE_TEXT


def test_warnings_go_to_the_logger(tiny, caplog):
    with caplog.at_level(logging.WARNING, "sayso"):
        tiny.transcribe(KETTLE.read_bytes()[:40000], phrases=["100% 東京"])
    assert "100% 東京" in caplog.text and "cut short" in caplog.text


def test_channels_are_those_of_the_command(tiny, tmp_path):
    left = two_sentences()
    right = np.concatenate([silence(2), left[: -len(silence(2))]])
    path = tmp_path / "call.wav"
    path.write_bytes(wav(np.stack([left, right], axis=1)))
    call = tiny.transcribe(path, channels=["agent", "customer"])
    options = path, "--channels", "agent,customer"
    assert call.to_dict() == tiny_result(*options)
    assert call.rewritten(readable=True).to_dict() == tiny_result(*options, "--readable")
    for format in ["markdown", "tsv", "ctm", "rttm"]:
        tiny_command("transcribe", *options, "-o", stored := tmp_path / "call.json", "--force")
        assert sayso.render(call, format) == command("render", stored, "--format", format)
    with pytest.raises(sayso.ConfigError, match="for one channel"):
        call.to_srt()
    assert call.channel("customer") == tiny.transcribe(right)
    assert tiny.transcribe(np.stack([left, right]), channels="split").channel("2").words
    assert tiny.transcribe(left, channels=["agent", "customer"]) == tiny.transcribe(left)
    with pytest.raises(sayso.InputError, match="3 labels, but it has 2"):
        tiny.transcribe(path, channels=["a", "b", "c"])


def test_a_track_is_chosen(tiny, tmp_path):
    film, second = tmp_path / "film.mkv", FIXTURES / "breakfast.flac"
    inputs = "-i", KETTLE, "-i", second, "-map", 0, "-map", 1
    run(tool("ffmpeg"), *inputs, "-c", "copy", film, check=True)
    assert tiny.transcribe(film, track=2).text == tiny.transcribe(second).text


def test_speakers_get_labels_and_known_voices_get_names(engine):
    turns = ["kettle", "john/garden", "breakfast", "john/lamp"]
    dialogue = np.concatenate([clip(name) for name in turns])
    labelled = engine.transcribe(dialogue, num_speakers=2)
    assert [it.speaker for it in labelled.segments] == ["S1", "S2", "S1", "S2"]
    assert [it.words for it in labelled.speakers] == [20, 23]
    assert labelled.renamed({"S2": "John"}).words[-1].speaker == "John"
    voice = engine.learn_voice("Linda", FIXTURES / "passages/bakery.flac")
    assert engine.transcribe(dialogue, voices=[voice]).segments[0].speaker == voice.name
    sides = np.stack([clip("kettle"), clip("john/garden")[: len(clip("kettle"))]])
    both = engine.transcribe(sides, channels="split", speakers=True)
    assert {(it.channel, it.speaker) for it in both.segments} == {("1", "S1"), ("2", "S2")}


def test_a_known_text_is_aligned(engine):
    text = "Please put the kettle on, Bartholomew Featherstonehaugh, before the guests arrive."
    alignment = engine.align(KETTLE, text)
    assert " ".join(word.word for word in alignment.words) == text
    assert [word.unspoken for word in alignment.words].count(True) == 2
    assert "Bartholomew" not in alignment.spoken.to_srt() and 0.5 < alignment.fit < 1


def test_many_inputs_each_come_once_and_one_failure_stops_none(tiny):
    clips = [two_sentences()[start * 900 :] for start in range(40)]
    inputs = [*clips, "missing.wav", None, KETTLE]
    outcomes = sorted(tiny.transcribe_many(inputs), key=lambda it: it.index)
    assert [it.index for it in outcomes] == list(range(43))
    assert [it.result() for it in outcomes[:40]] == [tiny.transcribe(it) for it in clips]
    assert [bool(it.error) for it in outcomes[40:]] == [True, True, False]
    assert outcomes[42].audio is KETTLE
    with pytest.raises(sayso.InputError, match="missing.wav"):
        outcomes[40].result()


def test_a_slow_input_holds_up_no_other(tiny):
    may_go_on = threading.Event()

    class Slow(io.BytesIO):
        def read(self, size):
            assert may_go_on.wait(PATIENCE)
            return super().read(size)

    outcomes = tiny.transcribe_many([Slow(KETTLE.read_bytes()), KETTLE])
    fast = next(outcomes)
    may_go_on.set()
    slow = next(outcomes)
    assert (fast.index, slow.index, slow.result()) == (1, 0, fast.result())


def test_endless_inputs_may_reuse_one_array(tiny):
    def inputs(buffer):
        for start in itertools.count(step=100):
            buffer[:] = np.roll(clip("kettle"), start)
            yield buffer

    outcomes = tiny.transcribe_many(inputs(clip("kettle").copy()))
    for outcome in itertools.islice(outcomes, 10):
        assert outcome.result() == tiny.transcribe(np.roll(clip("kettle"), 100 * outcome.index))
