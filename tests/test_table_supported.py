"""What `generate` lets through. The game is `raw_game`: the Red Kites won 80-70, on a Monday."""

import random
import re

import pytest
from conftest import toy_games

from d2t.check_mentions import SPELLED
from d2t.table_games import parse_game
from d2t.table_mending import mend
from d2t.table_supported import verdicts

OPENING = "The Red Kites defeated the Owls 80 - 70 on Monday ."


@pytest.fixture
def no_top_scorers(monkeypatch):
    """Leave out the sentences that would be added for them."""
    monkeypatch.setattr("d2t.table_mending.top_scorers", lambda players: [])


@pytest.mark.parametrize(
    "sentence",
    [
        "Eve Dunn scored 52 points ( 20 - 31 FG ) and 12 rebounds .",
        "The Red Kites were led by Eve Dunn , who had a game - high 52 points .",
        "C.J. Brook led the way for the Owls with a team - high 40 points .",
        "Eve Dunn had a double - double with 52 points and 12 rebounds .",
        "Flo Archer added 28 points off the bench , while Ann Archer had five assists .",
        "The Red Kites out - scored the Owls 43 - 33 in the first half .",
        "The Owls shot 58 percent from the field .",
    ],
)
def test_a_supported_sentence_stays(raw_game, no_top_scorers, sentence):
    text = f"{OPENING} {sentence}"
    assert mend(parse_game(raw_game), text).text == text


@pytest.mark.parametrize(
    "sentence",
    [
        "Eve Dunn scored 51 points .",
        "The Owls will host the Bulls on Friday .",
        "Eve Dunn is averaging 52 points .",
        "Eve Dunn scored a season - high 52 points .",
        "Eve Dunn ( knee ) scored 52 points .",
        "Eve Dunn scored 52 points in the first half .",
        "Eve Dunn scored 52 points for the Owls .",
        "Eve Dunn scored 52 points off the bench .",
        "Eve Dunn scored 52 points and rebounds .",
        "Eve Dunn had 52 points and 52 points .",
        "Eve Dunn had 52 points and",
        "Ann Dunn scored 52 points .",
        "C.J. Brook scored a game - high 40 points .",
        "Ann Archer led the Owls with 30 points .",
        "C.J. Brook led the Owls in assists with 40 points .",
        "C.J. Brook had a double - double with 40 points .",
        "Eve Dunn had a triple - double with 52 points .",
        "Flo Archer and Eve Dunn had 52 points .",
        "The Owls out - scored the Red Kites 43 - 33 in the first half .",
        "The Owls shot 58 percent from the field in Northam .",
        "The Red Kites beat the Owls .",
        "The Owls shot 58 percent from the field and beat the Red Kites .",
        "They shot 58 percent from the field .",
        "The Owls had a 21 - 16 first quarter .",
        "C.J. Brook led the Owls with one assist .",
        "Eve Dunn scored 52 points from beyond the arc .",
        "Eve Dunn scored 52 points , including a three - pointer .",
        "Eve Dunn had a 52 - point and 12 rebounds .",
        "Eve Dunn had a 52 points .",
        "The Owls , as the Owls , shot 58 percent from the field .",
        "Eve Dunn had over 52 points .",
        "Eve Dunn and Flo Archer scored 52 and 28 points off the bench .",
        "The Owls shot 58 percent from the field and three - point range .",
        "The Owls shot a 58 percent from the field .",
        "C.J. Brook had 40 points and one assists .",
        "The Owls shot 58 percent from the field , while the Red Kites finished in scoring .",
        "The Owls shot 58 percent from the field , and the Red Kites also scored .",
        "Eve Dunn ( 52 points ) also made up for the Red Kites .",
        "Flo Archer came off the bench and scored 28 points off the bench .",
    ],
)
def test_any_other_goes(raw_game, sentence):
    judged = verdicts(parse_game(raw_game), f"{OPENING} {sentence}")
    assert [line.good for line in judged] == [True, False]


@pytest.mark.parametrize(
    ("written", "mended"),
    [
        ("The Owls will host the Bulls on Friday .", ""),
        ("Eve Dunn scored 51 points .", ""),
        ("Eve Dunn is averaging 52 points .", ""),
        ("Dunn scored 52 points .", "Eve Dunn scored 52 points ."),
        ("Archer scored 28 points .", ""),  # there are two
        (
            "C.J. Brook had a game - high 40 points , 7 rebounds , 1 assists and 9 steals .",
            "C.J. Brook finished with 40 points , seven rebounds and one assist .",
        ),
        (
            "Eve Dunn led the bench with 52 points ( 20 - 31 FG ) , and Flo Archer had 9 assists .",
            "Eve Dunn finished with 52 points on 20 - of - 31 shooting . "
            "Flo Archer had nine assists .",
        ),
        (
            "Eve Dunn had a huge 52 points and 12 rebounds . Eve Dunn scored 52 points .",
            "Eve Dunn finished with 12 rebounds . Eve Dunn scored 52 points .",
        ),
    ],
)
def test_what_was_true_in_it_is_told_plainly(raw_game, no_top_scorers, written, mended):
    assert mend(parse_game(raw_game), f"{OPENING} {written}").text == f"{OPENING} {mended}".strip()


