"""Formats and text options. `sayso render` is the oracle."""

import json
import pickle

import pytest

import sayso
from support import KETTLE, TINY, command

SPOKEN = "um doctor patel paid one hundred and thirty five dollars <b> on monday"


@pytest.fixture
def stored(tmp_path):
    def segment(start, speaker):
        words = [
            {"word": word, "start": start + at / 4, "end": start + (at + 1) / 4}
            | {"confidence": 0.5, "speaker": speaker}
            for at, word in enumerate(SPOKEN.split())
        ]
        times = {"start": start, "end": words[-1]["end"], "confidence": 0.5}
        return times | {"text": SPOKEN, "words": words, "alternatives": [], "speaker": speaker}

    path = tmp_path / "result.json"
    segments = [segment(0.0, "S1"), segment(9.0, "S2")]
    result = {"audio": "calls/my call.wav", "duration": 20.0, "text": "", "segments": segments}
    path.write_text(json.dumps(result))
    return path


@pytest.mark.parametrize("format", ["text", "srt", "vtt", "markdown", "tsv", "ctm", "rttm"])
def test_each_format_is_that_of_the_command(stored, format):
    transcript = sayso.Transcript.from_json(stored.read_text())
    assert getattr(transcript, f"to_{format}")() == command("render", stored, "--format", format)
    expected = command("render", stored, "--format", format, "--readable", "--line-length", 20)
    assert sayso.render(transcript, format, readable=True, line_length=20) == expected


def test_a_style_is_given_and_taken_back(stored):
    transcript = sayso.Transcript.from_json(stored.read_bytes())
    readable = transcript.rewritten(readable=True)
    expected = command("render", stored, "--format", "json", "--readable")
    assert "$135" in readable.text and readable.to_dict() == json.loads(expected)
    assert readable.rewritten(from_spoken=True) == transcript
    expected = command("render", stored, "--format", "json", "--readable", "--rename", "S1=Zoë")
    assert readable.renamed({"S1": "Zoë"}).to_dict() == json.loads(expected)


def test_plain_text_is_rewritten():
    assert sayso.render("it costs twenty five dollars", numerals=True) == "it costs $25"


def test_a_result_survives_json_and_pickle(stored):
    transcript = sayso.Transcript.from_json("\ufeff" + stored.read_text()).rewritten(readable=True)
    assert sayso.Transcript.from_json(transcript.to_json()) == transcript
    assert pickle.loads(pickle.dumps(transcript)) == transcript
    assert type(pickle.loads(pickle.dumps(sayso.InputError("gone")))) is sayso.InputError


def test_subtitles_follow_the_settings_of_their_engine(tiny):
    narrow = sayso.Engine(TINY, device="cpu", word_times=True).transcribe(KETTLE)
    assert narrow.to_vtt() == tiny.transcribe(KETTLE).to_vtt(word_times=True)
    assert narrow.to_vtt() != narrow.to_vtt(word_times=False)


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"audio": "a.wav", "error": "it is empty"}'])
def test_what_is_no_result_is_refused(text):
    with pytest.raises(sayso.InputError, match="not one result"):
        sayso.Transcript.from_json(text)


def test_unknown_names_are_refused(stored):
    transcript = sayso.Transcript.from_json(stored.read_text())
    with pytest.raises(sayso.ConfigError, match="no speaker S3"):
        transcript.renamed({"S3": "Anna"})
    with pytest.raises(sayso.ConfigError, match="unknown format"):
        sayso.render(transcript, "docx")
