"""Games, the kind of table that Li et al. write about (Figure 1a), from JSON or a spreadsheet.

A game is a list of entities, the two teams first, and each entity is one row of named cells.
The columns are whatever the file has, so RW-FG's wider team table needs no code of its own.
Other sources' column names and ways of writing values are turned into RotoWire's.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import lru_cache
from itertools import chain, compress
from pathlib import Path
from typing import Any

from d2t.files import UserError, read_text
from d2t.prose import tokenize
from d2t.table_files import (
    MAX_COLUMNS,
    MAX_ROWS,
    MAX_TOKENS,
    MISSING,
    Record,
    Roles,
    Row,
    Table,
    columns_in,
    find_roles,
    is_json,
    json_objects,
    make_tables,
    read_records,
)

NAME_COLUMNS = ("FIRST_NAME", "SECOND_NAME", "TEAM-CITY", "TEAM-NAME")
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

# RotoWire's name for each statistic, and the names that nba_api, Basketball-Reference, ESPN and
# spreadsheets have for it, as `_key` writes them.
STATISTICS = {
    "MIN": "MP MINS MINUTES MINUTESPLAYED",
    "PTS": "POINTS",
    "REB": "TRB TREB TOT REBS REBOUNDS TOTALREBOUNDS REBOUNDSTOTAL",
    "OREB": "ORB OR OFFENSIVEREBOUNDS REBOUNDSOFFENSIVE",
    "DREB": "DRB DR DEFENSIVEREBOUNDS REBOUNDSDEFENSIVE",
    "AST": "ASTS ASSISTS",
    "STL": "ST STLS STEALS",
    "BLK": "BS BLKS BLOCKS BLOCKEDSHOTS",
    "TO": "TOV TOS TURNOVER TURNOVERS",
    "PF": "FOULS PERSONALFOULS FOULSPERSONAL",
    "WINS": "WINSLOSSES TEAMWINSLOSSES",
    "LOSSES": "",
}
SHOTS = {
    "FG": "FG FIELDGOAL FIELDGOALS",
    "FG3": "FG3 3P 3PT 3FG THREEPOINT THREEPOINTERS THREEPOINTFIELDGOAL THREEPOINTFIELDGOALS",
    "FT": "FT FREETHROW FREETHROWS",
}
FORMS = {
    "M": "{0} {0}M {0}MADE MADE{0} {0}MA {0}M{0}A {0}MADE{0}ATTEMPTED",  # the last three are FGM-A
    "A": "{0}A {0}ATTEMPTS {0}ATTEMPTED ATTEMPTED{0}",
    "_PCT": "{0}% {0}P {0}PCT {0}PERCENT {0}PERCENTAGE",
}
STATISTICS |= {
    shot + ending: " ".join(map(forms.format, names.split()))
    for shot, names in SHOTS.items()
    for ending, forms in FORMS.items()
}
STATISTICS |= {f"PTS_QTR{q}": f"Q{q} {q}Q QTR{q} PTSQ{q} QUARTER{q}" for q in (1, 2, 3, 4)}
ALIASES = {key: ours for ours, keys in STATISTICS.items() for key in [ours, *keys.split()]}
ALIASES |= dict.fromkeys(["STARTPOSITION", "STARTER", "STARTED"], "START_POSITION")
TEAM_ALIASES = ALIASES | {"W": "WINS", "L": "LOSSES"}
TEAM_ALIASES |= dict.fromkeys(["SCORE", "TEAMSCORE", "FINAL"], "PTS")
NUMERIC_COLUMNS = {*STATISTICS, *(f"TEAM-{column}" for column in [*STATISTICS, "TOV"])}
COUNTS = {MISSING, *map(str, range(300))}  # nearly all cells, which need no more reading
BENCH = {"false", "no", "n", "0", "-", "bench"}
# One cell such as "8-20" may hold both of these columns.
PAIRED = {"FGM": "FGA", "FG3M": "FG3A", "FTM": "FTA", "WINS": "LOSSES"}
# These patterns also match a column's `_key`.
OTHER_NAME_COLUMNS = {
    "PLAYER_NAME": "PLAYERS?|STARTERS|(PLAYER|FULL|DISPLAY|ATHLETEDISPLAY)?NAME",
    "FIRST_NAME": "(FIRST|GIVEN)NAME",
    "SECOND_NAME": "(SECOND|LAST|FAMILY|SUR)NAME",
}
SIDE_COLUMN = "TEAM(CITY|LOCATION|NAME|ABBR.*|TRICODE|ID)?|TM|CITY|CLUB|SIDE|(IS)?HOME(AWAY)?"
# A field that gives away a layout that we do not read.
LAYOUTS = {
    "SPORTSETT_ID": "SportSett", "TEAMS": "SportSett", "PLAY_BY_PLAY": "MLB",
    "RESULTSETS": "nba_api", "BOXSCORETRADITIONAL": "nba_api", "BOXSCORE": "ESPN",
}  # fmt: skip

NUMBER = re.compile(r"[-+]?(?:[0-9]{1,15}(?:\.[0-9]+)?|\.[0-9]+)")
NOT_A_PLAYER = re.compile(
    r".*\b(sub)?totals?\b.*|team( rebounds)?|starters|reserves|bench|player|.*[合总]计|全队", re.I
)
NO_VALUE = re.compile(
    r"\W+|#?n/?a|null|none|#div/0!|(dn[pd]|nwt|did not|not with|inactive|out|(player )?susp).*",
    re.I,
)
# 32.2, 32:12, nba_api's 32.000000:12 and PT32M12.00S, and a spreadsheet's 0:32:12 and 32:12:00.
MINUTES = re.compile(
    r"(?:PT|00?:(?=\d+:))?(\d{1,3}(?:\.\d+)?) ?(?:[:'′]|m|mins?|minutes)? ?"
    r"(?:(?<![\d.])([0-5]?\d(?:\.\d+)?)(?:[s\"″]|:00)?)?",
    re.I,
)
TIME = re.compile(r"\d\d?(:\d\d)+(\.\d+)? ?([ap]\.?m\.?)? ?(utc|gmt)?([+-][\d:]+)?|\d\d? ?[ap]\.?m")
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
DATE_FORMS = (
    "%Y %m %d", "%m %d %Y", "%d %m %Y", "%y %m %d", "%m %d %y", "%d %m %y",
    "%Y %b %d", "%b %d %Y", "%d %b %Y", "%b %d %y", "%d %b %y",
)  # fmt: skip

Columns = dict[str, list[str]]  # a table, as each column's values from top to bottom


@dataclass
class Entity(Row):
    """A team or a player. A team's columns all start with "TEAM-"."""

    home: bool
    is_team: bool
    minutes: float | None = None  # a player's exact time; the MIN cell is rounded, as in RotoWire

    def number(self, column: str) -> float | None:
        return as_number(self.cells.get(column, MISSING))

    def played_for(self, minutes: float) -> bool:
        """Whether a writer could give this time: 32:45 is 33 minutes, or 32, or 32.8."""
        if self.minutes is None:
            return False
        whole = (int(self.minutes), self.number("MIN"))
        return minutes in whole or abs(minutes - self.minutes) < 0.06


