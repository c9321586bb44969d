"""Time every command as a user runs it, on one example and on thousands, cold and warm.

python -m benchmarks.command_speed RUN [RUN ...] [--copies 3] [--only score check]

Each runs on one core. Cold is with an empty cache. The unit is the time of `import torch`, measured
in the same run. Large inputs are a run's test split, --copies times over, so comparing two values
of --copies shows how time and memory grow. To keep it short, the cold `score` of games teaches its
extractor from one game.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

import d2t
from d2t import cli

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


def examples_of(model: d2t.Model) -> list[dict[str, Any]]:
    """A run's test split, as the dicts that a user's file would hold."""
    if model.task.TASK == "report":
        return [{"news": pair.news, "reports": pair.report} for pair in model.data["test"]]
    if model.data.of_games:
        return json.loads(model.data.files["test"][1])
    return [t.entities[0].cells | {"text": t.references[0]} for t in model.data["test"]]


def write_inputs(examples: list[dict[str, Any]], folder: Path) -> str:
    """Save some examples as a test split, with their texts in `hyp`. Returns the file's name."""
    folder.mkdir()
    texts = (e.get("text") or e.get("reports") or " ".join(e["summary"]) for e in examples)
    (folder / "hyp").write_text("".join(text + "\n" for text in texts), "utf-8")
    if "news" in examples[0]:
        with (folder / "test.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("news", "reports"), *(e.values() for e in examples)])
        return "test.csv"
    if "text" in examples[0]:  # Equal tables would be read as one.
        examples = [example | {"serial": f"n{i}"} for i, example in enumerate(examples)]
    for split in ("train", "valid", "test"):
        (folder / f"{split}.json").write_text(
            json.dumps(examples[: 1 if split == "valid" else None])
        )
    return "test.json"


# Each command, and whether it uses the cache. Those with {n} are given both sizes of input.
COMMANDS = {
    "--help": ("train_table.py --help", False),
    "data_prep": ("data_prep.py --data {n}", True),
    "check": ("eval.py check --input {n}/{file} --hyp {n}/hyp", False),
    "score --ref": ("eval.py score --hyp {n}/hyp --ref {n}/hyp", False),
    "compare --ref": ("eval.py compare --hyp {n}/hyp {n}/hyp --ref {n}/hyp", False),
    "score --data": ("eval.py score --hyp {n}/hyp --data {n} --split test{teacher}", True),
    "generate": ("eval.py generate --run RUN --input {n}/{file}", False),
    "explain": ("eval.py explain --run RUN --input one/{file} --output page", False),
}
FOR_TABLES = ("data_prep", "score --data", "explain")  # A report's need the whole training split.


def time_run(run: Path, args: Namespace, folder: Path) -> None:
    examples = examples_of(d2t.load(run))
    file = write_inputs(examples[:1], folder / "one")
    write_inputs(examples * args.copies, folder / "many")
    teacher = " --extractor-data one" if "summary" in examples[0] else ""
    unit = min(measure(["-c", "import torch"], folder)[0] for _ in range(3))
    print(f"{run.name}. import torch: {unit:.2f} s. Many is {len(examples) * args.copies}.")
    for label, (command, caches) in COMMANDS.items():
        if not any(o in label for o in args.only) or (
            "news" in examples[0] and label in FOR_TABLES
        ):
            continue
        for size in ("one", "many")[: 1 + ("{n}" in command)]:
            script, *flags = command.format(n=size, file=file, teacher=teacher).split()
            flags = [str(run.resolve()) if flag == "RUN" else flag for flag in flags]
            for state in ("cold", "warm") if caches else ("",):
                seconds, memory = measure([str(ROOT / script), *flags], folder)
                row = f"{label:14} {size:5} {state:5} {seconds:7.2f} s {seconds / unit:7.2f}x"
                print(f"{row} {memory:5.2f} GiB", flush=True)


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--copies", type=int, default=3)
    parser.add_argument(
        "--only", nargs="+", default=[""], help="the rows whose names hold one of these"
    )
    args = parser.parse_args()
    for run in args.runs:
        with tempfile.TemporaryDirectory() as folder:
            time_run(run, args, Path(folder))


if __name__ == "__main__":
    main()
