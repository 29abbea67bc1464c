"""The package in its process: signals, forks, the interpreter's lock, and other libraries."""

import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import sayso
from sayso import _settings
from support import KETTLE, PATIENCE, ROOT, TINY, command, program, run, tool

ENDLESS = """
    class Endless:
        def read(self, size):
            print("working", flush=True)
            return b"\\x00\\x30\\x11" * (size // 3)
    engine = sayso.Engine(TINY, device="cpu")
"""


@pytest.mark.parametrize(
    "call",
    [
        "engine.transcribe(Endless(), encoding='s16le')",
        "list(engine.transcribe_many([Endless()], encoding='s16le'))",
        "engine.align(Endless(), 'a bad cab', encoding='s16le')",
        "print('working', flush=True); list(engine.stream())",
    ],
)
def test_ctrl_c_stops_endless_work_and_the_engine_goes_on(call):
    source = f"""{ENDLESS}
    import signal, sys
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        {call}
    except KeyboardInterrupt:
        sys.exit(7 if engine.transcribe({str(KETTLE)!r}).text else 1)
    """
    with subprocess.Popen(program(source), stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"working\n"
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    assert process.returncode == 7


def test_a_signal_handler_can_flush_a_stream_at_any_moment():
    source = """
        import signal
        stream, count = sayso.Engine(TINY, device="cpu").stream(), 0
        def flush(*_):
            global count
            stream.flush()
            count += 1
            signal.setitimer(signal.ITIMER_REAL, 0.0003 * (count < 2000))
        signal.signal(signal.SIGALRM, flush)
        flush()
        while count < 2000:
            stream.push(bytes(2))
        print(stream.finish().duration > 0)
    """
    assert run(*program(source)).stdout == "True\n"


def test_other_threads_run_during_a_call(tiny, tmp_path):
    """The call cannot end unless this thread writes the pipe that it reads."""
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as threads:
        result = threads.submit(tiny.transcribe, pipe)
        pipe.write_bytes(KETTLE.read_bytes())
        assert result.result(PATIENCE) == tiny.transcribe(KETTLE)


def test_threads_share_an_engine(tiny):
    barrier = threading.Barrier(8)

    def transcribe(_):
        barrier.wait(PATIENCE)
        return tiny.transcribe(KETTLE)

    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(transcribe, range(8))) == {tiny.transcribe(KETTLE)}


def test_a_fork_works_before_the_first_use_and_is_refused_after_it():
    source = f"""
        import multiprocessing, numpy
        def attempt(call):
            try:
                print(bool(call()), flush=True)
            except sayso.ForkError as error:
                print("spawn" in str(error) and "refused", flush=True)
        def in_child(call):
            child = multiprocessing.get_context("fork").Process(target=attempt, args=[call])
            child.start()
            child.join()
        def new():
            return sayso.Engine(TINY, device="cpu")
        def drop():
            global engine, stream
            engine = stream = None
            return True
        in_child(new)
        engine = new()
        stream = engine.stream()
        in_child(new)
        in_child(lambda: engine.transcribe({str(KETTLE)!r}))
        in_child(lambda: stream.push(bytes(2)))
        in_child(lambda: sayso.ops.top_k(numpy.zeros(2, "f4"), 1))
        in_child(drop)
        attempt(lambda: engine.transcribe({str(KETTLE)!r}).text)
    """
    assert run(*program(source)).stdout.split() == ["True", *["refused"] * 4, "True", "True"]


def test_a_program_can_exit_in_mid_work():
    source = f"""{ENDLESS}
    stream = engine.stream()
    stream.push(Endless().read(999999))
    outcomes = engine.transcribe_many([Endless(), b"12"], encoding="s16le")
    next(outcomes)
    """
    ran = run(*program(source))
    assert (ran.returncode, ran.stderr) == (0, "")


