"""Mending a summary so that its box score supports it: what `eval.py generate` prints by default.

Extension: `table_supported` judges each sentence. One undeserved "led the bench" fails a sentence
whose numbers are all true, so those are told again in plain words.
"""

from collections.abc import Iterable, Iterator, Set
from itertools import cycle
from typing import NamedTuple

from d2t.check_judges import check_summary
from d2t.check_mentions import SPELLED, find_mentions, fold, own_units
from d2t.table_games import WEEKDAYS, Entity, Game
from d2t.table_supported import Verdict, column_of, verdicts
from d2t.table_template import fill, result_sentence, top_scorers

NOUNS = {"PTS": "points", "REB": "rebounds", "AST": "assists", "STL": "steals", "BLK": "blocks"}
DETAILS = {"FGM FGA": " on {} - of - {} shooting", "MIN": " in {} minutes"}
VERBS = ("finished with", "had", "recorded", "contributed")


class Mended(NamedTuple):
    """A summary that its box score supports."""

    text: str
    confirmed: bool  # whether it keeps anything that the decoder said of a player


def with_full_names(game: Game, text: str) -> str:
    """A writer's "Dunn" follows an introduction, which the decoder may never have made."""
    tokens = text.split()
    for mention in reversed(find_mentions(game, tokens)):
        entity, place = game.entities[mention.rows[0]], slice(mention.start, mention.end)
        shortened = fold("".join(tokens[place])) != fold(entity.name)
        if shortened and len(mention.rows) == 1 and not entity.is_team:
            tokens[place] = [entity.name]
    return " ".join(tokens)


def with_teams(game: Game, text: str) -> str:
    """A player who "chipped in" after the other side's players seems to be one of them."""
    tokens, homes = text.split(), {player.name: player.home for player in game.players}
    for claim in check_summary(game, text):
        if claim.type == "PLAYER-CONTEXT" and tokens[claim.start - 1] == ".":
            team = game.teams[not homes[claim.entity or ""]]
            tokens.insert(claim.start, f"For the {team.cells['TEAM-NAME']} ,")
            return with_teams(game, " ".join(tokens))  # his team-mates may follow him
    return text


def told(lines: Iterable[Verdict]) -> set[tuple[str | None, str]]:
    """(player, column) of each number that these sentences get right."""
    claims = (claim for line in lines for claim in line.claims if claim.correct)
    return {(claim.entity, column_of(claim)) for claim in claims if "PLAYER" in claim.type}


def plain_sentence(game: Game, player: Entity, columns: Set[str], verb: str) -> str:
    """Such as "Eve Dunn had 52 points and one assist ." Empty if none of the columns is a count."""
    counts = []
    for column, noun in (NOUNS | {c: c.lower() for c in own_units(game).values()}).items():
        if column in columns and (value := player.number(column)) is not None:
            digits = player.cells[column]
            number = SPELLED[digits] if len(digits) == 1 else digits
            counts.append(f"{number} {noun[:-1] if value == 1 else noun}")
    listed = " and ".join(filter(None, [" , ".join(counts[:-1]), *counts[-1:]]))
    details = (fill(text, player, of) for of, text in DETAILS.items() if {*of.split()} <= columns)
    return listed and f"{player.name} {verb} {listed}{''.join(details)} ."


def retold(game: Game, judged: list[Verdict]) -> Iterator[str]:
    """Each good sentence, and in place of any other its true counts, unless those are told."""
    said, verbs = told(line for line in judged if line.good), cycle(VERBS)
    players = {player.name: player for player in game.players}
    for line in judged:
        if line.good:
            yield line.text
        lost = told([line]) - said
        said |= lost
        for name in dict.fromkeys(claim.entity for claim in line.claims):
            if name in players and (columns := {column for whose, column in lost if whose == name}):
                yield plain_sentence(game, players[name], columns, next(verbs))


def mend(game: Game, text: str) -> Mended:
    """What is true in a tokenised text, and whatever else a summary cannot do without."""
    judged = list(verdicts(game, with_teams(game, with_full_names(game, text))))
    # Changing a sentence can change whom the next one's "he" means, so what is left is read again.
    judged = list(verdicts(game, " ".join(retold(game, judged))))
    while not all(line.good for line in judged):
        judged = list(verdicts(game, " ".join(line.text for line in judged if line.good)))
    said = told(judged)

    for team in game.teams:  # each side's top scorer, just before the first of his team-mates
        side = top_scorers([player for player in game.players if player.home == team.home])
        if side and (side[0].name, "PTS") not in said:
            names = {player.name for player in side}
            about = (names.intersection(c.entity for c in line.claims) for line in judged)
            place = next((i for i, found in enumerate(about) if found), len(judged))
            columns = {c for c in ("PTS", "REB", "AST") if (side[0].name, c) not in said}
            judged.insert(place, Verdict(plain_sentence(game, side[0], columns, "had"), True, []))
    if not any(claim.type == "TEAM-RESULT" for line in judged for claim in line.claims):
        day = f"on {WEEKDAYS[game.day.weekday()]} ." if game.day else "."
        judged.insert(0, Verdict(result_sentence(game).removesuffix(".") + day, True, []))
    return Mended(" ".join(line.text for line in judged), bool(said))
