"""Use and judge trained models.

score      score a run, or any system's output
compare    tell whether two systems differ by more than noise
generate   write a text for each table, or a draft report for each piece of news
check      check any texts, claim by claim, against their tables
explain    show a model at work on one example, in an HTML file or a live page
"""

# Each command imports what it needs when it runs: torch takes seconds, and neither the text
# metrics nor the fact checker use it.

import gc
import json
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import d2t
from d2t import cli, config
from d2t.config import COLUMN_SETTINGS, FILE_SETTINGS, ReportConfig, TableConfig, add_flags, flag
from d2t.files import (
    UserError,
    check_output,
    is_report_data,
    json_object,
    read_lines,
    read_texts,
    write_atomic,
)
from d2t.prose import TOKENISATIONS

# The settings of each paper that can be chosen after training.
DECODING = {"table": config.TABLE_DECODING, "report": config.REPORT_DECODING}
LABELLING = (*FILE_SETTINGS, "bert")
Result = TypeVar("Result")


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


def inputs_of(args: Namespace) -> list[Path]:
    """What --output must not replace: all that the command reads, and all that trained the run."""
    from d2t.files import data_folder

    names = [getattr(args, name, None) for name in ("run", "input", "data", "extractor_data")]
    if args.run and (args.run / "config.json").is_file():
        about = json_object(args.run / "config.json")
        names += [about.get("data", {}).get("source"), *map(about.get("config", {}).get, LABELLING)]
    named = [
        data_folder() / name
        for name in ("rotowire", "rotowire.tar.bz2", "news_reports_dataset.csv")
    ]
    named += data_folder().glob("e2e/*.csv")
    return named + [Path(name) for name in names if name]


def commands_for(args: Namespace) -> ModuleType:
    """`table_task` or `report_task`, by the kind of run or of data."""
    from d2t.runs import Run

    if args.run:
        task = Run(args.run).task()
    else:
        task = "report" if is_report_data(args.data, args.encoding) else "table"
    if task not in DECODING:
        raise UserError(f"{args.run}: not a d2t run; give the folder that training printed")
    if not args.run and "seed" in args:
        raise UserError("--seed does not choose the split of a file; give --split-seed")
    if task == "report":
        of_run = (*DECODING[task], *FILE_SETTINGS)
        refuse_settings(args, of_run if args.run else ("split_seed", *LABELLING))
    else:
        refuse_settings(args, DECODING[task] if args.run else ("split_seed", *COLUMN_SETTINGS))
    return d2t.task_of(task)


def refuse_settings(args: Namespace, allowed: tuple[str, ...]) -> None:
    for name in (
        *DECODING["table"],
        *DECODING["report"],
        *LABELLING,
        *COLUMN_SETTINGS,
        "split_seed",
    ):
        if name in args and name not in allowed:
            raise UserError(f"{flag(name)} would have no effect on this run or data; leave it out")


def check_sources(args: Namespace, command: str) -> None:
    """Refuse flags that do not go with the source of the texts, or of their references."""
    if bool(args.run) == bool(args.hyp) or (args.hyp and bool(args.ref) == bool(args.data)):
        raise UserError(f"{command} takes --run RUN, or --hyp FILE with one of --ref and --data")
    if (args.run and args.ref) or (args.hyp and (getattr(args, "output", None) or args.supported)):
        raise UserError("--ref goes with --hyp; --output and --supported go with --run")
    if args.tokens != "auto" and not args.ref:
        raise UserError("--tokens goes with --ref; save both sides as files, segmented alike")


def against_references(args: Namespace, measure: Callable[..., Result]) -> Result:
    """Call `d2t.score` or `text_tallies` on the files that --hyp and --ref name."""
    refuse_settings(args, ())
    references = read_references(args.ref, args.encoding)
    texts = read_texts(args.hyp, len(references), f"in {args.ref[0]}", args.encoding)
    try:
        return measure(texts, references, tokens=args.tokens)
    except ValueError as error:  # such as --tokens word for a text that is not segmented
        raise UserError(f"{args.hyp}: {error}") from None


def score(args: Namespace) -> None:
    from d2t.text_scores import show

    check_sources(args, "score")
    if args.ref:
        scores = against_references(args, d2t.score)
    else:
        check_output(args.output, *inputs_of(args))
        texts, scores = commands_for(args).score(args)
    print(show(scores, args.json))
    if args.output:
        write_texts(args.output, texts)