@dataclass
class Game(Table):
    """The tables of one game, and the text written about it."""

    entities: list[Entity]  # the home team, the visiting team, then the players
    day: date | None
    summary: list[str]  # tokens; empty if there is none
    knows_venue: bool = True  # A spreadsheet may not say who was at home.
    from_rows: bool = False  # Nor does it have the teams' own lines.

    def __post_init__(self) -> None:
        self.references = [" ".join(self.summary)] if self.summary else []

    def identity(self) -> tuple[object, ...]:
        return self.day, *((t.cells["TEAM-NAME"], t.cells.get("TEAM-PTS")) for t in self.teams)

    def title(self) -> str:
        home, visitors = (_join(t.name, t.cells.get("TEAM-PTS", MISSING)) for t in self.teams)
        return f"{visitors} {'at' if self.knows_venue else 'against'} {home}"

    @property
    def teams(self) -> list[Entity]:
        return self.entities[:2]

    @property
    def players(self) -> list[Entity]:
        return self.entities[2:]

    @property
    def home_won(self) -> bool | None:
        """None if the table does not say."""
        home, visitors = (team.number("TEAM-PTS") for team in self.teams)
        return None if home is None or visitors is None or home == visitors else home > visitors

    def derived_cells(self, team: Entity) -> dict[str, str]:
        """What a reader works out at a glance: the weekday, and the team's points in each half."""
        cells = {"TEAM-WEEKDAY": WEEKDAYS[self.day.weekday()] if self.day else MISSING}
        for half in (1, 2):
            a, b = (team.number(f"TEAM-PTS_QTR{quarter}") for quarter in (2 * half - 1, 2 * half))
            cells[f"TEAM-PTS_HALF{half}"] = MISSING if a is None or b is None else clean(a + b)
        return cells


