"""The scripts, run as a user runs them."""

import json
import re
import subprocess
import sys

import pytest
from conftest import ROOT, toy_games
from in_process import script

from d2t.check_judges import check_summary
from d2t.table_games import parse_game


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The folder in which `python train_table.py` has run, and what it printed."""
    folder = tmp_path_factory.mktemp("demo")
    (folder / "games.json").write_text(json.dumps(toy_games(20, seed=99)))
    return folder, script("train_table.py", cwd=folder)


def test_the_demo_gets_the_winner_and_the_score_right(demo):
    folder, done = demo
    game = re.search(r"Game: (.+) (\d+) at (.+) (\d+)\nSummary: (.+?)\. ", done.stdout)
    (winner, high), (loser, low) = sorted(
        [game.group(1, 2), game.group(3, 4)], key=lambda t: -int(t[1])
    )
    assert re.search(rf"{winner} [a-z ]+ {loser},? {high}-{low}", game[5])
    assert float(re.search(r"Validation BLEU: (\S+)", done.stdout)[1]) > 40 and "ETA" in done.stderr
    saved = {path.name for path in (folder / "runs" / "table-toy-tiny").iterdir()}
    assert saved == {
        "config.json",
        "vocab.json",
        "best.pt",
        "last.pt",
        "log.jsonl",
        "scores.json",
        "valid.txt",
    }


def test_generate_tells_the_truth_about_new_games(demo):
    done = script(
        "eval.py", "generate", "--run", "runs/table-toy-tiny", "--input", "games.json", cwd=demo[0]
    )
    games, texts = map(parse_game, toy_games(20, seed=99)), done.stdout.splitlines()
    verdicts = [c.correct for pair in zip(games, texts, strict=True) for c in check_summary(*pair)]
    assert len(verdicts) > 200 and all(verdicts) and " ." not in done.stdout


def test_a_run_and_its_saved_output_score_alike(demo):
    common = ["score", "--split", "test", "--json"]
    of_run = script(
        "eval.py", *common, "--run", "runs/table-toy-tiny", "--output", "out.txt", cwd=demo[0]
    )
    of_file = script("eval.py", *common, "--hyp", "out.txt", "--data", "toy", cwd=demo[0])
    of_run, of_file = json.loads(of_run.stdout), json.loads(of_file.stdout)
    assert of_file.items() < of_run.items()
    assert of_run["rg_precision"] > 90 and of_run["nr_accuracy"] > 90 and of_run["co"] > 30
    assert "extractor:" in of_run["signature"]


def test_resuming_a_finished_run_changes_nothing(demo):
    folder, first = demo
    before = (folder / "runs/table-toy-tiny/last.pt").read_bytes()
    assert script("train_table.py", "--resume", cwd=folder).stdout == first.stdout
    assert (folder / "runs/table-toy-tiny/last.pt").read_bytes() == before


def test_score_and_check_do_not_import_torch(tmp_path, raw_game):
    (tmp_path / "hyp").write_text("Dunn had 52 points\n")
    (tmp_path / "other").write_text("Dunn had 50 points\n")
    (tmp_path / "game").write_text(json.dumps(raw_game))

    def run(*args):
        command = [sys.executable, "-X", "importtime", ROOT / "eval.py", *args, "--json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert "d2t.cli" in done.stderr and "torch" not in done.stderr
        return json.loads(done.stdout)

    scores = run("score", "--hyp", "hyp", "--ref", "other", "hyp")
    assert (scores["bleu_4"], scores["rouge_l"], scores["cider"]) == (100, 100, None)
    claim = {"start": 2, "end": 3, "entity": "Eve Dunn", "type": "PLAYER-PTS", "value": 50}
    expected = [[claim | {"table_value": 52, "correct": False}]]
    assert run("check", "--input", "game", "--hyp", "other") == expected


def test_segmented_chinese_can_be_scored_by_word(tmp_path):
    (tmp_path / "hyp").write_text("利润 增长", "utf-8")
    (tmp_path / "ref").write_text("利润 增加", "utf-16")
    for tokens, share in (("auto", 75), ("word", 50)):
        flags = "score --hyp hyp --ref ref --json --tokens".split()
        scores = json.loads(script("eval.py", *flags, tokens, cwd=tmp_path).stdout)
        assert scores["bleu_1"] == pytest.approx(share)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train_table.py --dropout 1.5", "--dropout 1.5: must be"),
        ("train_table.py --epochs many", "--epochs"),
        ("train_table.py --data nowhere", "nowhere: no such file"),
        ("train_table.py --out runs/table-toy-tiny", "already in use"),
        ("train_table.py --resume --width 32", "started with --width 64"),
        ("train_table.py --resume --epochs 1", "started with --epochs"),
        ("train_table.py --resume --preset paper --out runs/table-toy-tiny", "was started with"),
        ("train_table.py --resume --out typo", "typo: holds no run to resume"),
        ("eval.py score --hyp two.txt --data games.json --seed 1", "give --split-seed"),
        ("eval.py score --run runs/table-toy-tiny --split-seed 1", "no effect"),
        ("eval.py", "required"),
        ("eval.py score --hyp two.txt", "one of --ref and --data"),
        ("eval.py score --hyp two.txt --ref games.json", "has 2 lines, but there are 1"),
        ("eval.py score --hyp missing.txt --ref two.txt", "missing.txt: No such file"),
        ("eval.py check --input games.json --hyp two.txt", "there are 20 inputs"),
        ("eval.py score --run runs/table-toy-tiny --data games.json --output games.json", "input"),
        ("eval.py score --run runs/table-toy-tiny --threshold 0.5", "no effect"),
        ("eval.py explain --run runs/table-toy-tiny --index 40 --output page", "from 0 to 39"),
        ("eval.py generate --run runs --input games.json", "not a run"),
        (
            "eval.py generate --run runs/table-toy-tiny --input games.json --output games.json",
            "an input",
        ),
    ],
)
def test_a_mistake_is_one_line_and_status_2(demo, command, message):
    (demo[0] / "two.txt").write_text("a\nb\n")
    done = script(*command.split(), cwd=demo[0], status=2)
    assert done.stdout == "" and done.stderr.count("\n") == 1 and message in done.stderr


def test_data_prep_describes_and_prepares():
    lines = script("data_prep.py", "--data", "toy").stdout.splitlines()
    assert [line.split(",")[0] for line in lines] == [
        "train: 600 games", "valid: 40 games", "test: 40 games", "prepared for the tiny preset",
    ]  # fmt: skip
