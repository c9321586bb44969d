"""The fact checker, on the game of `raw_game`. All texts here are model-written.

On a Monday the South Bay Red Kites (10-4) beat the visiting Northam Owls (6-8), 80-70.

    Red Kites  21 22 18 19   64% FG, 15 REB        Owls  16 17 23 14   58% FG, 12 REB
    Eve Dunn    52 PTS 20-31 FG 12 REB 2 AST       Ann Archer  30 PTS 11-20 FG 5 REB 5 AST
    Flo Archer  28 PTS  9-14 FG  3 REB 9 AST       C.J. Brook  40 PTS 15-25 FG 7 REB 1 AST
    (Flo Archer came off the bench)                (Dee Cole did not play)
"""

import json
import random
import re
import time

import pytest
from conftest import real, script, toy_games

from benchmarks.checker_evidence import agreement, marked_texts
from d2t.check_judges import Claim, annotate, check_sentences, check_summary
from d2t.prose import detokenize, tokenize
from d2t.table_games import parse_game, read_games
from d2t.table_task import blunders

OPENING = "The Red Kites won on Monday. "  # two claims: the result and the weekday
MARKS = {True: "+", False: "-", None: "?"}


def brief(claims):
    return ", ".join(f"{c.value} {c.type.split('-', 1)[-1]} {MARKS[c.correct]}" for c in claims)


def wrong(game, text):
    """The words of each false claim."""
    claims = check_summary(parse_game(game), text)
    return [" ".join(text.split()[c.start : c.end]) for c in claims if c.correct is False]


