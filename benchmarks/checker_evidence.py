"""The fact checker against the errors that people marked (Thomson and Reiter 2021).

    python -m benchmarks.checker_evidence

Needs errors/texts.csv and errors/errors.csv beside RotoWire in $D2T_DATA (see docs/metrics.md).
A flag and a marked error agree if they share a token. These 60 texts are for measuring only:
work on the patterns with the validation summaries, whose rates are printed too.
"""

import csv
from collections import Counter, defaultdict

from d2t.check_judges import check_summary
from d2t.download import data_folder
from d2t.table_splits import open_splits


def rows(name: str) -> list[dict[str, str]]:
    with (data_folder() / "errors" / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def main() -> None:
    splits, marked = open_splits("rotowire"), defaultdict(list)
    for error in rows("errors.csv"):
        tokens = set(range(int(error["DOC_TOKEN_START"]) - 1, int(error["DOC_TOKEN_END"])))
        marked[error["TEXT_ID"].removesuffix(".txt")].append((tokens, error["TYPE"]))

    was_marked, was_found = [], []
    for text in rows("texts.csv"):
        game, errors = splits["test"][int(text["LINE_ID_FROM_TEST_SET"])], marked[text["TEXT_ID"]]
        claims = check_summary(game, text["GENERATED_TEXT"])
        flags = [set(range(claim.start, claim.end)) for claim in claims if claim.correct is False]
        was_marked += [any(flag & tokens for tokens, _ in errors) for flag in flags]
        was_found += [any(f & tokens for f in flags) for tokens, kind in errors if kind == "NUMBER"]
    for what, hits in (
        ("flags that people marked", was_marked),
        ("NUMBER errors found", was_found),
    ):
        print(f"{what}: {sum(hits)} of {len(hits)}, {100 * sum(hits) / len(hits):.1f}%")

    verdicts = Counter(
        claim.correct for g in splits["valid"] for claim in check_summary(g, " ".join(g.summary))
    )
    print(
        f"human validation summaries: {verdicts[True]} claims right, {verdicts[False]} flagged, "
        f"{verdicts[None]} uncheckable"
    )


if __name__ == "__main__":
    main()
