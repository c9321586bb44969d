"""Games as other sources write them: sides, totals, columns, values, dates and layouts."""

from datetime import date

import pytest

from d2t.files import UserError
from d2t.table_games import parse_game, standard_column, standard_columns
from d2t.table_writing import result_sentence

NAMES = ["Ida Moss", "Jo Nash", "Kit Orr", "Liv Pike"]
HOME_FIRST = [True, True, False, False]


def game(home_line=None, vis_line=None, day=None, **columns):
    """The Gulls, Moss and Nash, beat the Stags 50-41 at home. A column of None is left out."""
    cities = ["Port Alder"] * 2 + ["Westby"] * 2
    box = {"PLAYER_NAME": NAMES, "TEAM_CITY": cities, "PTS": [30, 20, 25, 16]} | columns
    return {
        "home_city": "Port Alder", "home_name": "Gulls", "home_line": home_line or {"PTS": 50},
        "vis_city": "Westby", "vis_name": "Stags", "vis_line": vis_line or {"PTS": 41},
        "box_score": {column: values for column, values in box.items() if values}, "day": day,
    }  # fmt: skip


def sides(raw):
    return [player.home for player in parse_game(raw).players]


def column(raw, name):
    return [player.cells[name] for player in parse_game(raw).players]


@pytest.mark.parametrize(
    ("home", "visitors"),
    [("PAG", "WBY"), ("gulls", "STAGS"), ("Port Alder Gulls", "Away"), (17, 4), ("Home", "Road")],
)
@pytest.mark.parametrize("field", ["TEAM_CITY", "Team", "teamTricode"])
def test_interleaved_rows_are_sorted_by_any_name_for_the_team(field, home, visitors):
    labels = {"TEAM_CITY": None, field: [visitors, home, home, visitors]}
    assert sides(game(PTS=[25, 30, 20, 16], **labels)) == [False, True, True, False]


def test_unlabelled_sides_are_found_whichever_comes_first():
    assert sides(game(TEAM_CITY=None)) == HOME_FIRST
    assert sides(game(TEAM_CITY=None, PTS=[25, 16, 30, 20])) == HOME_FIRST[::-1]
    assert sides(game(TEAM_CITY=["Gulls", None, "Stags", None])) == HOME_FIRST


def test_abbreviations_settle_what_the_points_cannot():
    labels = ["PAG", "PAG", "WES", "WES"]
    assert sides(game(TEAM_CITY=labels, PTS=[None, 20, 25, None])) == HOME_FIRST
    assert sides(game(TEAM_CITY=labels, PTS=[30, 20, 25, 25], vis_line={"PTS": 50})) == HOME_FIRST


def test_rebounds_settle_points_that_add_up_either_way():
    box = {"TEAM_CITY": None, "PTS": [41, 9, 25, 16], "REB": [1, 2, 4, 8]}
    assert sides(game({"PTS": 50, "REB": 3}, {"PTS": 41, "REB": 12}, **box)) == HOME_FIRST


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"TEAM_CITY": None, "PTS": [41, 9, 25, 16]}, "which side"),
        ({"TEAM_CITY": None, "PTS": [30, 25, 20, 16]}, "which side"),
        ({"TEAM_CITY": [1, 1, 2, 2], "PTS": [9, 8, 7, 6]}, "which side"),
        ({"TEAM_CITY": ["PAG", "PAG", "WES", "WES"], "PTS": [30, 30, 30, 30]}, "which side"),
        ({"PTS": [25, 16, 30, 20]}, "the other side's points"),
        ({"REB": [1, 2, "3x", 4]}, "REB is '3x'"),
        ({"REB": [1, 2, [3], 4]}, "box_score's REB holds a list"),
    ],
)
def test_what_cannot_be_settled_is_refused(columns, message):
    with pytest.raises(UserError, match=message):
        parse_game(game(**columns))


@pytest.mark.parametrize("name", ["Team Totals", "TOTAL:", "Gulls", "Summe", "合计", None])
def test_totals_are_no_player(name):
    names = [*NAMES[:2], name, *NAMES[2:], name]
    raw = game(PLAYER_NAME=names, TEAM_CITY=None, PTS=[30, 20, 50, 25, 16, 41])
    assert parse_game(raw) == parse_game(game())


