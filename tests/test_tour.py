"""The notebook's cells run in order, without Jupyter."""

import json
import subprocess
import sys
import zipfile
from types import SimpleNamespace

from conftest import ROOT
from in_process import script

NOTEBOOK = json.loads((ROOT / "docs" / "tour.ipynb").read_text("utf-8"))
CELLS = ["".join(cell["source"]) for cell in NOTEBOOK["cells"] if cell["cell_type"] == "code"]
REAL_RUN = subprocess.run
ATTEMPT = "return (q.mean - p.mean) ** 2 / 2"
ANSWER = """v_q, v_p = q.log_variance.exp(), p.log_variance.exp()
    return ((v_p / v_q).log() + (v_q + (q.mean - p.mean) ** 2) / v_p - 1) / 2"""


def quickly(command, cwd=None, **options):
    """Run a cell's command, but install nothing and train for only two steps."""
    if cwd != ROOT:
        return REAL_RUN(command, cwd=cwd, **options)
    _, name, *flags = command
    if flags[:1] == ["pip"]:
        assert (cwd / flags[-1]).is_file()
        return SimpleNamespace(stdout="", returncode=0)
    if name == "-m":
        name = flags.pop(0).replace(".", "/") + ".py"
    flags += "--max-steps 2 --max-length 9".split() * name.startswith("train")
    return SimpleNamespace(stdout=script(name, *flags).stdout, returncode=0)


def test_the_tour_goes_from_a_toy_to_full_marks(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(ROOT / "docs")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("subprocess.run", quickly)
    monkeypatch.setattr("d2t.table_splits.SIZES", {"train": 4, "valid": 2, "test": 2})
    names = {}
    for cell in CELLS:
        exec(cell, names)
        if ATTEMPT in cell:  # The reader corrects it, and runs the cell again.
            exec(cell.replace(ATTEMPT, ANSWER), names)

    said = capsys.readouterr().out
    steps = ["Summary:", "when the variances differ", "1 passed", "it says", "1/1  right"]
    places = [said.index(step) for step in steps]
    assert places == sorted(places)
    assert "&lt;svg" in names["Page"](names["page"])._repr_html_()


def test_on_colab_the_tour_starts_from_an_uploaded_zip_file(tmp_path, monkeypatch):
    upload, installed_in = tmp_path / "d2t.zip", []
    with zipfile.ZipFile(upload, "w") as archive:
        archive.writestr("d2t-main/train_table.py", "")

    def run(command, cwd, **options):
        installed_in.append(cwd)
        return SimpleNamespace(stdout="", returncode=0)

    files = SimpleNamespace(upload=lambda: {str(upload): upload.read_bytes()})
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace(files=files))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("subprocess.run", run)
    exec(CELLS[0], {})
    assert installed_in == list(tmp_path.glob("*/d2t-main"))
