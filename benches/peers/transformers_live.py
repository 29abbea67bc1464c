"""Time transformers' network on live windows, whose left context it must encode again."""

import statistics
import time

from transformers_gpu import label, make_batch, make_model

# 64 frames of context, a chunk of 7, and 25 after it. That is half of sayso's context.
WINDOW_SECONDS = 96 * 0.08
UPDATES_MS = (560, 160)


def main() -> None:
    model = make_model()
    for size in (1, 64, 128):
        batches, times = [make_batch([WINDOW_SECONDS] * size)], []
        for _ in range(12):
            start = time.perf_counter()
            label(model, batches)
            times.append(time.perf_counter() - start)
        ms = 1000 * statistics.median(times[2:])
        streams = ", ".join(
            f"{size * every / ms:.0f} streams at {every} ms" for every in UPDATES_MS
        )
        print(f"transformers bf16, batch {size}: {ms:.1f} ms a step, {streams}")


if __name__ == "__main__":
    main()
