"""Which file may import what, and that the papers' own files stay short, pure and explained."""

import ast
import subprocess
import sys

import pytest
from conftest import ROOT

SOURCES = {path.stem: path.read_text("utf-8") for path in sorted((ROOT / "d2t").glob("*.py"))}
ROOMS = {
    "parts": "attention batching bert crf gat kernels pointer search transformer vae vocab",
    "metrics": "bleu cider dld rouge text_scores",
    "plumbing": "cli devices files runs training",
    "library": "__init__",
}
BELOW = "parts metrics plumbing config li devti"
# A room may import itself, and `prose`, which imports nothing. One file can be named too.
MAY_IMPORT = {
    "prose": "",
    "parts": "",
    "metrics": "",
    "li": "parts",
    "devti": "parts",
    "plumbing": "parts config text_scores",
    "config": "files li_config devti_config",
    "check": "plumbing table_files table_games",
    "table": f"{BELOW} check",
    "report": f"{BELOW} check_judges",
    "library": f"{BELOW} check table report",
    "explain": f"{BELOW} check table report",
    "exercise": f"{BELOW} table",
}


def room(module):
    listed = [name for name, modules in ROOMS.items() if module in modules.split()]
    return listed[0] if listed else module.partition("_")[0].replace("exercises", "exercise")


def imports(module):
    for node in ast.walk(ast.parse(SOURCES[module])):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from ((prefix + alias.name).split(".") for alias in node.names)


@pytest.mark.parametrize("module", SOURCES)
def test_imports_only_point_down(module):
    allowed = {room(module), "prose", *MAY_IMPORT[room(module)].split()}
    for package, *inside in imports(module):
        assert package in {"d2t", "torch", "numpy", "tqdm", *sys.stdlib_module_names}
        assert package != "d2t" or {inside[0], room(inside[0])} & allowed, inside[0]


def explaining_lines(source):
    """The lines that hold only a comment, or part of a docstring."""
    lines = source.splitlines()
    numbers = {n for n, line in enumerate(lines) if line.lstrip().startswith("#")}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            numbers |= set(range(node.body[0].lineno - 1, node.body[0].end_lineno))
    return sum(bool(lines[n].strip()) for n in numbers)


@pytest.mark.parametrize(("paper", "limit"), [("li", 1200), ("devti", 800)])
def test_a_papers_files_are_short_pure_and_explained(paper, limit):
    sources = [source for module, source in SOURCES.items() if room(module) == paper]
    length = sum(len(source.splitlines()) for source in sources)
    assert length <= limit and sum(map(explaining_lines, sources)) >= 0.35 * length
    for source in sources:
        assert "Extension:" not in source
        functions = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.FunctionDef)]
        inner = (n for function in functions for line in function.body for n in ast.walk(line))
        assert not any(isinstance(node, ast.FunctionDef | ast.Lambda) for node in inner)


def test_the_package_stays_under_sixty_files():
    assert len(SOURCES) < 60


def test_every_class_has_a_docstring():
    nodes = (node for source in SOURCES.values() for node in ast.walk(ast.parse(source)))
    assert [n.name for n in nodes if isinstance(n, ast.ClassDef) and not ast.get_docstring(n)] == []


def test_the_checker_and_the_metrics_load_no_torch():
    modules = [f"d2t.{module}" for module in SOURCES if room(module) in ("check", "metrics")]
    code = f"import sys, {', '.join(modules)}; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
