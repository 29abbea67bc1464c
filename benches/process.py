"""What the benchmarks that watch a process share. They need Linux."""

import os
import struct
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SAYSO = os.path.abspath(os.environ.get("SAYSO", ROOT / "target/release/sayso"))
SAMPLE = ROOT / "samples/harbour.flac"
RATE = 16_000


def speech() -> bytes:
    """The sample, as 16-bit values."""
    return subprocess.check_output(["ffmpeg", "-v", "error", "-i", SAMPLE, "-f", "s16le", "-"])


def wav_header(rate: int = RATE, channels: int = 1) -> bytes:
    """For 16-bit audio of unknown length."""
    block = 2 * channels % 2**16
    form = struct.pack("<IHHIIHH", 16, 1, channels, rate, 0, block, 16)
    return b"RIFF\xff\xff\xff\xffWAVEfmt " + form + b"data\xff\xff\xff\xff"


def megabytes(pid: int) -> int:
    """Resident, without the mapped model."""
    return int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) // 1024
