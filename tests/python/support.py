"""Models, clips, and ways to run the command and other programs."""

import functools
import io
import json
import os
import shutil
import subprocess
import sys
import textwrap
import wave
from pathlib import Path

import numpy as np
import pytest

import sayso

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures"
TINY = FIXTURES / "formats/ctc-1"
KETTLE = FIXTURES / "kettle.flac"
KETTLE_TEXT = "please put the kettle on before the guests arrive"
RATE = 16000
# No test measures time. This only keeps one that has failed from hanging.
PATIENCE = 300


def skip(need, why):
    if os.environ.get(f"SAYSO_REQUIRE_{need}") == "1":
        pytest.fail(f"SAYSO_REQUIRE_{need} is set, but {why}")
    pytest.skip(why)


def tool(name):
    return shutil.which(name) or skip("TOOLS", f"{name} is not installed")


def run(*arguments, **options):
    arguments = list(map(str, arguments))
    return subprocess.run(arguments, capture_output=True, text=True, timeout=PATIENCE, **options)


def command(*arguments):
    """Returns what the installed `sayso` command prints."""
    ran = run(Path(sys.executable).with_name("sayso"), *arguments)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def tiny_command(*arguments):
    return command("--model", TINY, "--device", "cpu", *arguments)


def tiny_result(*arguments):
    return json.loads(tiny_command("transcribe", "--format", "json", *arguments))


def program(source):
    """Returns the arguments that run a Python program, which has `sayso` and `TINY`."""
    return [sys.executable, "-c", f"import sayso; TINY = {str(TINY)!r}\n{textwrap.dedent(source)}"]


@functools.cache
def clip(name):
    """Returns the samples of a fixture as int16."""
    arguments = [tool("ffmpeg"), "-i", FIXTURES / f"{name}.flac", "-f", "s16le", "-"]
    return np.frombuffer(subprocess.run(arguments, capture_output=True, check=True).stdout, "<i2")


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.int16)


def two_sentences():
    return np.concatenate([clip("kettle"), silence(1.5), clip("breakfast")])


def wav(samples, rate=RATE):
    out = io.BytesIO()
    with wave.open(out, "wb") as file:
        file.setparams((samples.size // len(samples), 2, rate, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return out.getvalue()


def finals(events):
    return tuple(event for event in events if isinstance(event, sayso.Segment))
