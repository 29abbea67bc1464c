"""Print jiwer's counts of errors for seeded pairs of texts, in which many alignments tie."""

import json
import random

import jiwer


def main() -> None:
    rng = random.Random(0)
    for longest in [4, 12, 40] * 30 + [300] * 4:
        texts = [" ".join(rng.choices("abcd", k=rng.randint(1, longest))) for _ in range(2)]
        found = jiwer.process_words(*texts)
        print(json.dumps([*texts, [found.substitutions, found.deletions, found.insertions]]))


if __name__ == "__main__":
    main()
