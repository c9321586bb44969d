"""Time every command as a user runs it, on one example and on thousands, cold and warm.

python -m benchmarks.command_speed TABLE_RUN REPORT_RUN [--copies 3] [--only score check]

Each runs on one core. Cold is with an empty cache. The unit is the time of `import torch`, measured
in the same run. Large inputs are the run's test split, --copies times over, so comparing two
values of --copies shows how time and memory grow. To keep it short, the cold `score` teaches its
extractor from one game.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from d2t import cli
from d2t.report_data import open_pairs
from d2t.runs import Run
from d2t.table_splits import open_splits

ROOT = Path(__file__).parent.parent


def measure(arguments: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and the peak memory in GiB where the system tells it."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "D2T_CACHE": str(folder / "cache")}
    quiet, began = subprocess.DEVNULL, time.perf_counter()
    command = [sys.executable, *arguments]
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=quiet, stderr=quiet
    ) as child:
        status, memory = child.wait() if sys.platform != "linux" else 0, float("nan")
        if sys.platform == "linux":
            _, status, usage = os.wait4(child.pid, 0)
            memory = usage.ru_maxrss / 2**20
    if status:
        raise RuntimeError(f"{' '.join(arguments)} failed")
    return time.perf_counter() - began, memory


def write_inputs(table: Run, report: Run, copies: int, folder: Path) -> tuple[int, int]:
    """Returns how many games and how many pieces of news the large inputs have."""
    files = open_splits(table.about("table")["data"]["source"]).files
    games = json.loads(files["test"][1])
    for name, some in (("one", games[:1]), ("many", games * copies)):
        (folder / name).mkdir()
        (folder / name / "test.json").write_text(json.dumps(some))
        for split in ("train", "valid"):
            (folder / name / f"{split}.json").write_text(
                json.dumps(some if split == "train" else games[:1])
            )
        (folder / name / "hyp").write_text(
            "".join(" ".join(g["summary"]) + "\n" for g in some), "utf-8"
        )
    pairs = open_pairs(report.about("report")["data"]["source"])["test"]
    for name, rows in (("one", pairs[:1]), ("many", pairs * copies)):
        with (folder / name / "pairs.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("news", "reports"), *rows])
    return len(games) * copies, len(pairs) * copies


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("report", type=Path)
    parser.add_argument("--copies", type=int, default=3)
    parser.add_argument(
        "--only", nargs="+", default=[""], help="the rows whose names hold one of these"
    )
    args = parser.parse_args()
    table, report = Run(args.table.resolve()), Run(args.report.resolve())
    # name: (the command, whether it has a large input, whether it uses the cache)
    commands = {
        "--help": ("train_table.py --help", False, False),
        "data_prep": ("data_prep.py --data {n}", True, True),
        "check": ("eval.py check --input {n}/test.json --hyp {n}/hyp", True, False),
        "score --ref": ("eval.py score --hyp {n}/hyp --ref {n}/hyp", True, False),
        "score --data": (
            "eval.py score --hyp {n}/hyp --data {n} --split test --extractor-data one",
            True,
            True,
        ),
        "generate, games": ("eval.py generate --run TABLE --input {n}/test.json", True, False),
        "generate, news": ("eval.py generate --run REPORT --input {n}/pairs.csv", True, False),
        "explain, a game": (
            "eval.py explain --run TABLE --input one/test.json --output page",
            False,
            False,
        ),
    }
    with tempfile.TemporaryDirectory() as name:
        folder, runs = Path(name), {"TABLE": str(table.folder), "REPORT": str(report.folder)}
        games, news = write_inputs(table, report, args.copies, folder)
        unit = min(measure(["-c", "import torch"], folder)[0] for _ in range(3))
        print(f"import torch: {unit:.2f} s. Many is {games} games or {news} news.")
        for label, (command, large, caches) in commands.items():
            for size in ("one", "many")[: 1 + large] if any(o in label for o in args.only) else ():
                script, *flags = (runs.get(word, word) for word in command.format(n=size).split())
                for state in ("cold", "warm") if caches else ("",):
                    seconds, memory = measure([str(ROOT / script), *flags], folder)
                    row = f"{label:22} {size:5} {state:5} {seconds:7.2f} s {seconds / unit:7.2f}x"
                    print(f"{row} {memory:5.2f} GiB", flush=True)


if __name__ == "__main__":
    main()
