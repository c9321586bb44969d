"""Games: reading RotoWire's JSON into tables of strings (Li et al., Figure 1a).

A game is a list of entities, the two teams first, and each entity is one row of named cells.
The columns are whatever the file has, so RW-FG's wider team table needs no code of its own.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from d2t.files import UserError, json_values, read_text
from d2t.prose import tokenize

MISSING = "N/A"
NAME_COLUMNS = ("FIRST_NAME", "SECOND_NAME", "TEAM-CITY", "TEAM-NAME")
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# Attention compares all pairs of rows and of columns, so their numbers are limited.
MAX_PLAYERS, MAX_COLUMNS, MAX_TOKENS = 100, 100, 5000


@dataclass
class Entity:
    name: str
    home: bool
    is_team: bool
    cells: dict[str, str]  # column -> value; a team's columns all start with "TEAM-"

    def number(self, column: str) -> float | None:
        return as_number(self.cells.get(column, MISSING))


@dataclass
class Game:
    entities: list[Entity]  # the home team, the visiting team, then the players
    day: date | None
    summary: list[str]  # tokens; empty if there is none
    place: str  # the file and the game's number in it, for messages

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
    return float(value) if re.fullmatch(r"[-+]?[0-9]{1,15}(\.[0-9]+)?", value) else None


@lru_cache(maxsize=4096, typed=True)
def clean(value: str | float | None) -> str:
    """One spelling for each value: 12, 12.0 and " 12" are "12"; null, NaN and "" are "N/A"."""
    text = " ".join(str(value).split())
    if value is None or text.upper() in ("", MISSING, "NAN"):
        return MISSING
    number = as_number(text)
    return str(int(number)) if number is not None and number.is_integer() else text


def read_games(path: Path, encoding: str = "utf-8") -> list[Game]:
    """A JSON file of one game or a list of games, or a JSON Lines file."""
    return parse_games(read_text(path, encoding), path)


def parse_games(text: str, name: object) -> list[Game]:
    def objects() -> Iterator[Any]:
        for value in json_values(text, name):
            yield from value if isinstance(value, list) else [value]

    games = [parse_game(raw, f"{name}, game {i}") for i, raw in enumerate(objects(), 1)]
    if not games:
        raise UserError(f"{name}: holds no games; see docs/data.md for the format")
    return games


def parse_game(raw: Any, place: str = "the game") -> Game:
    """One game in RotoWire's schema, as `json.load` gives it."""
    try:
        fields = _mapping(raw, "a game")
        teams = [_team(fields, "HOME"), _team(fields, "VIS")]
        players = _players(_mapping(fields.get("BOX_SCORE"), "box_score"), teams)
        if any(len(entity.cells) > MAX_COLUMNS for entity in teams + players):
            raise ValueError(f"has more than the limit of {MAX_COLUMNS} columns; remove some")
        day, summary = _day(fields.get("DAY")), _summary(fields.get("SUMMARY"))
        return Game(teams + players, day, summary, place)
    except ValueError as error:
        raise UserError(f"{place}: {error}") from None
    except TypeError:  # `clean` cannot hash a list or an object
        raise UserError(f"{place}: a cell holds a list or an object; give one value") from None


def _mapping(value: Any, what: str) -> dict[str, Any]:
    """A JSON object, with its keys in upper case."""
    if not isinstance(value, dict):
        raise ValueError(f"{what} is missing or is not a JSON object; see docs/data.md")
    return {key.strip().upper(): item for key, item in value.items()}


def _team(fields: dict[str, Any], side: str) -> Entity:
    line = _mapping(fields.get(f"{side}_LINE"), f"{side.lower()}_line")
    cells = {"TEAM-" + key.removeprefix("TEAM-"): clean(value) for key, value in line.items()}
    for part in ("CITY", "NAME"):
        if cells.get(f"TEAM-{part}", MISSING) == MISSING:
            cells[f"TEAM-{part}"] = clean(fields.get(f"{side}_{part}"))
    if cells["TEAM-NAME"] == MISSING:
        raise ValueError(f"the team has no name; add {side.lower()}_name")
    return Entity(_join(cells["TEAM-CITY"], cells["TEAM-NAME"]), side == "HOME", True, cells)


