"""Print the errors that pyannote.metrics finds for seeded references and hypotheses."""

import json
import random

from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate

PARTS = ["missed detection", "false alarm", "confusion", "total", "diarization error rate"]


def turns_of(rng: random.Random, speakers: int) -> list[tuple[float, float, str]]:
    """People talk over each other, but not over themselves."""
    turns = []
    for speaker in range(speakers):
        times = sorted(rng.sample(range(300), 2 * rng.randint(1, 3)))
        pairs = zip(times[::2], times[1::2], strict=True)
        turns += [(start / 10, end / 10, f"S{speaker + 1}") for start, end in pairs]
    return turns


def annotation_of(turns: list[tuple[float, float, str]]) -> Annotation:
    annotation = Annotation()
    for track, (start, end, speaker) in enumerate(turns):
        annotation[Segment(start, end), track] = speaker
    return annotation


def main() -> None:
    rng = random.Random(0)
    for _ in range(40):
        sides = [turns_of(rng, rng.randint(fewest, 5)) for fewest in (1, 0)]
        whole = Timeline([Segment(0, 30)])
        found = DiarizationErrorRate()(*map(annotation_of, sides), uem=whole, detailed=True)
        print(json.dumps([*sides, [round(found[part], 6) for part in PARTS]]))


if __name__ == "__main__":
    main()