NUMBERS = [
    ("Eve Dunn had 52 points and eleven boards.", "52 PTS +, 11 REB -"),
    ("Dunn scored 52 points. He added a pair of assists.", "52 PTS +, 2 AST +"),
    ("Brook had forty points, an assist and twenty-one boards.", "40 PTS +, 1 AST +, 21 REB -"),
    ("Dunn scored fifty two.", "52 PTS +"),
    ("Dunn finished with 35.", "35 PTS -"),
    ("Dunn grabbed 12 rebounds, while Brook added 7.", "12 REB +, 7 REB +"),
    ("Dunn went 20-of-30 from the field.", "20 FGM +, 30 FGA -"),
    ("Brook went 15-for-15.", "15 FGM +, 15 FGA -"),
    ("Dunn outplayed Brook and had 52 points.", "52 PTS +"),
    ("Brook and Dunn had 40 and 50 points, respectively.", "40 PTS +, 50 PTS -"),
    ("Dunn and Brook combined for 92 points and 20 rebounds.", "92 PTS +, 20 REB -"),
    ("Dunn and Brook each had 40 points.", "40 PTS -"),
    ("Dunn had 12 of the team's 16 rebounds.", "12 REB +, 16 REB -"),
    ("The Owls gave up 21 points in the first quarter.", "21 PTS_QTR1 +"),
    ("Dee Cole had 4 points.", "4 PTS -"),
    ("Dunn had 3 steals.", "3 STL ?"),  # the table has no such column
    ("The Owls (6-9) shot 58.3% from the field.", "6 WINS +, 9 LOSSES -, 58.3 FG_PCT +"),
    ("The Owls fell to 6-9.", "6 WINS +, 9 LOSSES -"),
    ("The Owls had six assists.", "6 AST +"),  # the sum of 5 and 1
    ("The Red Kites got 28 points from the bench.", "28 BENCH_PTS +"),
    ("The Owls had three players in double figures.", "3 DOUBLE_FIGURES -"),
    ("The Owls scored 23 points in the third quarter.", "23 PTS_QTR3 +"),
    ("The Red Kites held the Owls to 58 percent shooting.", "58 FG_PCT +"),
]
TEAMS = [
    ("The Owls beat the Red Kites 80-70.", "won RESULT -, 80 PTS +, 70 PTS +"),
    ("Northam lost to South Bay, 71-80.", "lost RESULT +, 71 PTS -, 80 PTS +"),
    ("The Red Kites beat the Owls by 12.", "won RESULT +, 12 PTS_MARGIN -"),
    ("The Owls had two fewer rebounds than the Red Kites.", "2 REB_MARGIN -, behind REB_LEAD +"),
    ("The 10-point win was easy.", "10 PTS_MARGIN +"),
    ("The Red Kites earned a road win.", "away VENUE -, won RESULT +"),
    ("The Owls silenced the home crowd.", ""),
    ("Dunn outrebounded Brook 12-7.", "12 REB +, 7 REB ?"),
    ("The Red Kites won in overtime.", "won RESULT +, overtime OVERTIME -"),
    ("The Owls outrebounded the Red Kites 15-12.", "ahead REB_LEAD -, 15 REB +, 12 REB +"),
    ("South Bay led 43-34 at halftime.", "ahead PTS_HALF1_LEAD +, 43 PTS_HALF1 +, 34 PTS_HALF1 -"),
    ("Northam led 43-33 at halftime.", "ahead PTS_HALF1_LEAD -, 43 PTS_HALF1 +, 33 PTS_HALF1 +"),
    ("Northam trailed by 5 after three.", "behind PTS_QTR123_LEAD +, 5 PTS_QTR123_MARGIN +"),
    ("The Owls lost. They shot 64 percent from the field.", "lost RESULT +, 64 FG_PCT -"),
    ("The Red Kites outscored the Red Kites in the first half.", "South Bay Red Kites NAME -"),
]
WORDS = [
    ("Dunn led all scorers.", "1 GAME_PTS_RANK +"),
    ("Brook had a game-high 40 points.", "1 GAME_PTS_RANK -, 40 PTS +"),
    ("Brook had a team-high 40 points.", "1 TEAM_PTS_RANK +, 40 PTS +"),
    ("Flo Archer led the team with nine assists.", "1 TEAM_AST_RANK +, 9 AST +"),
    ("Ann Archer was second on the team.", "2 TEAM_PTS_RANK +"),
    ("The Owls were led by Dunn.", "Northam Owls TEAM -, 1 TEAM_PTS_RANK +"),
    ("Dunn scored 52 points for the Owls.", "52 PTS +, Northam Owls TEAM -"),
    ("The Owls got 40 points from Brook.", "Northam Owls TEAM +, 40 PTS +"),
    (
        "Brook had 40 points and one assist to lead the team.",
        "40 PTS +, 1 AST +, 1 TEAM_PTS_RANK +",
    ),
    ("Brook was nearly perfect, leading all scorers.", "1 GAME_PTS_RANK -"),
    ("Dunn had a double-double.", "double-double DOUBLE +"),
    ("Dunn had a triple-double.", "triple-double DOUBLE -"),
    ("Brook nearly had a double-double.", ""),
    ("Brook scored 40 off the bench.", "40 PTS +, bench ROLE -"),
    ("Flo Archer started in place of Dunn and had 28 points.", "starter ROLE -, 28 PTS +"),
    ("Brook was the only starter in double figures.", "the only one STARTERS_ONLY -"),
    (
        "Ann Archer had 30. Brook was the only other starter in double figures.",
        "30 PTS +, the only one STARTERS_ONLY +",
    ),
    ("Ann Archer had 30. Brook was next with 40.", "30 PTS +, behind ORDER -, 40 PTS +"),
    # The wrong name is one mistake.
    ("Brook had 52 points (20-31 FG).", "C.J. Brook NAME -, 52 PTS +, 20 FGM +, 31 FGA +"),
    ("Zed Young scored 19 points.", "Zed Young NAME -, 19 PTS ?"),
    ("Their best player was Zed Young, who had 19 points.", "Zed Young NAME -, 19 PTS ?"),
    ("The Owls were without Brook.", "did not play ROLE -"),
    ("Eve Dunne scored 52 points.", "52 PTS +"),
]
UNSUPPORTED = [
    ("Dunn is averaging 20 points over her last five games.", "20 PTS ?"),
    ("Dunn had 9 points on Friday.", "9 PTS ?, Friday WEEKDAY ?"),
    ("Dunn had 9 points against the Celtics.", "9 PTS ?, Celtics OPPONENT ?"),
    ("Dunn had 10 of his 52 points in the first half.", "10 UNREAD ?, 52 PTS +"),
    ("Dunn had 10 points in the first half.", "10 PTS ?"),
    (
        "The Owls host the Red Kites on Friday.",
        "Red Kites OPPONENT ?, Friday WEEKDAY ?",
    ),
    ("The Owls have lost four straight.", "lost four straight STREAK ?"),
    ("The Owls are in last place.", "last place STANDINGS ?"),
    ("Dee Cole was out with a sore knee.", "sore INJURY ?"),
    ("Largest lead: Owls 16", "16 UNREAD ?"),
    ("There were 14 lead changes.", "14 UNREAD ?"),
]