def _join(*parts: str) -> str:
    return " ".join(part for part in parts if part != MISSING)


def _players(box: dict[str, Any], teams: list[Entity]) -> list[Entity]:
    """Turn {column: {row number: value}} into rows. A column may also be a plain list."""
    columns = {}
    for column, values in box.items():
        if not isinstance(values, dict | list):
            raise ValueError(f"box_score's {column} must map row numbers to values")
        columns[column] = (
            values if isinstance(values, dict) else {str(i): v for i, v in enumerate(values)}
        )
    numbers = set().union(*columns.values())
    if len(numbers) > MAX_PLAYERS:
        raise ValueError(f"has {len(numbers)} players; the limit is {MAX_PLAYERS}")
    if not all(number.isdecimal() for number in numbers):
        raise ValueError("box_score must map each column to row numbers, such as '0', to values")

    players, cities = [], []
    for number in sorted(numbers, key=int):  # as numbers: sorted as text, "10" comes before "2"
        cells = {column: clean(values.get(number)) for column, values in columns.items()}
        if all(value == MISSING for value in cells.values()):
            continue  # an empty row
        name = cells.pop("PLAYER_NAME", MISSING)
        if cells.get("FIRST_NAME", MISSING) == cells.get("SECOND_NAME", MISSING) == MISSING:
            if name == MISSING:
                raise ValueError(f"box_score row {number} has no name; add its PLAYER_NAME")
            cells["FIRST_NAME"], _, rest = name.partition(" ")
            cells["SECOND_NAME"] = rest or MISSING
        first, second = (cells.setdefault(column, MISSING) for column in NAME_COLUMNS[:2])
        cities.append(cells.pop("TEAM_CITY", MISSING).casefold())
        players.append(
            Entity(_join(first, second) if name == MISSING else name, False, False, cells)
        )
    if not players:
        raise ValueError("box_score has no players; see docs/data.md")

    home_city, visiting_city = (team.cells["TEAM-CITY"].casefold() for team in teams)
    if (
        home_city != visiting_city
        and len(set(cities)) == 2
        and {home_city, visiting_city} & {*cities}
    ):
        # One known city is enough: the other may be spelled "LA" here and "Los Angeles" there.
        sides = [c == home_city if home_city in cities else c != visiting_city for c in cities]
    else:
        visitors = _count_visitors(players, teams[1])
        sides = [row >= visitors for row in range(len(players))]
    for player, home in zip(players, sides, strict=True):
        player.home = home
    return players


def _count_visitors(players: list[Entity], visitors: Entity) -> int:
    """Where the visitors' rows end, when both teams share a city. They come first."""
    running = list(accumulate(player.number("PTS") or 0 for player in players))
    total = visitors.number("TEAM-PTS") or math.nan
    by_points = [n for n in range(1, len(players)) if running[n - 1] == total]
    # Players who scored nothing fit either side of the cut, but each side opens with its starters.
    starts = [player.cells.get("START_POSITION", MISSING) != MISSING for player in players]
    by_starters = [n for n in range(1, len(players)) if starts[n] and not starts[n - 1]]
    if cuts := [n for n in by_points if starts[n]][:1] or by_points[-1:] or by_starters[:1]:
        return cuts[0]
    raise ValueError(
        "cannot tell which side each player is on; set TEAM_CITY to home_city or vis_city, "
        "or list the visitors first, with points that add up to their total"
    )


def _day(value: Any) -> date | None:
    text = clean(value)
    if text == MISSING:
        return None
    # Only spellings that cannot be misread. 01/02/2017 is a different day in different countries.
    spelling = re.sub(r"[T ]\d\d:\d\d.*", "", text)
    for form in (
        "%m_%d_%y",
        "%m_%d_%Y",
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%B %d, %Y",
        "%b %d, %Y",
        "%d %B %Y",
        "%d %b %Y",
    ):
        try:
            return datetime.strptime(spelling, form).date()
        except ValueError:
            continue
    raise ValueError(f"day {text[:40]!r} is unclear; write it as 2017-01-31 or as 01_31_17")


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