def test_a_repeated_heading_is_no_player_and_a_sole_scorer_is_one():
    names = [NAMES[0], "Reserves", *NAMES[1:]]
    raw = game(PLAYER_NAME=names, TEAM_CITY=None, PTS=[50, "PTS", "Did Not Play", 41, 0])
    assert column(raw, "PTS") == ["50", "N/A", "41", "0"]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ([0.55, ".550", "55%", "55,0 %"], "55 55 55 55"),
        ([1, 0, 0.5652, "0,4"], "100 0 56.5 40"),
        (["1.000", ".000", "", "-"], "100 0 N/A N/A"),
        ([1, 45, 100, "0.5%"], "1 45 100 0.5"),
    ],
)
def test_percentages(written, read):
    assert column(game(**{"FG%": written}), "FG_PCT") == read.split()


@pytest.mark.parametrize(
    "written",
    [32.75, "32,75", "32:45", "32.000000:45", "PT32M45.00S", "0:32:45", "32:45:00", "32m 45s"],
)
def test_minutes_may_be_rounded_or_cut_short(written):
    first, second, third, _ = parse_game(game(MP=[written, "32:12", 32, "DNP"])).players
    assert [player.cells["MIN"] for player in (first, second, third)] == ["33", "32", "32"]
    assert [n for n in (31, 32, 32.5, 32.8, 33, 34) if first.played_for(n)] == [32, 32.8, 33]
    assert [n for n in (31, 32, 32.2, 33) if second.played_for(n)] == [32, 32.2]


def test_column_names():
    theirs = "TRB TOV 3P 3PA 3P% FT ORB REBOUNDSTOTAL FIELD_GOALS_MADE GOALS TEAM-TO TEAM-Q2"
    ours = "REB TO FG3M FG3A FG3_PCT FTM OREB REB FGM GOALS TEAM-TOV TEAM-PTS_QTR2"
    assert list(map(standard_column, theirs.split())) == ours.split()
    assert list(map(standard_column, ours.split())) == ours.split()
    assert standard_columns("TRB", "REB", "MP", "MINUTES") == ("TRB", "REB", "MIN", "MINUTES")


def test_made_and_attempted_in_one_cell():
    raw = game({"Score": 50, "3PT": "4/9", "FG%": 1}, FG=["11-20", "8-9", "--", "0-0"])
    assert (column(raw, "FGM")[:3], column(raw, "FGA")[:3]) == (
        ["11", "8", "N/A"],
        ["20", "9", "N/A"],
    )
    home = parse_game(raw).teams[0]
    assert [home.number(f"TEAM-{c}") for c in ("PTS", "FG3M", "FG3A", "FG_PCT")] == [50, 4, 9, 100]


def test_a_list_of_players_with_other_name_columns():
    rows = [
        {"firstName": name.split()[0], "familyName": name.split()[1], "points": points}
        for name, points in zip(NAMES, [30, 20, 25, 16], strict=True)
    ]
    assert parse_game(game() | {"box_score": rows}) == parse_game(game())
    assert parse_game(game(PLAYER_NAME=None, Player=NAMES)) == parse_game(game())


@pytest.mark.parametrize(
    "written",
    "9/23/2018|23/09/2018|23.9.2018|9/23/18|09_23_18|20180923|2018年9月23日|Sept. 23, 2018|"
    "23-Sep-18|Sunday, September 23rd, 2018|7:30 PM, September 23, 2018|9/23/2018 7:30 p.m. ET|"
    "2018-09-23T19:30:00.000-04:00|Sun, 23 Sep 2018 19:30:00 +0000|23 Sep 2018 at 7pm".split("|"),
)
def test_dates(written):
    assert parse_game(game(day=written)).day == date(2018, 9, 23)


@pytest.mark.parametrize("written", ["9/10/2018", "13/09/18", "2018-02-30", "Sep 2018", 43366])
def test_unclear_dates_are_refused(written):
    with pytest.raises(UserError, match="is unclear"):
        parse_game(game(day=written))


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ({"game": {}, "teams": {"home": {}, "vis": {}}}, "SportSett"),
        (game({"innings": {"inn1": 0}}) | {"play_by_play": {}}, "MLB"),
        ({"resultSets": []}, "nba_api"),
        (game({"PTS": 50, "periods": [20, 30]}), "home_line's TEAM-PERIODS holds a list"),
    ],
)
def test_other_layouts_are_named(raw, message):
    with pytest.raises(UserError, match=message):
        parse_game(raw)


@pytest.mark.parametrize(("points", "verb"), [(41, "defeated"), (50, "drew with"), ("-", "played")])
def test_the_template_names_only_a_winner_that_the_table_shows(points, verb):
    assert f" {verb} the " in result_sentence(parse_game(game(vis_line={"PTS": points})))
