"""Sentences that need no network: the TEMP baseline, and the plain ones that complete a summary."""

import re
from collections.abc import Collection, Iterator

from d2t.check_judges import role
from d2t.check_mentions import SPELLED, own_units
from d2t.table_alignment import Cell
from d2t.table_games import MISSING, Entity, Game

# ---- TEMP (Wiseman et al. 2017), the baseline with no network: Li et al., section 4.3.


def fill(phrase: str, entity: Entity, columns: str) -> str:
    """The phrase with these cells in it, or nothing if one is missing."""
    values = [entity.cells.get(column, MISSING) for column in columns.split()]
    return "" if MISSING in values else phrase.format(*values)


def winner_first(game: Game) -> list[Entity]:
    return game.teams if game.home_won else game.teams[::-1]


def result_sentence(game: Game) -> str:
    teams = winner_first(game)
    first, second = (t.name + fill(" ( {} - {} )", t, "TEAM-WINS TEAM-LOSSES") for t in teams)
    points = [fill("{}", team, "TEAM-PTS") for team in teams]
    if not all(points):
        return f"The {first} played the {second} ."
    verb = "drew with" if game.home_won is None else "defeated"
    return f"The {first} {verb} the {second} {points[0]} - {points[1]} ."


def top_scorers(players: list[Entity]) -> list[Entity]:
    played = [player for player in players if player.number("PTS") is not None]
    return sorted(played, key=lambda player: -(player.number("PTS") or 0))


def scorer_sentence(player: Entity) -> str:
    shots = fill(" ( {} - {} FG , {} - {} 3PT , {} - {} FT )", player, "FGM FGA FG3M FG3A FTM FTA")
    rebounds = fill(" to go with {} rebounds", player, "REB")
    return f"{player.name} scored {player.cells['PTS']} points{shots}{rebounds} ."


def template(game: Game) -> str:
    """The result, the six top scorers and a stock ending."""
    winner, loser = winner_first(game)
    lines = [result_sentence(game), *map(scorer_sentence, top_scorers(game.players)[:6])]
    # The original always names the same two opponents; the table has none to offer.
    lines.append(
        f"The {winner.name} ' next game will be at home against the Dallas Mavericks , "
        f"while the {loser.name} will travel to play the Bulls ."
    )
    return " ".join(lines)


def headline(game: Game) -> str:
    home, visitors = (team.name + fill(" {}", team, "TEAM-PTS") for team in game.teams)
    return f"{visitors} at {home}"


# ---- Extension: what no summary should lack, and a plain way to say it.

NOUNS = {"PTS": "points", "REB": "rebounds", "AST": "assists", "STL": "steals", "BLK": "blocks"}
DETAILS = {"FGM FGA": " on {} - of - {} shooting", "MIN": " in {} minutes"}
COUNT = rf"(\d+|{'|'.join(SPELLED.values())}) [a-z]+"
COUNTED = re.compile(  # matches what `counted` writes
    rf"^(\S+ ){{1,5}}had ({COUNT} (,|and) )*{COUNT} "
    r"(on \S+ - of - \S+ shooting )?(in \S+ minutes )?(off the bench )?\.$"
)
QUARTERS = {f"TEAM-PTS_QTR{n}": nth for n, nth in enumerate("first second third fourth".split(), 1)}
TURNING = 8  # points by which the winner must have won a quarter, for it to be told
TEAM_PHRASES = {
    "shot": {
        "TEAM-FG_PCT": "percent from the field",
        "TEAM-FG3_PCT": "percent from three - point range",
    },
    "had": {"TEAM-REB": "rebounds", "TEAM-AST": "assists", "TEAM-TOV": "turnovers"},
}


def newsworthy(game: Game) -> list[Cell]:
    """Each side's top scorer, its best reserve if in double figures, and the turning quarter."""
    cells = []
    for team in game.teams:
        side = top_scorers([player for player in game.players if player.home == team.home])
        for star in side[:1]:
            high = [c for c in ("REB", "AST") if (star.number(c) or 0) >= 5]
            shots = [c for c in ("FGM", "FGA") if star.number(c) is not None]
            cells += [(game.entities.index(star), c) for c in ("PTS", *high, *shots)]
        reserves = [player for player in side if role(game, player) == "bench"]
        if reserves and (reserves[0].number("PTS") or 0) >= 10:
            cells.append((game.entities.index(reserves[0]), "PTS"))
    leads = {}
    for column in QUARTERS:
        won, lost = (team.number(column) for team in winner_first(game))
        leads[column] = 0 if won is None or lost is None else won - lost
    best = max(leads, key=leads.__getitem__)
    if game.home_won is not None and leads[best] >= TURNING:
        cells += [(0, best), (1, best)]
    return cells


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [" , ".join(items[:-1]), *items[-1:]]))


def counted(game: Game, player: Entity, columns: Collection[str]) -> list[str]:
    """Some of a player's numbers, as "Eve Dunn had 52 points and one assist ." Zero is no news."""
    nouns = NOUNS | {column: column.lower() for column in own_units(game).values()}
    counts = []
    for column, noun in nouns.items():
        if column in columns and (value := player.number(column)):
            number = SPELLED[player.cells[column]] if value in range(10) else player.cells[column]
            counts.append(f"{number} {noun[:-1] if value == 1 else noun}")
    details = [
        fill(text, player, of) for of, text in DETAILS.items() if {*of.split()} <= {*columns}
    ]
    if "PTS" in columns and role(game, player) == "bench":
        details.append(" off the bench")
    return f"{player.name} had {listed(counts)}{''.join(details)} .".split() if counts else []


def team_sentences(game: Game, cells: Collection[Cell]) -> Iterator[str]:
    """The teams' numbers among some cells, with the winner's first."""
    teams = winner_first(game)
    for column, nth in QUARTERS.items():
        won, lost = (team.number(column) or 0 for team in teams)
        if {(0, column), (1, column)} <= {*cells} and won - lost >= TURNING:
            winner, loser = (team.cells["TEAM-NAME"] for team in teams)
            score = " - ".join(team.cells[column] for team in teams)
            yield f"The {winner} outscored the {loser} {score} in the {nth} quarter ."
    for verb, phrases in TEAM_PHRASES.items():
        clauses = []
        for team in teams:
            columns = [c for c in phrases if (game.entities.index(team), c) in cells]
            if counts := [f"{team.cells[column]} {phrases[column]}" for column in columns]:
                clauses.append(f"{team.cells['TEAM-NAME']} {verb} {listed(counts)}")
        if clauses:
            yield f"The {' , while the '.join(clauses)} ."
