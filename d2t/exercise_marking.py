"""Marking answers, in a worker process that can be killed if one never returns.

This guards against accidents. It is no sandbox: an answer runs with the marker's permissions.
"""

import importlib
import logging
import math
import multiprocessing
import os
import traceback
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from d2t.exercise_list import EXERCISES
from d2t.exercise_source import restore
from d2t.files import UserError, read_lines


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
