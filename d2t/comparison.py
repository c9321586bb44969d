"""The `compare` command: its two sides, its table and its verdict. `bootstrap` has the method."""

# numpy is imported only when the command runs, so that the other commands do not wait for it.

import json
import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from d2t.files import UserError

if TYPE_CHECKING:
    from d2t.bootstrap import Difference, System

log = logging.getLogger(__name__)

FEWEST_TEXTS = 20  # Draws from fewer than this vary too little, and p comes out too small.


def add_arguments(sub: ArgumentParser) -> None:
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
    """Score each system, text by text. Its task is `table_scores` or `report_scores`."""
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
    from d2t.bootstrap import holm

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


def report(a: list["System"], b: list["System"], as_json: bool) -> None:
    """Print the comparison. With --json the verdict is a note, so that stdout holds only scores."""
    from d2t.bootstrap import compare

    results = compare(a, b)
    if unknown := [name for name, result in results.items() if result.p is None]:
        log.warning("no p for %s: undefined for a run, or only one text", ", ".join(unknown))
    sentence = verdict(results, len(a[0][0].rows), (len(a), len(b)))
    if as_json:
        print(json.dumps({name: result._asdict() for name, result in results.items()}))
        log.info("%s", sentence)
    else:
        print(table(results), sentence, sep="\n\n")
