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


def generate(demo, *flags, **options):
    command = "eval.py generate --run run --input news.txt".split()
    return script(*command, *flags, cwd=demo[0], **options)


def test_the_toys_latent_decides_its_topics_and_every_term_is_logged(demo):
    scores = json.loads((demo[0] / "run" / "scores.json").read_text())["valid"]
    assert scores["kl"] > 0.5 and scores["bleu_4"] > 40
    assert (
        scores["other_z_entity_f1"] + 5 < scores["entity_f1"] < scores["posterior_z_entity_f1"] - 15
    )
    assert scores["informative_entity_f1"] > scores["floor_informative_entity_f1"] + 30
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


def test_each_draft_has_the_topics_that_are_shown_and_other_draws_of_z_have_others(demo):
    remarks = {"Demand", "market share", "price war", "margin", "Regulation", "dividend"}
    plans = set()
    for line in generate(demo, "--show-topics").stdout.splitlines():
        topics, draft = line.split("\t")
        p = dict(topic.rsplit(" ", 1) for topic in topics.split(", "))
        assert float(p["profit"]) > 0.8
        assert {name for name in remarks if name in draft} == remarks & {*p}
        plans.add(frozenset(p))
    assert len(plans) >= 3


def test_topics_that_are_asked_for_are_taken_up_in_sentences(demo):
    drafts = generate(demo, "--topics", "Price  War", "--topics", "dividend,").stdout
    assert (
        drafts.count("A price war would hurt.") >= 11 <= drafts.count("The dividend is unchanged.")
    )


@pytest.mark.parametrize(
    ("topic", "advice"), [("dividends", "the nearest are dividend"), ("产能", "the commonest are")]
)
def test_an_unknown_topic_gets_known_names(demo, topic, advice):
    assert advice in generate(demo, "--topics", topic, status=2).stderr


def test_a_run_and_its_saved_output_score_alike(demo):
    common = ["eval.py", "score", "--split", "test", "--json"]
    of_run = json.loads(script(*common, "--run", "run", "--output", "out.txt", cwd=demo[0]).stdout)
    of_file = script(*common, "--hyp", "out.txt", "--data", "toy-topics", cwd=demo[0]).stdout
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
