"""Measure the delay of live steps against the number of streams on a GPU, and plot it.

`streams.py measure MANIFEST > runs.jsonl`, then `streams.py plot runs.jsonl latency.svg`.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from process import SAYSO

# The model, the frames of a chunk, and the numbers of streams.
SERIES = {
    "CTC, 560 ms": ("parakeet-ctc", 7, [1, 4000, 8000]),
    "CTC, 160 ms": ("parakeet-ctc", 2, [1, 1200, 2500]),
    "Transducer, 560 ms": ("parakeet-tdt", 7, [1, 2500, 5000]),
}


def measure(manifest: Path) -> None:
    for series, (model, chunk, counts) in SERIES.items():
        for streams in counts:
            with tempfile.NamedTemporaryFile("w", suffix=".yaml") as config:
                json.dump({"model": model, "live_window": {"chunk_frames": chunk}}, config)
                config.flush()
                options = [f"--streams={streams}", f"--config={config.name}", "--device=cuda"]
                options += ["--seconds=9", "--packet-ms=80", "--format=json"]
                command = [SAYSO, "bench", "streams", str(manifest), *options]
                report = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout
            print(json.dumps({"series": series} | json.loads(report)), flush=True)


def plot(runs: Path, target: Path) -> None:
    import matplotlib.pyplot as plt

    reports = [json.loads(line) for line in runs.read_text().splitlines()]
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for index, series in enumerate(SERIES):
        own = [report for report in reports if report["series"] == series]
        for percentile, style, label in [("p99", "o-", series), ("p50", ".:", None)]:
            delays = [report["step_delay"][percentile] for report in own]
            axes.plot([it["streams"] for it in own], delays, style, color=f"C{index}", label=label)
    axes.set(xlabel="Live streams", ylabel="Delay of a step in ms: p99, and p50 dotted")
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3, which="both")
    axes.legend(title="Model, and time between updates")
    figure.savefig(target, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["measure", "plot"])
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()
    if args.work == "measure":
        measure(*args.files)
    else:
        plot(*args.files)


if __name__ == "__main__":
    main()
