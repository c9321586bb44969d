"""RG, CS and CO (Wiseman et al. 2017): scoring a summary by the facts that it states.

A fact is (entity, value, type), such as (Kyle Lowry, 24, PLAYER-PTS). `table_extractor` reads
them from a text. With duplicates dropped, the three scores ask:

    Relation Generation (RG)   are the facts true?                  against the table
    Content Selection (CS)     are they the ones a person chose?    against the reference's facts
    Content Ordering (CO)      are they in the person's order?      against the same
"""

import logging
from collections.abc import Collection, Sequence
from typing import NamedTuple

from d2t import dld
from d2t.table_games import Game

log = logging.getLogger(__name__)

FACT_SCORES = ("rg_count", "rg_precision", "cs_precision", "cs_recall", "cs_f1", "co")


class Fact(NamedTuple):
    """One number that a text gives to one entity."""

    entity: str
    value: int
    type: str


def same(a: Fact, b: Fact, teams: Collection[str]) -> bool:
    """ "Vucevic" is "Nikola Vucevic", and "Magic" is "Orlando" if `teams` has "Orlando Magic"."""
    if a.value != b.value or a.type != b.type:
        return False
    x, y = a.entity, b.entity
    return x in y or y in x or any(x in team and y in team for team in teams)


def distinct(facts: Sequence[Fact], teams: Collection[str]) -> list[Fact]:
    """Each fact's first statement: saying it twice earns nothing."""
    return [a for i, a in enumerate(facts) if not any(same(a, b, teams) for b in facts[:i])]


def confirmed(fact: Fact, game: Game) -> bool:
    column = fact.type.removeprefix("PLAYER-")
    return any(fact.entity in e.name and e.number(column) == fact.value for e in game.entities)


def percent(part: float, whole: float) -> float | None:
    return 100 * part / whole if whole else None


def fact_scores(
    stated: Sequence[Sequence[Fact]], gold: Sequence[Sequence[Fact]], games: Sequence[Game]
) -> dict[str, float | None]:
    """`stated` and `gold` hold the facts of each output and of each reference, in text order.

    Facts, true or not, are compared by `same`, with the names of the games' teams. rg_count is a
    text's true facts, on average, and co the mean similarity of the two orders, from 0 to 100. The
    rest are percentages of counts summed over the texts; cs_f1 = 2 shared / (stated + gold).
    """
    teams = {team.name for game in games for team in game.teams}
    true = matched = said = wanted = 0
    ordering = 0.0
    for ours, theirs, game in zip(stated, gold, games, strict=True):
        ours, theirs = distinct(ours, teams), distinct(theirs, teams)
        true += sum(confirmed(fact, game) for fact in ours)
        # Write our facts as positions in the reference's list. Those it lacks match nothing.
        places = [next((i for i, b in enumerate(theirs) if same(a, b, teams)), -1) for a in ours]
        matched += sum(place >= 0 for place in places)
        said, wanted = said + len(ours), wanted + len(theirs)
        ordering += dld.similarity(places, range(len(theirs)))

    if not said or not wanted:
        log.warning("some fact scores are undefined: the outputs or the references state no facts")
    values = (
        true / len(games),
        percent(true, said),
        percent(matched, said),
        percent(matched, wanted),
        percent(2 * matched, said + wanted),  # the harmonic mean of the two above
        percent(ordering, len(games)),
    )
    return dict(zip(FACT_SCORES, values, strict=True))
