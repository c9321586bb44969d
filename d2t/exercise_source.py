"""Editing source text: blanking a function for a student, and putting ours back for marking."""

import ast
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

from d2t.exercise_list import EXERCISES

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
