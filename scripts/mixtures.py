"""Mixes recordings of single speakers into conversations, in made-up rooms and on made-up lines."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import scipy.signal
import soundfile

RATE = 16000
FRAME = 1280
LEVEL = 0.04

Samples = npt.NDArray[np.floating[Any]]


@dataclass
class Piece:
    """A part of a mixture in which one voice speaks."""

    voice: int
    first_frame: int
    # Whether each of its frames has speech.
    is_speech: npt.NDArray[np.bool_]


def read(path: Path) -> Samples:
    samples, rate = soundfile.read(path, always_2d=True)
    return at_level(scipy.signal.resample_poly(samples.mean(axis=1), RATE, rate))


def at_level(samples: Samples) -> Samples:
    return np.asarray(samples * LEVEL / (samples.std() + 1e-9), np.float32)


def find_speech(samples: Samples) -> npt.NDArray[np.bool_]:
    """Tells for each frame of a clean recording whether it is within 25 dB of the loud ones."""
    power = np.square(samples[: len(samples) // FRAME * FRAME]).reshape(-1, FRAME).mean(axis=1)
    return np.asarray(power > np.quantile(power, 0.9) / 316)


def without_long_pauses(samples: Samples) -> Samples:
    near_speech = np.convolve(find_speech(samples), np.ones(5), "same") > 0
    return samples[: len(near_speech) * FRAME].reshape(-1, FRAME)[near_speech].ravel()


def coloured(samples: Samples, decibels: float, random: np.random.Generator) -> Samples:
    """Applies a smooth random frequency response, as a microphone or a place in a room has."""
    edges = [0, 120, 250, 500, 1000, 2000, 4000, 8000]
    gains = 10 ** (random.normal(0, decibels, len(edges)) / 20)
    taps = scipy.signal.firwin2(255, edges, gains, fs=RATE)
    return at_level(scipy.signal.fftconvolve(samples, taps, "same"))


def reverberated(samples: Samples, seconds: float, random: np.random.Generator) -> Samples:
    """Adds a tail of echoes that falls by 60 dB in so many seconds."""
    length = int(seconds * RATE)
    response = random.normal(size=length) * 10 ** (-3 * np.arange(length) / length)
    response *= 10 ** (random.uniform(-12, 3) / 20) / np.linalg.norm(response)
    response[0] = 1
    return at_level(scipy.signal.fftconvolve(samples, response)[: len(samples)])


def by_telephone(samples: Samples, random: np.random.Generator) -> Samples:
    """Passes the samples through a narrow band at 8 kHz, with mu-law rounding."""
    band = [random.uniform(60, 300), random.uniform(3300, 3900)]
    narrow = scipy.signal.sosfilt(
        scipy.signal.butter(4, band, "bandpass", fs=RATE // 2, output="sos"),
        scipy.signal.resample_poly(samples, 1, 2),
    )
    steps = np.round(np.log1p(255 * np.abs(narrow)) / np.log(256) * 127)
    rounded = np.sign(narrow) * (256 ** (steps / 127) - 1) / 255
    return np.asarray(scipy.signal.resample_poly(rounded, 2, 1)[: len(samples)], np.float32)


def noise_of(length: int, noises: list[Samples], random: np.random.Generator) -> Samples:
    """Returns a part of one of the recorded noises, or coloured hiss."""
    if noises and random.random() < 0.5:
        noise = noises[random.integers(len(noises))]
        return at_level(np.resize(np.roll(noise, random.integers(len(noise))), length))
    hiss = scipy.signal.lfilter([1], [1, -random.uniform(0, 0.98)], random.normal(size=length))
    return coloured(hiss, 5, random)


def mix(
    voices: list[Samples], noises: list[Samples], frames: int, random: np.random.Generator
) -> tuple[Samples, list[Piece]]:
    """Lets the voices take turns of up to 4 s, for so many frames."""
    echo_seconds = random.uniform(0.15, 0.7) if random.random() < 0.4 else 0
    placed = []
    for voice in voices:
        excerpt = np.resize(np.roll(voice, random.integers(len(voice))), frames * FRAME)
        heard = coloured(excerpt, random.uniform(0, 4), random)
        heard = reverberated(heard, echo_seconds, random) if echo_seconds else heard
        placed.append((heard * 10 ** (random.normal(0, 4) / 20), find_speech(excerpt)))

    mixture, pieces, frame = np.zeros(frames * FRAME), list[Piece](), int(random.integers(8))
    while frame < frames - 6:
        index, end = len(pieces) % len(voices), min(frames, frame + int(random.integers(8, 50)))
        samples, is_speech = placed[index]
        mixture[frame * FRAME : end * FRAME] = samples[frame * FRAME : end * FRAME]
        pieces.append(Piece(index, frame, is_speech[frame:end]))
        frame = end + int(random.choice([0, 1, 2, 4, 8]))

    above_noise = random.uniform(5, 20) if random.random() < 0.4 else random.uniform(20, 50)
    mixture += noise_of(len(mixture), noises, random) * 10 ** (-above_noise / 20)
    is_call = random.random() < 0.3
    return by_telephone(mixture, random) if is_call else mixture.astype(np.float32), pieces
