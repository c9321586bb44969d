"""Coursework made from the real source. See docs/teaching.md.

list    the exercises, with their marks
make    write a student's copy of the code, with the chosen functions blanked
grade   mark folders or zip files; the exit status is 0 if all have full marks, and otherwise 1
"""

import ast
import json
import re
import textwrap
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from d2t import cli
from d2t.files import UserError, write_atomic

# ---- The exercises: which functions of the real source each one blanks, from easy to hard.

EDITION = 2  # raised whenever an answer to an earlier handout would no longer fit the source


class Exercise(NamedTuple):
    """Some functions of one module, for a student to write."""

    marks: int  # 1 is easy, 3 is hard
    module: str
    functions: str  # several, where one would give another away
    hint: str
    calls: str = ""  # the exercises whose answers this one's answer calls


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
        calls="masked-softmax",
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
        calls="masked-softmax additive-attention",
    ),
    "fusion-gate": Exercise(
        2, "li_encoder", "FusionGate.forward",
        "r^gen = tanh(self.general([r^col; r^row])). It is the query, and the two views are keys.",
        calls="additive-attention",
    ),
    "entity-init": Exercise(
        2, "li_encoder", "EntityInit.forward",
        "e^gen is the mean of the records that are present. It is the query of self.score.",
        calls="masked-softmax additive-attention",
    ),
    "gated-gat": Exercise(
        2, "gat", "GatedGAT.forward",
        "The nodes are both the queries and the keys. self.gate is only the matrix W.",
    ),
    "dual-attention": Exercise(
        2, "li_decoder", "DualAttention.normalise",
        "Two softmaxes, over different axes and with different masks. Use masked_log_softmax.",
        calls="masked-softmax",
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
        calls="dld",
    ),
    "devti-loss": Exercise(
        2, "devti_model", "DeVTI.objective",
        "Use gaussian_kl, bernoulli_kl and F.binary_cross_entropy_with_logits.",
        calls="gaussian-kl bernoulli-kl",
    ),
    "cider": Exercise(
        3, "cider", "tf_idf clipped_cosine corpus_cider",
        "Take one n at a time, with document_frequencies. A sample is (hypothesis, references).",
    ),
    "pointer-network": Exercise(
        3, "pointer", "PointerNetwork.forward PointerNetwork.predict",
        "The first input is self.start. To step the LSTM by hand, use lstm_step.",
        calls="masked-softmax additive-attention",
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

# A fast twin is a second answer to an exercise. In a student's copy it calls the student's own.
TWINS = {
    "bleu": {
        "fast_clipped_matches": "[[clipped_matches(*each, n) for n in ORDERS] for each in corpus]"
    },
    "rouge-l": {"fast_lcs_length": "lcs_length(a, b)"},
}


def chosen(only: Iterable[str]) -> list[str]:
    """The exercises named, in the list's order."""
    names = {name for part in only for name in part.lower().replace("_", "-").split(",") if name}
    if unknown := names - EXERCISES.keys() - {"all"}:
        raise UserError(f"no exercise is called {min(unknown)}; `list` shows their names")
    return [name for name in EXERCISES if names & {name, "all"}]


def exercises_in(module: str) -> list[str]:
    return [name for name, exercise in EXERCISES.items() if exercise.module == module]


# ---- Editing source text: blanking a function for a student, and putting ours back for marking.

PACKAGE = Path(__file__).parent


def reference(module: str) -> list[str]:
    return (PACKAGE / f"{module}.py").read_text("utf-8").splitlines()


def margin(line: str) -> str:
    return line.removesuffix(line.lstrip())


def locate(lines: list[str], function: str) -> slice | None:
    """The lines of "name" or "Class.name". Found by indentation, so the file need not parse."""
    start, stop = 0, len(lines)
    for depth, name in enumerate(function.split(".")):
        header = re.compile((r"\s+" if depth else "") + rf"(?:def|class) {name}\b")
        # Of two definitions, Python keeps the later.
        start = max((i for i in range(start, stop) if header.match(lines[i])), default=stop)
        if start == stop:
            return None
        indent = len(margin(lines[start]))
        outside = re.compile(rf"\s{{0,{indent}}}[^\s#)]")
        stop = next((i for i in range(start + 1, stop) if outside.match(lines[i])), stop)
    while not lines[stop - 1].strip() or lines[stop - 1].lstrip().startswith("#"):
        stop -= 1  # what follows the last statement belongs to the next function
    return slice(start, stop)


def text_of(lines: list[str], function: str) -> list[str] | None:
    place = locate(lines, function)
    return lines[place] if place else None


def split_function(lines: list[str], function: str) -> tuple[list[str], list[str]]:
    """One of our functions, as the lines up to the end of its docstring, and the rest."""
    text = text_of(lines, function)
    assert text, f"{function} is no longer in its module"
    definition = ast.parse(textwrap.dedent("\n".join(text))).body[0]
    assert isinstance(definition, ast.FunctionDef)
    head = definition.body[0] if ast.get_docstring(definition) else definition.returns
    assert head
    return text[: head.end_lineno], text[head.end_lineno :]


def rewrite(lines: list[str], module: str, function: str, body: list[str] | None) -> list[str]:
    """The lines with our function in place of theirs. A `body` replaces that of ours."""
    if not (place := locate(lines, function)):
        return lines
    head, ours = split_function(reference(module), function)
    new = ours if body is None else [margin(head[0]) + "    " + line for line in body]
    # A student's editor may have indented the class in its own way.
    text = textwrap.indent(textwrap.dedent("\n".join(head + new)), margin(lines[place.start]))
    return lines[: place.start] + text.split("\n") + lines[place.stop :]


def without_twins(lines: list[str], name: str) -> list[str]:
    for twin, value in TWINS.get(name, {}).items():
        body = ["# In coursework this is the plain version, so that the scores come from yours."]
        lines = rewrite(lines, EXERCISES[name].module, twin, [*body, f"return {value}"])
    return lines


def blank(lines: list[str], name: str) -> list[str]:
    """The module with one exercise's bodies removed. Docstrings and equations stay."""
    exercise = EXERCISES[name]
    hint = exercise.hint
    for function in exercise.functions.split():
        _, old = split_function(lines, function)
        comments = re.findall(r"(?:^ *#.*\n)+", "\n".join(old), re.MULTILINE)
        equations = "".join(c for c in comments if re.search(r"[Ee]q\. | = |Departure", c))
        body = [line.strip() for line in equations.splitlines()]
        body += [f"# {line}" for line in textwrap.wrap(f"TODO ({name}): {hint}", 90)]
        body.append(f'raise NotImplementedError("{name}")')
        lines = rewrite(lines, exercise.module, function, body)
        hint = "The same exercise goes on here."
    return without_twins(lines, name)


def withhold(lines: list[str], name: str) -> list[str]:
    """The module without the answer to an exercise that is not set, but may be next week."""
    body = [f'raise NotImplementedError("{name} is not part of this coursework")']
    for function in EXERCISES[name].functions.split():
        lines = rewrite(lines, EXERCISES[name].module, function, body)
    return without_twins(lines, name)


def restore(lines: list[str], name: str) -> list[str]:
    """A student's module with our answer to this exercise in place of theirs."""
    for function in EXERCISES[name].functions.split():
        lines = rewrite(lines, EXERCISES[name].module, function, None)
    return lines


# ---- The handout

ROOT = PACKAGE / "scripts" if (PACKAGE / "scripts").is_dir() else PACKAGE.parent  # if installed
COPIED = ("data_prep.py", "train_table.py", "train_report.py", "eval.py", "requirements.txt")
HANDOUT_SEED = 1
MANIFEST = "exercises.json"
# Each file to be edited starts with this, so that it can be handed in without the rest.
HEADER = "# Keep this line. d2t coursework, edition {edition}: {names}"
BRIEF = """# d2t coursework

This is d2t with some functions left for you. Search for `TODO`. Each keeps its docstring and its
equations, and the top of its file names the symbols. Write the body; leave signatures and
`__init__` as they are. You may add helpers to the same file.

{listing}

This folder holds {held}.

## Check your work

With Python 3.11 or later, in this folder:

```
python -m pip install -r requirements.txt
python -m pytest
python -m pytest -k {first}
```

A failure names the first situation in [exercise_cases.py](d2t/exercise_cases.py) that went wrong.
An answer that calls another of your answers is skipped until that one is right. Your marks come
from the same situations with other inputs, and there each answer is tried with the right answers to
all the others in place.

## See it work

```
python demo.py {first}
```

That trains a small model around your answer in a few seconds, and prints what it learned.
{models}

## Hand in

Zip this folder, or only the files that you edited. Keep their names and their first lines.

## Reading

There are guides to [Li et al.](docs/table-model.md) and to [Yan and Zhu](docs/report-model.md), and
pages on the [metrics](docs/metrics.md) and on [using the parts alone](docs/parts.md). In `d2t/`,
start at `li_config` or `devti_config`, which list each paper's files.
"""
WHOLE = "Once all are done, `python train_table.py` and `python train_report.py` run on your code."
PARTIAL = "The training scripts also need functions that are not part of this coursework."
TESTS = '''"""Compare each answer with the stored results of the real code."""

import json
from pathlib import Path

import pytest

from d2t.exercise_cases import NOT_ATTEMPTED, check

HERE = Path(__file__).parent
TASKS = json.loads((HERE / "expected.json").read_text("utf-8"))


def fault_in(name):
    task = TASKS[name]
    file = HERE.parent / task["file"]
    source = file.read_text("utf-8-sig")
    return check(name, task["functions"], str(file), source, task["seed"], task["results"])


@pytest.mark.parametrize("name", TASKS)
def test_exercise(name):
    fault = fault_in(name)
    if fault and fault != NOT_ATTEMPTED:
        for other in TASKS[name]["calls"]:
            if fault_in(other):
                pytest.skip(f"{name} calls {other}; get that right first")
    if fault:
        pytest.fail(fault, pytrace=False)
'''


def listing(names: list[str]) -> str:
    rows = [("exercise", "marks", "file", "functions"), ("---",) * 4]
    for name in names:
        marks, module, functions, *_ = EXERCISES[name]
        rows.append((name, str(marks), f"d2t/{module}.py", functions.replace(" ", ", ")))
    return "\n".join("| {:21} | {:5} | {:22} | {} |".format(*row) for row in rows)


def handout_module(module: str, names: list[str], given: list[str]) -> str:
    lines = reference(module)
    for name in exercises_in(module):
        if name not in given:
            lines = blank(lines, name) if name in names else withhold(lines, name)
    if set(names) & set(exercises_in(module)):
        lines = [HEADER.format(edition=EDITION, names=" ".join(names)), *lines]
    return "\n".join(lines) + "\n"


def stored_results(names: list[str]) -> str:
    """What the handout's tests need to know about each exercise, as JSON."""
    from d2t.exercise_cases import expected_results  # `list` should not wait for torch.

    tasks = {
        name: {
            "file": f"d2t/{EXERCISES[name].module}.py",
            "functions": EXERCISES[name].functions.split(),
            "calls": [other for other in EXERCISES[name].calls.split() if other in names],
            "seed": HANDOUT_SEED,
            "results": expected_results(name, HANDOUT_SEED),
        }
        for name in names
    }
    return json.dumps(tasks)


def handout_pages(files: Iterable[str]) -> dict[str, str]:
    """The docs, less the teacher's page. A link to what the handout lacks becomes plain text."""
    pages = [page for page in (ROOT / "docs").glob("*.md") if page.name != "teaching.md"]
    targets = {"", *(page.name for page in pages), *(f"../{file}" for file in files)}

    def relink(link: re.Match[str]) -> str:
        return link[0] if link[2] in targets else link[1]

    links = re.compile(r"!?\[([^\[\]]*)\]\((?!https?:)([^)#]*)[^)]*\)")
    return {f"docs/{page.name}": links.sub(relink, page.read_text("utf-8")) for page in pages}


def make(args: Namespace) -> None:
    folder, extra = args.folder, chosen(args.give)
    names = chosen(args.only) or [name for name in EXERCISES if name not in extra]
    if not names:
        raise UserError("--give leaves nothing to do; name the exercises to set with --only")
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder}: is not empty, and may hold answers; give a new folder")
    called = [other for name in names + extra for other in EXERCISES[name].calls.split()]
    given = [name for name in chosen(called + extra) if name not in names]
    held = f"the answers to {', '.join(given)}" if given else "no answers"

    modules = [path.stem for path in PACKAGE.glob("*.py") if not path.stem.startswith("exercise")]
    modules.append("exercise_cases")
    files = {f"d2t/{module}.py": handout_module(module, names, given) for module in modules}
    files |= {name: (ROOT / name).read_text("utf-8") for name in COPIED}
    files |= handout_pages(files)
    files["demo.py"] = (PACKAGE / "exercise_demos.py").read_text("utf-8")
    files["pytest.ini"] = "[pytest]\ntestpaths = tests\npythonpath = .\naddopts = -ra\n"
    files["tests/test_coursework.py"] = TESTS
    files["tests/expected.json"] = stored_results(names)
    files["README.md"] = BRIEF.format(
        listing=listing(names),
        held=held,
        first=names[0],
        models=WHOLE if len(names + given) == len(EXERCISES) else PARTIAL,
    )
    files[MANIFEST] = json.dumps({"edition": EDITION, "exercises": names, "given": given}) + "\n"
    for name, text in files.items():
        write_atomic(folder / name, text)
    print(f"Wrote {folder}, with {len(names)} to do; start with its README.md. It holds {held}.")


