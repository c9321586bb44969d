"""The fact checker's measured figures: see docs/checker.md.

    python -m benchmarks.checker_evidence [OUTPUT.txt ...]

It is scored against the errors that people marked (Thomson and Reiter 2021), which need
errors/texts.csv and errors/errors.csv beside RotoWire in $D2T_DATA. As in their shared task, a flag
and an error match if their spans overlap, and each is used once. Every third text is held out:
work on the patterns with the other 40, and with the validation summaries.

Then `false_wording` is given for the test references, for the published outputs in
$D2T_DATA/outputs, and for each further file of one summary for each test game.
"""

import csv
import sys
from collections import Counter, defaultdict
from pathlib import Path

from d2t.check_judges import Claim, check_summary, is_wording
from d2t.files import data_folder, read_texts
from d2t.table_games import Game
from d2t.table_splits import open_splits

Error = tuple[range, str]  # its tokens and its category
Marked = tuple[list[Claim], list[Error]]  # what the checker and the people found in one text


def rows(name: str) -> list[dict[str, str]]:
    with (data_folder() / "errors" / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def marked_texts(games: list[Game]) -> list[Marked]:
    errors = defaultdict(list)
    for error in rows("errors.csv"):
        tokens = range(int(error["DOC_TOKEN_START"]) - 1, int(error["DOC_TOKEN_END"]))
        errors[error["TEXT_ID"].removesuffix(".txt")].append((tokens, error["TYPE"]))
    return [
        (
            check_summary(games[int(text["LINE_ID_FROM_TEST_SET"])], text["GENERATED_TEXT"]),
            errors[text["TEXT_ID"]],
        )
        for text in rows("texts.csv")
    ]


def agreement(texts: list[Marked], verdicts: tuple[bool | None, ...]) -> str:
    """Precision and recall, if the claims with these verdicts are the flags."""
    flags, found, marked = 0, Counter[str](), Counter[str]()
    for claims, errors in texts:
        marked.update(category for _, category in errors)
        unmatched = list(errors)
        for claim in (claim for claim in claims if claim.correct in verdicts):
            flags += 1
            for tokens, category in unmatched:
                if claim.start < tokens.stop and tokens.start < claim.end:
                    unmatched.remove((tokens, category))
                    found[category] += 1
                    break
    each = ", ".join(f"{c.lower()} {found[c] / marked[c]:.2f}" for c in ("NUMBER", "NAME", "WORD"))
    precision, recall = found.total() / flags, found.total() / marked.total()
    return f"precision {precision:.3f}, recall {recall:.3f} ({each})"


def share_false(claims: list[Claim]) -> str:
    verdicts = Counter(claim.correct for claim in claims)
    judged = verdicts[True] + verdicts[False]
    share = f"{100 * verdicts[False] / judged:.1f}%" if judged else "undefined"
    return f"{verdicts[False]} of {judged}, {share}"


def all_claims(games: list[Game], texts: list[str]) -> list[Claim]:
    return [claim for pair in zip(games, texts, strict=True) for claim in check_summary(*pair)]


def main() -> None:
    splits = open_splits("rotowire")
    valid, test = splits["valid"], splits["test"]
    texts = marked_texts(test)
    development = [text for i, text in enumerate(texts) if i % 3 != 2]
    for name, some in (("development", development), ("held out", texts[2::3]), ("all", texts)):
        print(f"{name}, {len(some)} texts")
        print(f"  false:         {agreement(some, (False,))}")
        print(f"  false or null: {agreement(some, (False, None))}")

    claims = all_claims(valid, [" ".join(game.summary) for game in valid])
    print(f"checkable claims flagged in the human validation summaries: {share_false(claims)}")

    outputs = {"references": [" ".join(game.summary) for game in test]}
    published = sorted((data_folder() / "outputs").glob("rotowire_test.*.txt"))
    for path in [*published, *map(Path, sys.argv[1:])]:
        outputs[path.name] = read_texts(path, len(test), "test games", "utf-8")
    for name, summaries in outputs.items():
        wording = list(filter(is_wording, all_claims(test, summaries)))
        print(f"false_wording, {name}: {share_false(wording)}")


if __name__ == "__main__":
    main()
