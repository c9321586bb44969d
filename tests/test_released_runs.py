"""Runs saved by released versions still write what they wrote, and a stopped one goes on.

tests/runs/texts.json and the losses below were printed by the version that last wrote each format.
"""

import json
import shutil

import pytest
from conftest import ROOT, toy_games
from in_process import script

RUNS = ROOT / "tests" / "runs"
TEXTS = json.loads((RUNS / "texts.json").read_text())
NEWS = "Copper Foods said its annual profit rose 17%."


@pytest.mark.parametrize("name", [path.name for path in sorted(RUNS.iterdir()) if path.is_dir()])
def test_a_released_run_writes_what_it_wrote(tmp_path, name):
    (tmp_path / "input").write_text(json.dumps(toy_games(2, seed=99)) if "table" in name else NEWS)
    done = script(
        "eval.py", "generate", "--raw", "--run", RUNS / name, "--input", tmp_path / "input"
    )
    assert done.stdout.splitlines() == TEXTS[name]


@pytest.mark.parametrize(
    ("name", "command", "loss"),
    [
        ("table-format-2-countdown", "train_table.py --data games.json", 171.409775),
        ("report-format-2-paper", "train_report.py", 38.287146),
    ],
)
def test_a_stopped_run_ends_where_its_own_version_ended(tmp_path, name, command, loss):
    (tmp_path / "games.json").write_text(json.dumps(toy_games(30, seed=7)))
    shutil.copytree(RUNS / name, tmp_path / "run")
    script(*command.split(), "--resume", "--out", "run", "--device", "cpu", cwd=tmp_path)
    last = json.loads((tmp_path / "run" / "log.jsonl").read_text().splitlines()[-1])
    assert last["valid_loss"] == pytest.approx(loss, rel=1e-5)
