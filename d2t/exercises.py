"""Coursework made from the real source. See docs/teaching.md.

list    the exercises, with their marks
make    write a student's copy of the code, with the chosen functions blanked
grade   mark such a copy; the exit status is 0 for full marks, and otherwise 1
"""

import ast
import importlib
import json
import logging
import math
import multiprocessing
import os
import re
import sys
import textwrap
import traceback
from argparse import Namespace
from collections.abc import Iterable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from d2t import cli
from d2t.files import UserError, json_object, read_lines, write_atomic

# ---- The exercises: which functions of the real source each one blanks, from easy to hard.

EDITION = 2  # raised whenever an answer to an earlier handout would no longer fit the source


class Exercise(NamedTuple):
    """Some functions of one module, for a student to write."""

    marks: int  # 1 is easy, 3 is hard
    module: str
    functions: str  # several, where one would give another away
    hint: str


EXERCISES = {
    "masked-softmax": Exercise(
        1, "attention", "masked_softmax masked_log_softmax",
        "Set the masked scores to MASK_VALUE before normalising. The mask may be broadcast.",
    ),
    "additive-attention": Exercise(
        1, "attention", "AdditiveScore.forward",
        "Project the queries and the keys, then let broadcasting form every pair.",
    ),
    "dot-product-attention": Exercise(
        1, "attention", "attention_weights",
        "There may be any number of leading axes. Use masked_softmax.",
    ),
    "reparameterisation": Exercise(
        1, "vae", "Gaussian.sample",
        "Draw the noise only if none is given. Mind what the second field holds.",
    ),
    "gaussian-kl": Exercise(
        1, "vae", "gaussian_kl",
        "Return a value for each feature; the caller sums them.",
    ),
    "dld": Exercise(
        1, "dld", "distance",
        "Fill a table whose entry [i][j] is the distance from a[:i] to b[:j].",
    ),
    "bernoulli-kl": Exercise(
        2, "vae", "bernoulli_kl",
        "The arguments are log-odds, and may be so large that sigmoid gives exactly 1.",
    ),
    "record-attention": Exercise(
        2, "li_encoder", "RecordAttention.forward",
        "A record does not attend to itself: see without_self.",
    ),
    "fusion-gate": Exercise(
        2, "li_encoder", "FusionGate.forward",
        "r^gen = tanh(self.general([r^col; r^row])). It is the query, and the two views are keys.",
    ),
    "entity-init": Exercise(
        2, "li_encoder", "EntityInit.forward",
        "e^gen is the mean of the records that are present. It is the query of self.score.",
    ),
    "gated-gat": Exercise(
        2, "gat", "GatedGAT.forward",
        "The nodes are both the queries and the keys. self.gate is only the matrix W.",
    ),
    "dual-attention": Exercise(
        2, "li_decoder", "DualAttention.normalise",
        "Two softmaxes, over different axes and with different masks. Use masked_log_softmax.",
    ),
    "bleu": Exercise(
        2, "bleu", "clipped_matches counts from_counts",
        "Count the n-grams with ngrams and Counter.",
    ),
    "rouge-l": Exercise(
        2, "rouge", "lcs_length f_measure",
        "Fill a table whose entry [i][j] is the answer for a[:i] and b[:j].",
    ),
    "cs-co": Exercise(
        2, "table_facts", "fact_scores",
        "Use distinct, same, confirmed, percent and dld.similarity. Return FACT_SCORES as keys.",
    ),
    "devti-loss": Exercise(
        2, "devti_model", "DeVTI.objective",
        "Use gaussian_kl, bernoulli_kl and F.binary_cross_entropy_with_logits.",
    ),
    "cider": Exercise(
        3, "cider", "tf_idf clipped_cosine corpus_cider",
        "Take one n at a time, with document_frequencies. A sample is (hypothesis, references).",
    ),
    "pointer-network": Exercise(
        3, "pointer", "PointerNetwork.forward PointerNetwork.predict",
        "The first input is self.start. To step the LSTM by hand, use lstm_step.",
    ),
    "copy-loss": Exercise(
        3, "li_decoder", "Decoder.log_probs Decoder.loss Decoder.copy_loss",
        "Read the comment above cell_of, and use the three small methods under it.",
    ),
    "crf": Exercise(
        3, "crf", "CRF.log_likelihood CRF.viterbi",
        "Carry a score for each tag along the sequence, and leave it unchanged over padding.",
    ),
    "beam-search": Exercise(
        3, "search", "beam_search",
        "Use select to make the state follow its beams. Call every rule at every step.",
    ),
}  # fmt: skip