@lru_cache(maxsize=4096)
def as_number(value: str) -> float | None:
    return float(value) if NUMBER.fullmatch(value) else None


@lru_cache(maxsize=4096, typed=True)
def clean(value: str | float | None) -> str:
    """One spelling for each value: 12, 12.0 and " 12" are "12"; null, NaN and "" are "N/A"."""
    text = " ".join(str(value).split())
    if value is None or text.upper() in ("", MISSING, "NAN"):
        return MISSING
    number = as_number(text)
    return str(int(number)) if number is not None and number.is_integer() else text


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[^\w%]|_", "", name.upper())


def standard_column(name: str) -> str:
    """RotoWire's name for a column: TRB is REB, and TEAM-FG% is TEAM-FG_PCT. Others are kept."""
    own = name.removeprefix("TEAM-")
    if own == name:
        return ALIASES.get(_key(name), name)
    ours = TEAM_ALIASES.get(_key(own), own)
    return "TEAM-TOV" if ours == "TO" else f"TEAM-{ours}"  # only a player's turnovers are TO


@lru_cache(maxsize=64)
def standard_columns(*names: str) -> tuple[str, ...]:
    """The same for one table's columns. A column keeps its name if the standard one is taken."""
    taken, renamed = set(names), []
    for name in names:
        ours = standard_column(name)
        renamed.append(name if ours in taken else ours)
        taken.add(ours)
    return tuple(renamed)


def read_games(path: Path, encoding: str = "utf-8") -> list[Game]:
    """A JSON or JSON Lines file of games, or a spreadsheet with one player a row."""
    return parse_games(read_text(path, encoding), path)


def parse_games(text: str, name: object) -> list[Game]:
    # JSON with no sign of either layout is taken for RotoWire's, whose messages say what it lacks.
    has_teams = re.search(r'"(team|tm)\w*"\s*:', text[:100_000], re.IGNORECASE)
    if is_rotowire(text) or (is_json(text, name) and not has_teams):
        objects = enumerate(json_objects(text, name), 1)
        games = [parse_game(raw, f"{name}, game {i}") for i, raw in objects]
    else:
        games = box_scores(read_records(text, name), name)
    if not games:
        raise UserError(
            f"{name}: holds no games; a row of one needs a player, one of two teams, and points; "
            "see docs/data.md for the format"
        )
    return games


def is_rotowire(text: str) -> bool:
    """Whether this is JSON with a field of RotoWire's layout, or of another site's."""
    fields = "|".join(["BOX_SCORE", "HOME_LINE", "VIS_LINE", *LAYOUTS])
    nested = re.search(rf'"\s*({fields})\s*"\s*:\s*[\[{{]', text[:1_000_000], re.IGNORECASE)
    return is_json(text) and bool(nested)


