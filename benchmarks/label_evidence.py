"""How good are the labels?

    python -m benchmarks.label_evidence PAIRS.csv HEADLINES.csv

PAIRS has news and reports. HEADLINES has text and label; the cues were written without it.
"""

import random
import sys
from pathlib import Path

from d2t.files import read_text
from d2t.hardware import choose_device
from d2t.report_config import LABEL_KINDS, SMALL
from d2t.report_labels import TYPES, Matcher, load_labeller, own_seeds, sentences_of, train_tagger
from d2t.report_sentiment import learn, polarity, read_labelled
from d2t.report_splits import open_pairs


def sentiment(name: str, rows: list[tuple[str, float]], learned: dict[str, float] | None) -> None:
    verdicts = [(polarity(text, learned), label) for text, label in rows]
    right = [(said == "positive") == (label == 1) for said, label in verdicts if said != "neutral"]
    neutral = 1 - len(right) / len(rows)
    print(f"sentiment {name}: {sum(right) / len(right):.1%} right; {neutral:.1%} are neutral")


def main(pairs_file: str, headlines_file: str) -> None:
    rows = read_labelled(read_text(Path(headlines_file)), headlines_file)
    sentiment("from the cues, on all", rows, None)
    random.Random(0).shuffle(rows)
    fifth = len(rows) // 5
    sentiment("learned from four fifths, on the rest", rows[:fifth], learn(rows[fifth:]))

    pairs, device = open_pairs(pairs_file), choose_device()
    labeller = load_labeller(pairs, SMALL, None, device)
    for side, texts in zip(("news", "reports"), zip(*pairs["valid"], strict=True), strict=True):
        labels = labeller.label(list(texts))
        shares = (f"{k} {sum(bool(x[k]) for x in labels) / len(labels):.1%}" for k in LABEL_KINDS)
        print(f"validation {side} with a label:", ", ".join(shares))

    # Withhold a tenth of the seeds. Their occurrences in training are then marked as no name.
    seeds = {name: TYPES.index(kind) for kind, names in own_seeds(pairs).items() for name in names}
    withheld = set(random.Random(0).sample(sorted(seeds), len(seeds) // 10))
    kept, everything = (
        Matcher({n: t for n, t in seeds.items() if n not in withheld}),
        Matcher(seeds),
    )
    tagger = train_tagger([text for pair in pairs["train"] for text in pair], kept, None, device)
    sentences = [s for pair in pairs["valid"] for text in pair for s in sentences_of(text)]
    found: dict[str, list[bool]] = {"withheld": [], "kept": []}
    for sentence, tagged in zip(sentences, tagger.tag(sentences), strict=True):
        known = kept(sentence)
        for span in everything(sentence):
            found["kept" if span in known else "withheld"].append(span in tagged)
    for which, hits in found.items():
        print(
            f"tagger's recall of {which} seeds: {sum(hits) / len(hits):.1%} of {len(hits)} mentions"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
