"""What the tests share. Sizes all differ from each other, so that a transpose cannot hide."""

import json
import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from d2t.config import TABLE_PAPER as PAPER
from d2t.config import TABLE_SMALL as SMALL
from d2t.files import data_folder
from d2t.table_data import prepare
from d2t.table_model import build_model
from d2t.table_splits import Splits, toy_game

ROOT = Path(__file__).parent.parent
NARROW = {"width": 10, "feature_width": 3, "score_width": 4, "pointer_width": 6, "dropout": 0.0}
# The paper's model, and the default one with a countdown, shrunk. Between them every switch is
# both on and off.
CONFIGS = {
    "paper": replace(PAPER, **NARROW, init_range=0.5, precision="fp32"),
    "small": replace(
        SMALL, **NARROW, countdown=True, min_count=1, ranked_games=0, precision="fp32"
    ),
}


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["D2T_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["OMP_NUM_THREADS"] = "1"  # the models are too small to gain from more
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def real(name):
    """A file of third-party data in $D2T_DATA. The test is skipped if it is not there."""
    path = data_folder().resolve() / name
    if not path.exists():
        pytest.skip(f"needs {name} in $D2T_DATA")
    return path


def toy_games(count, seed=0):
    rng = random.Random(seed)
    return [toy_game(rng) for _ in range(count)]


def small_splits():
    sizes = {"train": 12, "valid": 4, "test": 3}
    return Splits("few", {s: (s, json.dumps(toy_games(n, n))) for s, n in sizes.items()})


def build(config):
    """An untrained model, and its examples by split."""
    vocab, examples = prepare(small_splits(), config)
    torch.manual_seed(0)
    return build_model(vocab), examples


def assert_same(fast, slow, inputs):
    """The same value, and the same gradient for every input, along a random direction."""
    torch.testing.assert_close(fast, slow, rtol=1e-4, atol=1e-5)
    inputs, direction = list(inputs), torch.randn_like(slow)
    ours, theirs = (
        torch.autograd.grad(y, inputs, direction, retain_graph=True, materialize_grads=True)
        for y in (fast, slow)
    )
    assert any(gradient.any() for gradient in theirs)
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-4)


def script(name, *args, cwd=None, status=0):
    """Run one of the scripts as a user does."""
    command = [sys.executable, str(ROOT / name), *map(str, args)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, check=False)
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture
def raw_game():
    """A game small enough to work by hand. 2 January 2017 was a Monday."""
    rows = [
        ("Ann Archer", "Northam", "F", 30, 11, 20, 5, 5),
        ("C.J. Brook", "Northam", "G", 40, 15, 25, 7, 1),
        ("Dee Cole", "Northam", "N/A", *["N/A"] * 5),
        ("Eve Dunn", "South Bay", "C", 52, 20, 31, 12, 2),
        ("Flo Archer", "South Bay", "N/A", 28, 9, 14, 3, 9),
    ]
    columns = ["PLAYER_NAME", "TEAM_CITY", "START_POSITION", "PTS", "FGM", "FGA", "REB", "AST"]
    box = {c: {str(i): str(row[j]) for i, row in enumerate(rows)} for j, c in enumerate(columns)}
    for j, column in enumerate(["FIRST_NAME", "SECOND_NAME"]):
        box[column] = {str(i): row[0].split()[j] for i, row in enumerate(rows)}

    def line(*values):
        names = "CITY NAME PTS PTS_QTR1 PTS_QTR2 PTS_QTR3 PTS_QTR4 WINS LOSSES FG_PCT REB".split()
        return {f"TEAM-{name}": str(value) for name, value in zip(names, values, strict=True)}

    return {
        "home_name": "Red Kites", "home_city": "South Bay",
        "vis_name": "Owls", "vis_city": "Northam",
        "home_line": line("South Bay", "Red Kites", 80, 21, 22, 18, 19, 10, 4, 64, 15),
        "vis_line": line("Northam", "Owls", 70, 16, 17, 23, 14, 6, 8, 58, 12),
        "box_score": box,
        "day": "01_02_17",
        "summary": "The South Bay Red Kites did n't trail , 80 - 70 .".split(),
    }  # fmt: skip
