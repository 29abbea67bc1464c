"""The search alone. `sayso decode` is the oracle."""

import json

import numpy as np
import pytest

import sayso
from support import FIXTURES, command

LABELS = ["<pad>", "|", *"ABCDEF"]
LM = FIXTURES / "formats/words.arpa"


def spelled(*frames):
    """Each frame names its likeliest labels, best first, and a blank follows it."""
    scores = np.full((2 * len(frames), len(LABELS)), -20, np.float32)
    scores[1::2, 0] = 0
    for at, frame in enumerate(frames):
        scores[2 * at, [LABELS.index(label) for label in frame]] = -0.2 * np.arange(len(frame))
    return scores


UNCLEAR = spelled("A", "|", "B", "EA", "D")


def test_each_kind_of_knowledge_decides_an_unclear_word(tmp_path):
    plain = sayso.CtcDecoder(LABELS)
    assert plain.decode(UNCLEAR).text == "A BED"
    assert plain.decode(UNCLEAR, phrases=["Bad"]).text == "A Bad"
    assert sayso.CtcDecoder(LABELS, lm=LM).decode(UNCLEAR).text == "A BAD"
    (grammar := tmp_path / "grammar.txt").write_text("a bad\na fad\n")
    assert sayso.CtcDecoder(LABELS, grammar=grammar).decode(UNCLEAR).text.upper() == "A BAD"


def test_labels_come_in_each_usual_form(tmp_path):
    vocabulary = {label: number for number, label in reversed(list(enumerate(LABELS)))}
    (file := tmp_path / "vocab.json").write_text(json.dumps(vocabulary))
    for labels in [vocabulary, file, str(file), ["", " ", *"ABCDEF"]]:
        assert sayso.CtcDecoder(labels).decode(UNCLEAR).text == "A BED"
    assert sayso.CtcDecoder(LABELS[1:]).decode(np.roll(UNCLEAR, -1, axis=1)).text == "A BED"


def test_a_padded_batch_gives_the_results_of_the_command(tmp_path, torch):
    scores, lengths = 8 * torch.randn(70, 60, len(LABELS)), torch.randint(0, 61, (70,))
    items = [item[:length].numpy() for item, length in zip(scores, lengths, strict=True)]
    np.savez(tmp_path / "scores.npz", *items)
    (tokens := tmp_path / "tokens.txt").write_text("\n".join(LABELS))
    options = "--tokens", tokens, "--lm", LM, "--frame-ms", 20, "--nbest", 2, "--format", "json"
    lines = command("decode", tmp_path / "scores.npz", "--device", "cpu", *options).splitlines()
    decoder = sayso.CtcDecoder(LABELS, lm=LM, nbest=2)
    results = decoder.decode_batch(scores.requires_grad_(), lengths)
    assert sum(len(result.words) for result in results) > 70
    assert results == decoder.decode_batch(items) == list(map(sayso.Transcript.from_json, lines))


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (UNCLEAR[None], "decode_batch"),
        (UNCLEAR[:, 1:], r"\[frames, 8\]"),
        (UNCLEAR.astype(int), "floats"),
        (UNCLEAR * np.nan, "frame 0 has NaN"),
    ],
)
def test_bad_scores_are_named(scores, message):
    with pytest.raises(sayso.InputError, match=message):
        sayso.CtcDecoder(LABELS).decode(scores)
