"""Coursework made from the real source. See docs/teaching.md.

list    the exercises, with their marks
make    write a student's copy of the code, with the chosen functions blanked
grade   mark folders or zip files; the exit status is 0 if all have full marks, and otherwise 1
"""

import ast
import contextlib
import csv
import io
import json
import multiprocessing
import os
import re
import sys
import tempfile
import textwrap
import zipfile
import zlib
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path, PurePosixPath
from types import FrameType
from typing import IO, Any, NamedTuple

from tqdm import tqdm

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
    files["demo.py"] = (ROOT / "docs" / "demo.py").read_text("utf-8")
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


# ---- Marking a class: read each submission, try its answers in a process of its own, and report.
#
# This guards against accidents. It is no sandbox: an answer runs with the marker's permissions.

# ---- Reading a submission. Only the files with exercises are read, and nothing is unpacked.

MAX_FILE = 2**20  # bytes; fifty times the largest file that a student edits
MAX_FILES = 100  # with the names below; a handout has 15
WANTED = {MANIFEST, *(f"{exercise.module}.py" for exercise in EXERCISES.values())}
HEADER_LINE = re.compile(HEADER.format(edition=r"(\d+)", names=r"([\w -]+)"))
BLANK = re.compile(r'NotImplementedError\("([\w-]+)"\)')
# zipfile has no one error for a file that is damaged or encrypted.
UNREADABLE = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


class Submission(NamedTuple):
    """What one student handed in."""

    modules: dict[str, list[str]]  # the lines of each file that has exercises
    listed: list[str]  # the exercises that its handout set; empty if it does not say
    problem: str = ""  # why it cannot be marked


def is_junk(folder: str) -> bool:
    """Whether a tool made this folder: it may hold stale copies, or an installed d2t."""
    return folder.startswith(".") or folder in ("__MACOSX", "site-packages")


def files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not is_junk(name)]
        yield from filter(Path.is_file, (Path(parent, name) for name in names))


def members(path: Path) -> Iterator[tuple[PurePosixPath, Callable[[], IO[Any]]]]:
    """The place of each wanted file in a folder or a zip file, and a way to open it."""
    if path.is_dir():
        files = list(files_under(path))
        wanted = [file for file in files if file.name in WANTED]
        for file in wanted:
            yield PurePosixPath(file.relative_to(path).as_posix()), partial(file.open, "rb")
        if not wanted:  # A course's website often puts each student's zip file in a folder.
            for file in files:
                if file.suffix.lower() == ".zip" and not file.name.startswith("."):
                    outer = PurePosixPath(file.relative_to(path).as_posix())
                    yield from ((outer / place, opener) for place, opener in members(file))
        return
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            place = PurePosixPath(entry.filename.replace("\\", "/"))  # as some Windows tools write
            if place.name in WANTED and not any(map(is_junk, place.parent.parts)):
                # With other methods, zipfile unpacks without limit however little is asked for.
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise UserError(f"{place} is compressed in a rare way; zip it with Deflate")
                yield place, partial(archive.open, entry)


def read_files(path: Path) -> dict[PurePosixPath, str]:
    texts = {}
    for count, (place, opener) in enumerate(members(path)):
        with opener() as file:
            data = file.read(MAX_FILE + 1)
        if len(data) > MAX_FILE:
            raise UserError(f"{place} is over the limit of {MAX_FILE >> 20} MiB; shorten it")
        if count == MAX_FILES:
            raise UserError(f"holds over {MAX_FILES} coursework files; give one student's work")
        # A stray byte in a comment should cost no marks, so it is replaced and not refused.
        text = data.decode(json.detect_encoding(data), "replace")
        texts[place] = re.sub(r"\r\n?", "\n", text)
    return texts


