"""Time transformers' network on live windows, whose left context it must encode again.

It is compiled, and each step is one CUDA graph.
"""

import statistics
import time

import torch
from transformers_gpu import label, make_batch, make_model

# 64 frames of context, a chunk of 7, and 25 after it. That is half of sayso's context.
WINDOW_SECONDS = 96 * 0.08
UPDATES_MS = (560, 160)


def main() -> None:
    model = make_model()
    for size in (1, 128):
        features, graph, times = make_batch(size, WINDOW_SECONDS), torch.cuda.CUDAGraph(), []
        label(model, features)
        with torch.cuda.graph(graph):
            label(model, features)
        for _ in range(12):
            start = time.perf_counter()
            graph.replay()
            torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        ms = 1000 * statistics.median(times[2:])
        streams = ", ".join(
            f"{size * every / ms:.0f} streams at {every} ms" for every in UPDATES_MS
        )
        print(f"transformers bf16, compiled, batch {size}: {ms:.1f} ms a step, {streams}")


if __name__ == "__main__":
    main()
