"""A toy data set: simulated basketball games with summaries from templates.

It needs no network and is learned in seconds, so it suits a first run and the tests. The teams
and players are made up. Its scores say nothing about real text.

The *league* variant asks only for what the paper's own model can do. That model embeds every name,
so teams keep their players from game to game. It is given no date, so the day is not named. It
copies a cell only as it is written, so numbers are not spelled out.
"""

import json
import random
import re
from datetime import date, timedelta
from typing import Any

from d2t.check_mentions import SPELLED
from d2t.table_games import WEEKDAYS

SIZES = {"train": 600, "valid": 40, "test": 40}
TEAMS = [
    ("Amber Bay", "Otters"), ("Birchfield", "Owls"), ("Copper Hill", "Miners"),
    ("Dunmoor", "Foxes"), ("Eastmere", "Herons"), ("Fernvale", "Red Kites"),
    ("Glenport", "Pilots"), ("Highmarsh", "Badgers"),
]  # fmt: skip
SYLLABLES = "ba de fi go ka lo mi nu pa re so ta vi zo".split()

OPENINGS = [
    "The {winner.full} defeated the {loser.full} {winner.pts} - {loser.pts} on {day} .",
    "The {winner.full} beat the {loser.full} , {winner.pts} - {loser.pts} , on {day} .",
    "On {day} the {winner.full} {verb} the {loser.full} {winner.pts} - {loser.pts} .",
]
TEAM_LINES = [
    "The {winner.name} scored {winner.first} points in the first quarter .",
    "{winner.city} had {winner.reb} rebounds , while {loser.city} had {loser.reb} .",
]
LEADERS = [
    "{player} led the {team} with {pts} points and {reb} rebounds .",
    "The {team} were led by {player} , who had {pts} points ( {fgm} - {fga} FG ) .",
    "{player} was the top scorer for the {team} with {pts} points . He added {ast} assists .",
]
HELPERS = [
    "{player} chipped in {pts} points and {ast} assists .",
    "{player} finished with {pts} points , {reb} rebounds and {ast} assists .",
]


def toy_split(split: str, league: bool = False) -> str:
    """One split, as the JSON text that a real data set would hold. It is always the same."""
    rng = random.Random(split)
    size = 4 * SIZES[split] if league and split == "train" else SIZES[split]
    return json.dumps([toy_game(rng, league) for _ in range(size)])


class Side:
    """One team's simulated game."""

    def __init__(self, rng: random.Random, city: str, name: str, league: bool) -> None:
        self.city, self.name, self.full = city, name, f"{city} {name}"
        self.spells = not league
        names = random.Random(name) if league else rng  # seeded by the team, so the same each game
        self.players = [self.player(rng, names) for _ in range(rng.randint(4, 6))]
        self.pts, self.reb = (sum(p[column] for p in self.players) for column in ("PTS", "REB"))
        cuts = [
            0,
            *(round(self.pts * (q + rng.uniform(-0.3, 0.3)) / 4) for q in (1, 2, 3)),
            self.pts,
        ]
        self.quarters = {f"TEAM-PTS_QTR{q}": cuts[q] - cuts[q - 1] for q in (1, 2, 3, 4)}
        self.first = cuts[1]

    def player(self, rng: random.Random, names: random.Random) -> dict[str, Any]:
        first, second = ("".join(names.sample(SYLLABLES, n)).title() for n in (2, 3))
        attempts = rng.randint(4, 24)
        made = sum(rng.random() < 0.5 for _ in range(attempts))
        return {
            "PLAYER_NAME": f"{first} {second}", "FIRST_NAME": first, "SECOND_NAME": second,
            "TEAM_CITY": self.city, "FGA": attempts, "FGM": made,
            "PTS": 2 * made + rng.randint(0, 7),
            "REB": rng.randint(2, 14), "AST": rng.randint(2, 11),
        }  # fmt: skip

    def line(self) -> dict[str, str]:
        cells = {"TEAM-CITY": self.city, "TEAM-NAME": self.name, "TEAM-PTS": self.pts}
        return {k: str(v) for k, v in (cells | {"TEAM-REB": self.reb} | self.quarters).items()}

    def describe(self, rng: random.Random) -> list[str]:
        """A sentence on each of the two top scorers, so that the model must learn to rank."""
        best = sorted(self.players, key=lambda player: -player["PTS"])
        lines = []
        for player, templates in zip(best, [LEADERS, HELPERS], strict=False):
            values = {column.lower(): value for column, value in player.items()}
            for column in ("reb", "ast"):  # like sports writers, spell out numbers below ten
                if self.spells and values[column] < 10:
                    values[column] = SPELLED[str(values[column])]
            who = {"player": player["PLAYER_NAME"], "team": self.name}
            lines.append(rng.choice(templates).format(**who, **values))
        return lines


def toy_game(rng: random.Random, league: bool = False) -> dict[str, Any]:
    """One game in RotoWire's schema."""
    home, visitors = (Side(rng, *team, league) for team in rng.sample(TEAMS, 2))
    if home.pts == visitors.pts:  # basketball has no draws
        return toy_game(rng, league)
    day = date(2020, 1, 1) + timedelta(rng.randrange(1500))
    winner, loser = sorted([home, visitors], key=lambda side: -side.pts)
    verb = "routed" if winner.pts - loser.pts >= 15 else "held off"
    story = {"winner": winner, "loser": loser, "verb": verb, "day": WEEKDAYS[day.weekday()]}
    lines = [rng.choice(templates).format(**story) for templates in (OPENINGS, TEAM_LINES)]
    if league:
        lines[0] = re.sub(r"^On \w+ the", "The", re.sub(r"( ,)? on \w+", "", lines[0]))
    players = visitors.players + home.players
    return {
        "home_name": home.name, "home_city": home.city, "home_line": home.line(),
        "vis_name": visitors.name, "vis_city": visitors.city, "vis_line": visitors.line(),
        "box_score": {c: {str(i): str(p[c]) for i, p in enumerate(players)} for c in players[0]},
        "day": day.strftime("%m_%d_%y"),
        "summary": " ".join(lines + winner.describe(rng) + loser.describe(rng)).split(),
    }  # fmt: skip