def one_copy(texts: dict[PurePosixPath, str], name: str) -> str:
    """The text of the file with this name, or "". It is never a guess between two attempts."""
    copies = {place: text for place, text in texts.items() if place.name == name}
    if len(set(copies.values())) <= 1:
        return next(iter(copies.values()), "")
    # Backups may lie inside a whole handout. The copy that its tests ran is the one that counts,
    # unless more has been done in another.
    blanks = {place: len(BLANK.findall(text)) for place, text in copies.items()}
    for home in (place.parent for place in texts if place.name == MANIFEST):
        place = home / name if name == MANIFEST else home / "d2t" / name
        whole = all(other.is_relative_to(home) for other in texts)
        if whole and blanks.get(place) == min(blanks.values()):
            return copies[place]
    first, *others = sorted(copies)
    second = next(place for place in others if copies[place] != copies[first])
    raise UserError(f"{first} and {second} differ; give one student's work, with one copy of each")


def listed_in(manifest: str, sources: str) -> list[str]:
    """The exercises that were set. Taking one out of the manifest does not hide it."""
    claims = [(edition, names.split()) for edition, names in HEADER_LINE.findall(sources)]
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        about = json.loads(manifest)  # The answers can be marked even if this is lost or damaged.
        names = list(map(str, about["exercises"]))
        claims.append((str(about.get("edition", 1)), names))
    if any(edition != str(EDITION) for edition, _ in claims):
        raise UserError(
            "was made by a version of d2t with other exercises, so right answers could fail here; "
            "mark it with that version (see docs/changelog.md)"
        )
    listed = {name for _, names in claims for name in names}
    listed |= set(BLANK.findall(sources)) if listed else set()
    return chosen(listed & EXERCISES.keys())


def read_submission(path: Path) -> Submission:
    try:
        texts = read_files(path)
        sources = {name: one_copy(texts, name) for name in sorted(WANTED)}
        manifest = sources.pop(MANIFEST)
        modules = {Path(name).stem: text.split("\n") for name, text in sources.items() if text}
        if not modules:
            raise UserError("holds no file with exercises; give what `make` wrote, under its names")
        return Submission(modules, listed_in(manifest, "\n".join(sources.values())))
    except UserError as error:
        return Submission({}, [], printable(str(error)))
    except UNREADABLE as error:
        problem = f"cannot be read ({error!s:.200}); give a folder, or a zip file with no password"
        return Submission({}, [], printable(problem))


def set_for(submissions: list[Submission]) -> list[str]:
    """The exercises that most submissions list, so that all are marked out of the same total."""
    votes = Counter(tuple(each.listed) for each in submissions if each.listed)
    most = max(votes.values(), default=0)
    return chosen(name for names, count in votes.items() if count == most for name in names)


def student_names(paths: list[Path]) -> list[str]:
    """Each submission's own name, or more of its path if that is needed to tell them apart."""
    names = [path.stem if path.is_file() else path.name for path in paths]
    if len(set(names)) < len(names):
        shared = os.path.commonpath([path.parent for path in paths])
        names = [path.relative_to(shared).as_posix() for path in paths]
    return list(map(printable, names))


