"""What the benchmarks that watch a process share. They need Linux."""

import json
import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def serving(
    settings: dict[str, object], options: list[str]
) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """Run a server on a free port, and give its address. Its log is printed at the end."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "sayso.yaml")
        config.write_text(json.dumps({"serve": settings | {"bind": "127.0.0.1:0"}}))
        command = [SAYSO, "serve", "--config", str(config), *options]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            assert server.stderr
            try:
                line = next(line for line in server.stderr if line.startswith("listening"))
                yield line.split("//")[1].split(",")[0], server
            finally:
                server.terminate()
            print(server.stderr.read(), end="", file=sys.stderr)
