"""The docs are true: links lead somewhere, equations are cited, and the examples run.

A block marked `python` or `sh` is run. Commands that are slow or need files are left unmarked.
"""

import re
import subprocess
import sys

import pytest
from conftest import ROOT, script

from d2t.exercise_source import text_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_no_link_is_dead(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
        file, _, anchor = target.partition("#")
        path = page.parent / file if file else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], target


def cited(source):
    """The equations in "eq. 3", "Eq. 9 and 10" and "eq. 1 to 3"."""
    numbers = set()
    for first, word, last in re.findall(r"[Ee]q\. (\d+)(?: (and|to) (\d+))?", source):
        numbers |= {int(first), int(last or first)}
        numbers |= set(range(int(first), int(last))) if word == "to" else set()
    return numbers


@pytest.mark.parametrize(("page", "equations"), [("table-model.md", 18), ("report-model.md", 11)])
def test_every_equation_leads_to_a_function_that_cites_it_and_to_a_test(page, equations):
    link = r"\[`([\w.]+)`\]\(\.\./([\w/.]+)\)"
    text = (ROOT / "docs" / page).read_text("utf-8")
    rows = re.findall(rf"^\| (\d+) \|[^|\[]+\| {link} \| {link} \|$", text, re.MULTILINE)
    assert [int(row[0]) for row in rows] == list(range(1, equations + 1))
    for number, function, module, test, tests in rows:
        source = text_of((ROOT / module).read_text("utf-8").splitlines(), function)
        assert int(number) in cited("\n".join(source)), function
        assert text_of((ROOT / tests).read_text("utf-8").splitlines(), test), test


@each_page
def test_every_flag_exists(page):
    sources = [*ROOT.glob("*.py"), *ROOT.glob("d2t/*.py"), *ROOT.glob("benchmarks/*.py")]
    code = "".join(path.read_text("utf-8") for path in sources)
    known = {*re.findall(r'"--([\w-]+)"', code), "help", "nproc-per-node"}
    known |= {name.replace("_", "-") for name in re.findall(r"(\w+): [\w |]+ = option\(", code)}
    for flag in re.findall(
        r"(?<![\w-])--([a-z][a-z\d-]*[a-z\d])(?![\w-])", page.read_text("utf-8")
    ):
        assert flag in known or flag.removeprefix("no-") in known, flag


BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, {})
        for command in map(str.split, code.splitlines() if language == "sh" else []):
            if command[1] == "-m":
                subprocess.run([sys.executable, *command[1:]], check=True)
            else:
                script(*command[1:])