def printable(text: str) -> str:
    """The text on one line, with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


# ---- Trying the answers. Each submission has a new process, which can be killed.

MARKER_SEED = 7919  # Any but the handout's will do. It is fixed so that marks can be reproduced.
MAX_MEMORY = 2**31  # bytes that an answer may add to its process
Expected = dict[str, list[Any]]

# Importing torch takes longer than marking does. A fork server imports it once for all workers.
PROCESSES: Any = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")


def real_results(names: list[str]) -> Expected:
    from d2t.exercise_cases import expected_results, torch  # Only the workers wait for torch.

    torch.set_num_threads(1)
    return {name: expected_results(name, MARKER_SEED) for name in names}


def start_marking(names: list[str]) -> Expected:
    """Start the fork server, and find what the real source gives."""
    PROCESSES.set_forkserver_preload(["d2t.exercise_cases"])
    # The server imports from the current folder, which must not be a student's copy of d2t.
    with contextlib.chdir(PACKAGE.parent), ProcessPoolExecutor(1, PROCESSES) as pool:
        return pool.submit(real_results, names).result()


def mark(name: str, submission: Submission, expected: list[Any]) -> str:
    """What is wrong with one answer, or "" if nothing is."""
    from d2t.exercise_cases import NOT_ATTEMPTED, check

    module, functions = EXERCISES[name].module, EXERCISES[name].functions.split()
    if not (lines := submission.modules.get(module)):
        return f"{NOT_ATTEMPTED}: {module}.py was not handed in"
    is_ours = all(text_of(lines, f) == text_of(reference(module), f) for f in functions)
    if is_ours and submission.listed and name not in submission.listed:
        return f"{NOT_ATTEMPTED}: this is from a handout that gave its answer"

    # The student's file takes the place of that one module, with our answers to its other
    # exercises. Everything that it imports is ours, so no answer depends on another.
    for other in exercises_in(module):
        lines = without_twins(lines, name) if other == name else restore(lines, other)

    # Our answer to this one can still be reached: through a module that imported it, a subclass,
    # or a fresh import. Whatever name it goes by then, the code that runs knows its own.
    file, guarded, borrowed = f"submission/{module}.py", {*functions, *TWINS.get(name, ())}, []
    allowed = file, check.__code__.co_filename  # The situations share names with the answers.

    def watch(frame: FrameType, *_: Any) -> None:
        if frame.f_code.co_qualname in guarded and frame.f_code.co_filename not in allowed:
            borrowed.append(frame.f_code.co_qualname)

    sys.settrace(watch)
    fault = check(name, functions, file, "\n".join(lines), MARKER_SEED, expected)
    sys.settrace(None)
    return f"it calls d2t's own {borrowed[0]}, which is the answer" if borrowed else fault


def confine(folder: str) -> None:
    """Keep what an answer prints, writes or allocates from harming the other submissions."""
    os.chdir(folder)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    if sys.platform == "linux":
        import resource

        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        limits = {resource.RLIMIT_AS: used + MAX_MEMORY, resource.RLIMIT_FSIZE: MAX_FILE}
        for kind, limit in limits.items():
            with contextlib.suppress(ValueError):  # A lower limit is already in force.
                resource.setrlimit(kind, (limit, limit))


def work(submission: Submission, expected: Expected, folder: str, pipe: Connection) -> None:
    from d2t.exercise_cases import torch

    torch.set_num_threads(1)
    confine(folder)
    pipe.send("ready")
    for name, results in expected.items():
        pipe.send(printable(mark(name, submission, results)))


def mark_all(submission: Submission, expected: Expected, seconds: float) -> dict[str, str]:
    """What is wrong with each answer. After one that hangs or crashes, a new worker goes on."""
    reasons: dict[str, str] = {}
    if submission.problem:
        return reasons
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        while left := {name: expected[name] for name in expected if name not in reasons}:
            pipe, their_end = PROCESSES.Pipe(duplex=False)
            worker = PROCESSES.Process(
                target=work, args=(submission, left, folder, their_end), daemon=True
            )
            worker.start()
            their_end.close()
            try:
                pipe.recv()
                for name in left:
                    reasons[name] = f"no answer after {seconds:g} seconds; does a loop never end?"
                    if not pipe.poll(seconds):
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


# ---- Reporting: on the screen, as a gradebook, and to Gradescope.

Report = dict[str, Any]
GRADEBOOK_START = '\ufeff"student","marks","out_of"'  # Excel needs the mark to read UTF-8.
# A spreadsheet takes =A1 for a formula, 0071 for a number, May 4 for a date and TRUE for a value.
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
NOT_TEXT = re.compile(rf"[\W\d]|(?:{MONTHS})[a-z]*\W*\d|(?:true|false)\s*$", re.IGNORECASE)


def report_on(student: str, problem: str, reasons: dict[str, str], names: list[str]) -> Report:
    """One student's marks. A submission that could not be read has None, and not a zero."""
    exercises: list[Report] = []
    for name, reason in reasons.items():
        worth = EXERCISES[name].marks
        marks = {"marks": 0 if reason else worth, "out_of": worth}
        exercises.append({"name": name, "passed": not reason, **marks, "reason": reason})
    return {
        "student": student,
        "marks": None if problem else sum(each["marks"] for each in exercises),
        "out_of": sum(EXERCISES[name].marks for name in names),
        "exercises": exercises,
        "problem": problem,
    }


