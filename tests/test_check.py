"""The fact checker, on the game of `raw_game`: the Red Kites beat the Owls 80 - 70 on a Monday."""

import random

import pytest
from conftest import toy_games

from d2t.check_judges import Claim, annotate, check_summary
from d2t.prose import detokenize, tokenize
from d2t.table_games import parse_game
from d2t.table_scores import blunders

OPENING = "The Red Kites won on Monday. "  # one claim, the weekday
MARKS = {True: "+", False: "-", None: "?"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Eve Dunn had 52 points and eleven boards.", "52 PTS +, 11 REB -"),
        ("Dunn scored 52 points. He added a pair of assists.", "52 PTS +, 2 AST +"),
        ("Brook had forty points, an assist and twenty-one boards.", "40 PTS +, 1 AST +, 21 REB -"),
        ("Dunn went 20-of-30 from the field.", "20 FGM +, 30 FGA -"),
        ("Flo Archer started in place of Dunn and had 28 points.", "28 PTS +"),
        ("Dunn outplayed Brook and had 52 points.", "52 PTS +"),
        ("The Owls got 40 points and 7 rebounds from Brook.", "40 PTS +, 7 REB +"),
        ("Brook and Dunn had 40 and 50 points, respectively.", "40 PTS +, 50 PTS -"),
        ("Brook was next with 41 points.", "41 PTS -"),
        ("Dee Cole had 4 points.", "4 PTS -"),  # she did not play
        ("Dunn had 3 steals.", "3 STL ?"),  # the table has no such column
        ("The Owls (6-9) shot 58.3% from the field.", "6 WINS +, 9 LOSSES -, 58.3 FG_PCT +"),
        ("The Owls beat the Red Kites 80-70.", "won RESULT -, 80 PTS +, 70 PTS +"),
        ("Northam lost to South Bay, 71-80.", "lost RESULT +, 71 PTS -, 80 PTS +"),
        ("South Bay led 43-34 at halftime.", "43 PTS_HALF1 +, 34 PTS_HALF1 -"),
        ("The Owls outrebounded the Red Kites 15-12.", "ahead REB_LEAD -, 15 REB +, 12 REB +"),
        ("The Owls scored 23 points in the third quarter.", "23 PTS_QTR3 +"),
        # Other games, and parts of this one, are not false.
        ("Dunn is averaging 20 points and 3 rebounds.", "20 PTS ?, 3 REB ?"),
        ("Dunn had 9 points on Friday.", "9 PTS ?, Friday WEEKDAY ?"),
        ("Dunn had 9 points against the Celtics.", "9 PTS ?"),
        ("Dunn had 10 of his 52 points in the first half.", "52 PTS +"),
        ("Dunn had 10 points in the first half.", "10 PTS ?"),
        ("Dunn and Brook combined for 92 points.", "92 PTS ?"),
        ("The Owls will play on Tuesday.", "Tuesday WEEKDAY ?"),
        # The wrong name is one mistake.
        ("Brook had 52 points (20-31 FG).", "C.J. Brook NAME -, 52 PTS +, 20 FGM +, 31 FGA +"),
        ("Zed Young scored 19 points.", "Zed Young NAME -, 19 PTS ?"),
    ],
)
@pytest.mark.parametrize(
    "form", [str, lambda text: " ".join(tokenize(text))], ids=["typed", "split"]
)
def test_verdicts(raw_game, text, expected, form):
    weekday, *claims = check_summary(parse_game(raw_game), form(OPENING + text))
    assert (weekday.value, weekday.correct) == ("Monday", True)
    found = [f"{c.value} {c.type.split('-', 1)[-1]} {MARKS[c.correct]}" for c in claims]
    assert ", ".join(found) == expected


def test_claims_point_at_whitespace_tokens(raw_game):
    text = "The Owls (6-8) lost on Sunday.\n\nDunn had a pair of rebounds."
    claims = check_summary(parse_game(raw_game), text)
    assert claims == [
        Claim(2, 3, "Northam Owls", "TEAM-WINS", 6, 6, True),
        Claim(2, 3, "Northam Owls", "TEAM-LOSSES", 8, 8, True),
        Claim(5, 6, None, "TEAM-WEEKDAY", "Sunday", "Monday", False),
        Claim(8, 11, "Eve Dunn", "PLAYER-REB", 2, 12, False),
    ]
    shown = annotate(text, claims)
    assert "Sunday. [WRONG: WEEKDAY Monday]\n\nDunn had a pair of [WRONG: Eve Dunn REB 12]" in shown
    assert shown.endswith("2 right, 2 wrong, 0 that this table cannot check")


def test_true_summaries_pass_and_a_planted_error_is_the_only_flag():
    rng = random.Random(0)
    for game in map(parse_game, toy_games(60)):
        words = game.summary
        claims = check_summary(game, " ".join(words))
        typed = check_summary(game, detokenize(" ".join(words)))
        assert False not in [claim.correct for claim in claims]
        assert [(c.value, c.correct) for c in typed] == [(c.value, c.correct) for c in claims]

        at = rng.choice([claim.start for claim in claims if claim.type.startswith("PLAYER")])
        spoiled = check_summary(game, " ".join([*words[:at], "99", *words[at + 1 :]]))
        assert [claim.start for claim in spoiled if claim.correct is False] == [at]


def test_word_salad_never_crashes(raw_game):
    game, rng = parse_game(raw_game), random.Random(0)
    words = (
        "Owls Red Kites Dunn Archer Ann Zed Young he ( ) - - , . 7 80 70 three ² 1.5 a pair of "
        "points from the field beat out scored and first half Monday # P T X _ \n\n % shot"
    ).split(" ")
    for _ in range(400):
        text = " ".join(rng.choices(words, k=rng.randint(0, 40)))
        assert all(0 <= c.start < c.end <= len(text.split()) for c in check_summary(game, text))


def test_blunders_by_hand(raw_game):
    texts = [
        "The Red Kites defeated the Owls 80 - 70 on Monday .",
        "The Owls defeated the Red Kites 80 - 70 on Monday . It was fun . It was fun .",
        "The Red Kites defeated the Owls 81 - 70 on Friday .",
        "The Red Kites defeated the Owls 80 - 70 on Sunday .",
    ]
    expected = {"wrong_winner": 25, "wrong_score": 25, "wrong_weekday": 50, "repeats": 25}
    assert blunders(texts, [parse_game(raw_game)] * 4) == expected
