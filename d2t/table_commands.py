"""What `eval.py score` and `eval.py generate` do for game summaries."""

from argparse import Namespace

from d2t.config import TrainConfig, with_flags
from d2t.files import read_texts
from d2t.hardware import choose_device
from d2t.prose import detokenize
from d2t.runs import Run
from d2t.table_games import read_games
from d2t.table_model import TASK, TableModel, load_model
from d2t.table_scores import ranking_scores, summary_scores
from d2t.table_splits import open_splits
from d2t.table_writing import write
from d2t.text_scores import Scores, merge


def load(args: Namespace) -> TableModel:
    model = load_model(Run(args.run), choose_device(args.device))
    model.config = with_flags(model.config, args)
    return model


def score(args: Namespace) -> tuple[list[str], Scores]:
    """The texts of a run or of a file, and their scores."""
    if args.run:
        model = load(args)
        splits = Run(args.run).open_data(TASK, args, open_splits)
        games = splits[args.split]
        texts, ranking = write(model, games), ranking_scores(model, games)
    else:
        splits = open_splits(args.data, args.encoding, with_flags(TrainConfig(), args).seed)
        games, ranking = splits[args.split], {}
        texts = read_texts(args.hyp, len(games), f"games in the {args.split} split", args.encoding)
    teacher = open_splits(args.extractor_data, args.encoding) if args.extractor_data else splits
    return texts, merge(summary_scores(texts, games, teacher, choose_device(args.device)), ranking)


def generate(args: Namespace) -> list[str]:
    games = read_games(args.input, args.encoding)
    texts = write(load(args), games, "bf16" if args.bf16 else "fp32")
    return texts if args.raw else [detokenize(text) for text in texts]
