"""What the scripts share: notes go to stderr, and a user's mistake is one line and status 2."""

import argparse
import io
import json
import logging
import runpy
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from d2t.config import TrainConfig, add_flags, default_preset, with_flags
from d2t.files import UserError

Item = TypeVar("Item")


def class_at(place: str) -> type:
    file, _, name = place.rpartition(":")
    found = runpy.run_path(file).get(name) if file else None
    if not isinstance(found, type):
        raise UserError(f"--model-class {place}: no such class; give it as FILE.py:NAME")
    return found


class Parser(argparse.ArgumentParser):
    """argparse, without the screenful of usage before each error."""

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help")

    def add_encoding(self) -> None:
        self.add_argument(
            "--encoding", default="utf-8", help="of input files not in UTF-8 or UTF-16"
        )

    def add_model_class(self) -> None:
        about = "a subclass of ours to use in its place; the file is run"
        self.add_argument("--model-class", type=class_at, metavar="FILE.py:NAME", help=about)

    def add_device(self) -> None:
        self.add_argument(
            "--device",
            choices=["auto", "cpu", "cuda"],
            default="auto",
            help="auto (the default) is CUDA when it works",
        )


def training_arguments(
    description: str, presets: Mapping[str, TrainConfig], real: str, *switches: tuple[str, str]
) -> argparse.Namespace:
    """The flags of a training script. `real` names its paper's data set.

    switches: each flag that is this script's own, and its help.
    """
    parser = Parser(description=description)
    parser.add_argument("--data", help=f"toy (the default), {real}, or a path; see docs/data.md")
    parser.add_argument("--preset", choices=presets, help="default: tiny for the toy, else small")
    parser.add_argument("--out", type=Path, metavar="RUN", help="default: a new folder in runs/")
    parser.add_argument("--resume", action="store_true", help="continue a run, or make it longer")
    for name, description in switches:
        parser.add_argument(name, action="store_true", help=description)
    parser.add_model_class()
    parser.add_device()
    parser.add_encoding()
    add_flags(parser, type(presets["paper"]))
    args = parser.parse_args()
    if not args.resume:  # a bad value is reported now, before torch has loaded
        with_flags(presets[args.preset or default_preset(args.data or "toy")], args)
    return args


def pick(items: list[Item], index: int) -> Item:
    if not 0 <= index < len(items):
        raise UserError(f"--index {index}: choose from 0 to {len(items) - 1}")
    return items[index]


def command(main: Callable[[], None]) -> Callable[[], NoReturn]:
    """Decorate a script's `main`, so that it is the same from a checkout and when installed."""
    return partial(run, main)


def run(main: Callable[[], None]) -> NoReturn:
    """Call a script's `main` and turn its outcome into an exit status."""
    logging.basicConfig(format="%(message)s", stream=sys.stderr)
    logging.getLogger("d2t").setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirected stdout on Windows is not UTF-8, and a file's name need not be either.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        main()
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        sys.exit(0)
    except UserError as error:
        fail(str(error))
    except OSError as error:
        fail(
            f"{error.filename}: {error.strerror}; check the path" if error.filename else str(error)
        )
    except UnicodeEncodeError as error:  # The content of files is checked as it is read.
        name = error.object[max(error.start - 30, 0) : error.end + 10]
        fail(f"{name!r}: a name that is not valid Unicode; rename the file or folder")
    except (MemoryError, RuntimeError) as error:
        from d2t.devices import out_of_memory  # Not every command waits for torch to load.

        if not out_of_memory(error):
            raise
        fail("out of memory; train with a lower --batch-size, split the input, or use --device cpu")
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)


def fail(message: str) -> NoReturn:
    print("error:", *message.splitlines(), file=sys.stderr)
    sys.exit(2)


# ---- The `compare` command: its two sides, its table and its verdict.
#
# `text_scores` has the method. It is imported only when the command runs, as it needs numpy.

if TYPE_CHECKING:
    from d2t.text_scores import Difference, System

log = logging.getLogger(__name__)

FEWEST_TEXTS = 20  # Draws from fewer than this vary too little, and p comes out too small.