# ---- Editing source text: blanking a function for a student, and putting ours back for marking.

PACKAGE = Path(__file__).parent


def reference(module: str) -> list[str]:
    return (PACKAGE / f"{module}.py").read_text("utf-8").splitlines()


def locate(lines: list[str], function: str) -> slice | None:
    """The lines of "name" or "Class.name". Found by indentation, so the file need not parse."""
    start, stop = 0, len(lines)
    for depth, name in enumerate(function.split(".")):
        header = re.compile((r"\s+" if depth else "") + rf"(?:def|class) {name}\b")
        start = next((i for i in range(start, stop) if header.match(lines[i])), stop)
        if start == stop:
            return None
        indent = len(lines[start]) - len(lines[start].lstrip())
        outside = re.compile(rf"\s{{0,{indent}}}[^\s#)]")
        stop = next((i for i in range(start + 1, stop) if outside.match(lines[i])), stop)
    while not lines[stop - 1].strip() or lines[stop - 1].lstrip().startswith("#"):
        stop -= 1  # what follows the last statement belongs to the next function
    return slice(start, stop)


def text_of(lines: list[str], function: str) -> list[str] | None:
    place = locate(lines, function)
    return lines[place] if place else None


def blank(lines: list[str], name: str) -> list[str]:
    """The module with one exercise's bodies removed. Docstrings and equations stay."""
    lines = lines.copy()
    hint = EXERCISES[name].hint
    for function in EXERCISES[name].functions.split():
        place = locate(lines, function)
        assert place, f"{function} is no longer in its module"
        old = lines[place]
        definition = ast.parse(textwrap.dedent("\n".join(old))).body[0]
        assert isinstance(definition, ast.FunctionDef)
        head = definition.body[0] if ast.get_docstring(definition) else definition.returns
        assert head and head.end_lineno
        indent = " " * (len(old[0]) - len(old[0].lstrip()) + 4)

        comments = re.findall(r"(?:^ *#.*\n)+", "\n".join(old[head.end_lineno :]), re.MULTILINE)
        equations = "".join(c for c in comments if re.search(r"[Ee]q\. | = |Departure", c))
        todo = textwrap.wrap(f"TODO ({name}): {hint}", 98 - len(indent))
        hint = "The same exercise goes on here."
        body = [line.strip() for line in equations.splitlines()] + [f"# {line}" for line in todo]
        body.append(f'raise NotImplementedError("{name}")')
        lines[place] = old[: head.end_lineno] + [indent + line for line in body]
    return lines


def restore(lines: list[str], names: Iterable[str]) -> list[str]:
    """A student's module with our answers to these exercises in place of theirs."""
    lines = lines.copy()
    for exercise in map(EXERCISES.__getitem__, names):
        for function in exercise.functions.split():
            if place := locate(lines, function):
                lines[place] = text_of(reference(exercise.module), function) or []
    return lines


# ---- Marking answers, in a worker process that can be killed if one never returns.
#
# This guards against accidents. It is no sandbox: an answer runs with the marker's permissions.


