"""The pages of `eval.py explain`, as files and served, used in Chromium as a reader would."""

import http.client
import json
import random
import re
import socket
import threading
from contextlib import contextmanager
from dataclasses import replace
from html import unescape
from unittest.mock import patch
from urllib.parse import urlencode

import pytest
import torch
from browser import AVAILABLE, DOWN, END, ENTER, ESCAPE, RIGHT, TAB, UP, chromium
from conftest import ROOT, toy_games
from in_process import script

from d2t import explain_table
from d2t.explain_page import MAX_BYTES, Server, changes, chart, tag, tostring, y_range
from d2t.explain_report import Setting, disobeyed, topic_in_words
from d2t.files import UserError
from d2t.report_data import toy_csv
from d2t.report_writing import blank_figures
from d2t.table_games import parse_game
from d2t.table_writing import write

RUNS = ROOT / "tests" / "runs"
TABLE = RUNS / "table-format-1"
HOSTILE = '</script></textarea><img/src=x/onerror="document.title=1">&amp;'
COLUMNS = "MIN FGM FGA FG_PCT FG3M FG3A FG3_PCT FTM FTA FT_PCT OREB DREB REB AST STL BLK TO PF PTS"
needs_chromium = pytest.mark.skipif(not AVAILABLE, reason="needs chromium and chromedriver")
each_screen = pytest.mark.parametrize("screen", [(1280, 720), (390, 800)], ids=["wide", "phone"])

# Whether the lit cell and its two headings are each on top at their own centre, above the note.
IN_VIEW = """(() => {
    const cell = [...document.querySelectorAll('td[id^=cell]')].find(
        c => c.style.getPropertyValue('--light') > 0.5);
    const heading = cell.closest('table').rows[0].cells[cell.cellIndex];
    return [cell, cell.parentElement.cells[0], heading].every(element => {
        const {x, y, width, height, bottom} = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + width / 2, y + height / 2))
            && bottom <= document.getElementById('note').offsetTop + 1;
    });
})()"""
SMALLEST_TYPE = """Math.min(...[...document.querySelectorAll('th, td, p, .node, svg text')].map(
    e => parseFloat(getComputedStyle(e).fontSize) * (e.ownerSVGElement?.getScreenCTM().a ?? 1)))"""
DRAFT_GAP = """document.querySelector('.after .text').getBoundingClientRect().top - Math.max(
    ...[...document.querySelectorAll('.texts .about')].map(p => p.getBoundingClientRect().bottom)
)"""
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


def served_page(*flags, cwd=None):
    """The page that `explain --serve` would answer with."""
    with patch("d2t.explain_page.serve") as serve:
        script("eval.py", "explain", "--serve", *flags, cwd=cwd)
    return serve.call_args.args[0]


