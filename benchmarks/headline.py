"""The default table model on the test set, beside the published outputs.

python -m benchmarks.headline RUN [RUN ...]      each from `train_table.py --data rotowire --seed N`

A run's test summaries are kept in its folder, so the command can be stopped and repeated.
"""

import codecs
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from statistics import mean, stdev

from d2t import cli
from d2t.check_judges import check_summary
from d2t.check_phrases import find_mentions
from d2t.devices import choose_device
from d2t.files import data_folder, read_lines
from d2t.prose import sentences
from d2t.runs import Run
from d2t.table_games import MISSING, NAME_COLUMNS, Game
from d2t.table_model import load_model
from d2t.table_splits import is_one_of, open_splits
from d2t.table_task import summary_scores
from d2t.table_writing import write, write_supported

COLUMNS = "bleu_4 rg_count rg_precision cs_f1 co wrong_winner wrong_score wrong_weekday repeats"
COLUMNS += " false_wording"
Texts = list[str]


def filler(texts: list[str], games: list[Game]) -> float:
    """The percentage of tokens in sentences of which the fact checker confirms nothing."""
    empty = 0
    for text, game in zip(texts, games, strict=True):
        true = {claim.start for claim in check_summary(game, text) if claim.correct}
        empty += sum(len(span) for span in sentences(text.split()) if true.isdisjoint(span))
    return 100 * empty / sum(len(text.split()) for text in texts)


def renamed(game: Game) -> Game:
    """The game, and its reference, with each player's name in ROT13: Kevin Love is Xriva Ybir."""

    def disguise(name: str) -> str:
        return " ".join(
            w if w in ("Jr", "Jr.") else codecs.encode(w, "rot13") for w in name.split()
        )

    game, mentions = deepcopy(game), find_mentions(game, game.summary)
    for mention in mentions:
        if mention.rows[0] > 1:
            place = slice(mention.start, mention.end)
            game.summary[place] = map(disguise, game.summary[place])
    for player in game.players:
        player.name = disguise(player.name)
        for column in NAME_COLUMNS:
            if player.cells.get(column, MISSING) != MISSING:
                player.cells[column] = disguise(player.cells[column])
    return game


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    runs, device = list(map(Run, parser.parse_args().runs)), choose_device()
    splits = open_splits("rotowire")
    games, columns = splits["test"], [*COLUMNS.split(), "filler", "tokens"]

    def written(run: Run, name: str, writer: Callable[..., Texts], games: list[Game]) -> Texts:
        if not run.has(name):
            run.write_lines(name, writer(load_model(run, device), games))
        return read_lines(run.folder / name)

    def show(title: str, games: list[Game], systems: dict[str, list[Texts]]) -> None:
        """A row for each system: the mean of its outputs' scores, and their standard deviation."""
        print(f"\n| {len(games)} games: {title} | {' | '.join(columns)} |")
        print("| --- " * (1 + len(columns)) + "|")
        for name, outputs in systems.items():
            scores = [
                summary_scores(texts, games, splits, device)
                | {"filler": filler(texts, games), "tokens": mean(len(t.split()) for t in texts)}
                for texts in outputs
            ]
            values = ([score[column] for score in scores] for column in columns)
            cells = (f"{mean(v):.2f}" + (f" ± {stdev(v):.2f}" if v[1:] else "") for v in values)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)

    raw = [written(run, "test.txt", write, games) for run in runs]
    systems = {
        "d2t, raw": raw,
        "d2t, `generate`": [written(r, "test-supported.txt", write_supported, games) for r in runs],
        "reference": [[" ".join(game.summary) for game in games]],
    }
    for name in ("li2021", "macro"):
        if (path := data_folder() / "outputs" / f"rotowire_test.{name}.txt").exists():
            systems[name] = [read_lines(path)]
    show("all", games, systems)

    trained_on = is_one_of(splits["train"])
    new = [i for i, game in enumerate(games) if not trained_on(game)]
    parts = {name: [[texts[i] for i in new] for texts in each] for name, each in systems.items()}
    show("not in training", [games[i] for i in new], parts)

    show("real names", games, {"the first run": raw[:1]})
    strangers = list(map(renamed, games))
    texts = written(runs[0], "test-renamed.txt", write, strangers)
    show("new names", strangers, {"the first run": [texts]})


if __name__ == "__main__":
    main()
