"""The default table model on the test set, beside the published outputs.

python -m benchmarks.headline RUN [RUN ...]      each from `train_table.py --data rotowire --seed N`

A run's test summaries are kept in its folder, so the command can be stopped and repeated.
"""

from collections.abc import Callable
from pathlib import Path
from statistics import mean, stdev

from d2t import cli
from d2t.download import data_folder
from d2t.files import read_lines
from d2t.hardware import choose_device
from d2t.prose import sentences
from d2t.runs import Run
from d2t.table_audit import is_one_of
from d2t.table_check import check_summary
from d2t.table_games import Game
from d2t.table_model import load_model
from d2t.table_scores import summary_scores
from d2t.table_splits import open_splits
from d2t.table_writing import write, write_supported

COLUMNS = "bleu_4 rg_count rg_precision cs_f1 co wrong_winner wrong_score wrong_weekday repeats"


def filler(texts: list[str], games: list[Game]) -> float:
    """The percentage of tokens in sentences of which the fact checker confirms nothing."""
    empty = 0
    for text, game in zip(texts, games, strict=True):
        true = {claim.start for claim in check_summary(game, text) if claim.correct}
        empty += sum(len(span) for span in sentences(text.split()) if true.isdisjoint(span))
    return 100 * empty / sum(len(text.split()) for text in texts)


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    runs, device = list(map(Run, parser.parse_args().runs)), choose_device()
    splits = open_splits("rotowire")
    games = splits["test"]

    def written(run: Run, name: str, writer: Callable[..., list[str]]) -> list[str]:
        if not run.has(name):
            run.write_lines(name, writer(load_model(run, device), games))
        return read_lines(run.folder / name)

    systems = {
        "d2t, raw": [written(run, "test.txt", write) for run in runs],
        "d2t, `generate`": [written(run, "test-supported.txt", write_supported) for run in runs],
        "reference": [[" ".join(game.summary) for game in games]],
    }
    for name in ("li2021", "macro"):
        if (path := data_folder() / "outputs" / f"rotowire_test.{name}.txt").exists():
            systems[name] = [read_lines(path)]

    trained_on = is_one_of(splits["train"])
    new = [i for i, game in enumerate(games) if not trained_on(game)]
    columns = [*COLUMNS.split(), "filler"]
    for title, indices in (("all", list(range(len(games)))), ("not in training", new)):
        print(f"\n| {len(indices)} games: {title} | {' | '.join(columns)} |")
        print("| --- " * (1 + len(columns)) + "|")
        some = [games[i] for i in indices]
        for name, outputs in systems.items():
            each = ([texts[i] for i in indices] for texts in outputs)
            scores = [
                summary_scores(t, some, splits, device) | {"filler": filler(t, some)} for t in each
            ]
            values = ([score[column] for score in scores] for column in columns)
            cells = (f"{mean(v):.2f}" + (f" ± {stdev(v):.2f}" if v[1:] else "") for v in values)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
