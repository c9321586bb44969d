"""Use and judge trained models.

score      score a run, or any system's output
generate   write a summary for each game in a file
check      check any summaries, claim by claim, against their box scores
"""

# Each command imports what it needs when it runs: torch takes seconds, and neither the text
# metrics nor the fact checker use it.

import json
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from d2t import cli
from d2t.config import add_flags, with_flags
from d2t.files import UserError, check_output, read_lines, write_atomic
from d2t.table_config import DECODING, TableConfig


def read_texts(path: Path, count: int, what: str, encoding: str) -> list[str]:
    """Exactly `count` lines, one for each of `what`."""
    lines = read_lines(path, encoding)
    if len(lines) < count or any(line.strip() for line in lines[count:]):
        raise UserError(
            f"{path}: has {len(lines)} lines, but there are {count} {what}; give one text a line"
        )
    return lines[:count]


def read_references(paths: list[Path], encoding: str) -> list[list[str]]:
    """Line i of each file is a reference of text i. With several files, some may be blank."""
    lines = read_lines(paths[0], encoding)
    while len(paths) == 1 and lines and not lines[-1].strip():
        lines.pop()
    others = [read_texts(path, len(lines), f"in {paths[0]}", encoding) for path in paths[1:]]
    references = [
        [text for text in texts if text.strip()] for texts in zip(lines, *others, strict=True)
    ]
    if not references or [] in references:
        line = references.index([]) + 1 if references else 1
        raise UserError(f"{paths[0]}, line {line}: is empty; every text needs a reference")
    return references


def write_texts(path: Path | None, texts: list[str]) -> None:
    if path:
        write_atomic(path, "".join(text + "\n" for text in texts))
    else:
        print(*texts, sep="\n")


def score(args: Namespace) -> None:
    from d2t.text_scores import merge, show, text_scores

    if bool(args.run) == bool(args.hyp) or (args.hyp and bool(args.ref) == bool(args.data)):
        raise UserError("score takes --run RUN, or --hyp FILE with one of --ref and --data")
    if args.run and args.ref:
        raise UserError("--ref goes with --hyp; a run is scored against its data's summaries")
    if args.hyp and (args.output or any(name in args for name in DECODING)):
        raise UserError("--output and the decoding settings go with --run, not with --hyp")
    if args.ref:
        references = read_references(args.ref, args.encoding)
        texts = read_texts(args.hyp, len(references), f"in {args.ref[0]}", args.encoding)
        print(show(text_scores(texts, references), args.json))
        return

    from d2t.hardware import choose_device
    from d2t.runs import Run
    from d2t.table_model import TASK, load_model
    from d2t.table_scores import ranking_scores, summary_scores
    from d2t.table_splits import open_splits
    from d2t.table_writing import write

    device, ranking = choose_device(args.device), {}
    if args.run:
        check_output(args.output, args.run)
        run = Run(args.run)
        model = load_model(run, device)
        model.config = with_flags(model.config, args)
        data = (
            {"source": args.data, "encoding": args.encoding}
            if args.data
            else run.about(TASK)["data"]
        )
        splits = open_splits(data["source"], data["encoding"], model.config.seed)
        if not args.data and splits.fingerprint("train", "valid") != data["fingerprint"]:
            raise UserError(
                f"{splits.source}: changed since training; name it with --data to use it anyway"
            )
        games = splits[args.split]
        texts, ranking = write(model, games), ranking_scores(model, games)
        if args.output:
            write_texts(args.output, texts)
    else:
        splits = open_splits(args.data, args.encoding)
        games = splits[args.split]
        texts = read_texts(args.hyp, len(games), f"games in the {args.split} split", args.encoding)
    teacher = open_splits(args.extractor_data, args.encoding) if args.extractor_data else splits
    print(show(merge(summary_scores(texts, games, teacher, device), ranking), args.json))


def generate(args: Namespace) -> None:
    from d2t.hardware import choose_device
    from d2t.prose import detokenize
    from d2t.runs import Run
    from d2t.table_games import read_games
    from d2t.table_model import load_model
    from d2t.table_writing import write

    check_output(args.output, args.input, args.run)
    model = load_model(Run(args.run), choose_device(args.device))
    model.config = with_flags(model.config, args)
    texts = write(model, read_games(args.input, args.encoding), "bf16" if args.bf16 else "fp32")
    write_texts(args.output, texts if args.raw else [detokenize(text) for text in texts])


def check(args: Namespace) -> None:
    from d2t.table_check import annotate, check_summary
    from d2t.table_games import read_games

    games = read_games(args.input, args.encoding)
    if len(games) == 1:  # one game's summary may be typed in paragraphs
        texts = ["\n".join(read_lines(args.hyp, args.encoding)).strip()]
    else:
        texts = read_texts(args.hyp, len(games), f"games in {args.input}", args.encoding)
    claims = list(map(check_summary, games, texts))
    if args.json:
        print(json.dumps([[asdict(claim) for claim in found] for found in claims]))
    else:
        print(*map(annotate, texts, claims), sep="\n\n")


def main() -> None:
    parser = cli.Parser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="score|generate|check")

    def command(function: Callable[[Namespace], None], description: str) -> cli.Parser:
        sub = commands.add_parser(function.__name__, description=description)
        sub.set_defaults(command=function)
        sub.add_encoding()
        return sub

    sub = command(score, "Score --run RUN, or --hyp FILE against --ref FILE or --data DATA.")
    sub.add_argument("--run", type=Path, help="a run folder: write about a split, and score that")
    sub.add_argument("--hyp", type=Path, metavar="FILE", help="a system's output, one text a line")
    sub.add_argument(
        "--ref",
        type=Path,
        metavar="FILE",
        nargs="+",
        action="extend",
        help="references, line for line",
    )
    sub.add_argument("--data", help="a data set's name or path (default: the run's)")
    sub.add_argument("--split", choices=["valid", "test"], default="valid", help="default: valid")
    sub.add_argument("--extractor-data", metavar="DATA", help="teach the fact extractor with this")
    sub.add_argument("--output", type=Path, metavar="FILE", help="keep the run's texts here")
    sub.add_argument("--json", action="store_true", help="print one JSON object")
    sub.add_device()
    add_flags(sub, TableConfig, DECODING)

    sub = command(generate, "Write a summary for each game, one a line.")
    sub.add_argument("--run", type=Path, required=True, help="a run folder")
    sub.add_argument("--input", type=Path, metavar="FILE", required=True, help="games, as JSON")
    sub.add_argument("--output", type=Path, metavar="FILE", help="default: print them")
    sub.add_argument("--raw", action="store_true", help="the decoder's text, as it is scored")
    sub.add_argument("--bf16", action="store_true", help="faster on a CPU that has it; less exact")
    sub.add_device()
    add_flags(sub, TableConfig, DECODING)

    sub = command(check, "Show each claim of each summary beside the box score's value.")
    sub.add_argument("--input", type=Path, metavar="FILE", required=True, help="games, as JSON")
    sub.add_argument("--hyp", type=Path, metavar="FILE", required=True, help="one summary a line")
    sub.add_argument("--json", action="store_true", help="print a list of claims for each summary")

    args = parser.parse_args()
    args.command(args)


if __name__ == "__main__":
    cli.run(main)