@pytest.mark.parametrize(("text", "expected"), NUMBERS + TEAMS + WORDS + UNSUPPORTED)
def test_verdicts_typed_and_tokenised(raw_game, text, expected):
    for form in (OPENING + text, " ".join(tokenize(OPENING + text))):
        assert brief(check_summary(parse_game(raw_game), form)[2:]) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**Eve Dunn** scored __51__ points 🔥", ["__51__"]),
        ("Final: Owls 70, Red Kites 81", ["81"]),
        ("Red Kites 80 – 71 Owls", ["71"]),
        (
            "- **Eve Dunn Jr. (NOR):** 52 PTS, 11 REB\n- Brook — 40 PTS | 2 AST",
            ["(NOR):**", "11", "2"],
        ),
        ("Eve Dunn (SOU) ..... 51\n- **12:** Margin of victory", ["51", "**12:**"]),
        ("## Bench Mob\nThe Red Kites won by 10.\n## Rebounds\n- Owls: 11", ["11"]),
        ("**SOUTH BAY** — Brook scored 40 points, but it was the Red Kites who won.", []),
        ("NORTHAM (AP) - Dunn scored 52 points on Monday to beat the Owls with ease.", ["NORTHAM"]),
        ("Owls: Brook 40, Archer 30\nOwls: Dunn 52", ["Owls:"]),
        ("## Owls Fade Late\n- Dunn: 52 PTS", []),
        ("# Dunn Sinks Owls, 80-71\nFlo Archer gave the Red Kites 28 points.", ["80-71"]),
        ("E. Dunn 52pts 13reb\nBrook 41p 7r", ["13reb", "41p"]),
        ("## Kites Rally Behind Dunn's 50\nBrook had 40.", ["50"]),
        ("### Eve Dunn\n- Points: 52\n- 13 rebounds", ["13"]),
        ("**Owls:**\n1. Brook: 40 PTS\n2. Dunn: 52 PTS", ["Dunn:"]),
        (
            "* **Rebounds:** Owls 12, Red Kites 16\n* **Halftime:** Owls 34, Red Kites 43",
            ["16", "34,"],
        ),
        (
            "| Player | PTS | FG |\n|--|--|--|\n| Dunn | 52 | 20-30 |\n| Brook | 41 | 15-25 |",
            ["20-30", "41"],
        ),
        (
            "| | Owls | Red Kites |\n|--|--|--|\n| FG% | 58 | 60 |\n| Rebounds | 11 | 15 |",
            ["60", "11"],
        ),
        ("Team\t1\t2\t3\t4\tT\nOwls\t16\t17\t24\t14\t71", ["24", "71"]),
        (
            "It was a long night at the office for the Owls, even though C.J.\nBrook\nscored 41.",
            ["41."],
        ),
    ],
)
def test_text_as_it_is_typed(raw_game, text, expected):
    assert wrong(raw_game, text) == expected


def test_claims_point_at_whitespace_tokens(raw_game):
    text = "The Owls (6-8) fell on Sunday.\n\nDunn had a pair of rebounds. What a night!"
    lines = list(check_sentences(parse_game(raw_game), text))
    assert [claim for line in lines for claim in line.claims] == [
        Claim(2, 3, "Northam Owls", "TEAM-WINS", 6, 6, True),
        Claim(2, 3, "Northam Owls", "TEAM-LOSSES", 8, 8, True),
        Claim(5, 6, None, "TEAM-WEEKDAY", "Sunday", "Monday", False),
        Claim(8, 11, "Eve Dunn", "PLAYER-REB", 2, 12, False),
    ]
    shown = annotate(text, lines)
    assert "Sunday. [WRONG: WEEKDAY Monday]\n\nDunn had a pair of [WRONG: Eve Dunn REB 12]" in shown
    assert shown.endswith(
        "night! [not understood]\n"
        "-> 2 right, 2 wrong, 0 that this table cannot check; 1 of 3 sentences not understood"
    )


def test_each_sentence_has_a_verdict(raw_game):
    text = (
        "Dunn had 52 points . Brook had 41 . Wow . The Owls will travel . Dunn had 52 in 3 bursts ."
    )
    lines = check_sentences(parse_game(raw_game), text)
    assert [(line.start, line.end, line.supported, line.understood) for line in lines] == [
        (0, 5, True, True),
        (5, 9, False, True),
        (9, 11, False, False),
        (11, 16, False, True),
        (16, 23, False, False),
    ]


def test_nobody_wins_a_draw(raw_game):
    raw_game["vis_line"]["TEAM-PTS"] = "80"
    game, texts = (
        parse_game(raw_game),
        ["The Owls beat the Red Kites.", "Northam drew with South Bay."],
    )
    assert [brief(check_summary(game, text)) for text in texts] == ["won RESULT -", "drew RESULT +"]
    assert blunders(texts, [game, game])["wrong_winner"] == 50


@pytest.mark.parametrize("unknown", [["PTS"], ["PTS", "FGM", "FGA", "REB", "AST"]])
def test_nobody_is_top_scorer_while_a_team_mates_points_are_unknown(raw_game, unknown):
    for column in unknown:
        raw_game["box_score"][column]["1"] = None  # Brook's
    claims = check_summary(parse_game(raw_game), "Ann Archer was the top scorer.")
    assert [claim.correct for claim in claims] == [None]


