"""Train and score every row of a table, and print it as Markdown.

python -m benchmarks.experiments li-3 li-7
python -m benchmarks.experiments yan-2 --reports news_reports.csv
python -m benchmarks.experiments mine.toml

Scores are on validation data, except in li-1. A file of your own rows is like this one:

    like = "li-3"    # the table whose script, budget and columns it takes
    seeds = 3        # optional, as are budget = "--epochs 1" and columns = "co bleu_4"
    [rows]           # each row's name and training flags; the first is the baseline
    plain = ""
    "three layers" = "--gat-layers 3"

Each run has one core, and --jobs of them go at once. Stop it whenever you like: the same
command skips the runs that are scored, and resumes those that were cut short.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from statistics import mean, stdev

from benchmarks.experiment_tables import TABLES, Row, Table
from d2t import cli
from d2t.files import UserError, json_object, read_text, write_atomic
from d2t.text_scores import Scores

ROOT = Path(__file__).parent.parent
KEYS = {"like": str, "seeds": int, "budget": str, "columns": str, "rows": dict}  # of a user's file


def read_table(name: str) -> Table:
    """One of TABLES, or the rows of a user's file."""
    if name in TABLES:
        return TABLES[name]
    if not Path(name).is_file():
        raise UserError(f"{name}: no such table or file; give a TOML file or {', '.join(TABLES)}")
    try:
        own = tomllib.loads(read_text(Path(name)))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{name}: not valid TOML ({error}); --help has an example") from None
    for key, value in own.items():
        if type(value) is not KEYS.get(key):
            raise UserError(f"{name}: {key} is unknown or of the wrong type; --help has an example")
    if own.get("like") not in TABLES:
        raise UserError(f'{name}: needs like = "TABLE" at its top, one of {", ".join(TABLES)}')
    if not own.get("rows") or own.setdefault("seeds", 1) < 1:
        raise UserError(f"{name}: needs a line under [rows], and a seed; --help has an example")
    rows = [Row(row, flags, seeds=own["seeds"]) for row, flags in own["rows"].items()]
    for row in rows:
        if not isinstance(row.flags, str) or row.flags.strip()[:2] not in ("", "--"):
            raise UserError(f'{name}: row {row.name} needs flags in quotes, such as "--width 64"')
    like = TABLES[own["like"]]
    return Table(
        like.script, own.get("budget", like.budget), own.get("columns", like.columns), rows
    )


def call(script: str, *args: object) -> str:
    command = [sys.executable, str(ROOT / script), *map(str, args)]
    one_core = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=one_core, check=False)
    if done.returncode:
        raise UserError(f"{' '.join(command[1:])} failed: {done.stderr.strip().splitlines()[-1:]}")
    return done.stdout


def training_flags(table: Table, row: Row, seed: int) -> list[str]:
    return f"{table.budget} {row.flags} --seed {seed}".split()


def data_of(table: Table, args: Namespace) -> str:
    return str(args.games if table.script == "train_table.py" else args.reports)


def name_of(table: Table, row: Row, seed: int, args: Namespace) -> str:
    """What a run's scores are filed under. Rows with the same flags share their runs."""
    name = " ".join([Path(data_of(table, args)).stem, *training_flags(table, row, seed)])
    return f"{name}; {row.decoding}" if row.decoding else name


def folder_of(table: Table, row: Row, seed: int, args: Namespace) -> Path:
    """Rows that differ only in their decoding share a run."""
    return args.out / re.sub(r"\W+", "-", name_of(table, row._replace(decoding=""), seed, args))


def compare_commands(table: Table, args: Namespace) -> list[str]:
    """For each row after the first, the command that tells whether it differs from the first."""
    first, *others = (
        shlex.join(str(folder_of(table, row, seed, args)) for seed in range(row.seeds))
        for row in table.rows
    )
    return [f"python eval.py compare --run {runs} --against {first}" for runs in others]


def measure(table: Table, row: Row, seed: int, args: Namespace) -> Scores:
    data = "--data", data_of(table, args)
    run = folder_of(table, row, seed, args)
    if not (run / "scores.json").exists():
        call(table.script, *data, *training_flags(table, row, seed), "--out", run, "--resume")
    scores: Scores = json_object(run / "scores.json")["valid"]
    if row.decoding:
        scores |= json.loads(
            call("eval.py", "score", "--json", "--run", run, *row.decoding.split())
        )
    elif (run / "valid.txt").exists():  # training wrote the summaries, but did not read their facts
        scores |= json.loads(call("eval.py", "score", "--json", "--hyp", run / "valid.txt", *data))
    return scores


def markdown(table: Table, results: dict[str, Scores], args: Namespace) -> str:
    """With several seeds, the mean and standard deviation. The paper's figure is in brackets."""
    columns = table.columns.split()
    lines = [["", *columns], ["---"] * (1 + len(columns))]
    for row in table.rows:
        runs = [results.get(name_of(table, row, seed, args), {}) for seed in range(row.seeds)]
        cells = [row.name]
        for column, paper in zip(columns, row.paper.split() or "-" * len(columns), strict=True):
            values = [run[column] for run in runs if run.get(column) is not None]
            cell = f"{mean(values):.2f}" if len(values) == row.seeds else "not run"
            cell += f" ± {stdev(values):.2f}" if len(values) == row.seeds > 1 else ""
            cells.append(cell if paper == "-" else f"{cell} ({paper})")
        lines.append(cells)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    parser.add_argument("tables", nargs="+", help=f"{', '.join(TABLES)}, or a file of rows")
    parser.add_argument("--games", default="rotowire", help="the data for Li et al.'s tables")
    parser.add_argument("--reports", default="news-reports", help="and for Yan & Zhu's")
    parser.add_argument("--out", type=Path, default=Path("runs/experiments"), help="for the runs")
    parser.add_argument("--results", type=Path, help="default: results.json among the runs")
    parser.add_argument("--jobs", type=int, default=2, help="0 only prints what is scored so far")
    args = parser.parse_args()
    path, tables = args.results or args.out / "results.json", list(map(read_table, args.tables))
    args.out.mkdir(parents=True, exist_ok=True)
    results = json_object(path) if path.exists() else {}

    jobs = [(t, row, seed, args) for t in tables for row in t.rows for seed in range(row.seeds)]
    for decoding in (False, True) if args.jobs > 0 else ():  # these need another row's finished run
        due = {name_of(*job): job for job in jobs if bool(job[1].decoding) == decoding}
        pool = ThreadPoolExecutor(args.jobs)
        running = {pool.submit(measure, *due[name]): name for name in due if name not in results}
        try:
            for future in as_completed(running):
                results[running[future]] = future.result()
                lines = (f"{json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(results.items()))
                write_atomic(path, "{\n" + ",\n".join(lines) + "\n}\n")
                print("scored", running[future], file=sys.stderr)
        finally:
            pool.shutdown(cancel_futures=True)
    print(*(markdown(table, results, args) for table in tables), sep="\n\n")
    for name, table in zip(args.tables, tables, strict=True):
        for command in compare_commands(table, args) if name not in TABLES else ():
            print(command, file=sys.stderr)


if __name__ == "__main__":
    main()
