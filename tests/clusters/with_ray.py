"""Runs examples/ray_transcribe.py on two local Ray nodes and SeaweedFS, and kills workers.

It needs sayso and `ray[data]` in this Python, and `weed` on the path. Any argument is a model.
"""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from pyarrow import fs, parquet
from ray.cluster_utils import Cluster

import sayso

ROOT = Path(__file__).parents[2]
CLIPS = sorted((ROOT / "tests/fixtures/passages").glob("*.flac"))
COPIES = 12
PATIENCE = 900


def eventually(check: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        with suppress(OSError):
            if check():
                return
        assert time.monotonic() < deadline, check
        time.sleep(0.2)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def start_storage(stack: ExitStack, folder: str) -> str:
    """Returns the query that makes an s3:// address mean this storage."""
    os.environ.update(AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY=secrets.token_hex())
    os.environ.update(AWS_EC2_METADATA_DISABLED="true")
    services = ["master", "volume", "filer", "s3"]
    ports = {f"{name}.port{kind}": free_port() for name in services for kind in ["", ".grpc"]}
    flags = ["-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.port.iceberg=0"]
    flags += [f"-{name}={port}" for name, port in ports.items()]
    flags += ["-master.volumeSizeLimitMB=64", "-master.telemetry=false"]
    weed = subprocess.Popen(["weed", "server", *flags], stderr=subprocess.DEVNULL)
    stack.callback(weed.kill)
    eventually(lambda: socket.create_connection(("127.0.0.1", ports["s3.port"])).close() is None)
    return f"?endpoint_override=127.0.0.1:{ports['s3.port']}&scheme=http&region=us-east-1"


def busy_actors(cluster: Cluster) -> list[int]:
    raylets = [node.all_processes["raylet"][0].process.pid for node in cluster.list_all_nodes()]
    parents = ",".join(map(str, raylets))
    found = subprocess.run(["pgrep", "-P", parents, "-f", "Transcriber.*submit"], stdout=-1)
    return list(map(int, found.stdout.split()))


def main(stack: ExitStack, model: str) -> None:
    folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    query = start_storage(stack, folder)
    storage, _ = fs.FileSystem.from_uri(f"s3://archive{query}&allow_bucket_creation=true")
    eventually(lambda: storage.create_dir("archive") is None)
    engine, expected = sayso.Engine(model, device="cpu"), {}
    for clip in CLIPS:
        text = engine.transcribe(clip).text
        for copy in range(COPIES):
            expected[path := f"archive/calls/{copy}/{clip.name}"] = text
            with storage.open_output_stream(path) as out:
                out.write(clip.read_bytes())
    with storage.open_output_stream("archive/calls/broken.wav") as out:
        out.write(b"RIFF")
    expected["archive/calls/broken.wav"] = None

    # The second setting keeps Ray on loopback, on Linux too.
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    node = {"num_cpus": 3, "object_store_memory": 200_000_000, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    stack.callback(cluster.shutdown)
    second = cluster.add_node(**node)
    (config := Path(folder, "sayso.yaml")).write_text(f"{{model: {model}, threads: 1}}")
    addresses = [f"s3://archive/{name}{query}" for name in ["calls", "text"]]
    # Two such actors do not fit on one node.
    options = ["--config", config, "--actors", "2", "--cpus", "2", "--batch", "4"]
    job = subprocess.Popen(
        [sys.executable, ROOT / "examples/ray_transcribe.py", *addresses, *options],
        env=os.environ | {"RAY_ADDRESS": cluster.address},
    )
    stack.callback(job.kill)

    def written() -> int:
        return len(storage.get_file_info(fs.FileSelector("archive/text", allow_not_found=True)))

    eventually(lambda: written() >= 2 and len(busy_actors(cluster)) == 2)
    os.kill(busy_actors(cluster)[0], signal.SIGKILL)
    print(f"killed an actor after {written()} files")
    eventually(lambda: written() >= 8 and len(busy_actors(cluster)) == 2)
    cluster.remove_node(second, allow_graceful=False)
    print(f"killed a node after {written()} files")
    assert job.poll() is None and job.wait(PATIENCE) == 0

    rows = parquet.read_table("archive/text", filesystem=storage).to_pylist()
    assert len(rows) == len(expected), len(rows)
    assert {row["path"]: row["text"] for row in rows} == expected
    assert [row["path"] for row in rows if row["error"]] == ["archive/calls/broken.wav"]
    print(f"each of {len(rows)} recordings is in {written()} files once, with the right text")


with ExitStack() as stack:
    main(stack, sys.argv[1] if sys.argv[1:] else "parakeet-ctc")