def test_the_command_has_its_version_and_its_exit_codes():
    assert command("--version") == f"sayso {sayso.__version__}\n"
    for arguments, code in [(["missing.wav"], 1), ([KETTLE, "--nbest", 999], 2), ([], 2)]:
        ran = run(sys.executable, "-m", "sayso", "--model", TINY, "transcribe", *arguments)
        assert (ran.returncode, ran.stderr[:6]) == (code, "error:")


def test_the_command_stops_on_ctrl_c(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    arguments = [sys.executable, "-m", "sayso", "--model", TINY, "transcribe", pipe]

    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(arguments, preexec_fn=as_in_a_terminal) as process, pipe.open("wb"):
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT


@pytest.mark.parametrize(("driver", "chosen"), [("13000", "cu13"), ("12080", "cublas")])
def test_cuda_is_found_in_site_packages(tmp_path, driver, chosen):
    """All the libraries are stand-ins. Only the driver and a toolkit are on the library path."""
    for name in [
        "driver/libcuda.so",
        "driver/libcuda.so.1",
        "driver/libnvrtc.so",
        "driver/libcublasLt.so",
        "nvidia/cu13/lib/libnvrtc-builtins.so.13.0",
        "nvidia/cu13/lib/libnvrtc.so.13",
        "nvidia/cu13/lib/libcublasLt.so.13",
        "nvidia/cuda_nvrtc/lib/libnvrtc-builtins.so.12.8",
        "nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
        "nvidia/cublas/lib/libcublasLt.so.12",
    ]:
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        flags = "-shared", "-fPIC", f"-Wl,-soname,{path.name}"
        run(tool("cc"), *flags, ROOT / "tests/support/no_cuda.c", "-o", path, check=True)
    environment = os.environ | {
        "LD_LIBRARY_PATH": str(tmp_path / "driver"),
        "PYTHONPATH": str(tmp_path),
        "SAYSO_CACHE_DIR": str(tmp_path / "cache"),
        "STAND_IN_DRIVER": driver,
        "STAND_IN_NVRTC": "12",
    }
    source = "print(sayso.Engine(TINY, device='cuda').device, open('/proc/self/maps').read())"
    ran = run(*program(source), env=environment)
    assert "stand-in" in ran.stdout, ran.stderr
    assert set(re.findall(r"nvidia/(\w+)/lib/libcublasLt", ran.stdout)) == {chosen}
    assert "driver/libnvrtc" not in ran.stdout and "driver/libcublasLt" not in ran.stdout
    doctor = run(sys.executable, "-m", "sayso", "doctor", env=environment)
    assert "stand-in" in doctor.stdout


def test_every_setting_of_an_engine_is_a_keyword():
    keys = re.findall(r"^(?:# )?(\w+):", (ROOT / "config/defaults.yaml").read_text(), re.MULTILINE)
    of_commands = {"format", "serve", "inputs", "output", "allow_commands", "min_fit", "normalise"}
    kinds = _settings.EngineSettings, _settings.FileSettings, _settings.StreamSettings
    keywords = {"model"}.union(*(kind.__optional_keys__ for kind in kinds))
    assert keywords - {"priority", "real_time"} == set(keys) - of_commands


def test_the_stubs_are_those_of_the_module(tmp_path):
    ran = run(sys.executable, "-m", "mypy.stubtest", "sayso._native", cwd=tmp_path)
    assert ran.returncode == 0, ran.stdout


def test_mypy_checks_a_program_that_uses_the_package(tmp_path):
    Path(tmp_path, "program.py").write_text(
        "import sayso\n"
        "result = sayso.Engine(readable=True).transcribe('a.wav', redact=['card'])\n"
        "start: float = result.words[0].start\n"
        "result.to_srt(line_length='long')\n"
        "sayso.Engine(redable=True)\n"
    )
    ran = run(sys.executable, "-m", "mypy", "--strict", "program.py", cwd=tmp_path)
    assert re.findall(r"program.py:(\d+): error", ran.stdout) == ["4", "5"], ran.stdout
