from collections.abc import Iterator

from deepgram import DeepgramClient, DeepgramClientEnvironment
from speech import ADDRESS, FOLDER, KEY, PCM, RATE, SENTENCES, WORDS, check_words, packets

http, ws = f"http://{ADDRESS}", f"ws://{ADDRESS}"
environment = DeepgramClientEnvironment(base=http, agent_rest=http, production=ws, agent=ws)
grant = DeepgramClient(api_key=KEY, environment=environment).auth.v1.tokens.grant(ttl_seconds=600)
listen = DeepgramClient(access_token=grant.access_token, environment=environment).listen.v2
RAW = {"model": "flux-general-en", "encoding": "linear16", "sample_rate": RATE}


def validated(messages: Iterator) -> list:
    """The SDK builds its messages without looking at them."""
    all_ = [type(it).model_validate(it.model_dump(exclude_unset=True)) for it in messages]
    assert [it.sequence_id for it in all_] == list(range(len(all_)))
    return all_


def changes(messages: list) -> list[str]:
    return [name for it in messages if (name := getattr(it, "event", it.type)) != "Update"]


with listen.connect(model="flux-general-en") as connection:
    for packet in packets((FOLDER / "speech.webm").read_bytes(), 1000):
        connection.send_media(packet)
    connection.send_close_stream()
    messages = validated(connection)
assert changes(messages) == ["Connected", *["StartOfTurn", "EndOfTurn"] * 2], messages
ends = [it for it in messages[1:] if it.event == "EndOfTurn"]
assert [(it.turn_index, it.transcript) for it in ends] == list(enumerate(SENTENCES))
assert all(it.transcript for it in messages[1:] if it.event == "StartOfTurn")
check_words([(word.word, word.start, word.end) for it in ends for word in it.words])

# A pause after "before the" is an eager end, which the speaker takes back.
cut, end = (2 * int(RATE * time) for time in (WORDS[7]["start"] - 0.04, WORDS[8]["end"] + 0.3))
with listen.connect(**RAW, eager_eot_threshold=0.4) as connection:
    connection.send_configure({"type": "Configure", "thresholds": {"eot_threshold": 0.1}})
    connection.send_configure({"type": "Configure", "keyterms": ["Kettle"]})
    connection.send_media(PCM[:cut] + bytes(2 * RATE) + PCM[cut:end] + bytes(6 * RATE))
    connection.send_media(PCM[:cut])
    connection.send_force_end_turn()
    connection.send_close_stream()
    messages = validated(connection)
assert changes(messages)[:8] == [
    *["Connected", "ConfigureFailure", "ConfigureSuccess", "StartOfTurn"],
    *["EagerEndOfTurn", "TurnResumed", "EagerEndOfTurn", "EndOfTurn"],
], changes(messages)
_, eager, first, *_, forced = (it for it in messages[3:] if it.event.endswith("EndOfTurn"))
assert eager.transcript == first.transcript and "Kettle" in first.transcript
assert first.transcript.endswith("arrive") and (first.trigger, forced.trigger) == (
    "model",
    "manual",
)