def feedback(report: Report) -> str:
    if report["problem"]:
        return f"not marked: {report['problem']}"
    lines = [
        f"{each['name']:21}  {each['marks']}/{each['out_of']}  {each['reason'] or 'right'}"
        for each in report["exercises"]
    ]
    return "\n".join([*lines, f"{'total':21}  {report['marks']}/{report['out_of']}"])


def gradebook(reports: list[Report], names: list[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["student", "marks", "out_of", *names, "feedback"])
    for report in reports:
        student = report["student"]
        student = f"'{student}" if NOT_TEXT.match(student) else student
        marks = [each["marks"] for each in report["exercises"]] or [None] * len(names)
        writer.writerow([student, report["marks"], report["out_of"], *marks, feedback(report)])
    return "\ufeff" + text.getvalue()


def gradescope(report: Report) -> str:
    """The results.json of gradescope-autograders.readthedocs.io/en/latest/specs."""
    tests = [
        {
            "name": each["name"],
            "score": each["marks"],
            "max_score": each["out_of"],
            "status": "passed" if each["passed"] else "failed",
            "output": each["reason"] or "right",
        }
        for each in report["exercises"]
    ]
    # Feedback quotes the student's code, which must be shown as it is and not as HTML.
    results = {"score": report["marks"] or 0, "output_format": "text", "test_output_format": "text"}
    return json.dumps(results | {"output": report["problem"], "tests": tests}, indent=1)


def check_outputs(args: Namespace) -> None:
    """Refuse, before the work starts, to write over anything but earlier marks."""
    for path, start in (args.csv, GRADEBOOK_START), (args.gradescope, '{\n "score"'):
        old = path.read_bytes() if path and (path.is_file() or path.is_dir()) else b""
        if old and not old.startswith(start.encode()):
            raise UserError(f"{path}: holds something that `grade` did not write; give a new name")


def grade(args: Namespace) -> None:
    if args.jobs < 1 or not 0 < args.timeout <= 3600:
        raise UserError("--jobs must be at least 1, and --timeout above 0 and at most 3600")
    names = chosen(args.only)
    check_outputs(args)
    paths = list(dict.fromkeys(path.resolve(strict=True) for path in args.paths))
    # After a first run, a wildcard may match the gradebook too.
    paths = [path for path in paths if not args.csv or path != args.csv.resolve()]
    if args.gradescope and len(paths) > 1:
        raise UserError("--gradescope is for one submission; use --csv for a class")

    submissions = list(map(read_submission, paths))
    if not args.gradescope and all(each.problem for each in submissions):
        raise UserError(f"{args.paths[0]}: {read_submission(args.paths[0]).problem}")
    names = names or set_for(submissions)
    if not names and not all(each.problem for each in submissions):
        raise UserError(f"{args.paths[0]}: does not say which exercises were set; give --only")

    marker = partial(mark_all, expected=start_marking(names), seconds=args.timeout)
    with ThreadPoolExecutor(args.jobs) as pool:
        results = pool.map(marker, submissions)
        marked = list(tqdm(results, "marking", len(paths), leave=False, delay=2, disable=None))
    reports = [
        report_on(student, submission.problem, reasons, names)
        for student, submission, reasons in zip(
            student_names(paths), submissions, marked, strict=True
        )
    ]

    if args.csv:
        write_atomic(args.csv, gradebook(reports, names))
    if args.gradescope:
        write_atomic(args.gradescope, gradescope(reports[0]))
    for report in reports:
        heading = f"\n{report['student']}\n" if len(reports) > 1 else ""
        print(json.dumps(report) if args.json else heading + feedback(report))
    sys.exit(int(any(report["marks"] != report["out_of"] for report in reports)))


# ---- The command


@cli.command
def main() -> None:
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
