"""What the commands of `eval.py` do for game summaries."""

from argparse import Namespace
from xml.etree.ElementTree import Element

from d2t import table_explain
from d2t.cli import pick
from d2t.config import TrainConfig, flag, with_flags
from d2t.files import UserError, read_texts
from d2t.hardware import choose_device
from d2t.prose import detokenize
from d2t.runs import Run
from d2t.table_config import DECODING
from d2t.table_games import Game, read_games
from d2t.table_model import TASK, TableModel, load_model
from d2t.table_ranking_scores import ranking_scores
from d2t.table_scores import summary_scores
from d2t.table_splits import open_splits
from d2t.table_template import headline
from d2t.table_writing import write, write_supported
from d2t.text_scores import Scores, merge

NEEDS = {"threshold": "selector", "min_plan": "planner"}  # the part that reads each flag


def load(args: Namespace) -> TableModel | None:
    model = load_model(Run(args.run), choose_device(args.device), args)
    parts = {name: getattr(model, part, None) for name, part in NEEDS.items()}
    if idle := [name for name in DECODING if name in args and not parts.get(name, model)]:
        raise UserError(f"{flag(idle[0])} would have no effect on this run; leave it out")
    return model


def summaries(
    model: TableModel | None, games: list[Game], raw: bool, precision: str = "fp32"
) -> list[str]:
    """The decoder's own text as tokens, or the supported text as ordinary prose."""
    if raw:
        return write(model, games, precision)
    return list(map(detokenize, write_supported(model, games, precision)))


def score(args: Namespace) -> tuple[list[str], Scores]:
    """The texts of a run or of a file, and their scores."""
    if args.run:
        model = load(args)
        splits = Run(args.run).open_data(TASK, args, open_splits)
        games = splits[args.split]
        ranking = ranking_scores(model, games)
        if model and model.config.model == "separate" and not args.output:
            return [], merge(ranking)
        texts = summaries(model, games, raw=not args.supported)
    else:
        splits = open_splits(args.data, args.encoding, with_flags(TrainConfig(), args).split_seed)
        games, ranking = splits[args.split], {}
        texts = read_texts(args.hyp, len(games), f"games in the {args.split} split", args.encoding)
    teacher = open_splits(args.extractor_data, args.encoding) if args.extractor_data else splits
    return texts, merge(summary_scores(texts, games, teacher, choose_device(args.device)), ranking)


def generate(args: Namespace) -> list[str]:
    if args.data:
        raise UserError("--data would have no effect on this run; give the games as --input")
    games = read_games(args.input, args.encoding)
    return summaries(load(args), games, args.raw, "bf16" if args.bf16 else "fp32")


def explain(args: Namespace) -> tuple[str, list[Element]]:
    """The title and the sections of the page."""
    if (model := load(args)) is None:
        raise UserError(f"{args.run}: a template has no workings to show; give a trained run")
    games = (
        read_games(args.input, args.encoding)
        if args.input
        else Run(args.run).open_data(TASK, args, open_splits)[args.split]
    )
    game = pick(games, args.index)
    return headline(game), table_explain.explain(model, game)
