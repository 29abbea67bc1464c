"""Speak the project's own sentences with a Piper voice, to make the sample and the test clips.

The voice is trained on LJ Speech, which is in the public domain. Piper samples noise, so each run
gives slightly different audio: make the reference files again after it.
"""

import io
import wave
from pathlib import Path

import librosa
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperVoice

ROOT = Path(__file__).parents[2]
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
CLIPS = {
    "samples/harbour.flac": (
        "The morning ferry left the island ten minutes late, "
        "and nobody on board seemed to mind the delay."
    ),
    "tests/fixtures/kettle.flac": "Please put the kettle on before the guests arrive.",
    "tests/fixtures/seven.flac": "Seven.",
}


def main() -> None:
    hf_hub_download("rhasspy/piper-voices", VOICE + ".json")
    voice = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", VOICE))
    for path, text in CLIPS.items():
        spoken = io.BytesIO()
        with wave.open(spoken, "wb") as writer:
            voice.synthesize_wav(text, writer)
        spoken.seek(0)
        samples, _ = librosa.load(spoken, sr=16000)
        soundfile.write(ROOT / path, 0.7 * samples, 16000, subtype="PCM_16")


if __name__ == "__main__":
    main()