def parse_tables(text: str, name: object, needs_text: bool = False) -> list[Any]:
    """The games in a file, or its plain tables if it is not about games."""
    if is_rotowire(text):
        return parse_games(text, name)
    records = read_records(text, name)
    games = box_scores(records, name)
    return games or make_tables(records, find_roles(records, name, Roles(), needs_text))


def parse_game(raw: Any, place: str = "the game") -> Game:
    """One game in RotoWire's schema, as `json.load` gives it."""
    try:
        fields = _mapping(raw, "a game")
        _check_layout(fields)
        teams = [_team(fields, "HOME"), _team(fields, "VIS")]
        players = _players(fields.get("BOX_SCORE"), teams)
        if any(len(entity.cells) > MAX_COLUMNS for entity in teams + players):
            raise ValueError(f"has more than the limit of {MAX_COLUMNS} columns; remove some")
        day, summary = (
            _day(_field(fields, "DAY")),
            _summary(fields.get("SUMMARY")),
        )
        return Game(teams + players, place, day, summary)
    except ValueError as error:
        raise UserError(f"{place}: {error}") from None


def _mapping(value: Any, what: str) -> dict[str, Any]:
    """A JSON object, with its keys in upper case."""
    if not isinstance(value, dict):
        raise ValueError(f"{what} is missing or is not a JSON object; see docs/data.md")
    return {key.strip().upper(): item for key, item in value.items()}


def _field(fields: dict[str, Any], name: str) -> str:
    return _table("the game", {name: [fields.get(name)]})[name][0]


def _check_layout(fields: dict[str, Any]) -> None:
    line = fields.get("HOME_LINE")
    if isinstance(line, dict) and "innings" not in line:
        return
    for field, layout in LAYOUTS.items():
        if field in fields:
            raise ValueError(
                f"has a field {field.lower()!r}, as in {layout}'s layout, which is not read; "
                "convert it to RotoWire's home_line, vis_line and box_score, as docs/data.md shows"
            )


def _table(field: str, columns: dict[str, Iterable[Any]]) -> Columns:
    """The columns under their standard names, with each value cleaned."""
    table = {}
    for name, ours in zip(columns, standard_columns(*columns), strict=True):
        values = list(columns[name])
        try:
            table[ours] = values if COUNTS.issuperset(values) else list(map(clean, values))
        except TypeError:  # a list or an object cannot be hashed
            raise ValueError(
                f"{field}'s {name} holds a list or an object; give one value"
            ) from None
    return table


@lru_cache(maxsize=4096)
def _minutes(text: str) -> float | None:
    time = MINUTES.fullmatch(text.replace(",", "."))
    return float(time[1]) + float(time[2] or 0) / 60 if time else None


def _statistic(column: str, text: str) -> str:
    """A cell of a known statistic, as a plain number or as missing."""
    if NO_VALUE.fullmatch(text):
        return MISSING
    if column.endswith("MIN") and (minutes := _minutes(text)) is not None:
        return str(int(minutes + 0.5))
    percent = as_number(text.rstrip("%％ ").replace(",", "."))
    if column.endswith("PCT") and percent is not None:
        # Nobody takes so many shots as to make under 1% of them, so 0.55 can only be a fraction.
        is_fraction = percent < 1 and text[-1].isdigit()
        return clean(round(100 * percent if is_fraction else percent, 1))
    if as_number(text) is None:
        raise ValueError(f"{column} is {text[:20]!r}; write a number, or null if it is unknown")
    return text