def test_whatever_is_written_the_result_is_true():
    """Toy summaries are spoiled, mended, and then read here with no help from the checker."""
    rng, raws, numbers = random.Random(0), toy_games(40), 0
    digits = {word: digit for digit, word in SPELLED.items()}
    for raw in raws:
        other, box = rng.choice(raws)["summary"], raw["box_score"]
        tokens = [rng.choice(other) if rng.random() < 0.05 else token for token in raw["summary"]]
        text = " ".join(
            digits.get(t, t) for t in mend(parse_game(raw), " ".join(tokens)).text.split()
        )
        lines = sorted((raw["home_line"], raw["vis_line"]), key=lambda line: -int(line["TEAM-PTS"]))
        result = r"{0[TEAM-NAME]} \w+ the [\w ]*{1[TEAM-NAME]} (, )?{0[TEAM-PTS]} - {1[TEAM-PTS]} "
        assert re.search(result.format(*lines), text)
        for sentence in text.split(" . "):
            named = [row for row, name in box["PLAYER_NAME"].items() if name in sentence]
            if named:
                (row,) = named
            elif not sentence.startswith("He "):
                continue
            for number, noun in re.findall(r"(\d+) (point|rebound|assist)", sentence):
                assert number == box[{"point": "PTS", "rebound": "REB", "assist": "AST"}[noun]][row]
                numbers += 1
            side = [r for r, city in box["TEAM_CITY"].items() if city == box["TEAM_CITY"][row]]
            if re.search(r"\bled\b|top scorer", sentence):
                assert int(box["PTS"][row]) == max(int(box["PTS"][r]) for r in side)
            for line in lines:
                assert (
                    line["TEAM-NAME"] not in sentence or line["TEAM-CITY"] == box["TEAM_CITY"][row]
                )
    assert numbers > 200


def test_nobody_is_called_top_scorer_while_a_team_mates_points_are_unknown(raw_game):
    raw_game["box_score"]["PTS"]["1"] = None  # Brook's
    text = f"{OPENING} Ann Archer was the top scorer for the Owls with 30 points ."
    assert mend(parse_game(raw_game), text).text == (
        f"{OPENING} Ann Archer finished with 30 points . "
        "Eve Dunn had 52 points , 12 rebounds and two assists ."
    )


def test_a_player_who_follows_the_other_side_is_given_his_team(raw_game, no_top_scorers):
    kept = f"{OPENING} Ann Archer had 30 points . The Owls were led by C.J. Brook with 40 points ."
    text = f"{kept} Eve Dunn added 52 points . Flo Archer added 28 points ."
    assert mend(parse_game(raw_game), text).text == (
        f"{kept} For the Red Kites , Eve Dunn added 52 points . Flo Archer added 28 points ."
    )


def test_he_goes_with_the_sentence_that_named_him(raw_game, no_top_scorers):
    kept = f"{OPENING} C.J. Brook had 40 points ."
    text = f"{kept} Eve Dunn had 50 points . He added 12 rebounds ."
    assert mend(parse_game(raw_game), text) == (kept, True)


def test_he_cannot_change_sides(raw_game, no_top_scorers):
    kept = f"{OPENING} Eve Dunn had 52 points ."
    text = f"{kept} He added 12 rebounds for the Owls ."
    assert mend(parse_game(raw_game), text).text == f"{kept} Eve Dunn finished with 12 rebounds ."


@pytest.mark.parametrize(
    "result",
    ["Owls defeated the Red Kites", "Owls also beat the Red Kites", "Red Kites beat the Red Kites"],
)
def test_a_summary_always_says_who_won(raw_game, no_top_scorers, result):
    text = f"The {result} 80 - 70 . Eve Dunn had 52 points ."
    assert mend(parse_game(raw_game), text).text == (
        "The South Bay Red Kites ( 10 - 4 ) defeated the Northam Owls ( 6 - 8 ) 80 - 70 "
        "on Monday . Eve Dunn had 52 points ."
    )


def test_each_sides_top_scorer_is_added_before_his_team_mates(raw_game):
    text = f"{OPENING} Flo Archer had 28 points ."
    assert mend(parse_game(raw_game), text).text == (
        f"{OPENING} Eve Dunn had 52 points , 12 rebounds and two assists . Flo Archer had 28 "
        "points . C.J. Brook had 40 points , seven rebounds and one assist ."
    )
