"""Print the memory and time of each half hour of a 3-hour stream: `endless.py [OPTIONS]`."""

import subprocess
import sys
import time
from itertools import product

from process import RATE, SAYSO, megabytes, speech, wav_header

HALF_HOUR_BYTES = 2 * RATE * 1800


def main() -> None:
    sounds = {"speech": speech(), "silence": bytes(2 * RATE)}
    for (name, sound), mode in product(sounds.items(), [["--stream"], []]):
        command = [SAYSO, "transcribe", "-", *mode, *sys.argv[1:]]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as sayso:
            assert sayso.stdin
            sayso.stdin.write(wav_header())
            print(name, *mode, end=":")
            for _ in range(6):
                start = time.monotonic()
                sayso.stdin.write(sound * (HALF_HOUR_BYTES // len(sound)))
                print(f" {megabytes(sayso.pid)} MB, {time.monotonic() - start:.1f} s;", end="")
            print(flush=True)


if __name__ == "__main__":
    main()
