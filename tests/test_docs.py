"""The docs are true: links lead somewhere, equations are cited, and the examples run.

A block marked `python` or `sh` is run. Commands that are slow or need files are left unmarked.
"""

import json
import re
import subprocess
import sys

import pytest
from conftest import ROOT, toy_games
from in_process import script

from d2t.exercises import text_of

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


def test_the_readmes_commands_run(tmp_path, monkeypatch):
    """Each as it is written, but for two steps of training, and with toys for the real data."""
    data = tmp_path / "data"
    (data / "rotowire").mkdir(parents=True)
    for seed, split in enumerate(["train", "valid", "test"]):
        (data / "rotowire" / f"{split}.json").write_text(json.dumps(toy_games(4, seed)))
    rows = [f"公司净利润增长{n}%。,公司营收增长{n}%。" for n in range(10)]
    (data / "news_reports_dataset.csv").write_text("\n".join(["news,reports", *rows]), "utf-8")
    (tmp_path / "games.json").write_text(json.dumps(toy_games(1)))
    for name in ("summaries", "others", "references"):
        (tmp_path / f"{name}.txt").write_text(" ".join(toy_games(1)[0]["summary"]))
    (data / "e2e").mkdir()
    for name in ("trainset", "devset"):
        (data / "e2e" / f"{name}.csv").write_text("mr,ref\nname[Mill],Mill is a pub.\n")
    monkeypatch.setattr("d2t.table_splits.E2E", [])
    monkeypatch.setenv("D2T_DATA", str(data))
    monkeypatch.setattr("d2t.table_facts.FEWEST_STEPS", 2)
    monkeypatch.setattr("d2t.table_splits.SIZES", {"train": 4, "valid": 2, "test": 2})
    monkeypatch.chdir(tmp_path)

    commands = re.findall(r"^python (?!-m pytest)([^#\n]+)", PAGES[0].read_text("utf-8"), re.M)
    assert len(commands) >= 10
    for command in commands:
        command = command.replace("RUN", "runs/table-rotowire-small").replace("FILE", "games.json")
        name, *flags = command.replace("-m d2t.exercises", "d2t/exercises.py").split()
        script(name, *flags, *"--max-steps 2 --max-length 9".split() * name.startswith("train"))
    assert "<svg" in (tmp_path / "page.html").read_text("utf-8")
    assert (tmp_path / "coursework" / "d2t" / "li_model.py").is_file()
