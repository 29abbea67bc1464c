"""Try the limits of docs/limits.md, at each and past it, with 4 GB and 60 s: `limits.py [WORD]`.

It needs prlimit and GNU time. The model is the tests' smallest, so the figures are the input's own.
It fails unless all within a limit is taken, and all past one is refused with its cause.
"""

import gzip
import itertools
import json
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from process import ROOT, SAMPLE, SAYSO, wav_header
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

MODEL = ROOT / "tests/fixtures/formats/ctc-1"
CAPPED = ["prlimit", f"--data={4 << 30}", "--cpu=60", SAYSO, "--device=cpu", f"--model={MODEL}"]


class Outcome(NamedTuple):
    refusal: str | None
    seconds: float
    kilobytes: int


def on_file(command: str, content: Callable[[int], str | bytes], size: int) -> Outcome:
    """The file is the command's last argument."""
    data = content(size)
    Path("file").write_bytes(data.encode() if isinstance(data, str) else data)
    arguments = ["time", "-f", "%e %M", *CAPPED, *command.split(), "file"]
    ran = subprocess.run(arguments, capture_output=True, text=True, check=False)
    seconds, kilobytes = ran.stderr.split()[-2:]
    return Outcome(ran.stderr if ran.returncode else None, float(seconds), int(kilobytes))


