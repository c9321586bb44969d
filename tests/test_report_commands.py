"""The report scripts, run as a user runs them."""

import json
import re

import pytest
from in_process import script

NEWS = "Copper Foods said its annual profit rose 17%."


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    (folder / "news.txt").write_text(f"{NEWS}\n" * 12)
    return folder, script("train_report.py", "--out", "run", cwd=folder)


def test_the_toys_latent_is_alive_and_every_term_is_logged(demo):
    scores = json.loads((demo[0] / "run" / "scores.json").read_text())["valid"]
    assert scores["kl"] > 0.5 and scores["posterior_shuffle_cost"] > 0.5 and scores["bleu_4"] > 40
    entry = json.loads((demo[0] / "run" / "log.jsonl").read_text().splitlines()[-1])
    assert {f"train_{term}" for term in ("text", "reconstruction", "k2", "k3", "k4", "bce")} < {
        *entry
    }
    assert "Draft: At " in demo[1].stdout


def test_drafts_differ_keep_the_newss_figure_and_blank_the_invented_one(demo):
    command = ["eval.py", "generate", "--run", "run", "--input", "news.txt"]
    drafts, raw = (script(*command, *more, cwd=demo[0]).stdout for more in ([], ["--raw"]))
    assert len(set(drafts.splitlines())) > 1 and drafts.count("profit rose 17%") == 12
    assert set(re.findall(r"\d+", drafts)) == {"17"} and drafts == re.sub(
        r"\b(?!17)\d+", "____", raw
    )


def test_a_run_and_its_saved_output_score_alike(demo):
    common = ["eval.py", "score", "--split", "test", "--json"]
    of_run = json.loads(script(*common, "--run", "run", "--output", "out.txt", cwd=demo[0]).stdout)
    of_file = script(*common, "--hyp", "out.txt", "--data", "toy-reports", cwd=demo[0]).stdout
    assert json.loads(of_file).items() < of_run.items() and of_run["entity_f1"] > 50


def test_the_floor_returns_the_nearest_training_report(tmp_path):
    rows = ["oil rose,Buy 5 wells.,train", "gold fell,Sell.,train", "oil up,Buy.,valid"]
    (tmp_path / "pairs.csv").write_text("\n".join(["news,reports,split", *rows]))
    (tmp_path / "seeds.json").write_text('{"product": ["oil", "gold"]}')
    flags = "--data pairs.csv --seeds seeds.json --model nearest --out run".split()
    assert "Draft: Buy ____ wells." in script("train_report.py", *flags, cwd=tmp_path).stdout


def test_a_setting_of_the_other_paper_is_refused(demo):
    flags = "generate --run run --input news.txt --beam 3".split()
    assert "--beam would have no effect" in script("eval.py", *flags, cwd=demo[0], status=2).stderr