def difference(theirs: Any, ours: Any, what: str = "the result") -> str:
    """How a student's result differs from the real one, or "" if it does not."""
    if hasattr(ours, "shape") and hasattr(theirs, "shape") and theirs.shape != ours.shape:
        return f"{what} has shape {tuple(theirs.shape)}, not {tuple(ours.shape)}"
    theirs, ours = (x.tolist() if hasattr(x, "tolist") else x for x in (theirs, ours))
    if isinstance(ours, dict) and isinstance(theirs, dict):
        parts = [(theirs.get(key), value, key) for key, value in ours.items()]
    elif isinstance(ours, list) and isinstance(theirs, list | tuple) and len(ours) == len(theirs):
        parts = [(a, b, f"{what}[{i}]") for i, (a, b) in enumerate(zip(theirs, ours, strict=True))]
    elif isinstance(ours, float) and isinstance(theirs, int | float):
        close = math.isclose(theirs, ours, rel_tol=1e-3, abs_tol=1e-4)
        return "" if close else f"{what} is {theirs:.5g}, not {ours:.5g}"
    elif theirs is None and ours is not None:
        return f"{what} is missing or None, not {ours!r:.30}"
    else:
        return "" if theirs == ours else f"{what} is {theirs!r:.60}, not {ours!r:.60}"
    return next(filter(None, (difference(*part) for part in parts)), "")


def mark(name: str, folder: Path) -> str:
    """What is wrong with one answer, or "" if nothing is."""
    import torch  # only the worker waits for torch

    from d2t.exercise_cases import situations

    def results() -> Iterator[Any]:
        for _, run in situations(name):
            torch.manual_seed(0)
            yield run()

    expected, exercise = list(results()), EXERCISES[name]
    module, path = (
        importlib.import_module(f"d2t.{exercise.module}"),
        folder / "d2t" / f"{exercise.module}.py",
    )
    # The student's file takes the place of that one module, with our answers to its other
    # exercises. Everything that it imports is ours, so no answer depends on another.
    others = [n for n, e in EXERCISES.items() if e.module == exercise.module and n != name]
    lines, when = list[str](), "the file is read"
    try:
        lines = restore(read_lines(path), others)
        code = compile("\n".join(lines), str(path), "exec")
        for function in exercise.functions.split():  # or a deleted answer would leave ours standing
            vars(module).pop(function.partition(".")[0], None)
        exec(code, vars(module))
        answers = results()
        for (when, _), ours in zip(situations(name), expected, strict=True):
            if wrong := difference(next(answers), ours):
                return f"when {when}, {wrong}"
        return ""
    except NotImplementedError:
        return "not attempted"
    except UserError as error:
        return str(error)
    except BaseException as error:  # even sys.exit()
        inside = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        number = error.lineno if isinstance(error, SyntaxError) else inside[-1] if inside else None
        at = f" at `{lines[number - 1].strip()}`" if number and number <= len(lines) else ""
        said = getattr(error, "msg", None) or str(error).partition("\n")[0]
        return f"when {when}, {type(error).__name__}{at}: {said:.200}"
    finally:
        importlib.reload(module)


def work(names: list[str], folder: Path, pipe: Connection) -> None:
    os.dup2(2, 1)  # what an answer prints must not mix with the marks
    logging.disable()
    importlib.import_module("torch").set_num_threads(1)
    importlib.import_module("d2t.exercise_cases")
    pipe.send("ready")
    for name in names:
        pipe.send(mark(name, folder))


def mark_all(names: list[str], folder: Path, seconds: float) -> dict[str, str]:
    """What is wrong with each answer. After one that hangs or crashes, a new worker goes on."""
    context, reasons = multiprocessing.get_context("spawn"), dict[str, str]()
    while left := names[len(reasons) :]:
        pipe, their_end = context.Pipe(duplex=False)
        worker = context.Process(target=work, args=(left, folder, their_end), daemon=True)
        worker.start()
        their_end.close()
        try:
            pipe.recv()
            for name in left:
                if not pipe.poll(seconds):
                    reasons[name] = f"no answer after {seconds:g} seconds; does a loop never end?"
                    break
                try:
                    reasons[name] = pipe.recv()
                except EOFError:
                    reasons[name] = "it made Python exit or crash"
                    break
        finally:
            worker.kill()
            worker.join()
    return reasons


# ---- The commands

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
        if path.suffix == ".py" and not path.name.startswith("exercise"):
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
