import hashlib
from array import array
from collections.abc import Iterator

from deepgram import DeepgramClient, DeepgramClientEnvironment
from deepgram.core.api_error import ApiError
from deepgram.listen.v1.types import ListenV1Configure
from speech import ADDRESS, DURATION, FOLDER, KEY, PCM, RATE, SENTENCES, TEXT, check_words, packets

http, ws = f"http://{ADDRESS}", f"ws://{ADDRESS}"
environment = DeepgramClientEnvironment(base=http, agent_rest=http, production=ws, agent=ws)
listen = DeepgramClient(api_key=KEY, environment=environment).listen.v1
WEBM = (FOLDER / "speech.webm").read_bytes()
RAW = {"model": "nova-3", "encoding": "linear16", "sample_rate": RATE}


def validated(message: object) -> object:
    """The SDK builds its messages without looking at them."""
    return type(message).model_validate(message.model_dump(exclude_unset=True))


def until(connection: object, **fields: object) -> Iterator:
    while True:
        message = validated(connection.recv())
        yield message
        if all(getattr(message, name, None) == value for name, value in fields.items()):
            return


def best(result: object) -> object:
    return result.channel.alternatives[0]


def finals(messages: list) -> list:
    return [it for it in messages if it.type == "Results" and it.is_final and best(it).transcript]


def timed(alternatives: list) -> list:
    return [(word.word, word.start, word.end) for it in alternatives for word in it.words]


def converse(audio: bytes, size: int, **options: object) -> list:
    with listen.connect(**options) as connection:
        for packet in packets(audio, size):
            connection.send_media(packet)
        connection.send_keep_alive()
        connection.send_close_stream()
        return list(until(connection, type="Metadata"))


# A file.
response = listen.media.transcribe_file(
    request=WEBM, model="nova-3", keyterm=["Kettle"], punctuate=True, utterances=True
)
[channel] = validated(response).results.channels
check_words(timed(channel.alternatives))
assert channel.alternatives[0].transcript == TEXT.replace("kettle", "Kettle")
assert [it.transcript.lower() for it in response.results.utterances] == SENTENCES
assert response.metadata.sha256 == hashlib.sha256(WEBM).hexdigest()
try:
    listen.media.transcribe_file(request=WEBM, redact="pii")
    raise AssertionError("redaction of names was ignored")
except ApiError as error:
    assert error.status_code == 400 and "redact" in error.body["err_msg"], error

# The options for text.
PAYMENT = (FOLDER / "payment.flac").read_bytes()
response = listen.media.transcribe_file(
    request=PAYMENT,
    smart_format=True,
    filler_words=False,
    redact="pci",
    profanity_filter=True,
    replace=["kettle:urn", "guests"],
    detect_language=True,
)
[channel] = validated(response).results.channels
PARAGRAPHS = [
    ["Dr. Patel paid $135 at 9:30 on Monday."],
    ["My card number is [card].", "Please put the urn on before the arrive."],
]
found = channel.alternatives[0].paragraphs.paragraphs
assert [[sentence.text for sentence in it.sentences] for it in found] == PARAGRAPHS, found
assert channel.alternatives[0].transcript == " ".join(PARAGRAPHS[0] + PARAGRAPHS[1])
assert channel.detected_language == "en"
more = {"additional_query_parameters": {"filler_words": "false"}}
options = {"numerals": "true", "profanity_filter": "true", "dictation": "true"}
messages = converse(PAYMENT, 6400, model="nova-3", **options, request_options=more)
assert best(finals(messages)[0]).transcript == PARAGRAPHS[0][0].rstrip("."), messages

# Speakers.
DIALOGUE = (FOLDER / "dialogue.wav").read_bytes()
options = {"diarize_model": "latest", "utterances": True, "paragraphs": True}
results = validated(listen.media.transcribe_file(request=DIALOGUE, **options)).results
[whole] = results.channels[0].alternatives
assert [it.speaker for it in results.utterances] == [0, 1, 0, 1], results.utterances
assert [it.speaker for it in whole.paragraphs.paragraphs] == [0, 1, 0, 1]
assert (
    whole.paragraphs.transcript.startswith("\nSpeaker 0: Please") and whole.words[-1].speaker == 1
)
live = finals(converse(DIALOGUE, 6400, model="nova-3", diarize="true"))
assert [{word.speaker for word in best(it).words} for it in live] == [{0}, {1}, {0}, {1}], live

# Raw audio, cut in mid-sample, with every kind of event.
events = {"interim_results": "true", "vad_events": "true", "utterance_end_ms": 1000}
more = {"additional_query_parameters": {"alternatives": 3}}
messages = converse(PCM + bytes(4 * RATE), 1601, **RAW, **events, request_options=more)
check_words(timed([best(it) for it in finals(messages)]))
assert [(best(it).transcript, it.speech_final) for it in finals(messages)] == [
    (sentence, True) for sentence in SENTENCES
]
first, second = finals(messages)
assert first.start == 0 and abs(second.start - first.duration) < 1e-3
assert 1 < max(len(it.channel.alternatives) for it in (first, second)) <= 3
interims = [best(it) for it in messages if it.type == "Results" and not it.is_final]
assert interims and all(it.transcript.split() == [w.word for w in it.words] for it in interims)
others = [it.type for it in messages if it.type != "Results"]
assert others == ["SpeechStarted", "UtteranceEnd"] * 2 + ["Metadata"], others
assert abs(messages[-1].duration - DURATION - 2) < 0.01

# The end of an utterance does not wait for a longer endpoint.
messages = converse(PCM + bytes(2 * RATE), 1600, **RAW, endpointing=5000, utterance_end_ms=700)
assert [it.type for it in messages] == ["Results", "UtteranceEnd"] * 2 + ["Metadata"], messages

# Two channels, with speech in the second.
stereo = array("h", bytes(2 * len(PCM)))
stereo[1::2] = array("h", PCM)
messages = converse(stereo.tobytes(), 6400, **RAW, channels=2, multichannel="true")
assert [(it.channel_index, best(it).transcript) for it in finals(messages)] == [
    ([1, 2], sentence) for sentence in SENTENCES
]

# A browser's WebM, whose words come before its end does. Finalize is always answered.
with listen.connect(model="nova-3", punctuate="true") as connection:
    connection.send_configure(ListenV1Configure(keyterms=["Kettle"]))
    assert validated(connection.recv()).type == "ConfigureSuccess"
    for packet in packets(WEBM, 997):
        connection.send_media(packet)
    connection.send_finalize()
    results = finals(list(until(connection, from_finalize=True)))
    check_words(timed([best(it) for it in results]))
    assert "Kettle" in best(results[0]).transcript
    connection.send_finalize()
    assert not finals(list(until(connection, from_finalize=True)))
