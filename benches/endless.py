"""Print the memory and the time for each hour of a ten-hour stream: `endless.py [OPTIONS]`."""

import random
import subprocess
import sys
import time
from array import array
from itertools import product

from process import RATE, SAYSO, megabytes, speech, wav_header

HOUR_BYTES = 2 * RATE * 3600


def main() -> None:
    noise = array("h", random.Random(0).choices(range(-300, 301), k=10 * RATE)).tobytes()
    sounds = {"speech": speech(), "steady noise": noise, "silence": bytes(2 * RATE)}
    for (name, sound), mode in product(sounds.items(), [["--stream"], []]):
        command = [SAYSO, "transcribe", "-", *mode, *sys.argv[1:]]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as sayso:
            assert sayso.stdin
            sayso.stdin.write(wav_header())
            print(name, *mode, end=":")
            for _ in range(10):
                start = time.monotonic()
                sayso.stdin.write(sound * (HOUR_BYTES // len(sound)))
                print(f" {megabytes(sayso.pid)} MB, {time.monotonic() - start:.1f} s;", end="")
            print(flush=True)


if __name__ == "__main__":
    main()
