"""Tables that are no games: reading them, finding their cells in a text, and every command."""

import csv
import io
import json
import random
import re
import subprocess
import sys

import pytest
import torch
from conftest import ROOT, real, toy_games
from in_process import script

import d2t
from d2t.prose import pieces, tokenize_13a
from d2t.table_alignment import GLUE, Slots, slot_errors
from d2t.table_files import Roles, Row, Table
from d2t.table_games import parse_game, parse_games
from d2t.table_model import TableModel
from d2t.table_splits import Splits, audit
from d2t.table_writing import without_foreign

SPORT = re.compile(r"\b(game|team|player|box.score|rebound|winner|points|rg_|pts)", re.IGNORECASE)
SYLLABLES = "ba de fi go ka lo mi nu pa re".split()
QUICK = {"max_steps": 250, "width": 48, "learning_rate": 1e-2, "beam": 4}


def flats(count, seed=0):
    """Pets are only ever paraphrased, and the code is never stated."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        street = " ".join("".join(rng.sample(SYLLABLES, 3)).title() for _ in range(2))
        kind, rent = rng.choice(["studio", "town house", "loft"]), rng.randrange(400, 2000)
        pets = rng.choice(["yes", "no"])
        rule = "Dogs are welcome." if pets == "yes" else "Animals must stay outside."
        text = f"This {kind} in {street} costs ${rent} a month. {rule}"
        cells = {"street": street, "kind": kind, "rent": rent, "pets": pets}
        rows.append(cells | {"code": f"x{rng.randrange(10**6)}", "text": text})
    return rows


def as_csv(rows, separator=","):
    file = io.StringIO()
    writer = csv.DictWriter(file, list(rows[0]), delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def splits_of(text, name="t.csv", **roles):
    return Splits(name, {"train": (name, text)}, given=Roles(**roles))


def table(*rows, references=()):
    return Table([Row("", cells) for cells in rows], "here", references=list(references))


# ---- Reading


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: as_csv(rows, ";"),
        lambda rows: as_csv(rows, "\t").replace("\r\n", "\n"),
        lambda rows: "Flats, by street\n\n" + as_csv(rows).replace("\r\n", "\r\n,,,,,\r\n"),
        lambda rows: "Flats;2020;;;;\n" + as_csv(rows, ";"),
        lambda rows: as_csv([{f" {c.upper()} ": v for c, v in row.items()} for row in rows]),
        lambda rows: as_csv([{"": i} | row for i, row in enumerate(rows)]),
        lambda rows: json.dumps([row | {"rent": float(row["rent"])} for row in rows]),
        lambda rows: as_csv([row | {"rent": float(row["rent"])} for row in rows]),
        lambda rows: f"```csv\n{as_csv(rows)}```\n",
        lambda rows: "\n".join(map(json.dumps, rows)),
    ],
)
def test_a_file_reads_alike_however_it_is_saved(change):
    rows = flats(5)
    tables = splits_of(change(rows), "t")["train"]
    assert [t.entities[0].cells | {"text": t.references[0]} for t in tables] == [
        {column: str(value) for column, value in row.items()} for row in rows
    ]


def test_an_unclear_text_column_lists_the_candidates():
    rows = [{"a": "x", "pitch": "It is a fine flat.", "small print": "You pay for all repairs."}]
    with pytest.raises(d2t.UserError, match=r"--text-column with one of: pitch, small print$"):
        splits_of(as_csv(rows))["train"]
    (found,) = splits_of(as_csv(rows), text_column="pitch")["train"]
    assert found.references == ["It is a fine flat."] and "small print" in found.entities[0].cells


def test_rows_that_share_an_id_are_one_table_and_equal_tables_share_their_texts():
    text = "id,group,shop,text\n1,n,A,A sold most.\n2,n,C,C sold most.\n1,s,B,\n"
    first, second = splits_of(text)["train"]
    assert [(row.name, row.group) for row in first.entities] == [("A", "n"), ("B", "s")]
    assert (first.references, second.references) == (["A sold most."], ["C sold most."])
    (only,) = splits_of('mr,ref\n"a[x y], b[1]",One text.\n"a[x y], b[1]",And two.\n')["train"]
    assert only.entities[0].cells == {"a": "x y", "b": "1"} and len(only.references) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,text\nx,It is x.\ny,\n", "row 3: has no text"),
        ("a,a,text\nx,y,It is x.\n", "two columns called a"),
        ("a,text\n", "no rows"),
        ('{"a": [1], "text": "It is x."}', "item 1: its a holds a list"),
        ("id,a,text\n" + "1,x,It is x.\n" * 101, "101 rows; the limit is 100"),
    ],
)
def test_a_faulty_file_is_refused_with_its_place(text, message):
    with pytest.raises(d2t.UserError, match=message):
        splits_of(text)["train"]


def box_rows(game, **more):
    columns = {"Points": "PTS", "TRB": "REB", "AST": "AST", "FGM": "FGM", "FGA": "FGA"}
    return [
        {"Player": p.name, "Team": game.teams[not p.home].name}
        | {name: p.cells[column] for name, column in columns.items()}
        | {name: value(p) for name, value in more.items()}
        for p in game.players
    ]


def test_a_box_score_with_one_player_a_row_is_a_game():
    for original in map(parse_game, toy_games(10)):
        rows = box_rows(original, Home=lambda player: player.home)
        rows += [rows[0] | {"Player": "Totals", "Points": original.teams[1].cells["TEAM-PTS"]}]
        (game,) = parse_games(as_csv(rows), "box.csv")
        assert [(e.name, e.home) for e in game.entities] == [
            (e.name, e.home) for e in original.entities
        ]
        assert [t.cells["TEAM-PTS"] for t in game.teams] == [
            t.cells["TEAM-PTS"] for t in original.teams
        ]
    # Without a column that says who was at home, nobody is said to have been.
    text = f"The host {original.teams[0].name} scored {original.teams[0].cells['TEAM-PTS']} points."
    verdicts = [
        {claim["type"]: claim["correct"] for claim in d2t.check([text], given)[0]}
        for given in (rows, box_rows(original))
    ]
    assert verdicts == [{"TEAM-VENUE": known, "TEAM-PTS": True} for known in (True, None)]


def test_a_table_of_many_teams_players_is_no_game():
    rows = [{"player": f"P{i}", "team": f"T{i}", "pts": i, "reb": 2} for i in range(4)]
    assert not splits_of(as_csv([row | {"text": "He did well."} for row in rows])).of_games


# ---- Finding values


def test_pieces_lose_nothing_but_spare_spaces():
    rng, marks = random.Random(0), [*"ab1 2,.-£'北京é", " ", "1,000"]
    for _ in range(300):
        text = "".join(rng.choices(marks, k=rng.randrange(12)))
        assert "".join(pieces(text)).strip() == " ".join(text.split())


def test_13a_is_sacrebleus():
    reference = pytest.importorskip("sacrebleu.tokenizers.tokenizer_13a").Tokenizer13a()
    for text in ["It's £20-25, (family-friendly).", "3.5/5 stars: 1,000 say a.b, 2. Go!"]:
        assert tokenize_13a(text) == reference(text).split()


def test_a_value_is_one_copy_whatever_its_case_and_spelling():
    flat = table({"kind": "Town House", "rent": "1200.5", "rooms": "3", "city": "北京"})
    tokens, _ = Slots.of([flat]).align(flat, "A town house, $1,200.50, three rooms在北京", True)
    assert [(token.text, *token.cells) for token in tokens] == [
        (" A",), ("Town House", (0, "kind")), (",",), (" $",), (GLUE,), ("1200.5", (0, "rent")),
        (",",), ("three", (0, "rooms")), (" rooms",), ("在",), (GLUE,), ("北京", (0, "city")),
    ]  # fmt: skip


def test_the_words_around_a_value_tell_its_column_and_the_nearest_name_its_row():
    days = [
        table({"high": str(a), "low": str(b)}, references=[f"Up to {a} today, down to {b} later."])
        for a, b in zip(range(20, 40), range(20), strict=True)
    ]
    tie = table({"high": "7", "low": "7"})
    found = Slots.learn(days).find(tie, pieces("Up to 7 today, down to 7 later."))
    assert [mention.cells for mention in found] == [[(0, "high")], [(0, "low")]]
    shops = table({"shop": "Ash", "sold": "5"}, {"shop": "Elm", "sold": "5"})
    assert Slots.of([shops]).find(shops, pieces("Elm sold 5."))[1].cells == [(1, "sold")]


def test_paraphrases_are_learned_and_an_unstated_column_is_reported():
    splits = splits_of(as_csv(flats(200)))
    found = Slots.learn(splits["train"]).found
    assert (found["street"], found["pets"], found["code"]) == ([1, 1], [0, 1], [0, 0])
    assert re.search(r"pets +0% .* 100%", "\n".join(audit(splits)))


def test_slot_errors_by_hand():
    ours = table({"name": "Ash", "area": "east", "code": "q9"}, references=["Ash is in the east."])
    slots = Slots.of([ours, table({"name": "Big Elm", "area": "west"})])
    texts = ["ASH, east.", "Ash is in the west.", "Big Elm has 40 seats."]
    assert list(slot_errors(slots, [ours] * 3, texts)) == [[0, 0, 2], [1, 1, 2], [2, 2, 2]]
    # The 9 is in no table, but the references show it to be a part of the phrase.
    rated = [table({"stars": n}, references=[f"It got {n} out of 9."]) for n in "123"]
    rated.append(table({"stars": "4"}, references=["It got 4."]))
    assert list(slot_errors(Slots.of(rated), rated, ["4 out of 9"] * 4))[2:] == [
        [1, 1, 1],
        [0, 0, 1],
    ]
    assert without_foreign(slots, ours, "Ash is east. It has 40 seats.") == "Ash is east."
    assert without_foreign(slots, ours, "Ash is west.") == ""


@pytest.mark.parametrize(("system", "bleu"), [("tgen", 65.93), ("slug", 66.19)])
def test_the_e2e_challenges_scores(system, bleu):
    hyp, _ = real(f"outputs/e2e_test.{system}.txt"), real("e2e")
    flags = "--data e2e --split test --json".split()
    scores = json.loads(script("eval.py", "score", "--hyp", hyp, *flags).stdout)
    assert round(scores["bleu_4"], 2) == bleu and "e2e-challenge" in scores["signature"]


# ---- Training, and the commands


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return d2t.train(flats(400), out=tmp_path_factory.mktemp("flats") / "run", **QUICK)


def test_values_that_training_never_saw_are_copied(model):
    new = [
        {"street": "St. Mary's Close", "kind": "barge", "rent": 12345, "pets": pets, "code": "z"}
        for pets in ("yes", "no")
    ]
    start = "This barge in St. Mary's Close costs $12345 a month. "
    expected = [start + "Dogs are welcome.", start + "Animals must stay outside."]
    assert d2t.generate(model, new) == d2t.generate(d2t.load(model.folder), new) == expected
    assert d2t.generate(model, [row | {"pets": row["pets"].upper()} for row in new]) == expected
    assert d2t.generate(model, []) == []
    # A text could only guess at these two, so their cells are listed.
    odd = [new[0] | {"pets": "cats only"}, new[0] | {"rent": None}]
    assert [text[:8] for text in d2t.generate(model, odd)] == ["street: "] * 2
    with pytest.raises(d2t.UserError, match="has no rent"):
        d2t.generate(model, [{"street": "A", "kind": "loft", "pets": "no", "code": "z"}])


def test_every_command_takes_the_run_and_says_nothing_of_sport(model, tmp_path):
    rows, run = flats(3, seed=1), ["--run", model.folder]
    (tmp_path / "new.csv").write_text(as_csv(rows, ";"))
    (tmp_path / "own.txt").write_text("A loft for $7.\n" * 3)
    done = [
        script("eval.py", "generate", *run, "--input", tmp_path / "new.csv"),
        script("eval.py", "score", *run, "--json"),
        script("eval.py", "compare", *run, "--against", model.folder),
        script("eval.py", "check", "--input", tmp_path / "new.csv", "--hyp", tmp_path / "own.txt"),
        script("eval.py", "explain", *run, "--output", tmp_path / "page.html"),
        script("data_prep.py", "--data", tmp_path / "new.csv"),
        script("train_table.py", "--out", model.folder, "--resume"),
    ]
    assert done[0].stdout.splitlines() == [row["text"] for row in rows]
    assert json.loads(done[1].stdout)["slot_error_rate"] == 0 and "slots_added" in done[2].stdout
    assert done[3].stdout.count("$7. [WRONG") == 3 and "ever state code" in done[6].stderr
    page = (tmp_path / "page.html").read_text("utf-8")
    shown = re.sub(r"(?s)<(style|script)>.*?</\1>| points=", "", page)
    assert "was copied from" in shown
    assert not SPORT.search("".join([shown, *(each.stdout + each.stderr for each in done)]))


def test_several_rows_are_compared_and_only_groups_are_joined(tmp_path):
    rng, rows = random.Random(0), []
    for key in range(600):
        shops, sold = rng.sample(SYLLABLES, 4), rng.sample(range(1, 30), 4)
        text = f"Shop {shops[sold.index(max(sold))]} sold the most, {max(sold)}."
        for i in range(4):
            rows.append(
                {"id": key, "group": i // 2, "shop": shops[i], "sold": sold[i], "text": text}
            )
    model = d2t.train(rows, out=tmp_path / "run", **QUICK)
    tables = model.data["test"]
    texts = d2t.generate(model, tables)
    assert sum([text] == t.references for text, t in zip(texts, tables, strict=True)) > 0.8 * 60
    edges = model.network.vocab.encode(tables[0]).edges
    assert edges.nonzero().tolist() == [[0, 1], [1, 0], [2, 3], [3, 2]]
    script("eval.py", "explain", "--run", model.folder, "--output", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "The entity graph" in page and "Number Ranking" in page


@pytest.mark.parametrize("flags", ["--preset paper --width 8", "--model cc", "--model ncp",
                                   "--model ent", "--model temp"])  # fmt: skip
def test_the_papers_model_and_its_baselines_train_on_a_spreadsheet(flags, tmp_path):
    (tmp_path / "t.csv").write_text(as_csv(flats(20)))
    more = f"{flags} --data t.csv --out run --max-steps 2 --max-length 9".split()
    script("train_table.py", *more, cwd=tmp_path)
    texts = script("eval.py", "generate", "--run", "run", "--input", "t.csv", cwd=tmp_path).stdout
    claims = d2t.check(texts.splitlines(), tmp_path / "t.csv")
    assert len(claims) == 20 and all(claim["correct"] for own in claims for claim in own)


# ---- The library

OWN = """
import torch
from d2t.table_model import TableModel

