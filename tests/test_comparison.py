"""The paired bootstrap, against Student's tables and against chance; and `eval.py compare`."""

import json
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, toy_games
from in_process import script

from d2t.cli import verdict
from d2t.text_scores import (
    Difference,
    compare,
    holm,
    percentage,
    resample,
    text_scores,
    text_tallies,
)

RUNS = ROOT / "tests" / "runs"


def runs(*scores):
    """For each list of the texts' own scores, a run whose one score is their mean."""
    return [[percentage("mean", np.array(own) / 100)] for own in scores]


def spoil(texts, share, seed):
    rng = random.Random(seed)
    return [" ".join(w for w in text.split() if rng.random() > share) for text in texts]


def save(path, texts):
    path.write_text("".join(text + "\n" for text in texts), "utf-8")
    return path


def summaries(games):
    return [" ".join(game["summary"]) for game in games]


def false_alarms(sizes, seed_spread, text_spread, trials=400):
    """How often p < 0.05 for two systems that are equally good on average."""
    rng, alarms = np.random.default_rng(0), 0
    for trial in range(trials):
        difficulty, sides = 5 * rng.normal(size=60), []
        for size in sizes:
            strengths = text_spread * rng.normal(size=60)  # which all of a system's runs share
            luck = seed_spread * rng.normal(size=(size, 1)) + rng.normal(size=(size, 60))
            sides.append(runs(*(difficulty + strengths + luck)))
        alarms += compare(*sides, draws=200, seed=trial)["mean"].p < 0.05
    return alarms / trials


@pytest.mark.parametrize(
    ("sizes", "seed_spread", "text_spread"),
    [
        ((1, 1), 0, 0),
        ((3, 3), 0, 0),
        ((3, 3), 1, 0),
        ((2, 2), 1, 0),
        ((3, 1), 1, 0),
        ((3, 3), 0, 2),
    ],
)
def test_p_is_below_5_percent_one_time_in_twenty(sizes, seed_spread, text_spread):
    # With 400 trials, the share has a standard error of 0.011.
    assert 0.02 <= false_alarms(sizes, seed_spread, text_spread) <= 0.08


def test_one_run_a_side_mistakes_a_lucky_seed_for_a_better_system():
    assert false_alarms((1, 1), seed_spread=1, text_spread=0, trials=40) > 0.5


def test_the_text_metrics_raise_false_alarms_as_seldom():
    references = summaries(toy_games(40))
    copies = [[text_tallies(spoil(references, 0.2, seed), references)] for seed in range(16)]
    pairs = [(a, b) for i, a in enumerate(copies) for b in copies[:i]]
    p = [result.p for pair in pairs for result in compare(*pair, draws=200).values()]
    assert 0.01 <= np.mean(np.array(p) < 0.05) <= 0.1


def test_pairing_sees_a_gap_that_is_small_beside_the_spread_of_the_texts():
    rng = np.random.default_rng(0)
    hard, gaps = 30 * rng.normal(size=200), 0.5 + rng.normal(size=200)
    result = compare(runs(hard + gaps), runs(hard))["mean"]
    margin = 1.96 * gaps.std() / 200**0.5
    assert result.interval == pytest.approx(gaps.mean() + np.array([-margin, margin]), abs=0.01)
    assert result.difference == pytest.approx(gaps.mean()) and result.p == 2 / 5001


def test_when_only_the_seeds_vary_it_is_students_test():
    a, b = (runs(*([score] * 30 for score in side)) for side in ([5, 6, 7], [2, 3, 4]))
    result = compare(a, b, draws=20_000)["mean"]
    # s = 1, so t = 3 / sqrt(2/3) = 3.674 on 4 degrees of freedom. The tables give 2.776 and 0.0213.
    margin = 2.776 * (2 / 3) ** 0.5
    assert result[:3] == pytest.approx((6, 3, 3)) and result.p == pytest.approx(0.0213, abs=0.004)
    assert result.interval == pytest.approx([3 - margin, 3 + margin], abs=0.1)


def test_a_draw_has_the_scores_of_the_drawn_texts():
    references = summaries(toy_games(9))
    texts = spoil(references, 0.3, 0)
    drawn = resample([text_tallies(texts, references)], 3, np.random.default_rng(4))
    for i, some in enumerate(np.random.default_rng(4).integers(9, size=(3, 9))):
        slow = text_scores([texts[j] for j in some], [references[j] for j in some])
        for name in ("bleu_1", "bleu_4", "rouge_l"):
            assert drawn[name][i, 0] == pytest.approx(slow[name])


def test_what_is_undefined_gets_no_p_and_equal_outputs_get_1():
    silent, rare = ([[percentage("x", [n, 0, 0], [2 * n, 0, 0])]] for n in (0, 1))
    assert compare(silent, rare)["x"] == Difference(None, 50)
    assert compare(rare, rare)["x"] == Difference(50, 50, 0, [0, 0], 1)
    assert compare(runs([50]), runs([25]))["mean"] == Difference(50, 25, 25)
    same = runs([0.1, 0.7, 0.3])
    assert compare(same * 3, same * 2)["mean"].p == 1


