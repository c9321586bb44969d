"""How good are the labels?

    python -m benchmarks.label_evidence PAIRS.csv HEADLINES.csv

PAIRS has news and reports. HEADLINES has text and label; the cues were written without it.
"""

import random
import sys
from pathlib import Path

from d2t.config import LABEL_KINDS, REPORT_SMALL
from d2t.devices import choose_device
from d2t.files import read_text
from d2t.prose import split_sentences
from d2t.report_data import open_pairs
from d2t.report_labels import (
    TYPES,
    Matcher,
    learn,
    load_labeller,
    own_seeds,
    polarity,
    read_labelled,
    train_tagger,
)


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
    labeller = load_labeller(pairs, REPORT_SMALL, None, device)
    for side, texts in zip(("news", "reports"), zip(*pairs["valid"], strict=True), strict=True):
        labels = labeller.label(list(texts))
        shares = (f"{k} {sum(bool(x[k]) for x in labels) / len(labels):.1%}" for k in LABEL_KINDS)
        print(f"validation {side} with a label:", ", ".join(shares))

    seeds = {name: TYPES.index(kind) for kind, names in own_seeds(pairs).items() for name in names}
    withheld = set(random.Random(0).sample(sorted(seeds), len(seeds) // 10)) - {"公司"}
    kept, everything = (
        Matcher({n: t for n, t in seeds.items() if n not in withheld}),
        Matcher(seeds),
    )
    train, valid = (
        [s for p in pairs[k] for t in p for s in split_sentences(t)] for k in ("train", "valid")
    )
    # A name that the list lacks is, in training, either marked as no name or not there at all.
    unseen = [sentence for sentence in train if everything(sentence) == kept(sentence)]
    for how, texts in (("left unmarked in training", train), ("absent from training", unseen)):
        tagged, hits = train_tagger(texts, kept, None, device).tag(valid), []
        for sentence, spans in zip(valid, tagged, strict=True):
            hits += [span in spans for span in set(everything(sentence)) - set(kept(sentence))]
        print(
            f"recall of withheld seeds, {how}: {sum(hits) / len(hits):.1%} of {len(hits)} mentions"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
