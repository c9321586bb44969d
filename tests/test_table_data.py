"""Reading games, finding names, aligning summaries and turning it all into tensors."""

import copy
import json
from dataclasses import replace
from datetime import date

import pytest
from conftest import CONFIGS, real, toy_games

from d2t.check_phrases import find_mentions, read_sentences
from d2t.files import UserError
from d2t.prose import detokenize, sentences, tokenize
from d2t.table_alignment import Cues, align
from d2t.table_data import prepare, with_derived
from d2t.table_games import Game, parse_game, parse_games, read_games
from d2t.table_splits import SPLITS, Splits, audit, open_splits, points_disagree


def test_a_game_is_read_as_rows(raw_game):
    game = parse_game(raw_game)
    assert [(e.name, e.home) for e in game.entities] == [
        ("South Bay Red Kites", True), ("Northam Owls", False), ("Ann Archer", False),
        ("C.J. Brook", False), ("Dee Cole", False), ("Eve Dunn", True), ("Flo Archer", True),
    ]  # fmt: skip
    assert (game.day, game.home_won, game.players[2].number("PTS")) == (
        date(2017, 1, 2),
        True,
        None,
    )
    halves = {"TEAM-PTS_HALF1": "43", "TEAM-PTS_HALF2": "37"}
    assert game.derived_cells(game.teams[0]) == {"TEAM-WEEKDAY": "Monday"} | halves


def retyped(value, number):
    if isinstance(value, dict):
        return {key: retyped(item, number) for key, item in value.items()}
    return None if value == "N/A" else number(value) if str(value).isdigit() else value


@pytest.mark.parametrize(
    "save",
    [
        lambda g: json.dumps(g),
        lambda g: "\ufeff" + json.dumps([g], indent=2, sort_keys=True).replace("\n", "\r\n"),
        lambda g: "\n" + json.dumps(g) + "\n\n",
        lambda g: json.dumps(retyped(g, int)),
        lambda g: json.dumps(retyped(g, float)),
        lambda g: json.dumps({key.upper(): value for key, value in g.items()}),
        lambda g: json.dumps(g | {"day": "2017-01-02T19:30:00"}),
        lambda g: json.dumps(g | {"day": "January 2, 2017"}),
        lambda g: json.dumps(g | {"summary": " ".join(g["summary"])}),
        lambda g: json.dumps(g | {"summary": "The South Bay Red Kites didn’t trail, 80–70."}),
        lambda g: json.dumps(
            g | {"box_score": {c: [*v.values()] for c, v in g["box_score"].items()}}
        ),
    ],
)
def test_files_as_people_save_them_give_the_same_game(raw_game, tmp_path, save):
    (tmp_path / "game.json").write_bytes(save(raw_game).encode())
    (game,) = read_games(tmp_path / "game.json")
    assert replace(game, place="the game") == parse_game(raw_game)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda g: "", "holds no games"),
        (lambda g: json.dumps([g])[:-30], "not valid JSON"),
        (lambda g: "[" * 200_000, "nested"),
        (lambda g: json.dumps([g, 7]), "game 2: a game is missing or is not a JSON object"),
        (lambda g: json.dumps(g | {"box_score": None}), "game 1: box_score is missing"),
        (lambda g: json.dumps(g | {"box_score": {"PTS": {"0": "1"}}}), "row 0 has no name"),
        (lambda g: json.dumps(g | {"box_score": {"PTS": [1] * 101}}), "the limit is 100"),
        (lambda g: json.dumps(g | {"box_score": {"PTS": [[1]]}}), "holds a list"),
        (lambda g: json.dumps(g | {"day": "01/02/2017"}), "'01/02/2017' is unclear"),
        (lambda g: json.dumps(g | {"summary": ["a"] * 5001}), "the limit is 5000"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(raw_game, spoil, message):
    with pytest.raises(UserError, match=f"^games.json.*{message}"):
        parse_games(spoil(raw_game), "games.json")


def test_sides_are_found_when_both_teams_share_a_city(raw_game):
    for line in ("home_line", "vis_line"):
        raw_game[line]["TEAM-CITY"] = "Metro"
    raw_game["box_score"]["TEAM_CITY"] = dict.fromkeys("01234", "Metro")
    # Dee Cole scored nothing, so only the next starter shows which side she is on.
    assert [p.home for p in parse_game(raw_game).players] == [False, False, False, True, True]
    raw_game["vis_line"]["TEAM-PTS"] = "1"
    del raw_game["box_score"]["START_POSITION"]
    with pytest.raises(UserError, match="which side"):
        parse_game(raw_game)


def test_prose_round_trip():
    typed = "C.J. O'Quinn's Hawks (46-12) didn't trail, and shot 45.5%. Caldwell-Pope had 7."
    tokens = (
        "C.J. O'Quinn 's Hawks ( 46 - 12 ) did n't trail , and shot 45.5 % . Caldwell-Pope had 7 ."
    )
    assert tokenize(typed) == tokens.split() and detokenize(tokens) == typed
    assert list(sentences("C.J . Brook won . So".split())) == [range(5), range(5, 6)]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("The South Bay Red Kites beat Northam", ["South Bay Red Kites", "Northam Owls"]),
        ("CJ Brook and C.J . Brook and C.J._Brook", ["C.J. Brook"] * 3),
        ("Flo Archer scored . Then Archer sat", ["Flo Archer"] * 2),
        ("Then Ève Dunn , but not Eve Smith or Zed Dunn , crossed the brook", ["Eve Dunn"]),
    ],
)
def test_mentions(raw_game, text, names):
    game = parse_game(raw_game)
    assert [
        game.entities[r].name for m in find_mentions(game, text.split()) for r in m.rows
    ] == names