def test_the_verdict_allows_for_trying_many_scores():
    # The limits are 0.05 / 4, / 3 and / 2. The last would pass, but the one before it has failed.
    p = {"w": 0.016, "x": 0.03, "y": 0.001, "z": 0.04}
    assert holm(p) == ["w", "y"]
    results = {name: Difference(0, 0, -1 if name == "w" else 1, [], p[name]) for name in p}
    assert verdict(results, 20, (3, 2)).endswith("4 scores, A is higher on y and lower on w.")
    assert "another seed" in verdict(results, 20, (1, 1))
    assert "no gap is shown" in verdict({name: results[name] for name in "xz"}, 20, (2, 2))
    assert verdict(results, 19, (3, 3)).startswith("Nothing can be concluded")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    references = summaries(toy_games(25))
    save(tmp_path / "ref", references)
    for seed, (name, share) in enumerate({"a": 0.1, "a2": 0.1, "b": 0.4, "b2": 0.4}.items()):
        save(tmp_path / name, spoil(references, share, seed))
    return tmp_path


def scored(command, *flags):
    return json.loads(script("eval.py", *command.split(), *flags, "--json").stdout)


def assert_sides_are_what_score_prints(results, a, b):
    names = [n for n in a if n not in ("signature", "bleu_4_interval") and "floor" not in n]
    assert list(results) == names
    for name, result in results.items():
        assert list(result) == ["a", "b", "difference", "interval", "p"]
        assert [result["a"], result["b"]] == pytest.approx([a[name], b[name]])


def test_files_against_references_need_no_torch(folder):
    command = [sys.executable, "-X", "importtime", ROOT / "eval.py", "compare"]
    flags = "--hyp a b --ref ref".split()
    done = subprocess.run([*command, *flags], capture_output=True, text=True, check=True)
    assert "numpy" in done.stderr and "torch" not in done.stderr
    assert "A is higher on bleu_1, bleu_2, bleu_3, bleu_4, rouge_l, cider;" in done.stdout


def test_a_side_of_several_files_is_their_mean(folder):
    a, a2, b = (scored(f"score --hyp {name} --ref ref") for name in ("a", "a2", "b"))
    mean = {name: (a[name] + a2[name]) / 2 for name in a if name != "signature"}
    assert_sides_are_what_score_prints(scored("compare --hyp a a2 --against b --ref ref"), mean, b)


@pytest.mark.parametrize("splits", [["train", "valid"], ["valid"]])
def test_every_score_of_games_is_compared(folder, monkeypatch, splits):
    monkeypatch.setattr("d2t.table_facts.FEWEST_STEPS", 30)
    for split in splits:
        (folder / f"{split}.json").write_text(json.dumps(toy_games(25 if split == "valid" else 8)))
    a, b = (scored(f"score --hyp {name} --data .") for name in "ab")
    assert_sides_are_what_score_prints(scored("compare --hyp a b --data ."), a, b)
    assert bool(a["cs_f1"]) == ("train" in splits)


def test_every_score_of_reports_is_compared(folder):
    said = ["Its revenue and dividend fell.", "Its margin rose.", "Its revenue fell."]
    rows = [f"It fell {i}.,{said[i % 3]},{'valid' if i < 3 else 'train'}" for i in range(9)]
    save(folder / "pairs.csv", ["news,reports,split", *rows])
    save(folder / "a", said)
    save(folder / "b", said[::-1])
    a, b = (scored(f"score --hyp {name} --data pairs.csv") for name in "ab")
    assert_sides_are_what_score_prints(scored("compare --hyp a b --data pairs.csv"), a, b)
    assert a["entity_f1"] == 100 > b["entity_f1"]


def test_runs_write_and_are_compared(folder):
    (folder / "valid.json").write_text(json.dumps(toy_games(3)))
    a, b = RUNS / "table-format-3", RUNS / "table-format-2-ncp"
    results = scored("compare --data . --run", a, "--against", b)
    for side, run in (("a", a), ("b", b)):
        script(
            "eval.py", "generate", "--raw", "--run", run, "--input", "valid.json", "--output", side
        )
    assert results == scored("compare --data . --hyp a b")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--hyp a --ref ref", "--hyp A B, or"),
        ("--hyp a a2 b --ref ref", "--hyp A B, or"),
        ("--hyp a b", "one of --ref and --data"),
        ("--hyp a ./a --against b --ref ref", "on one side twice"),
        ("--hyp a short --ref ref", "short: has 1 lines"),
        ("--run table-format-3 a", "a: not a run"),
        ("--run table-format-3 report-format-3 --data games.json", "different papers"),
        ("--run table-format-3 resplit --data games.json", "different valid splits"),
    ],
)
def test_a_mistake_is_one_line(folder, flags, message):
    save(folder / "short", ["one line"])
    (folder / "games.json").write_text(json.dumps(toy_games(5)))
    for name in ("table-format-3", "report-format-3"):
        shutil.copytree(RUNS / name, name)
    about = json.loads((RUNS / "table-format-3" / "config.json").read_text())
    about["config"]["split_seed"] += 1
    (folder / "resplit").mkdir()
    (folder / "resplit" / "config.json").write_text(json.dumps(about))
    said = script("eval.py", "compare", *flags.split(), status=2).stderr
    assert message in said and said.count("\n") == 1
