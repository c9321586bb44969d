"""What a run remembers, what it notices, and what it keeps out of its folder."""

import json
import shutil
import sys
from argparse import Namespace
from contextlib import nullcontext
from itertools import count

import pytest
from conftest import toy_games
from in_process import script

from d2t import report_labels, training
from d2t.config import TrainConfig, with_flags
from d2t.runs import Run

TABLE = "train_table.py --data games.json --preset tiny --width 10 --min-length 1 --max-length 3"
REPORT = "train_report.py --data pairs.csv --seeds seeds.json --preset tiny --max-length 3"
SECRET = "Our private view"


def run(command, status=0):
    return script(*command.split(), status=status)


def steps(folder):
    return [json.loads(line)["step"] for line in (folder / "log.jsonl").read_text().splitlines()]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(report_labels, "fit", lambda *_: None)  # The seeds are enough.
    (tmp_path / "games.json").write_text(json.dumps(toy_games(20)))
    rows = [f"oil rose {n},{SECRET} of oil is {n}." for n in range(20)]
    (tmp_path / "pairs.csv").write_text("\n".join(["news,reports", *rows]))
    (tmp_path / "seeds.json").write_text('{"product": ["oil"]}')
    (tmp_path / "news.txt").write_text("oil rose 7")


@pytest.mark.parametrize(
    "command", [f"{TABLE} --model temp", f"{REPORT} --model nearest"], ids=["table", "report"]
)
def test_only_the_split_seed_moves_the_split(command):
    shown = [
        run(f"{command} {flags}").stdout.partition("Saved in")[0]
        for flags in ("", "--seed 1", "--split-seed 1")
    ]
    assert shown[0] == shown[1] != shown[2]


def test_a_format_2_run_keeps_its_split_and_never_stops_early(tmp_path):
    first = run(f"{TABLE} --max-steps 2 --seed 5 --split-seed 5 --out run")
    about = Run(tmp_path / "run").about("table") | {"format": 2}
    del about["config"]["split_seed"], about["config"]["patience"], about["data"]["files"]
    Run(tmp_path / "run").write_json("config.json", about)
    run("eval.py explain --run run --output page.html")
    assert run(f"{TABLE} --max-steps 2 --seed 5 --out run --resume").stdout == first.stdout
    config = Run(tmp_path / "run").about("table")["config"]
    assert (config["split_seed"], config["patience"]) == (5, 0)


def test_a_run_without_its_checkpoint_is_left_as_it_is(tmp_path):
    run(f"{TABLE} --max-steps 2 --out run")
    (tmp_path / "run/last.pt").unlink()
    before = {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}
    assert "last.pt: missing" in run("train_table.py --out run --resume --epochs 9", 2).stderr
    assert before == {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}


def test_a_run_that_the_clock_ended_says_so_and_can_go_on(tmp_path, monkeypatch):
    def a_minute_a_step(seconds):
        return nullcontext(count(seconds + 60, 60).__next__)

    monkeypatch.setattr(training, "working_time", a_minute_a_step)
    assert "the clock ended" in run(f"{TABLE} --epochs 2 --minutes 1 --out run").stderr
    assert "the clock" not in run("train_table.py --out run --resume --minutes 99").stderr
    assert steps(tmp_path / "run") == [1, 2, 4]
    run("train_table.py --out run --resume --epochs 3")
    run("train_table.py --out run --resume")
    assert steps(tmp_path / "run") == [1, 2, 4, 6]


@pytest.mark.parametrize(
    ("given", "limits"),
    [
        ({"epochs": 6}, (6, 55, None)),
        ({"minutes": 90}, (6, 90, None)),
        ({"epochs": 12}, (12, None, None)),
        ({"max_steps": 900, "minutes": 55}, (None, 55, 900)),
    ],
)
def test_the_limits_of_a_resumed_run(given, limits):
    config = with_flags(TrainConfig(epochs=6, minutes=55), Namespace(**given), new_run=False)
    assert (config.epochs, config.minutes, config.max_steps) == limits