def _standardise(columns: Columns, prefix: str = "") -> Columns:
    """A table with its values spelled as RotoWire's are. `prefix` starts each column's name."""
    table = dict(columns)
    for first, second in PAIRED.items():
        values = table.get(prefix + first, [])
        if not COUNTS.issuperset(values):
            pairs = [re.split(r"(?<=\d) ?(?:[-–/]|of) ?", value, maxsplit=1) for value in values]
            table[prefix + first] = [pair[0] for pair in pairs]
            if any(len(pair) == 2 for pair in pairs):
                table.setdefault(prefix + second, [(*pair, MISSING)[1] for pair in pairs])
    for column, values in table.items():
        if column == "START_POSITION":
            table[column] = [MISSING if value.lower() in BENCH else value for value in values]
        elif column in NUMERIC_COLUMNS:
            # A bare 1 is 100%, unless another bare number shows the column to be in percent.
            if "PCT" in column and "1" in values and all((as_number(v) or 0) <= 1 for v in values):
                values = table[column] = ["100" if value == "1" else value for value in values]
            if not COUNTS.issuperset(values):
                table[column] = [_statistic(column, value) for value in values]
    return table


def _team(fields: dict[str, Any], side: str) -> Entity:
    field = f"{side.lower()}_line"
    line = _mapping(fields.get(field.upper()), field)
    table = _table(field, {"TEAM-" + key.removeprefix("TEAM-"): [v] for key, v in line.items()})
    cells = {column: value for column, (value,) in _standardise(table, "TEAM-").items()}
    for part in ("CITY", "NAME"):
        if cells.get(f"TEAM-{part}", MISSING) == MISSING:
            cells[f"TEAM-{part}"] = _field(fields, f"{side}_{part}")
    if cells["TEAM-NAME"] == MISSING:
        raise ValueError(f"the team has no name; add {side.lower()}_name")
    return Entity(_join(cells["TEAM-CITY"], cells["TEAM-NAME"]), cells, side == "HOME", True)


def _join(*parts: str) -> str:
    return " ".join(part for part in parts if part != MISSING)


def _box_score(box: Any) -> tuple[list[str], Columns]:
    """Row numbers and columns, from {column: {row number: value}}, {column: list} or [row]."""
    if isinstance(box, list):
        if len(box) > MAX_ROWS:
            raise ValueError(f"has {len(box)} players; the limit is {MAX_ROWS}")
        rows = [_mapping(row, "a row of box_score") for row in box]
        box = {column: [row.get(column) for row in rows] for column in dict.fromkeys(chain(*rows))}
    columns = _mapping(box, "box_score")
    for column, values in columns.items():
        if isinstance(values, list):
            columns[column] = {str(i): value for i, value in enumerate(values)}
        elif not isinstance(values, dict):
            raise ValueError(f"box_score's {column} must map row numbers to values")
    found = set().union(*columns.values())
    if len(found) > MAX_ROWS:
        raise ValueError(f"has {len(found)} players; the limit is {MAX_ROWS}")
    if not all(number.isdecimal() for number in found):
        raise ValueError("box_score must map each column to row numbers, such as '0', to values")
    numbers = sorted(found, key=int)  # as numbers: sorted as text, "10" comes before "2"
    table = _table("box_score", {c: map(values.get, numbers) for c, values in columns.items()})
    if not {"PLAYER_NAME", "SECOND_NAME"} & table.keys():
        for ours, pattern in OTHER_NAME_COLUMNS.items():
            for column in [c for c in table if re.fullmatch(pattern, _key(c))][:1]:
                table[ours] = table.pop(column)
    return numbers, table


def _without_totals(names: list[str], columns: Columns, teams: list[Entity]) -> list[bool]:
    """Which rows are neither totals nor headings."""
    team_names = {_key(name) for team in teams for name in (team.name, team.cells["TEAM-NAME"])}
    keep = [not (_key(name) in team_names or _is_heading(name)) for name in names]
    # Totals under any other name show in the points, which they count a second time. In a game of
    # few points, players could fit this by chance.
    totals = [team.number("TEAM-PTS") or 0 for team in teams]
    points = [as_number(value) or 0 for value in columns.get("PTS", [])]
    repeated = [scored for scored in compress(points, keep) if scored > 10 and scored in totals]
    if repeated and sum(repeated) == sum(compress(points, keep)) - sum(totals):
        return [kept and scored not in repeated for kept, scored in zip(keep, points, strict=True)]
    return keep


