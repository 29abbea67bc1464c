import base64

import openai
from speech import ADDRESS, DURATION, FOLDER, KEY, SENTENCES, TEXT, check_words

client = openai.OpenAI(base_url=f"http://{ADDRESS}/v1", api_key=KEY, max_retries=0)


def transcribe(**options: object) -> object:
    options = {"model": "whisper-1", "file": FOLDER / "speech.webm"} | options
    return client.audio.transcriptions.create(**options)


def refusal(**options: object) -> openai.APIStatusError:
    try:
        transcribe(**options)
    except openai.APIStatusError as error:
        return error
    raise AssertionError(options)


assert transcribe(language="en", prompt="Hello.", temperature=0.2).text == TEXT
assert transcribe(response_format="text").strip() == TEXT
assert transcribe(response_format="srt").startswith("1\n00:00:00,")
assert transcribe(response_format="vtt").startswith("WEBVTT\n\n00:00:00.")
assert transcribe(keywords=["Kettle"]).text == TEXT.replace("kettle", "Kettle")

verbose = transcribe(
    language="en-US", response_format="verbose_json", timestamp_granularities=["word", "segment"]
)
type(verbose).model_validate(verbose.to_dict())
check_words([(word.word, word.start, word.end) for word in verbose.words])
assert [segment.text for segment in verbose.segments] == SENTENCES
assert abs(verbose.duration - DURATION) < 0.05 and verbose.language == "en"

*deltas, done = transcribe(stream=True)
assert len(deltas) == 2 and "".join(event.delta for event in deltas) == done.text == TEXT
assert [model.id for model in client.models.list()][1:] == ["orders"]

# sayso's own options go into the form.
payment = FOLDER / "payment.flac"
own = {"readable": True, "redact": "card", "line_length": 20, "lines": 1}
lines = transcribe(file=payment, response_format="srt", extra_body=own).splitlines()[2::4]
assert "paid $135" in " ".join(lines) and "[card]" in " ".join(lines), lines
assert max(map(len, lines)) <= 20, lines

# Speakers, of whom one is known.
dialogue = {"file": FOLDER / "dialogue.wav", "response_format": "diarized_json"}
result = transcribe(**dialogue, chunking_strategy="auto")
type(result).model_validate(result.to_dict())
assert [segment.speaker for segment in result.segments] == ["A", "B", "A", "B"], result
reference = (
    "data:audio/webm;base64," + base64.b64encode((FOLDER / "speech.webm").read_bytes()).decode()
)
known = {"known_speaker_names": ["host"], "known_speaker_references": [reference]}
events = list(transcribe(**dialogue, **known, stream=True))
segments = [event for event in events if event.type == "transcript.text.segment"]
assert [segment.speaker for segment in segments] == ["host", "A", "host", "A"], events
assert events[0].segment_id == segments[0].id and events[-1].text == result.text

for options, status, part in [
    ({"file": ("a.wav", b"no audio")}, 400, "known format"),
    ({"file": ("a.wav", b"no audio"), "stream": True}, 400, "known format"),
    ({"file": ("a.wav", bytes(1_000_001))}, 413, "1000000 bytes"),
    ({"file": ("a.wav", bytes(30_000_000))}, 413, "1000000 bytes"),
    ({"known_speaker_names": ["host"]}, 400, "equally many"),
    (known | {"known_speaker_references": ["data:,no audio"]}, 400, "known format"),
    ({"language": "ja"}, 400, "only en"),
    ({"extra_headers": {"Authorization": "Bearer wrong"}}, 401, "API key"),
]:
    error = refusal(**options)
    assert error.status_code == status and part in error.body["message"], error