@pytest.mark.parametrize("name", ["seeds.json", "sentiment.csv"])
def test_a_changed_labelling_file_is_noticed_and_a_moved_one_is_accepted(tmp_path, name):
    (tmp_path / "sentiment.csv").write_text("text,label\noil up,positive\noil down,negative")
    run(f"{REPORT} --sentiment sentiment.csv --model nearest --out run")
    original = (tmp_path / name).rename(tmp_path / "moved")
    (tmp_path / name).write_text(original.read_text().replace("oil", "view"))
    for command in ("eval.py score --run run", "train_report.py --out run --resume"):
        assert f"{name}: changed since" in run(command, 2).stderr
        run(f"{command} --{name.partition('.')[0]} moved")


@pytest.mark.parametrize(
    ("command", "name"), [("train_table.py --max-length 3", "words"), (REPORT, "topics")]
)
def test_a_run_resumes_with_its_own_vocabulary(tmp_path, command, name):
    """As if an earlier version had found other words in the data, or other topics."""
    run(f"{command} --max-steps 1 --out run")
    vocab = Run(tmp_path / "run").read_json("vocab.json")
    shutil.copytree(tmp_path / "run", tmp_path / "other")
    reordered = vocab | {name: vocab[name][::-1]}
    Run(tmp_path / "other").write_json("vocab.json", reordered)
    for folder in ("run", "other"):
        run(f"{command.split()[0]} --max-steps 2 --resume --out {folder}")
    assert Run(tmp_path / "other").read_json("vocab.json") == reordered
    ours, theirs = (Run(tmp_path / f).load("last.pt")["position"] for f in ("run", "other"))
    assert ours["history"][-1]["valid_loss"] != theirs["history"][-1]["valid_loss"]


@pytest.mark.parametrize("model", ["--model nearest", "--neighbours 2 --max-steps 1"])
def test_a_run_retrieves_from_the_users_file_and_holds_none_of_it(tmp_path, model):
    run(f"{REPORT} {model} --out run")
    assert not any(SECRET.encode() in path.read_bytes() for path in (tmp_path / "run").iterdir())
    commands = ["eval.py generate --run run --input news.txt", "eval.py score --run run"]
    commands += ["eval.py explain --run run --output page.html"] * ("nearest" not in model)
    before = [run(command).stdout for command in commands]

    moved = (tmp_path / "pairs.csv").rename(tmp_path / "moved.csv")
    for command, printed in zip(commands, before, strict=True):
        assert "give its new place with --data" in run(command, 2).stderr
        assert run(f"{command} --data moved.csv").stdout == printed
    (tmp_path / "pairs.csv").write_text(moved.read_text().replace("view", "opinion"))
    for command in commands:
        assert "changed since" in run(command, 2).stderr
        assert "changed since" in run(f"{command} --data pairs.csv", 2).stderr

    run("train_report.py --out run --resume --data moved.csv")
    run("eval.py score --run run --data pairs.csv")  # Other pairs can still be scored on.
    run("train_report.py --out run --resume --keep-data")
    moved.unlink()
    assert run(commands[0]).stdout == before[0]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_unicode_is_one_line(tmp_path):
    (tmp_path / "games.json").rename(tmp_path / "caf\udce9.json")
    done = run("train_table.py --model temp --out run --data caf\udce9.json", 2)
    assert "rename the file" in done.stderr


def test_a_run_keeps_its_own_bert_when_the_original_changes(tmp_path):
    from test_bert import publish  # It skips this test if `transformers` is not installed.

    publish(tmp_path / "bert", lower_case=True)
    run(f"{REPORT} --bert bert --model nearest --out run")
    run("train_report.py --out run --resume")
    scores = run("eval.py score --run run").stdout
    publish(tmp_path / "bert", lower_case=True)  # with other random weights
    run("train_report.py --out run --resume")
    assert run("eval.py score --run run").stdout == scores
