"""Speak the project's own sentences with a Piper voice, to make the samples and the test clips.

The voices are trained on LJ Speech and on LibriVox readings, which are in the public domain. Piper
samples noise, so each run gives slightly different audio. For that reason only the clips that are
missing are made. To make a clip again, delete it first, and afterwards make the reference files
that depend on it again.
"""

import io
import wave
from pathlib import Path

import librosa
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperVoice

ROOT = Path(__file__).parents[2]
RATE = 16000
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# He speaks the clips in the folder `john`.
JOHN = "en/en_US/john/medium/en_US-john-medium.onnx"
CLIPS = {
    "samples/harbour.flac": (
        "The morning ferry left the island ten minutes late, "
        "and nobody on board seemed to mind the delay."
    ),
    "tests/fixtures/kettle.flac": "Please put the kettle on before the guests arrive.",
    "tests/fixtures/seven.flac": "Seven.",
    # No word here has a homophone, so the sentence has only one right spelling.
    "tests/fixtures/breakfast.flac": (
        "The children finished breakfast quickly, although the kitchen was almost dark."
    ),
    "tests/fixtures/meeting.flac": (
        "When the committee finally opened the old wooden box in the library, everybody expected "
        "to find letters from the founder, but it held only a broken watch and seven silver "
        "buttons."
    ),
    "tests/fixtures/payment.flac": (
        "Um, Doctor Patel paid one hundred and thirty five dollars at nine thirty on Monday."
    ),
    "tests/fixtures/john/garden.flac": "I will do that when I have finished working in the garden.",
    "tests/fixtures/john/lamp.flac": "Then we should really buy another lamp for that room today.",
    "tests/fixtures/card/first.flac": "My card number is four five three two, one eight five one,",
    "tests/fixtures/card/second.flac": "seven two eight three, nine three six five.",
    "tests/fixtures/passages/bakery.flac": (
        "Our baker starts work at four, long before the first bus reaches the square. "
        "She mixes yeast with warm water, folds the dough twice, and leaves it under a damp cloth. "
        "Would you like a slice with butter, or just a cup of coffee?"
    ),
    "tests/fixtures/passages/forecast.flac": (
        "Thick fog will cover the northern valleys until about eleven on Thursday. "
        "By the evening, strong gusts and heavy showers should push in from the Atlantic. "
        "Drivers are urged to avoid exposed bridges, and to allow an extra half hour."
    ),
    "tests/fixtures/passages/laboratory.flac": (
        "The engineers measured the voltage across each junction, then repeated the experiment "
        "in a vacuum. Surprisingly, the cheapest alloy survived nearly three hundred cycles. "
        "Nobody could explain why, so they ordered a bigger microscope."
    ),
    "tests/fixtures/passages/museum.flac": (
        "Turn left at the pharmacy, cross the railway, and follow the canal for half a mile. "
        "The museum is the yellow building just beyond the old cinema. "
        "It shows maps, clocks and musical instruments, and it's free for anyone under sixteen."
    ),
    "tests/fixtures/passages/orchestra.flac": (
        "What a strange rehearsal that was! The conductor forgot his glasses, a cello lost a "
        "string, and a pigeon flew through the open window. "
        "Even so, the choir sang beautifully, and the youngest boy enjoyed every moment."
    ),
    "tests/fixtures/passages/parcel.flac": (
        "Good afternoon, I'm calling about a parcel that should have arrived in January. "
        "The invoice says forty two dollars, but I was charged almost double. "
        "Could you check the address, and ask your manager to phone me tomorrow?"
    ),
    "tests/fixtures/passages/zoo.flac": (
        "A young giraffe drinks by spreading its legs and lowering its neck. "
        "Zebras usually graze nearby, watching the bushes for any sign of danger."
    ),
}
# The two voices take turns, and he speaks second.
DIALOGUES = {
    "samples/committee.flac": [
        "The new roof will cost twelve thousand five hundred dollars, "
        "which is fifteen percent more than we planned.",
        "Then we should ask the builder again. He could come on Monday at nine thirty.",
        "I will call him this afternoon, and send everybody his answer.",
        "Good. The next item is the garden, where we still need about forty plants.",
    ],
}


def speak(name: str, text: str) -> list[float]:
    hf_hub_download("rhasspy/piper-voices", name + ".json")
    voice = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", name))
    spoken = io.BytesIO()
    with wave.open(spoken, "wb") as writer:
        voice.synthesize_wav(text, writer)
    spoken.seek(0)
    return list(0.7 * librosa.load(spoken, sr=RATE)[0])


def main() -> None:
    for name, turns in ({name: [text] for name, text in CLIPS.items()} | DIALOGUES).items():
        path, samples = ROOT / name, list[float]()
        if path.exists():
            continue
        for index, text in enumerate(turns):
            samples += [0.0] * (RATE // 2 if index else 0)
            samples += speak(JOHN if index % 2 or path.parent.name == "john" else VOICE, text)
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, samples, RATE, subtype="PCM_16")
        print(f"{name}: {len(samples) / RATE:.1f} s")


if __name__ == "__main__":
    main()