def compare(args: Namespace) -> None:
    from d2t.text_scores import text_tallies

    check_sources(args, "compare")
    a, b = cli.sides(args)
    if args.ref:
        tallies = [against_references(system, text_tallies) for system in a + b]
    else:
        tallies = cli.tallies_on_data(a + b, list(map(commands_for, a + b)))
    cli.print_comparison(tallies[: len(a)], tallies[len(a) :], args.json)


def generate(args: Namespace) -> None:
    check_output(args.output, *inputs_of(args))
    decoding = {name: getattr(args, name) for name in commands_for(args).DECODING if name in args}
    model = d2t.load(
        args.run, device=args.device, data=args.data, encoding=args.encoding,
        model_class=args.model_class, **decoding,
    )  # fmt: skip
    texts = d2t.generate(
        model, args.input, raw=args.raw, topics=args.wanted, show_topics=args.show_topics,
        bf16=args.bf16,
    )  # fmt: skip
    write_texts(args.output, texts)


def whole_text(path: Path, encoding: str) -> str:
    return "\n".join(read_lines(path, encoding)).strip()


def folder_of_recaps(folder: Path, games: dict[str, list[Any]]) -> dict[Path, Any]:
    """Each recap with its game. `games` holds those of each input file, by the file's stem."""
    paths = [p for p in folder.iterdir() if p.suffix.lower() in (".md", ".markdown", ".txt")]
    paths.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(9), path.name))
    if not paths:
        raise UserError(f"{folder}: holds no .md or .txt file; give a folder of recaps")
    everything, paired = [game for found in games.values() for game in found], {}
    for path in paths:
        own, digits = games.get(path.stem, everything), re.search(r"[0-9]{1,9}$", path.stem)
        index = 0 if len(own) == 1 else int(digits[0]) if digits else len(own)
        if index < len(own):
            paired[path] = own[index]
        elif len(paths) == len(everything):
            return dict(zip(paths, everything, strict=True))
        else:
            raise UserError(
                f"{path}: cannot tell which input this is about; end its name with that one's "
                f"number in --input, from 0 to {len(own) - 1}"
            )
    return paired


def check(args: Namespace) -> None:
    from d2t.check_judges import annotate, tally

    sources = sorted(args.input.glob("*.json")) if args.input.is_dir() else [args.input]
    by_file = {path.stem: d2t.read_inputs(path, args.encoding) for path in sources}
    games, titles = [game for found in by_file.values() for game in found], []
    if not games:
        raise UserError(f"{args.input}: holds no .json file; give the games' file or folder")
    if args.hyp.is_dir():
        paired = folder_of_recaps(args.hyp, by_file)
        games, texts = list(paired.values()), [whole_text(path, args.encoding) for path in paired]
        places = {path: getattr(game, "place", "news") for path, game in paired.items()}
        titles = [f"== {path.name} ({place})\n" for path, place in places.items()]
    elif len(games) == 1:  # one game's summary may be typed in paragraphs
        texts = [whole_text(args.hyp, args.encoding)]
    else:
        texts = read_texts(args.hyp, len(games), f"inputs in {args.input}", args.encoding)
    gc.freeze()  # the games stay to the end, so the collector need not keep looking through them
    checked = d2t.check_sentences(texts, games)
    everything = [line for lines in checked for line in lines]
    if args.json:
        print(json.dumps([[vars(c) for line in lines for c in line.claims] for lines in checked]))
    else:
        reports = map(annotate, texts, checked)
        print(*map(str.__add__, titles or [""] * len(texts), reports), sep="\n\n")
    if args.json or len(texts) > 1:
        print(f"in all: {tally(everything)}", file=sys.stderr)
    if args.strict and any(c.correct is False for line in everything for c in line.claims):
        sys.exit(1)