def add_sides(sub: ArgumentParser) -> None:
    for name, metavar, about in (
        ("--hyp", "FILE", "the outputs of A and of B; or with --against, one for each seed of A"),
        ("--run", "RUN", "the same, as run folders, each of which writes about the split"),
        ("--against", "PATH", "the files or the runs of B, one for each seed"),
    ):
        sub.add_argument(name, type=Path, nargs="+", action="extend", metavar=metavar, help=about)


def sides(args: Namespace) -> tuple[list[Namespace], list[Namespace]]:
    """For each run or file of A, and of B, the arguments that `score` would be given."""
    source = "run" if args.run else "hyp"
    a, b = getattr(args, source), args.against
    if not b:
        if len(a) != 2:
            raise UserError(f"compare takes --{source} A B, or --{source} A... --against B...")
        a, b = a[:1], a[1:]
    for side in (a, b):
        places = [path.resolve() for path in side]
        if repeated := [path for path in side if places.count(path.resolve()) > 1]:
            raise UserError(f"{repeated[0]}: is on one side twice; give each seed once")
    systems = [Namespace(**vars(args) | {source: path}) for path in a + b]
    return systems[: len(a)], systems[len(a) :]


def tallies_on_data(systems: list[Namespace], tasks: list[ModuleType]) -> list["System"]:
    """Score each system, text by text. Its task is `table_task` or `report_task`."""
    first, task = systems[0], tasks[0]
    data = task.data_for(first)
    # Pairing needs the same examples in the same order. Runs are slow to write, so check first.
    for other, its_task in zip(systems[1:], tasks[1:], strict=True) if first.run else ():
        if its_task is not task:
            raise UserError(f"{other.run} and {first.run} are of different papers; give like runs")
        if task.data_for(other).fingerprint(first.split) != data.fingerprint(first.split):
            raise UserError(
                f"{other.run} and {first.run} have different {first.split} splits; give --data "
                "with splits of its own, or train both with one --data and --split-seed"
            )
    return task.tallies(systems, data)


def table(results: dict[str, "Difference"]) -> str:
    lines = [["", "A", "B", "A - B", "95% interval", "p"]]
    for name, (a, b, gap, interval, p) in results.items():
        cells = ["undefined" if score is None else f"{score:.2f}" for score in (a, b)]
        cells.append("" if gap is None else f"{gap:+.2f}")
        cells.append("" if interval is None else "{:+.2f} to {:+.2f}".format(*interval))
        cells.append("" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}")
        lines.append([name, *cells])
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    rows = ([name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in lines)
    return "\n".join("  ".join(row).rstrip() for row in rows)


def verdict(results: dict[str, "Difference"], texts: int, runs: tuple[int, int]) -> str:
    """One sentence on what the table shows, and on what it cannot."""
    from d2t.text_scores import holm

    if texts < FEWEST_TEXTS:
        return f"Nothing can be concluded from fewer than {FEWEST_TEXTS} texts."
    p = {name: result.p for name, result in results.items() if result.p is not None}
    held = holm(p)
    higher = [name for name in held if (results[name].difference or 0) > 0]
    lower = [name for name in held if name not in higher]
    ways = {"higher": higher, "lower": lower}
    gaps = " and ".join(f"{way} on {', '.join(names)}" for way, names in ways.items() if names)
    finding = (
        f"A is {gaps}" if gaps else "no gap is shown, though any within its interval may exist"
    )
    allowed = f"the choice of texts and for trying {len(p)} scores"
    if runs == (1, 1):
        caveat = "with one run a side, that holds for these outputs and may not for another seed"
        return f"Allowing for {allowed}, {finding}; {caveat}."
    return f"Allowing for the seeds ({runs[0]} and {runs[1]} runs), for {allowed}, {finding}."


def print_comparison(a: list["System"], b: list["System"], as_json: bool) -> None:
    """Print the comparison. With --json the verdict is a note, so that stdout holds only scores."""
    from d2t.text_scores import compare

    results = compare(a, b)
    if unknown := [name for name, result in results.items() if result.p is None]:
        log.warning("no p for %s: undefined for a run, or only one text", ", ".join(unknown))
    sentence = verdict(results, len(a[0][0].rows), (len(a), len(b)))
    if as_json:
        print(json.dumps({name: result._asdict() for name, result in results.items()}))
        log.info("%s", sentence)
    else:
        print(table(results), sentence, sep="\n\n")
