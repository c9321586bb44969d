"""Describing a data set of games, and finding what is wrong with it."""

from collections.abc import Callable
from statistics import mean

from d2t.check_mentions import read_sentences
from d2t.table_alignment import matches, nearest_first
from d2t.table_games import Game
from d2t.table_splits import SPLITS, Splits, identity


def points_disagree(game: Game) -> bool:
    """Whether either team's total differs from the sum of its players' points."""
    return any(
        team.number("TEAM-PTS") is not None
        and team.number("TEAM-PTS")
        != sum(p.number("PTS") or 0 for p in game.players if p.home == team.home)
        for team in game.teams
    )


def states_no_fact(game: Game) -> bool:
    """Whether no sentence of the summary has an entity beside one of that entity's numbers."""
    return not any(
        matches(game, nearest_first(sentence, i), str(value))
        for tokens in (game.summary[:30], game.summary)  # nearly always, the opening settles it
        for sentence in read_sentences(game, tokens)
        for i, value in sentence.numbers.items()
    )


def is_one_of(games: list[Game]) -> Callable[[Game], bool]:
    known = set(map(identity, games))
    return lambda game: identity(game) in known


def audit(splits: Splits) -> list[str]:
    """A report, as lines. Games are numbered from 1 within their split."""
    lines, present = [], [split for split in SPLITS if split in splits]
    for position, split in enumerate(present):
        games = splits[split]
        team_columns = {column for game in games for team in game.teams for column in team.cells}
        player_columns = {column for game in games for column in game.players[0].cells}
        lines.append(
            f"{split}: {len(games)} games, {mean(len(g.players) for g in games):.1f} players and "
            f"{mean(len(g.summary) for g in games):.0f} summary tokens on average; "
            f"{len(player_columns)} player and {len(team_columns)} team columns"
        )
        faults: dict[str, Callable[[Game], bool]] = {
            "a total that contradicts the players' points": points_disagree,
            "a summary with no fact from the table": states_no_fact,
        }
        faults |= {f"a game that is also in {s}": is_one_of(splits[s]) for s in present[:position]}
        for fault, has in faults.items():
            if numbers := [str(i) for i, game in enumerate(games, 1) if has(game)]:
                shown = ", ".join(numbers[:5]) + (", ..." if len(numbers) > 5 else "")
                lines.append(f"  {len(numbers)} with {fault} (game {shown})")
    return lines