def explain(args: Namespace) -> None:
    from d2t.explain_page import serve
    from d2t.explain_report import ReportPage
    from d2t.explain_table import TablePage

    if args.port is not None and not args.serve:
        raise UserError("--port goes with --serve; leave it out")
    check_output(args.output, *inputs_of(args))
    page = TablePage(args) if commands_for(args).TASK == "table" else ReportPage(args)
    if args.serve:
        serve(page, args.port or 0)
    else:
        write_atomic(args.output, page())


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="score|compare|generate|check|explain")

    def command(function: Callable[[Namespace], None], description: str) -> cli.Parser:
        sub = commands.add_parser(function.__name__, description=description)
        sub.set_defaults(command=function)
        sub.add_encoding()
        if function is not check:
            sub.add_model_class()
        return sub

    def add_decoding(sub: cli.Parser) -> None:
        add_flags(sub, TableConfig, DECODING["table"], "decoding (each overrides the run's)")
        only_reports = tuple(name for name in DECODING["report"] if name not in DECODING["table"])
        add_flags(sub, ReportConfig, only_reports, "decoding of reports")

    def add_scoring(sub: cli.Parser) -> None:
        sub.add_argument(
            "--ref",
            type=Path,
            metavar="FILE",
            nargs="+",
            action="extend",
            help="references, line for line",
        )
        sub.add_argument("--data", help="a data set's name or path (default: the run's)")
        sub.add_argument(
            "--split", choices=["valid", "test"], default="valid", help="default: valid"
        )
        sub.add_argument(
            "--tokens",
            choices=TOKENISATIONS,
            default="auto",
            help="with --ref; auto scores Chinese by character, word needs it segmented, and e2e "
            "is that challenge's convention",
        )
        sub.add_argument("--supported", action="store_true", help="score what `generate` prints")
        sub.add_argument(
            "--extractor-data", metavar="DATA", help="teach the fact extractor with this"
        )
        sub.add_argument("--json", action="store_true", help="print one JSON object")
        sub.add_device()
        add_flags(sub, ReportConfig, ("split_seed", *LABELLING), "for --hyp with --data")
        add_flags(sub, TableConfig, COLUMN_SETTINGS, "and for a file of tables")

    sub = command(score, "Score --run RUN, or --hyp FILE against --ref FILE or --data DATA.")
    sub.add_argument("--run", type=Path, help="a run folder: write about a split, and score that")
    sub.add_argument("--hyp", type=Path, metavar="FILE", help="a system's output, one text a line")
    sub.add_argument("--output", type=Path, metavar="FILE", help="keep the run's texts here")
    add_scoring(sub)
    add_decoding(sub)

    sub = command(compare, "Compare --hyp A B, or --run A... --against B..., score by score.")
    cli.add_sides(sub)
    add_scoring(sub)

    sub = command(generate, "Write about each table or each piece of news, one text a line.")
    sub.add_argument("--run", type=Path, required=True, help="a run folder")
    sub.add_argument("--input", type=Path, metavar="FILE", required=True, help="tables, or news")
    sub.add_argument("--output", type=Path, metavar="FILE", help="default: print them")
    sub.add_argument("--data", help="the training data of a run that retrieves, if it has moved")
    sub.add_argument("--raw", action="store_true", help="the decoder's text, as it is scored")
    sub.add_argument(
        "--topics",
        dest="wanted",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="for every report to take up",
    )
    sub.add_argument(
        "--show-topics",
        action="store_true",
        help="start a report's line with its topics, their probabilities and a tab",
    )
    sub.add_argument("--bf16", action="store_true", help="faster on a CPU that has it; less exact")
    sub.add_device()
    add_decoding(sub)

    sub = command(check, "Show each claim of each text beside what its input holds.")
    sub.add_argument("--input", type=Path, metavar="FILE", required=True, help="tables, or news")
    about = "a file of one text a line, or a folder of one text a file"
    sub.add_argument("--hyp", type=Path, metavar="PATH", required=True, help=about)
    sub.add_argument("--json", action="store_true", help="print a list of claims for each text")
    sub.add_argument("--strict", action="store_true", help="exit with 1 if any claim is wrong")

    sub = command(explain, "Show a model at work on one example, in an HTML file or a live page.")
    sub.add_argument("--run", type=Path, required=True, help="a run folder")
    where = sub.add_mutually_exclusive_group(required=True)
    where.add_argument("--output", type=Path, metavar="PAGE.html", help="one file, with no server")
    where.add_argument("--serve", action="store_true", help="a live page, on this machine only")
    sub.add_argument("--port", type=int, metavar="N", help="with --serve (default: any free one)")
    sub.add_argument("--index", type=int, default=0, metavar="N", help="which example, from 0")
    sub.add_argument("--data", help="a data set's name or path (default: the run's)")
    sub.add_argument("--split", choices=["valid", "test"], default="valid", help="default: valid")
    sub.add_argument("--input", type=Path, metavar="FILE", help="tables, in place of a split")
    sub.add_device()
    add_decoding(sub)
    add_flags(sub, ReportConfig, FILE_SETTINGS, "a report run's files, if they have moved")

    args = parser.parse_args()
    args.command(args)


if __name__ == "__main__":
    main()