def test_the_authors_alignment_takes_every_matching_cell(raw_game):
    game = parse_game(raw_game | {"summary": "Ann Archer had 5 or five for South Bay . Just 30 ."})
    tokens = align(game, read_sentences(game, game.summary), None, spelled=False)
    assert [token for token in tokens if token.cells] == [
        ("Ann", [(2, "FIRST_NAME")]), ("Archer", [(2, "SECOND_NAME")]),
        ("5", [(2, "REB"), (2, "AST")]), ("South Bay", [(0, "TEAM-CITY")]),
    ]  # fmt: skip


def test_cues_pick_the_cell_that_the_words_mean(raw_game):
    corpus = [parse_game(game) for game in toy_games(150)]
    cues = Cues(corpus, [read_sentences(game, game.summary) for game in corpus])
    summary = (
        "Ann Archer was next with 30 points and five rebounds in 5 games . "
        "He added 5 assists . Ann Archer is averaging 30 points ."
    )
    game = parse_game(raw_game | {"summary": summary})
    tokens = align(game, read_sentences(game, game.summary), cues, spelled=True)
    numbers = [token for token in tokens if token.text in ("30", "five", "5")]
    expected = [[(2, "PTS")], [(2, "REB")], [], [(2, "AST")], []]
    assert [token.cells for token in numbers] == expected


def rw_fg_style(game):
    """More team columns, one of them N/A for a team, and names joined into one token."""
    game, summary = copy.deepcopy(game), " ".join(game["summary"])
    game["home_line"] |= {"TEAM-ARENA": "The Old Hall"} | {f"TEAM-X{i}": "3" for i in range(30)}
    game["vis_line"] |= {"TEAM-ARENA": "N/A"} | {f"TEAM-X{i}": "N/A" for i in range(30)}
    names = [game[f"{side}_{part}"] for side in ("home", "vis") for part in ("city", "name")]
    for name in [*game["box_score"]["PLAYER_NAME"].values(), *names]:
        summary = summary.replace(name, name.replace(" ", "_"))
    return game | {"summary": summary.split()}


@pytest.mark.parametrize("style", [dict, rw_fg_style])
@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_a_summarys_actions_spell_it_again(config, style):
    text = "\n".join(json.dumps(style(game)) for game in toy_games(20))
    splits = Splits("few", {"train": ("train", text), "valid": ("valid", text)})
    vocab, examples = prepare(splits, config)
    assert len(vocab.team_columns) == 8 + 31 * (style is rw_fg_style) + 3 * config.derived_records
    for game, example in zip(splits["train"], examples["train"], strict=True):
        actions = example.actions[:-1, 0].tolist()
        assert vocab.spell(with_derived(game, config), actions) == " ".join(game.summary)
        assert sum(action >= len(vocab.words) for action in actions) > 12


def test_a_lone_file_is_split_by_seed_with_each_game_on_one_side(tmp_path):
    path = tmp_path / "games.jsonl"
    path.write_text("\n".join(map(json.dumps, toy_games(30) * 2)))
    first, again, other = (open_splits(str(path), seed=seed) for seed in (0, 0, 1))
    assert [len(first[split]) for split in SPLITS] == [48, 6, 6]
    assert sum(len(set(map(Game.identity, first[split]))) for split in SPLITS) == 30
    assert first["test"] == again["test"] != other["test"]
    assert first.fingerprint() != other.fingerprint()


def test_the_audit_finds_each_kind_of_fault():
    train = toy_games(3)
    train[1]["home_line"]["TEAM-PTS"] = "1"
    train[2]["summary"] = ["Lorem", "ipsum"]
    files = {"train": train, "valid": [*toy_games(1, seed=1), train[0]]}
    lines = audit(Splits("few", {split: (split, json.dumps(g)) for split, g in files.items()}))
    assert [line for line in lines if line.startswith(" ")] == [
        "  1 with a total that contradicts the players' points (game 2)",
        "  1 with a summary with no fact from the table (game 3)",
        "  1 with a game that is also in train (game 2)",
    ]


def test_the_quirks_of_rotowire():
    splits = open_splits(str(real("rotowire")))
    assert [len(splits[split]) for split in SPLITS] == [3398, 727, 728]
    for split, index in [("train", 1766), ("train", 2707), ("valid", 185), ("test", 515)]:
        game = splits[split][index]
        assert {team.cells["TEAM-CITY"] for team in game.teams} == {"Los Angeles"}
        assert not points_disagree(game)
    sides = [player.home for player in splits["test"][142].players]
    assert 15 in (sides.count(True), sides.count(False))
    in_train = set(map(Game.identity, splits["train"]))
    shared = [sum(game.identity() in in_train for game in splits[s]) for s in ("valid", "test")]
    assert shared == [235, 222]
