"""TEMP (Wiseman et al. 2017), the baseline with no network: Li et al., section 4.3."""

from d2t.table_games import MISSING, Entity, Game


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