def on_server(visit: Callable[[str, int], str | None], size: int) -> Outcome:
    command = [*CAPPED, "serve", "--threads=2", "--bind=127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        address, start = server.stderr.readline().split("//")[1].split(",")[0], time.monotonic()
        try:
            refusal = visit(address, size)
        except HTTPError as error:
            refusal = error.read().decode()
        except InvalidStatus as error:
            refusal = error.response.headers["dg-error"]
        finally:
            peak = Path(f"/proc/{server.pid}/status").read_text().split("VmHWM:")[1].split()[0]
            server.kill()
    return Outcome(refusal, time.monotonic() - start, int(peak))


def words(count: int) -> Iterator[str]:
    """Distinct, and in the model's letters."""
    return map("".join, itertools.islice(itertools.product("abcdefghijklmnop", repeat=6), count))


def arpa(counts: list[int], first_line: str = "") -> bytes:
    header = "".join(f"ngram {order}={count}\n" for order, count in enumerate(counts, 1))
    sections = "".join(f"\\{n}-grams:\n-1{' a' * n}\n" for n in range(1, len(counts) + 1))
    return gzip.compress(f"{first_line}\n\\data\\\n{header}{sections}\\end\\\n".encode())


def graph(word: int) -> bytes:
    """One state, whose blank writes the word that has this number."""

    def text(content: str) -> bytes:
        return struct.pack("<i", len(content)) + content.encode()

    head = struct.pack("<i", 2125659606) + text("vector") + text("standard")
    symbols = struct.pack("<i", 0) + text("") + struct.pack("<qq", 0, 1) + text("a")
    state = struct.pack("<qfq", word, 0, 1) + struct.pack("<IIfI", 33, word, 0, 0)
    return head + struct.pack("<iiqqqq", 2, 2, 0, 0, 1, 0) + symbols + state


def jsgf(rules: str) -> str:
    return f"#JSGF V1.0;\npublic <r0> = {rules};\n"


def nested(count: int, times: int) -> str:
    return jsgf(
        "".join(f"<r{index}> " * times + f"; <r{index}> = " for index in range(1, count)) + "a"
    )


def stream(address: str, query: str, message: str | bytes = b"") -> str | None:
    with connect(f"ws://{address}/v1/stream?{query}") as socket:
        if '"ready"' not in (first := str(socket.recv())):
            return first
        socket.send(message)
        socket.send('{"type": "end"}')
        return None if '"done"' in (last := str(socket.recv())) else last


def streams(address: str, count: int) -> str | None:
    with ExitStack() as others:
        for _ in range(count - 1):
            others.enter_context(connect(f"ws://{address}/v1/stream")).recv()
        return stream(address, "")


def listen(address: str, query: str) -> None:
    with connect(f"ws://{address}/v1/listen?encoding=mulaw&sample_rate=8000&{query}") as socket:
        socket.send(bytes(8000))


def post(address: str, path: str, body: bytes, kind: str = "audio/wav") -> None:
    urlopen(Request(f"http://{address}{path}", body, {"Content-Type": kind})).read()


def subtitles(address: str, size: int) -> None:
    word = {"word": "a", "start": 0, "end": 0, "confidence": 1}
    segment = word | {"text": "", "alternatives": [], "words": [word] * (size // 60)}
    body = json.dumps({"format": "srt", "duration": 1, "segments": [segment]}).ljust(size)
    post(address, "/v1/subtitles", body.encode(), "application/json")


def configure(count: int) -> str:
    return json.dumps(
        {"type": "configure", "phrases": [" ".join(word * 16) for word in words(count)]}
    )


def given(option: str, content: Callable[[int], str | bytes]) -> Callable[[int], Outcome]:
    return partial(on_file, f"transcribe sample.flac --{option}", content)


def served(visit: Callable[[str, int], str | None]) -> Callable[[int], Outcome]:
    return partial(on_server, visit)


WINDOW = "file_window: {{left_frames: 500, chunk_frames: {}, right_frames: 250}}"
# A name, how to try a size, a size within the limit, one past it, and a part of the refusal.
# fmt: off
LIMITS: list[tuple[str, Callable[[int], Outcome], int, int, str]] = [
    ("lowest rate", partial(on_file, "transcribe", wav_header), 4000, 3999, "4000"),
    ("highest rate", partial(on_file, "transcribe", wav_header), 768_000, 768_001, "768000"),
    ("text file", given("config", lambda n: "#" * n), 32 << 20, (32 << 20) + 1, "32 MiB"),
    ("list", partial(on_file, "eval", lambda n: '{"audio_filepath": "sample.flac", "text": "a"}'
                     .ljust(n)), 1 << 30, (1 << 30) + 1, "1024 MiB"),
    ("phrases", given("phrases", lambda n: "\n".join(word * 33 for word in words(n))),
     20_000, 20_001, "20000"),
    ("phrase", given("phrases", lambda n: "a" * n), 200, 201, "200 bytes"),
    ("order", given("lm", lambda n: arpa([1] * n)), 10, 11, "order 10"),
    ("n-grams", given("lm", lambda n: arpa([1, n])), 1, 10**9, "1000000000"),
    ("ARPA line", given("lm", lambda n: arpa([1], "a" * n)), 2**20 - 2, 2**28, "1 MiB"),
    ("sentences", given("grammar", lambda n: "".join(f"{w[::-1]} {w} {w}\n" for w in words(n))),
     80_000, 1_500_000, "2000000"),
    ("rules", given("grammar", lambda n: jsgf("a" + "".join(f";<{w}>=a" for w in words(n)))),
     1_000_000, 4_000_000, "32 MiB"),
    ("doubling rules", given("grammar", partial(nested, times=2)), 18, 40, "2000000"),
    ("ambiguity", given("grammar", lambda n: jsgf("(a | b)* a" + " (a | b)" * n)),
     14, 40, "2000000"),
    ("brackets", given("grammar", lambda n: jsgf("(" * n + "a" + ")" * n)), 100, 101, "100 deep"),
    ("rules in rules", given("grammar", partial(nested, times=1)), 333, 334, "too deeply"),
    ("graph's words", given("graph", graph), 2**24 - 1, 2**24, "has the number"),
    ("labels", partial(on_file, "decode empty.ark --tokens", lambda n: "\n".join(words(n))),
     65_000, 65_001, "65000"),
    ("words to align", partial(on_file, "align sample.flac", lambda n: " ".join(words(n))),
     500_000, 500_001, "500000"),
    ("nbest", given("config", "nbest: {}".format), 100, 101, "to 100"),
    ("max_active", given("config", "search: {{max_active: {}, beam: 1000}}".format),
     50_000, 50_001, "50000"),
    ("window", given("config", WINDOW.format), 750, 751, "750"),
    ("streams", served(streams), 64, 65, "64 streams"),
    ("stream's rate", served(lambda at, n: stream(at, f"sample_rate={n}")),
     192_000, 192_025, "192000"),
    ("message", served(lambda at, n: stream(at, "", bytes(n))), 2**20, 2**20 + 1, "1048576"),
    ("stream's phrases", served(lambda at, n: stream(at, "", configure(n))), 2000, 2001, "2000"),
    ("room's name", served(lambda at, n: stream(at, "room=" + "a" * n)), 64, 65, "64"),
    ("channels", served(lambda at, n: listen(at, f"multichannel=1&channels={n}")), 20, 21, "20"),
    ("alternatives", served(lambda at, n: listen(at, f"alternatives={n}")), 100, 101, "100"),
    ("upload", served(lambda at, n: post(at, "/v1/listen", wav_header().ljust(n, b"\0"))),
     500_000_000, 500_000_001, "500000000"),
    ("subtitles", served(subtitles), 16 << 20, (16 << 20) + 1, "16 MiB"),
]
# fmt: on


def main() -> None:
    Path("sample.flac").write_bytes(SAMPLE.read_bytes())
    Path("empty.ark").write_text("a [ ]")
    has_passed = True
    for name, attempt, within, past, cause in LIMITS:
        if "".join(sys.argv[1:]) not in name:
            continue
        taken, refused = attempt(within), attempt(past)
        costs = [f"{it.seconds:5.1f} s {it.kilobytes >> 10:5} MB" for it in (taken, refused)]
        print(f"{name:17} at {within:9}: {costs[0]}    at {past:10}: {costs[1]}", flush=True)
        if taken.refusal or cause not in (refused.refusal or ""):
            print(f"FAILED: {taken.refusal!r}, and {refused.refusal!r}")
            has_passed = False
    sys.exit(not has_passed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
