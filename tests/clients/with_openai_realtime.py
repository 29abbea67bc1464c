import base64
from collections.abc import Iterator

from openai import OpenAI
from speech import ADDRESS, DURATION, KEY, PCM, RATE, SENTENCES, TEXT, WORDS, packets

client = OpenAI(base_url=f"http://{ADDRESS}/v1", api_key=KEY)
TRANSCRIPTION = "conversation.item.input_audio_transcription"
FORMAT = {"type": "audio/pcm", "rate": RATE}
FIRST_SENTENCE = PCM[: 2 * int(RATE * (WORDS[8]["end"] + 0.3))]


def until(connection: object, kind: str) -> Iterator:
    """The SDK builds its events without looking at them, and knows only one sample rate."""
    while True:
        event = connection.recv()
        if not event.type.startswith("session."):
            type(event).model_validate(event.model_dump(exclude_unset=True))
        yield event
        if event.type == kind:
            return
        assert event.type != "error", event


def update(connection: object, **changes: object) -> object:
    connection.session.update(session={"type": "transcription", "audio": {"input": changes}})
    return list(until(connection, "session.updated"))[-1].session


def append(connection: object, audio: bytes) -> None:
    for packet in packets(audio, 3200):
        connection.input_audio_buffer.append(audio=base64.b64encode(packet).decode())


def item(connection: object) -> dict[str, object]:
    """Returns the next item's events by their types, and checks that its deltas add up."""
    events = list(until(connection, "conversation.item.done"))
    by_type = {event.type.rsplit(".")[-1]: event for event in events}
    deltas = [event.delta for event in events if event.type == f"{TRANSCRIPTION}.delta"]
    assert "".join(deltas) == by_type["completed"].transcript, events
    assert {getattr(it, "item_id", None) or it.item.id for it in events} == {events[-1].item.id}
    return by_type


with client.realtime.connect(extra_query={"intent": "transcription"}) as connection:
    created = connection.recv()
    type(created).model_validate(created.model_dump(exclude_unset=True))
    session = update(connection, format=FORMAT, transcription={"model": "gpt-4o-transcribe"})
    assert session.audio.input.transcription.model != "gpt-4o-transcribe"
    append(connection, PCM + bytes(2 * RATE))
    first, second = item(connection), item(connection)
    assert [it["completed"].transcript for it in (first, second)] == SENTENCES
    assert second["committed"].previous_item_id == first["committed"].item_id
    assert abs(second["speech_started"].audio_start_ms / 1000 - WORDS[9]["start"]) < 0.3
    assert 0 < second["speech_stopped"].audio_end_ms / 1000 - WORDS[-1]["end"] < 1.5

    # A wrong message changes nothing, and the session goes on.
    for send in [
        lambda: connection.response.create(event_id="mine"),
        lambda: connection.input_audio_buffer.append(audio="?", event_id="mine"),
        lambda: connection.session.update(
            session={"audio": {"input": {"transcription": {"language": "ja"}}}}, event_id="mine"
        ),
    ]:
        send()
        assert list(until(connection, "error"))[-1].error.event_id == "mine"

    # After "before the", a pause that would end an item by its length keeps it open.
    update(connection, turn_detection={"type": "semantic_vad", "eagerness": "low"})
    cut = 2 * int(RATE * (WORDS[7]["start"] - 0.04))
    append(connection, PCM[:cut] + bytes(2 * RATE) + FIRST_SENTENCE[cut:] + bytes(8 * RATE))
    words = item(connection)["completed"].transcript.split()
    assert (words[0], words[-1]) == ("please", "arrive"), words

# A browser gets a secret that holds its settings. Here only its commits end items.
settings = {"format": FORMAT, "turn_detection": None, "transcription": {"keywords": ["Kettle"]}}
secret = client.realtime.client_secrets.create(
    session={"type": "transcription", "audio": {"input": settings}}
)
browser = OpenAI(base_url=f"http://{ADDRESS}/v1", api_key=secret.value)
with browser.realtime.connect(model="whisper-1") as connection:
    append(connection, FIRST_SENTENCE[:RATE])
    connection.input_audio_buffer.clear()
    list(until(connection, "input_audio_buffer.cleared"))
    connection.input_audio_buffer.commit()
    assert list(until(connection, "error"))[-1].error.code == "input_audio_buffer_commit_empty"
    append(connection, PCM)
    connection.input_audio_buffer.commit()
    whole = item(connection)
    assert whole["completed"].transcript == TEXT.replace("kettle", "Kettle"), whole
    assert "speech_started" not in whole
    assert abs(whole["completed"].usage.seconds - DURATION) < 0.01