def _players(box: Any, teams: list[Entity]) -> list[Entity]:
    numbers, columns = _box_score(box)
    blank = [MISSING] * len(numbers)
    firsts, seconds = (columns.setdefault(column, blank) for column in NAME_COLUMNS[:2])
    parts = zip(columns.pop("PLAYER_NAME", blank), firsts, seconds, strict=True)
    names = [_join(first, second) if whole == MISSING else whole for whole, first, second in parts]
    if not all(keep := _without_totals(names, columns, teams)):
        numbers, names = list(compress(numbers, keep)), list(compress(names, keep))
        columns = {column: list(compress(values, keep)) for column, values in columns.items()}

    players, times = [], columns.get("MIN", blank)
    table = _standardise(columns)
    for i, row in enumerate(zip(*table.values(), strict=True)):
        cells = dict(zip(table, row, strict=True))
        if cells["SECOND_NAME"] == MISSING and names[i]:
            cells["FIRST_NAME"], _, rest = names[i].partition(" ")
            cells["SECOND_NAME"] = rest or MISSING
        if names[i]:
            players.append(Entity(names[i], cells, False, False, _minutes(times[i])))
        elif set(row) != {MISSING}:
            raise ValueError(f"box_score row {numbers[i]} has no name; add its PLAYER_NAME")
    if not players:
        raise ValueError("box_score has no players; see docs/data.md")
    for player, home in zip(players, _sides(players, teams), strict=True):
        player.home = home
        player.cells.pop("TEAM_CITY", None)
    return players


@lru_cache(maxsize=4096)
def _is_heading(name: str) -> bool:
    return bool(NOT_A_PLAYER.fullmatch(name))


def _team_labels(players: list[Entity]) -> list[str]:
    """What the box score calls each player's team; empty where it does not tell them apart."""
    others = (column for column in players[0].cells if re.fullmatch(SIDE_COLUMN, _key(column)))
    for column in chain(["TEAM_CITY"], others):
        values = [player.cells.get(column, MISSING) for player in players]
        keys = {value: _key(value) for value in set(values) - {MISSING}}
        if len(set(keys.values())) > 1:
            return [keys.get(value, "") for value in values]
    return [""] * len(players)


def _abbreviates(label: str, team: Entity) -> bool:
    """Whether the label's letters occur in order in the team's name, as GSW's or PHX's do."""
    letters = iter(_key(team.name))
    initials = (team.name[0].upper(), team.cells["TEAM-NAME"][0].upper())
    return label.startswith(initials) and all(letter in letters for letter in label)


