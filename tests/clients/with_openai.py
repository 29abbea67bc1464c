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

for options, status, part in [
    ({"file": ("a.wav", b"no audio")}, 400, "known format"),
    ({"file": ("a.wav", b"no audio"), "stream": True}, 400, "known format"),
    ({"file": ("a.wav", bytes(1_000_001))}, 413, "1000000 bytes"),
    ({"file": ("a.wav", bytes(30_000_000))}, 413, "1000000 bytes"),
    ({"response_format": "diarized_json"}, 400, "diarized_json"),
    ({"language": "ja"}, 400, "only en"),
    ({"extra_headers": {"Authorization": "Bearer wrong"}}, 401, "API key"),
]:
    error = refusal(**options)
    assert error.status_code == status and part in error.body["message"], error
