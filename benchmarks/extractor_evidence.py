"""Does our fact extractor measure what the published ones measure?

    python -m benchmarks.extractor_evidence [--split valid]

Needs, beside RotoWire in $D2T_DATA, the published systems' texts in outputs/ and the published
extractor's facts in tuples/ (see docs/metrics.md).
"""

import argparse
import time
from pathlib import Path

from d2t.bleu import bleu
from d2t.check_phrases import number_at
from d2t.devices import choose_device
from d2t.files import data_folder, read_lines
from d2t.table_facts import FACT_SCORES, Fact, fact_scores, load_extractor
from d2t.table_splits import open_splits


def read_tuples(path: Path) -> list[list[Fact]]:
    """`entity|value|type` lines; a blank line opens each summary."""
    summaries: list[list[Fact]] = []
    for line in read_lines(path):
        if line:
            entity, value, kind = line.split("|")
            summaries[-1].append(Fact(entity, number_at([value], 0), kind))
        else:
            summaries.append([])
    return summaries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    parser.add_argument("more", nargs="*", type=Path, help="other outputs to score")
    args = parser.parse_args()

    splits, start = open_splits("rotowire"), time.perf_counter()
    extractor = load_extractor(splits, choose_device())
    print(f"{extractor.signature}, trained or loaded in {time.perf_counter() - start:.0f} s")

    games = splits["valid"]
    published = read_tuples(data_folder() / "tuples" / "gold_valid.puduppully2019.txt")
    ours = extractor.extract(games, [game.summary for game in games])
    agreement = fact_scores(ours, published, games)
    print("agreement with the published facts of the validation references:")
    print(*(f"{name} {agreement[name]:.2f}" for name in ("cs_precision", "cs_recall", "cs_f1")))

    games = splits[args.split]
    references = [" ".join(game.summary) for game in games]
    gold = extractor.extract(games, [game.summary for game in games])
    paths = [*sorted((data_folder() / "outputs").glob(f"rotowire_{args.split}.*.txt")), *args.more]
    print("| system | " + " | ".join(FACT_SCORES) + " | bleu_4 |")
    for name, texts in {"reference": references, **{p.name: read_lines(p) for p in paths}}.items():
        scores = fact_scores(extractor.extract(games, [t.split() for t in texts]), gold, games)
        row = [*scores.values(), bleu(texts, references)[3]]
        print(f"| {name} | " + " | ".join(f"{value:.2f}" for value in row) + " |", flush=True)


if __name__ == "__main__":
    main()
