"""Write the table of English words after which a sentence seldom ends.

    pip install pocketsphinx
    python scripts/fit_endings.py > src/hypothesis/endings.txt

The probabilities are those of the trigram model for US English that CMU Sphinx publishes.
"""

import itertools
import re
import textwrap
from collections import defaultdict
from pathlib import Path

import pocketsphinx

# Each class has the words after which the chance of an end is below this.
CLASSES = {"rarely": 0.05, "seldom": 0.14, "often": 1.0}
# Rarer words and pairs are left out.
MIN_WORD, MIN_PAIR = 6e-6, 1e-5
# Pairs are made of so many of the commonest words.
PAIRED_WORDS = 600

model = pocketsphinx.NGramModel.readfile(pocketsphinx.get_model_path("en-us/en-us.lm.bin"))


def probability(*words: str) -> float:
    """The probability of the last word after the others."""
    return float(1.0001 ** model.prob(list(reversed(words))))


def class_of(*words: str) -> str:
    return next(name for name, limit in CLASSES.items() if probability(*words, "</s>") < limit)


def main() -> None:
    dictionary = Path(pocketsphinx.get_model_path("en-us/cmudict-en-us.dict")).read_text()
    known = re.findall(r"^[a-z][a-z']*(?= )", dictionary, re.MULTILINE)
    words = sorted((word for word in known if probability(word) > MIN_WORD), key=probability)
    table = defaultdict(list)
    for word in words:
        if class_of(word) != "often":
            table[class_of(word)].append(word)
    for first, last in itertools.product(words[-PAIRED_WORDS:], repeat=2):
        is_common = probability(first) * probability(first, last) > MIN_PAIR
        if is_common and class_of(first, last) != class_of(last):
            table[class_of(first, last)].append(f"{first}_{last}")

    print("# How often an English sentence ends with a word, or with a pair of words.")
    print("# scripts/fit_endings.py makes this from CMU Sphinx's model for US English.")
    for name in CLASSES:
        for line in textwrap.wrap(" ".join(sorted(table[name])), 90):
            print(name, line)


if __name__ == "__main__":
    main()
