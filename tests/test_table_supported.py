"""What `generate` lets through. The game is `raw_game`: the Red Kites won 80-70, on a Monday."""

import pytest

from d2t.table_games import parse_game
from d2t.table_supported import keep_supported

OPENING = "The Red Kites defeated the Owls 80 - 70 on Monday ."


@pytest.fixture
def no_top_scorers(monkeypatch):
    """Leave out the sentences that would be added for them."""
    monkeypatch.setattr("d2t.table_supported.top_scorers", lambda players: [])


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
    assert keep_supported(parse_game(raw_game), text).text == text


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
    ],
)
def test_any_other_goes(raw_game, no_top_scorers, sentence):
    assert keep_supported(parse_game(raw_game), f"{OPENING} {sentence}").text == OPENING


def test_he_goes_with_the_sentence_that_named_him(raw_game, no_top_scorers):
    kept = f"{OPENING} C.J. Brook had 40 points ."
    text = f"{kept} Eve Dunn had 50 points . He added 12 rebounds ."
    assert keep_supported(parse_game(raw_game), text) == (1, 1, kept)


def test_he_cannot_change_sides(raw_game, no_top_scorers):
    kept = f"{OPENING} Eve Dunn had 52 points ."
    text = f"{kept} He added 12 rebounds for the Owls ."
    assert keep_supported(parse_game(raw_game), text).text == kept


@pytest.mark.parametrize(
    "result",
    ["Owls defeated the Red Kites", "Owls also beat the Red Kites", "Red Kites beat the Red Kites"],
)
def test_a_summary_always_says_who_won(raw_game, no_top_scorers, result):
    text = f"The {result} 80 - 70 . Eve Dunn had 52 points ."
    assert keep_supported(parse_game(raw_game), text).text == (
        "The South Bay Red Kites ( 10 - 4 ) defeated the Northam Owls ( 6 - 8 ) 80 - 70 "
        "on Monday . Eve Dunn had 52 points ."
    )


def test_each_sides_top_scorer_is_added_before_his_team_mates(raw_game):
    text = f"{OPENING} Flo Archer had 28 points ."
    assert keep_supported(parse_game(raw_game), text).text == (
        f"{OPENING} Eve Dunn scored 52 points to go with 12 rebounds . Flo Archer had 28 points . "
        "C.J. Brook scored 40 points to go with 7 rebounds ."
    )