def test_true_summaries_pass_and_a_planted_error_is_the_only_flag():
    rng = random.Random(0)
    for game in map(parse_game, toy_games(60)):
        words = game.summary
        claims = check_summary(game, " ".join(words))
        typed = check_summary(game, detokenize(" ".join(words)))
        assert all(claim.correct for claim in claims)
        assert [(c.value, c.correct) for c in typed] == [(c.value, c.correct) for c in claims]

        at = rng.choice([i for i, word in enumerate(words) if word.isdigit()])
        spoiled = check_summary(game, " ".join([*words[:at], "199", *words[at + 1 :]]))
        assert [claim.start for claim in spoiled if claim.correct is False] == [at]


def test_word_salad_never_crashes_and_no_number_is_passed_over(raw_game):
    game, rng = parse_game(raw_game), random.Random(0)
    words = (
        "Owls Red Kites Dunn Archer Ann Zed Young he they ( ) - - , . : | / 7 80 70 three ² 1.5 a "
        "pair of points rebounds from the field beat out scored and first half Monday # P T X _ "
        "\n \n\n % shot led by game high only other in double figures bench combined to for last "
        "will win May June 2017 's with Jr. ** 🔥 --- each former"
    ).split(" ")
    for _ in range(1500):
        text = " ".join(rng.choices(words, k=rng.randint(0, 30)))
        claims, tokens = check_summary(game, text), text.split()
        assert all(0 <= c.start < c.end <= len(tokens) for c in claims)
        covered = {i for claim in claims for i in range(claim.start, claim.end)}
        assert {i for i, token in enumerate(tokens) if token in ("80", "70")} <= covered, text


@pytest.mark.parametrize(
    "piece",
    ["Dunn and ", "7 - ", "Owls led by 3 in the first half ", "*", "a_", "| 7 ", "Dunn had 7.\n"],
)
def test_time_is_linear(raw_game, piece):
    def seconds(copies):
        start = time.process_time()
        check_summary(parse_game(raw_game), piece * copies)
        return time.process_time() - start

    assert seconds(1600) < 24 * seconds(200) + 0.05


def test_blunders_by_hand(raw_game):
    texts = [
        "The Red Kites defeated the Owls 80 - 70 on Monday . Dunn had a double - double .",
        "The Owls defeated the Red Kites 80 - 70 on Monday . It was fun . It was fun .",
        "The Red Kites defeated the Owls 81 - 70 on Friday . Brook led the bench .",
        "The Red Kites defeated the Owls 80 - 70 on Sunday . Dunn led the way .",
    ]
    # Of the four claims in words, two are false: that Brook was on the bench, and that he led it.
    expected = {"wrong_winner": 25, "wrong_score": 25, "wrong_weekday": 50, "repeats": 25}
    assert blunders(texts, [parse_game(raw_game)] * 4) == expected | {"false_wording": 50}


def test_a_flag_matches_one_marked_error_at_most():
    def flag(start, end, correct):
        return Claim(start, end, None, "NAME", "", None, correct)

    claims = [flag(0, 4, False), flag(0, 1, False), flag(9, 10, None), flag(5, 6, True)]
    errors = [(range(0, 1), "NUMBER"), (range(3, 4), "NAME"), (range(8, 10), "WORD")]
    assert agreement([(claims, errors)], (False,)).startswith("precision 0.500, recall 0.333")
    assert agreement([(claims, errors)], (False, None)).startswith("precision 0.667, recall 0.667")


def test_it_agrees_with_the_people_who_marked_errors():
    real("errors/errors.csv")
    texts = marked_texts(read_games(real("rotowire/test.json")))
    precision, recall = re.findall(r"\d\.\d{3}", agreement(texts, (False, None)))
    assert float(precision) > 0.8 and float(recall) > 0.75


def test_a_folder_of_recaps(tmp_path, raw_game):
    (tmp_path / "games.json").write_text(json.dumps([*toy_games(2), raw_game]))
    (tmp_path / "recaps").mkdir()
    (tmp_path / "recaps" / "owls-2.md").write_text("# Recap\n\nDunn had 52 points.\n")
    command = ["eval.py", "check", "--input", "games.json", "--hyp", "recaps", "--strict"]
    assert "== owls-2.md" in script(*command, cwd=tmp_path).stdout

    (tmp_path / "recaps" / "rewrite-2.txt").write_text("Dunn had 50 points.")
    found = json.loads(script(*command, "--json", cwd=tmp_path, status=1).stdout)
    assert [[claim["correct"] for claim in claims] for claims in found] == [[True], [False]]

    (tmp_path / "recaps" / "a.md").write_text("As many files as games go by their order.")
    assert "== a.md (games.json, game 1)" in script(*command[:-1], cwd=tmp_path).stdout

    (tmp_path / "recaps" / "b.md").write_text("Whose?")
    assert "a.md: cannot tell which input" in script(*command, cwd=tmp_path, status=2).stderr