def _sides(players: list[Entity], teams: list[Entity]) -> list[bool]:
    """Whether each player is at home: by the name of their team, or else by the totals."""

    def gaps(sides: list[bool], column: str = "PTS") -> list[float]:
        """How far each team's total, where it is known, exceeds the sum of its players' values."""
        values = [player.number(column) or 0 for player in players]
        at_home = sum(compress(values, sides))
        sums = {True: at_home, False: sum(values) - at_home}
        totals = {team.home: team.number(f"TEAM-{column}") for team in teams}
        return [total - sums[home] for home, total in totals.items() if total is not None]

    labels = _team_labels(players)
    ours, theirs = ({_key(t.name), *(_key(t.cells[c]) for c in NAME_COLUMNS[2:])} for t in teams)
    named = dict.fromkeys(ours - theirs | {"HOME"}, True)
    named |= dict.fromkeys(theirs - ours | {"AWAY", "VIS", "VISITOR", "VISITORS"}, False)
    two_labels = len(set(labels)) == 2 and all(labels)
    if named.keys() >= set(labels):
        options = [[named[label] for label in labels]]
    elif two_labels:
        options = [[label == at_home for label in labels] for at_home in set(labels)]
    else:  # one side's rows come before the other's
        rows = range(len(players))
        options = [[(i < n) == first for i in rows] for n in rows[1:] for first in (True, False)]
    options = [sides for sides in options if list(map(named.get, labels, sides)) == sides]

    if len(options) == 1:
        # Names are trusted over a slip in the points, but not where the totals are swapped.
        if gaps([not home for home in options[0]]) == [0, 0] != gaps(options[0]):
            raise ValueError(
                "each side's players add up to the other side's points; swap the teams in "
                "box_score, or the points of home_line and vis_line"
            )
        return options[0]

    starts = [player.cells.get("START_POSITION", MISSING) != MISSING for player in players]

    def evidence(sides: list[bool]) -> tuple[int, ...]:
        """What speaks for these sides, strongest first; nothing if they cannot be right."""
        cut = sides.index(not sides[0])
        adds_up = gaps(sides) == [0, 0]
        opens_with_starter = not two_labels and starts[cut] and not starts[cut - 1]
        if min(gaps(sides), default=0) < 0 or not (two_labels or adds_up or opens_with_starter):
            return ()
        pairs = set(zip(labels, sides, strict=True))
        abbreviated = sum(_abbreviates(label, teams[not home]) for label, home in pairs)
        matches = sum(gaps(sides, column).count(0) for column in ("PTS", "REB", "AST"))
        return adds_up, abbreviated, opens_with_starter, matches

    # A player with no points fits either side of a cut. The later cut wins a tie, since a side's
    # last rows are those who did not play. A tie over which side comes first cannot be settled.
    best = max(reversed(options), key=evidence, default=[])
    rivals = [evidence(sides) for sides in options if sides[0] != best[0]]
    if best and evidence(best) > max(rivals, default=()):
        return best
    raise ValueError(
        "neither the names nor the points tell which side each player is on; set each TEAM_CITY "
        f"to {teams[0].name[:40]!r} or {teams[1].name[:40]!r}"
    )


@lru_cache(maxsize=4096)
def _day(text: str) -> date | None:
    """The date as written, without its time, if only one reading of it is a real day."""
    if text == MISSING:
        return None
    spelling = TIME.sub(" ", text[:100].lower())
    spelling = re.sub(r"^(\d{4})(\d\d)(\d\d)(t\d+z?)?$", r"\1 \2 \3", spelling.strip())
    words = re.findall(r"\d+|[a-z]+", spelling)
    parts = [w if w.isdigit() else w[:3] for w in words if w.isdigit() or w[:3] in MONTHS]
    in_rotowire_order = re.fullmatch(r"\d\d?_\d\d?_\d+", spelling.strip())
    days = set()
    for form in ("%m %d %y", "%m %d %Y") if in_rotowire_order else DATE_FORMS:
        with suppress(ValueError):
            days.add(datetime.strptime(" ".join(parts), form).date())
    if len(days) != 1:
        cause = f"it could be {' or '.join(map(str, sorted(days)))}" if days else "it is no date"
        raise ValueError(f"day {text[:40]!r} is unclear: {cause}; write it as 2017-01-31")
    return days.pop()


def _summary(value: Any) -> list[str]:
    if isinstance(value, list):
        tokens = " ".join(map(str, value)).split()
    elif value is None or isinstance(value, str):
        tokens = tokenize(value or "")
    else:
        raise ValueError("summary must be a string or a list of tokens")
    if len(tokens) > MAX_TOKENS:
        raise ValueError(f"the summary has {len(tokens)} tokens; the limit is {MAX_TOKENS}")
    return tokens


# ---- A box score with one player a row.

VENUE_COLUMN = "(IS)?HOME(AWAY)?|HA|VENUE|SIDE"
DAY_COLUMN = "(GAME)?(DATE|DAY)"
AT_HOME = {"home", "h", "true", "yes", "y", "1"}
AWAY = {"away", "a", "false", "no", "n", "0", "visitor", "visitors", "road", "@"}
SUMMED = ("PTS", "REB", "AST", "TO")  # the statistics that a team's line gets from its players


def _column(pattern: str, columns: Iterable[str]) -> str:
    """The first column whose `_key` fits the pattern, if one does."""
    return next((column for column in columns if re.fullmatch(pattern, _key(column))), "")


