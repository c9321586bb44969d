"""Coursework made from the real source. See docs/teaching.md.

list    the exercises, with their marks
make    write a student's copy of the code, with the chosen functions blanked
grade   mark such a copy; the exit status is 0 for full marks, and otherwise 1
"""

import json
import sys
from argparse import Namespace
from pathlib import Path

from d2t import cli
from d2t.exercise_list import EDITION, EXERCISES
from d2t.exercise_marking import mark_all
from d2t.exercise_source import PACKAGE, blank, reference, text_of
from d2t.files import UserError, json_object, write_atomic

SCRIPTS = ("data_prep.py", "train_table.py", "train_report.py", "eval.py")
BRIEF = """# d2t coursework

This is d2t with some functions left for you. Search for `TODO`. Each keeps its docstring and its
equations, and the top of its file names the symbols. Write the body; leave signatures and
`__init__` as they are. You may add helpers to the same file. Do them in any order: each is marked
with the right answers to all the others in place.

{listing}

A good order to read in, in `d2t/`: `li_config`, which lists the first paper's files, with
`attention`, `gat`, `pointer` and `search` beside them; `devti_config`, which lists the second's,
with `vae`, `transformer` and `crf`; and then the metrics.

Marks come from `d2t-exercises grade THIS-FOLDER`, which is part of d2t and not of this folder. Your
teacher will say whether you run it yourself. Once all are done, `python train_table.py` and
`python train_report.py` here train on your code.
"""


def listing(names: list[str]) -> str:
    rows = [("exercise", "marks", "file", "functions"), ("---",) * 4]
    for name in names:
        marks, module, functions, _ = EXERCISES[name]
        rows.append((name, str(marks), f"d2t/{module}.py", functions.replace(" ", ", ")))
    return "\n".join("| {:21} | {:5} | {:22} | {} |".format(*row) for row in rows)


def chosen(only: list[str]) -> list[str]:
    """The exercises named, in the list's order."""
    names = {name for part in only for name in part.lower().replace("_", "-").split(",") if name}
    if unknown := names - EXERCISES.keys():
        raise UserError(f"no exercise is called {min(unknown)}; `list` shows their names")
    return [name for name in EXERCISES if name in names]


def make(args: Namespace) -> None:
    folder, names = args.folder, chosen(args.only) or list(EXERCISES)
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder}: is not empty, and may hold answers; give a new folder")
    for path in PACKAGE.iterdir():
        if path.suffix in (".py", ".css", ".js") and not path.name.startswith("exercise"):
            lines = path.read_text("utf-8").splitlines()
            for name in (n for n in names if path.name == f"{EXERCISES[n].module}.py"):
                lines = blank(lines, name)
            write_atomic(folder / "d2t" / path.name, "\n".join(lines) + "\n")
    installed = PACKAGE / "scripts"
    scripts = installed if installed.is_dir() else PACKAGE.parent
    for script in SCRIPTS:
        write_atomic(folder / script, (scripts / script).read_bytes())
    write_atomic(folder / "README.md", BRIEF.format(listing=listing(names)))
    write_atomic(
        folder / "exercises.json", json.dumps({"edition": EDITION, "exercises": names}) + "\n"
    )
    print(f"Wrote {len(names)} exercises to {folder}; start with its README.md")


def set_in(folder: Path) -> list[str]:
    """The exercises that the folder lists, and any other whose functions are not ours."""
    names = chosen(list(map(str, json_object(folder / "exercises.json").get("exercises", []))))
    for name, (_, module, functions, _) in EXERCISES.items():
        path = folder / "d2t" / f"{module}.py"
        theirs = path.read_text("utf-8-sig", "replace").splitlines() if path.is_file() else []
        if any(text_of(theirs, f) != text_of(reference(module), f) for f in functions.split()):
            names.append(name)
    return chosen(names) or list(EXERCISES)


def grade(args: Namespace) -> None:
    folder = args.folder.resolve()
    if not (folder / "d2t").is_dir() or not (folder / "exercises.json").is_file():
        raise UserError(f"{args.folder}: lacks d2t/ or exercises.json; give what `make` wrote")
    if json_object(folder / "exercises.json").get("edition", 1) != EDITION:
        raise UserError(
            f"{args.folder}: was made by a version of d2t with other exercises, so right answers "
            "could fail here; mark it with that version (see docs/changelog.md)"
        )
    reasons = mark_all(chosen(args.only) or set_in(folder), folder, args.timeout)
    worth = {name: EXERCISES[name].marks for name in reasons}
    earned = {name: 0 if reasons[name] else worth[name] for name in reasons}
    total, possible = sum(earned.values()), sum(worth.values())
    if args.json:
        each = [
            {"name": n, "passed": not why, "marks": earned[n], "out_of": worth[n], "reason": why}
            for n, why in reasons.items()
        ]
        print(json.dumps({"marks": total, "out_of": possible, "exercises": each}))
    else:
        for name, reason in reasons.items():
            print(f"{name:21}  {earned[name]}/{worth[name]}  {reason or 'right'}")
        print(f"{'total':21}  {total}/{possible}")
    sys.exit(int(total < possible))


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="list|make|grade")
    commands.add_parser("list").set_defaults(command=lambda _: print(listing(list(EXERCISES))))
    for command in (make, grade):
        sub = commands.add_parser(command.__name__)
        sub.set_defaults(command=command)
        sub.add_argument("folder", type=Path, metavar="FOLDER")
        sub.add_argument(
            "--only", nargs="+", default=[], metavar="NAME", help="just these exercises"
        )
    sub.add_argument(
        "--timeout", type=float, default=5, help="seconds for an exercise (default: 5)"
    )
    sub.add_argument("--json", action="store_true", help="print one JSON object")
    args = parser.parse_args()
    args.command(args)


if __name__ == "__main__":
    main()
