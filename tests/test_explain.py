"""The page of `eval.py explain`, used in headless Chromium as a reader would use it."""

import json
import re

import pytest
import torch
from browser import AVAILABLE, END, RIGHT, TAB, chromium
from conftest import ROOT, toy_games
from in_process import script

from d2t import explain_table
from d2t.explain_page import tag, tostring
from d2t.report_splits import toy_csv
from d2t.runs import Run
from d2t.table_games import parse_game
from d2t.table_model import load_model
from d2t.table_writing import write

RUNS = ROOT / "tests" / "runs"
HOSTILE = '</script><img/src=x/onerror="document.title=1">&amp;'
needs_chromium = pytest.mark.skipif(not AVAILABLE, reason="needs chromium and chromedriver")


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


def test_text_stays_text():
    made = tostring(tag("p", "<b>", tag("i", "&"), ">", title='"<'), "unicode", method="html")
    assert made == '<p title="&quot;<">&lt;b&gt;<i>&amp;</i>&gt;</p>'


def test_the_page_shows_the_summary_that_the_model_writes():
    model, game = load_model(Run(RUNS / "table-format-1")), parse_game(toy_games(1, seed=99)[0])
    summary, graph, _ = explain_table.explain(model, game)
    assert (
        "".join(summary.find(".//p[@id='summary']").itertext()).strip() == write(model, [game])[0]
    )
    for pointed, prefix in ((summary, "cell"), (summary, "row"), (graph, "edge")):
        for element in pointed.iterfind(".//*[@data-lights]"):
            lights = json.loads(element.get("data-lights"))
            assert 0.8 < sum(w for name, w in lights.items() if name.startswith(prefix)) < 1.02
    assert not any(module._forward_hooks for module in model.modules()) and torch.is_grad_enabled()


@needs_chromium
def test_the_table_page(browser, tmp_path):
    game = toy_games(1, seed=99)[0]
    game["box_score"]["SECOND_NAME"]["0"] = game["box_score"]["PLAYER_NAME"]["0"] = HOSTILE
    (tmp_path / "game.json").write_text(json.dumps(game))
    flags = "--run", RUNS / "table-format-1", "--input", "game.json", "--output", "page.html"
    script("eval.py", "explain", *flags, cwd=tmp_path)
    browser.open(tmp_path / "page.html")
    brightest = """[...document.querySelectorAll('[id^=cell]')].filter(
        cell => getComputedStyle(cell).getPropertyValue('--light') > 0.5).map(c => c.textContent)"""
    note = "document.getElementById('note').textContent"

    browser.point("#summary .copied.true")
    word = browser.ask("document.querySelector('.current').textContent")
    assert browser.ask(brightest) == [word] and re.search("copied from.*ok: ", browser.ask(note))
    browser.press(TAB, RIGHT)
    second = browser.ask("document.querySelectorAll('#summary [data-note]')[1].textContent")
    assert browser.ask(note).startswith(f"“{second}”")
    browser.press(END, TAB)
    assert "Layer 1" in browser.ask(note) and browser.ask(brightest) == []

    assert HOSTILE in browser.ask("document.body.innerText")
    assert browser.ask("[document.images.length, document.scripts.length]") == [0, 1]
    assert browser.ask("performance.getEntriesByType('resource')") == [] == browser.complaints()
    charts = browser.ask(
        "[...document.querySelectorAll('.charts figcaption')].map(c => c.innerText)"
    )
    assert charts == ["loss", "text", "nr", "ir"]


@needs_chromium
def test_the_report_page(browser, tmp_path):
    (tmp_path / "pairs.csv").write_text(
        toy_csv("toy-reports").replace(" said ", " said <img/src=x> ")
    )
    (tmp_path / "seeds.json").write_text('{"Indicator": ["profit", "revenue"]}')
    flags = "--data pairs.csv --seeds seeds.json --max-steps 30 --out run".split()
    script("train_report.py", *flags, "--preset", "tiny", cwd=tmp_path)
    script("eval.py", *"explain --run run --index 1 --output page.html".split(), cwd=tmp_path)
    browser.open(tmp_path / "page.html")
    browser.press(TAB)
    assert browser.ask("document.getElementById('note').textContent").startswith("Sentiment: ")
    assert browser.ask("[...document.querySelectorAll('h2')].map(h => h.innerText)") == [
        "The news and the report", "Topics", "Prior against posterior", "Samples of z", "Training",
    ]  # fmt: skip
    assert "<img/src=x>" in browser.ask("document.body.innerText")
    assert browser.ask("document.images.length") == 0 and browser.complaints() == []
    assert browser.ask("['.entity', '.copied', 'meter'].every(s => document.querySelector(s))")