def box_scores(records: list[Record], name: object, given: Roles | None = None) -> list[Game]:
    """The games that some records hold. There are none unless each table has just two teams."""
    columns = columns_in(records)
    statistics = STATISTICS.keys() & map(standard_column, columns)
    player = _column("|".join(OTHER_NAME_COLUMNS.values()), columns)
    team = _column("TEAM(NAME)?|CLUB", columns) or _column("TEAM(CITY|ABBR.*|TRICODE)|TM", columns)
    # Names, teams and points could be a sales contest. Players or rebounds make it a game.
    played = "player" in player or statistics - {"PTS", "WINS", "LOSSES"}
    if not (player and team and played and "PTS" in statistics):
        return []
    roles = find_roles(records, name, given or Roles(), needs_text=False)
    # A row of units or of grand totals names nobody, and nor does a heading such as "Reserves".
    named = ((record, record[1].get(player, "").strip("-")) for record in records)
    records = [r for r, who in named if who and (r[1].get(team) or not _is_heading(who))]
    if not roles.id_column:  # The file is one game.
        if len(records) > MAX_ROWS:
            return []
        records = [(place, cells | {"id": "1"}) for place, cells in records]
        roles = roles._replace(id_column="id")
    tables = make_tables(records, roles)
    for table in tables:
        teams = {row.cells.get(team, "").casefold() for row in table.entities}
        if len(teams) != 2 or "" in teams or table.references[1:]:
            return []
    return [_from_rows(table, player, team, roles.id_column) for table in tables]


def _from_rows(table: Table, player: str, team: str, key: str) -> Game:
    """The game of one table, given its columns for the player, the team and the id."""
    columns = sorted(table.columns() - {team})
    venue, day, city = (_column(p, columns) for p in (VENUE_COLUMN, DAY_COLUMN, "(TEAM)?CITY"))
    sides, totals = dict[str, dict[str, str]](), dict[str, dict[str, str]]()
    for row in table.entities:
        label = row.cells[team].casefold()
        sides.setdefault(label, row.cells)
        if "total" in row.cells[player].lower():
            totals[label] = {standard_column(c): value for c, value in row.cells.items()}
    # Where nothing says who was at home, the visitors are taken to come first.
    where = {label: cells.get(venue, "").lower() for label, cells in sides.items()}
    visitors, home = sorted(sides, key=lambda label: where[label] in AT_HOME)

    raw: dict[str, Any] = {"day": sides[home].get(day), "summary": "".join(table.references)}
    for side, label in (("home", home), ("vis", visitors)):
        first, _, last = sides[label][team].rpartition(" ")
        own_city = sides[label].get(city, "")
        name = sides[label][team].removeprefix(own_city).strip() if own_city else last
        raw[f"{side}_line"] = {"CITY": own_city or first, "NAME": name or last}
    raw["box_score"] = [
        {c: value for c, value in row.cells.items() if c not in (team, venue, day, city, key)}
        | {"TEAM_CITY": "home" if row.cells[team].casefold() == home else "away"}
        for row in table.entities
    ]
    game = parse_game(raw, table.place)
    for entity, label in zip(game.teams, (home, visitors), strict=True):
        _add_up(game, entity, totals.get(label, {}))
    known = where[home] in AT_HOME and where[visitors] in AWAY | {""}
    return replace(game, knows_venue=known, from_rows=True, split=table.split)


def _add_up(game: Game, team: Entity, totals: dict[str, str]) -> None:
    """Give a team the totals of its row of totals, or else the sums over those who played."""
    side = [player for player in game.players if player.home == team.home]
    played = [p for p in side if any(p.number(column) is not None for column in STATISTICS)]
    for column in (column for column in SUMMED if column in side[0].cells):
        values = [player.number(column) for player in played]
        total = totals.get(column) or (None if None in values else sum(filter(None, values)))
        team.cells[standard_column(f"TEAM-{column}")] = clean(total)
