"""The README's jobs and the guides, done as their reader would do them.

A block after "save this as `NAME`" is written to that file. A block of `sh` is run, and a block of
`text` after it must be part of what it has printed, apart from the times of subtitles.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from support import FIXTURES, PATIENCE, ROOT, clip, command, run, silence, skip, tool, wav

GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
BLOCK = re.compile(r"([^\n]*)\n\n```(\w+)\n(.*?)```", re.S)
COMMITTEE = ROOT / "samples/committee.flac"


@pytest.fixture
def folder(tmp_path):
    """Has the recordings that the guides name."""
    if command("model", "list").count("(ready") < 2:
        skip("MODEL", "a model is not cached; run `sayso model pull` for both")
    card = np.concatenate([clip("card/first"), silence(0.5), clip("card/second")])
    call = np.zeros((len(clip("kettle")) + len(card), 2), np.int16)
    call[: len(clip("kettle")), 0], call[len(clip("kettle")) :, 1] = clip("kettle"), card
    for name, content in {
        "request.wav": wav(clip("kettle")),
        "payment.wav": wav(clip("payment")),
        "team/Anna.wav": wav(clip("meeting")),
        "team/Ben.wav": wav(np.concatenate([clip("john/garden"), clip("john/lamp")])),
        "calls/monday.wav": wav(call),
        "notes.txt": b"The builder will mend the roof.\nThe garden needs forty plants.\n",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "videos").mkdir()
    picture = ["-f", "lavfi", "-i", "color=s=32x32:r=5", "-shortest"]
    for source, options, name in [
        (COMMITTEE, picture, "talk.mp4"),
        (COMMITTEE, [], "meeting.m4a"),
        (FIXTURES / "kettle.flac", picture, "videos/kettle.mkv"),
    ]:
        assert run(tool("ffmpeg"), "-i", source, *options, tmp_path / name).returncode == 0
    return tmp_path


class Reader:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.printed = folder, stack, ""
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.options = {"cwd": folder, "env": os.environ | {"PATH": path}}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = str(free.getsockname()[1])

    def follow(self, page):
        is_after_command = False
        for lead, language, body in BLOCK.findall(page):
            body = body.replace("8750", self.port).replace("0.0.0.0", "127.0.0.1")
            if name := re.search(r"Save \w+ as `(.+?)`", lead, re.I):
                (self.folder / name[1]).write_text(body)
            elif language == "sh":
                self.run(body)
            elif language == "text":
                assert is_after_command and without_times(body) in without_times(self.printed)
            elif language == "rust":
                assert body in (ROOT / "examples/subtitles.rs").read_text()
            is_after_command = language == "sh"

    def run(self, script):
        # A variable that one block exports is there for the next, as in one terminal.
        script = re.sub(r"export (\w+)=.*", r"\g<0>; declare -p \1 >> exported", script)
        if "cargo run" in script:
            cargo = f"{tool('cargo')} run --manifest-path {ROOT}/Cargo.toml"
            script = script.replace("cargo run --release", cargo)
        for name in {"curl", "openssl"} & set(script.replace("$(", " ").split()):
            tool(name)
        script = "touch exported; . exported\n" + script.replace("sayso serve", "exec sayso serve")
        arguments = ["bash", "-e", "-o", "pipefail", "-c", script]
        if "sayso serve" in script:
            return self.serve(arguments)
        ran = run(*arguments, **self.options)
        assert ran.returncode == 0, script + ran.stderr
        self.printed = ran.stdout

    def serve(self, arguments):
        server = subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **self.options)
        self.stack.callback(server.communicate, timeout=PATIENCE)
        self.stack.callback(server.terminate)
        assert any(line.startswith("listening on") for line in server.stderr)


def without_times(text):
    return " ".join(re.sub(r"\d\d:\d\d:\d\d,\d+", "", text).split())


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_a_guide_can_be_followed(guide, folder):
    with ExitStack() as stack:
        Reader(folder, stack).follow(guide.read_text())


def test_the_readme_shows_what_its_first_command_prints(folder):
    shutil.copytree(ROOT / "samples", folder / "samples")
    first, result = list(BLOCK.finditer((ROOT / "README.md").read_text()))[:2]
    assert first[3].removeprefix("sayso").strip() in (ROOT / "scripts/demo").read_text()
    with ExitStack() as stack:
        Reader(folder, stack).follow(first[0] + result[0])


def test_each_link_of_the_manual_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]
            assert anchor in anchors, f"{page.name}: {path}#{anchor}"