@contextmanager
def serving(page):
    with Server(page, 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def send(server, body=None, path="/", **headers):
    """A GET, or a POST as the page would send it. A header that is None is left out."""
    own = {"Origin": server.url.rstrip("/")} if body is not None else {}
    given = own | {name.replace("_", "-"): value for name, value in headers.items()}
    connection = http.client.HTTPConnection("127.0.0.1", server.server_port, timeout=60)
    method = "GET" if body is None else "POST"
    connection.request(method, path, body, {k: v for k, v in given.items() if v is not None})
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def words_of(html):
    return " ".join(unescape(re.sub("<[^>]*>", "", html.split("<main>")[1])).split())


def full_game(seed):
    """A made-up game with RotoWire's 26 players and all of their columns."""
    rng, game = random.Random(seed), toy_games(1, seed)[0]
    rows = [
        {"PLAYER_NAME": f"Ann Player{chr(97 + i)}", "TEAM_CITY": game[f"{side}_city"]}
        | {column: rng.randint(10, 40) for column in COLUMNS.split()}
        for i, side in enumerate(["vis"] * 13 + ["home"] * 13)
    ]
    rows[3]["PLAYER_NAME"] = "Giannis Luwawu-Cabarrot-Antetokounmpo"
    rows[4]["PLAYER_NAME"] = "易建联"
    for side, own in ("vis", rows[:13]), ("home", rows[13:]):
        game[f"{side}_line"]["TEAM-PTS"] = sum(row["PTS"] for row in own)
    return game | {"box_score": rows}


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def toy_page():
    return served_page("--run", TABLE)


@pytest.fixture(scope="module")
def full_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full")
    (folder / "games.json").write_text(json.dumps([full_game(seed) for seed in range(10)]))
    flags = "--data games.json --preset tiny --max-steps 1 --max-length 9 --out run".split()
    script("train_table.py", *flags, cwd=folder)
    return served_page("--run", folder / "run", cwd=folder)


@pytest.fixture(scope="module")
def report_run(tmp_path_factory):
    """A run with a topic plan, on the toy with some markup and some Chinese in it."""
    folder = tmp_path_factory.mktemp("report")
    pairs = toy_csv("toy-topics").replace(" said ", " said <img/src=x> ")
    pairs = pairs.replace("The dividend is unchanged.", "公司的分红与去年相同。")
    (folder / "pairs.csv").write_text(pairs, "utf-8")
    (folder / "seeds.json").write_text(json.dumps({"Indicator": ["profit", "revenue", "分红"]}))
    flags = "--data pairs.csv --seeds seeds.json --max-steps 40 --max-length 40 --preset tiny"
    script("train_report.py", *flags.split(), "--out", "run", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def report_page(report_run):
    flags = "--run", report_run / "run", "--seeds", report_run / "seeds.json"
    return served_page(*flags, "--temperature", "1")


# ---- The parts


def test_text_stays_text():
    made = tostring(tag("p", "<b>", tag("i", "&"), ">", title='"<'), "unicode", method="html")
    assert made == '<p title="&quot;<">&lt;b&gt;<i>&amp;</i>&gt;</p>'


def test_only_the_words_that_differ_are_marked():
    old, new = "Ann had 5 points .".split(), "Ann had 45 points again .".split()
    assert changes(old, new) == ({2}, {2, 4})
    assert changes(["the", "a"] * 150, ["one", *["the", "a"] * 150]) == (set(), {0})


@pytest.mark.parametrize(
    ("label", "kind", "words"),
    [
        ("净利润|Indicator", "E", "净利润 (indicator)"),
        ("profit|Indicator|positive", "S-E", "profit (indicator), in a positive sentence"),
        ("Acme|sells|soap|neutral", "S-ER", "Acme sells soap, in a neutral sentence"),
        ("none", "S-E", "none"),
    ],
)
def test_topics_are_in_words(label, kind, words):
    assert topic_in_words(label, kind) == words


def test_a_switch_that_the_decoder_ignores_is_reported():
    setting = Setting("", 1, on=frozenset(["profit", "分红"]), off=frozenset(["margin", "risk"]))
    assert disobeyed(setting, "profit and margin") == (
        " “margin” is off, but was still written. “分红” is on, but was not written."
    )


def test_a_high_first_epoch_is_off_the_scale_and_said_to_be():
    steep = [(1, 900.0), (2, 12.0), (3, 10.0)]
    assert y_range([steep]) == (10, 12)
    assert y_range([[(1, 13.0), (2, 12.0), (3, 10.0)]]) == (10, 13)
    assert y_range([steep[:2]]) == (12, 900)
    text = "".join(chart("Text", "", {"train": steep}).itertext())
    assert "off the scale: training 900" in text and "epoch" in text and "nats" in text


@torch.no_grad()
def test_the_page_shows_the_summary_that_the_model_writes(toy_page):
    model, game = toy_page.model, explain_table.readable(toy_page.model, toy_page.games)[0]
    words = explain_table.decode(model, game).words
    assert " ".join(word.text for word in words) == write(model, [game])[0]
    graph, _ = explain_table.encoder_sections(model, game)
    nodes = [json.loads(node.get("data-lights")) for node in graph.iterfind(".//*[@data-lights]")]
    attention = [word.lights for word in words]
    for each, prefix in ((attention, "cell"), (attention, "row"), (nodes, "edge")):
        for lights in each:
            assert 0.8 < sum(w for name, w in lights.items() if name.startswith(prefix)) < 1.02
    assert not any(module._forward_hooks for module in model.modules())


def test_a_word_is_a_number_by_its_text_and_a_name_is_shown_whole(toy_page):
    raw, vocab = toy_games(1)[0], toy_page.model.vocab
    raw["box_score"]["PLAYER_NAME"]["0"] += " a Moute"
    game = explain_table.readable(toy_page.model, [parse_game(raw)])[0]
    text = f"{game.players[1].name} led the 76ers (4-14) with five points."
    words = explain_table.prose(explain_table.check_text(vocab, game, text))
    assert [word.text for word in words if "number" in word.get("class")] == ["(4-14)", "five"]
    visitors = list(explain_table.box_score(vocab, game, (), {}, ()))[1]
    assert (
        "".join(visitors.find(".//*[@id='row-2']").itertext()).split()
        == game.players[0].name.split()
    )


def test_the_rankings_put_their_mistakes_first(toy_page):
    sets = [(wrong, tag("p", name)) for name, wrong in zip("abcde", [0, 2, 0, 5, 0], strict=True)]
    panel = explain_table.ranking("NR", "", sets)
    assert [p.text for p in panel.iter("p") if p.text] == list("dbace")
    assert panel.find("h3").text == "NR: 3 of 5 wholly right"

    game = explain_table.readable(toy_page.model, toy_page.games[:1])[0]
    with torch.no_grad():
        _, rankings = explain_table.encoder_sections(toy_page.model, game)
    for shown in rankings.find("div")[0].iterfind(".//div[@class='ranking']"):  # NR's sets
        values = [int(item.text.split()[-1]) for item in shown[-1].iter("span")]
        assert len(values) > 1 and values == sorted(values, reverse=True)


@pytest.mark.parametrize(
    "run", [p for p in sorted(RUNS.iterdir()) if p.is_dir()], ids=lambda p: p.name
)
def test_every_released_run_has_both_pages(run, tmp_path):
    (tmp_path / "games.json").write_text(json.dumps(toy_games(1, seed=99)))
    is_table = "table" in run.name
    page = served_page("--run", run, *["--input", "games.json"] * is_table, cwd=tmp_path)
    file = page()
    assert "<form" not in file and ("Li et al." if is_table else "Yan and Zhu") in file
    if is_table:
        field = explain_table.editable_cells(page.games[0], page.model.vocab)[2, "PTS"]
        assert "PTS: " in words_of(page({field: "41", "view": "supported"}))
    else:
        said = words_of(page({"news": page.pairs[0].news, "action": "z"}))
        assert "Only z changed" in said
        assert ("does not write from topics" in said) != page.config.topic_plan
    if not (is_table or page.config.topic_plan):
        with pytest.raises(UserError, match="does not write from topics"):
            page({"news": "Profit rose.", "add": "profit"})


def test_identical_samples_are_shown_once_and_explained(report_run):
    flags = "explain --run run --spread 0 --output page.html".split()
    script("eval.py", *flags, cwd=report_run)
    said = words_of((report_run / "page.html").read_text("utf-8"))
    assert "z 1, 2, 3, 4These 4 wrote the same draft" in said and "A larger --spread" in said


# ---- The server


def test_the_command_prints_its_address_and_refuses_mistakes():
    command = "eval.py", "explain", "--run", TABLE
    with patch.object(Server, "serve_forever", side_effect=KeyboardInterrupt):
        stopped = script(*command, "--serve", status=130)
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\n", stopped.stdout)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for flags, advice in [
            (["--serve", "--port", taken.getsockname()[1]], "give another"),
            (["--serve", "--port", 70000], "give another"),
            (["--serve", "--index", 40], "from 0 to 39"),
            (["--serve", "--output", "page.html"], "not allowed with"),
            (["--port", 1, "--output", "page.html"], "--port goes with --serve"),
            ([], "--output --serve is required"),
        ]:
            (line,) = script(*command, *flags, status=2).stderr.splitlines()
            assert advice in line


def test_only_its_own_page_is_answered():
    forms = []
    with serving(lambda form: forms.append(form) or "private") as server:
        port = server.server_port
        assert server.socket.getsockname()[0] == "127.0.0.1"
        for body, headers in [
            (None, {"Host": f"other.example:{port}"}),
            ("a=1", {"Host": f"other.example:{port}", "Origin": f"http://other.example:{port}"}),
            ("a=1", {"Origin": f"http://127.0.0.1:{port + 1}"}),
            ("a=1", {"Origin": "null"}),
            ("a=1", {"Origin": None}),
            (None, {"Origin": "http://other.example"}),
            (None, {"Sec_Fetch_Site": "cross-site"}),
            (None, {"Sec_Fetch_Site": "same-site"}),
        ]:
            status, text = send(server, body, **headers)
            assert status == 403 and "private" not in text
        assert send(server, path="/../eval.py")[0] == 404 and forms == [{}]
        assert send(server, Host=f"localhost:{port}") == (200, "private") == send(server, "a=1")
        assert forms == [{}, {"a": "1"}]


def test_bad_input_gets_one_line_and_the_server_goes_on(toy_page):
    field = explain_table.editable_cells(toy_page.games[0], toy_page.model.vocab)[2, "PTS"]
    with serving(toy_page) as server:
        for body, status, advice in [
            *((f"{field}={v}", 400, "PTS is") for v in ("many", "-1", "1e9", "inf", "10000")),
            ("index=40", 400, "from 0 to 39"),
            ("index=-1", 400, "from 0 to 39"),
            ("view=other", 400, "choose from raw"),
            ("view=own&pasted=" + "a" * 20_001, 400, "shorten it to 20,000"),
            ("pasted=%ff", 400, "not one of this page's forms"),
            ('{"index": 1}', 400, "not one of this page's forms"),
            ("a=1&" * 20_000, 400, "not one of this page's forms"),
            ("a" * (2 * MAX_BYTES), 413, "shorten the text"),
        ]:
            answer = send(server, body)
            assert answer[0] == status and advice in answer[1] and "\n" not in answer[1]
        assert send(server, "", Content_Length="-1")[0] == 411
        with patch.object(server, "page", side_effect=KeyError):
            assert send(server, "index=1") == (500, "that failed; the terminal says why")
        assert "→ 45" in send(server, urlencode({field: "４５"}))[1]
        assert "→ N/A" in send(server, f"{field}=")[1]


@pytest.mark.parametrize(
    ("form", "advice"),
    [
        ({"news": " "}, "type some"),
        ({"news": "涨" * 5001}, "shorten it to 5,000"),
        ({"other": "proft"}, "the nearest are profit"),
        ({"spread": "nan"}, "one of 0, 1, 2, 3"),
        ({"z": "1.5"}, "from 0 to 9999"),
    ],
)
def test_a_bad_report_form_is_refused(report_page, form, advice):
    with pytest.raises(UserError, match=advice):
        report_page({"news": "Profit rose."} | form)


# ---- In the browser


@needs_chromium
def test_the_table_file(browser, tmp_path):
    game = toy_games(1, seed=99)[0]
    game["box_score"]["SECOND_NAME"]["0"] = game["box_score"]["PLAYER_NAME"]["0"] = HOSTILE
    (tmp_path / "game.json").write_text(json.dumps(game))
    flags = "--run", TABLE, "--input", "game.json", "--output", "page.html"
    script("eval.py", "explain", *flags, cwd=tmp_path)
    browser.resize(1280, 720)
    browser.open(tmp_path / "page.html")
    brightest = """[...document.querySelectorAll('[id^=cell]')].filter(
        cell => getComputedStyle(cell).getPropertyValue('--light') > 0.5).map(c => c.textContent)"""

    browser.press(TAB, RIGHT)
    assert browser.texts(".current") == browser.texts("#summary > *")[1:2]
    numbers = browser.texts("#summary .number")
    browser.press(DOWN, DOWN, DOWN, UP)
    assert browser.texts(".current") == [numbers[1]] and numbers[1].isdigit()
    browser.press(END, TAB)
    assert "Layer 1" in browser.texts("#note")[0] and browser.ask(brightest) == []

    browser.click("#summary .copied.true")
    word = browser.texts(".current")
    browser.point("#summary > *")
    assert browser.ask(brightest) == word == browser.texts(".current.pinned")
    assert re.search("copied from.*ok: ", browser.texts("#note")[0])
    browser.press(ESCAPE)
    assert browser.ask(brightest) == [] == browser.texts(".current")
    browser.point("#summary .copied.true")
    assert browser.ask(brightest) == word

    assert HOSTILE in browser.ask("document.body.textContent")
    assert browser.ask("[document.images.length, document.scripts.length]") == [0, 1]
    assert browser.ask("performance.getEntriesByType('resource')") == [] == browser.complaints()
    titles = ["Total.", "Text.", "NR, Number Ranking.", "IR, Importance Ranking."]
    assert browser.texts(".charts figcaption b") == titles


@needs_chromium
def test_changing_a_number(browser, toy_page):
    raw = toy_games(40, seed="valid")[3]
    old = write(toy_page.model, [parse_game(raw)])[0]
    raw["box_score"]["PTS"]["1"] = "41"
    new = write(toy_page.model, [parse_game(raw)])[0]
    name = raw["box_score"]["PLAYER_NAME"]["1"]
    with serving(toy_page) as server:
        browser.resize(1280, 720)
        browser.open(server.url)
        browser.click("#index [value='3']")
        browser.type(f"[aria-label='{name}, PTS']", "lots" + ENTER)
        assert f"{name}, PTS is 'lots'" in browser.texts("#note.error")[0]
        browser.type(f"[aria-label='{name}, PTS']", "41" + ENTER)
        assert browser.texts("#old, #summary") == [old, new] and old != new
        assert browser.texts("#old > span") == browser.texts("#summary > span")
        assert browser.texts("#summary ins.edited") == ["41"]
        browser.press(UP)
        above = raw["box_score"]["PLAYER_NAME"]["0"]
        assert browser.ask("document.activeElement.ariaLabel") == f"{above}, PTS"

        browser.click("#view [value=own]")
        browser.type("#pasted", f"{name} scored 41 points and 99 rebounds. 好！ {HOSTILE}")
        browser.click("#check")
        assert browser.texts("#summary .true, #summary .false") == ["41", "99"]
        assert (
            browser.texts("#summary .false") == ["99"] and HOSTILE in browser.texts("#summary")[0]
        )
        browser.click("#undo")
        assert browser.texts("#summary .false") == ["41", "99"]
        assert browser.ask("document.images.length") == 0
    browser.click("#write")
    assert "does not answer" in browser.texts("#note.error")[0]
    assert [c for c in browser.complaints() if c["source"] != "network"] == []


@needs_chromium
@each_screen
def test_a_full_game_fits_and_its_lit_cell_is_in_view(browser, full_page, screen):
    game = full_page.games[0]
    told = [(25, "PTS", "points"), (0, "MIN", "minutes"), (13, "AST", "assists")] * 5
    text = " ".join(
        f"{game.players[i].name} had {game.players[i].cells[c]} {noun}." for i, c, noun in told
    )
    with serving(lambda form: full_page({"view": "own", "pasted": text})) as server:
        browser.resize(*screen)
        browser.open(server.url)
    assert browser.texts(".box thead th:first-child") == [
        "Teams",
        *(t.name for t in game.teams[::-1]),
    ]
    usual = "MIN FGM FGA FG% 3PM 3PA 3P% FTM FTA FT% OREB DREB REB AST STL BLK TO PF PTS"
    assert browser.texts(".box:last-of-type thead th")[1:] == usual.split()
    assert browser.ask(OVERFLOW) == 0 and browser.ask(SMALLEST_TYPE) >= 14
    clipped = "[...document.querySelectorAll('.node, th')].some(e => e.scrollWidth > e.clientWidth)"
    assert not browser.ask(clipped)
    browser.click("#summary > *")
    for key in [DOWN] * len(told) + [UP] * 8:
        browser.press(key)
        assert browser.ask(IN_VIEW), browser.texts("#note")


@needs_chromium
def test_another_page_in_the_browser_cannot_drive_it(browser, tmp_path):
    forms = []
    with serving(lambda form: forms.append(form) or "private") as server:
        form = f'<form method="post" action="{server.url}"><button name="a">send</button></form>'
        (tmp_path / "other.html").write_text(form)
        browser.open(tmp_path / "other.html")
        browser.click("button")
        assert "only this server's own page" in browser.texts("body")[0] and forms == [{}]
    browser.complaints()


@needs_chromium
@each_screen
def test_the_report_file(browser, report_page, tmp_path, screen):
    (tmp_path / "page.html").write_text(report_page(), "utf-8")
    browser.resize(*screen)
    browser.open(tmp_path / "page.html")
    browser.press(TAB)
    assert browser.texts("#note")[0].startswith("Sentiment: ")
    assert browser.texts("h2") == [
        "The news and the report", "Topics", "Prior against posterior", "Samples of z", "Training",
    ]  # fmt: skip
    assert {"K2.", "K3.", "K4."} < set(browser.texts("figcaption b"))
    assert "分红 (indicator)" in browser.texts(".topics th")
    assert "<img/src=x>" in browser.ask("document.body.innerText")
    assert browser.ask("document.images.length") == 0 and browser.complaints() == []
    assert browser.ask("['.entity', '.copied', 'meter'].every(s => document.querySelector(s))")
    assert browser.ask(OVERFLOW) == 0 and browser.ask(SMALLEST_TYPE) >= 14


@needs_chromium
def test_what_if_for_a_report(browser, report_page):
    writer, news = report_page.writer, report_page.pairs[0].news
    (first,) = writer.jobs([news])
    (second,) = replace(writer, config=replace(writer.config, seed=1)).jobs([news])

    def draft(job, topics=None):
        return blank_figures(writer.draft([job], topics)[0].text, job.news)

    with serving(report_page) as server:
        browser.resize(390, 800)
        browser.open(server.url)
        control = draft(first._replace(uniforms=second.uniforms))
        assert browser.texts(".texts .text") == [draft(first), control] and control != draft(first)

        browser.click("#draw")
        other_z = first._replace(noise=second.noise)
        assert browser.texts(".texts .text") == [draft(first), draft(other_z), draft(second)]
        assert browser.texts("#note")[0].startswith("Only z changed")

        for was_on in (False, True):
            switch = f"[aria-pressed={json.dumps(was_on)}]" + ".forced" * was_on
            name = browser.texts(switch)[0]
            browser.click(switch)
            assert browser.texts(".after .text") == [draft(other_z, {name: not was_on})]
            assert browser.texts(".after .about :is(ins, del)")[0] == "+−"[was_on] + name
        browser.click("#free")
        browser.click("#sample")
        assert browser.texts(".texts .text")[:2] == [draft(other_z), draft(second)]

        typed = (
            f"Выручка выросла на десять процентов за этот квартал и за весь год.分红{HOSTILE[:30]}"
        )
        browser.type("#news", typed)
        browser.click("#write")
        assert browser.texts(".after .text") == [draft(second._replace(news=typed))]
        assert browser.ask("document.getElementById('news').value") == typed
        assert "This news is in Cyrillic" in browser.texts(".warning")[0]
        assert "From z_y" not in browser.texts(".topics th")
        assert browser.ask(OVERFLOW) == 0
        browser.resize(1280, 720)  # Short drafts must not sink to the middle of the tall controls.
        assert browser.ask(DRAFT_GAP) < 20
        assert browser.ask(OVERFLOW) == 0 and browser.complaints() == []