@cli.command
def main() -> None:
    from d2t.exercise_grading import grade  # That module needs the list above.

    parser = cli.Parser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="list|make|grade")
    commands.add_parser("list").set_defaults(command=lambda _: print(listing(list(EXERCISES))))
    making, grading = commands.add_parser("make"), commands.add_parser("grade")
    for sub, command in (making, make), (grading, grade):
        sub.set_defaults(command=command)
        sub.add_argument("--only", nargs="+", default=[], metavar="NAME", help="these exercises")

    making.add_argument("folder", type=Path, metavar="FOLDER")
    making.add_argument(
        "--give", nargs="+", default=[], metavar="NAME", help="include these answers too, or all"
    )
    grading.add_argument("paths", type=Path, nargs="+", metavar="FOLDER|ZIP", help="one a student")
    grading.add_argument(
        "--timeout", type=float, default=5, help="seconds for an exercise (default: 5)"
    )
    grading.add_argument("--jobs", type=int, default=2, help="submissions at once (default: 2)")
    grading.add_argument("--json", action="store_true", help="print one JSON object a student")
    grading.add_argument("--csv", type=Path, metavar="FILE", help="write a gradebook")
    grading.add_argument("--gradescope", type=Path, metavar="FILE", help="write its results.json")
    args = parser.parse_args()
    args.command(args)


if __name__ == "__main__":
    main()