class Scaled(TableModel):
    def __init__(self, vocab, config):
        super().__init__(vocab, config)
        self.scale = torch.nn.Parameter(torch.ones(1))

    def text_terms(self, batch, encoded):
        return super().text_terms(batch, encoded._replace(records=self.scale * encoded.records))
"""


def test_a_subclass_is_trained_and_its_run_opens_only_with_it(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    exec(OWN, made := {})
    model = d2t.train(flats(20), out=tmp_path / "run", model_class=made["Scaled"], max_steps=3)
    again = d2t.load(model.folder, model_class=made["Scaled"]).network
    assert isinstance(again, TableModel) and again.scale == model.network.scale != torch.ones(1)
    score = "eval.py", "score", "--run", "run", "--max-length", 5
    assert "FILE.py:Scaled" in script(*score, cwd=tmp_path, status=2).stderr
    assert "bleu_4" in script(*score, "--model-class", "own.py:Scaled", cwd=tmp_path).stdout


def test_the_library_on_news(tmp_path):
    pairs = [
        {"news": f"Its revenue rose {n}%.", "reports": f"Its revenue rose {n}%. Buy."}
        for n in range(30)
    ]
    model = d2t.train(pairs, out=tmp_path / "run", max_steps=2, max_length=9)
    drafts = d2t.generate(model, ["Its revenue rose 5%.", pairs[1]])
    assert "entity_f1" in d2t.score(drafts, pairs[:2], model=model)
    assert "bleu_4" in script("eval.py", "score", "--run", model.folder).stdout
    (claims,) = d2t.check(["Its revenue rose 5%. Our target is 60."], ["Its revenue rose 5%."])
    assert [(c["start"], c["value"], c["correct"]) for c in claims] == [
        (3, "5", True),
        (7, "60", None),
    ]


def test_a_mistyped_setting_is_refused():
    with pytest.raises(d2t.UserError, match="epocs is not a setting"):
        d2t.train(epocs=1)


def test_scoring_and_checking_load_no_torch():
    code = (
        "import sys, d2t; assert d2t.score(['a b c d'], ['a b c d'])['bleu_4'] == 100; "
        "assert d2t.check(['It is red.'], [{'colour': 'red'}])[0][0]['correct']; "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
