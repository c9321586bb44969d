"""A sentence reduced to what the fact checker's patterns look at.

    Kyle Lowry had 24 points ( 7 - 9 FG ) .    ->    P had # points ( # - # fg ) .

Everything is in lower case, except P for a player, T for a team of this game and X for another
team. Each symbol remembers the tokens it stands for, and what they mean.
"""

import re
from bisect import bisect_right
from functools import cache
from typing import NamedTuple

from d2t.check_mentions import Sentence
from d2t.check_patterns import CLAUSE, DEEDS, JUST_ONE, PERIODS, TEAM_NAMES
from d2t.table_games import Game

ANY_PERIOD = "|".join(PERIODS)
compiled = cache(re.compile)  # far quicker than the cache inside `re`

# A row of the game; the name of a player who is not in it; or None if the text leaves it open.
Who = int | str | None


class Unit(NamedTuple):
    start: int
    end: int  # excluded
    who: Who = None
    value: float = 0.0


class Outline:
    def __init__(self, game: Game, sentence: Sentence, tokens: list[str]) -> None:
        self.text = " "
        self.units: dict[int, Unit] = {}  # by offset into `text`
        mentions, i = {mention.start: mention for mention in sentence.mentions}, sentence.span.start
        while i < sentence.span.stop:
            if mention := mentions.get(i):
                row = mention.rows[0] if len(mention.rows) == 1 else None
                symbol, unit = "T" if mention.rows[0] < 2 else "P", Unit(i, mention.end, row)
            else:
                symbol, unit = number(sentence, tokens, i) or word(
                    game, tokens, i, i + 1 in mentions
                )
            for part in symbol.split():
                self.units[len(self.text)] = unit
                self.text += part + " "
            i = unit.end
        self.cuts = [0, *(match.start() for match in self.find(CLAUSE)), len(self.text)]
        self.names_a_period = bool(self.find(ANY_PERIOD))

    def find(self, pattern: str, start: int = 0, end: int = 2**31) -> list[re.Match[str]]:
        return list(compiled(pattern).finditer(self.text, start, end))

    def at(self, offset: int) -> Unit:
        """The unit of the symbol at this offset."""
        return self.units[self.text.rfind(" ", 0, offset + 1) + 1]

    def span(self, match: re.Match[str]) -> tuple[int, int]:
        """The tokens that a match's first group covers."""
        return self.at(match.start(1)).start, self.at(match.end(1) - 1).end

    def preceded_by(self, pattern: str, offset: int) -> bool:
        """Whether `pattern`, which ends in $, fits what comes just before `offset`."""
        return bool(self.find(pattern, max(0, offset - 120), offset))

    def clause(self, offset: int) -> tuple[int, int]:
        after = min(bisect_right(self.cuts, offset), len(self.cuts) - 1)
        return self.cuts[after - 1], self.cuts[after]

    def period(self, offset: int) -> str | None:
        """The column of the period named nearest in the clause; None if none is named."""
        if not self.names_a_period:
            return None
        found = [
            (abs(match.start() - offset), column)
            for pattern, column in PERIODS.items()
            for match in self.find(pattern, *self.clause(offset))
        ]
        return min(found)[1] if found else None


def number(sentence: Sentence, tokens: list[str], i: int) -> tuple[str, Unit] | None:
    """The number that starts at token i: 7, seven, twenty-one, 45.5, "a steal", "a pair of"."""
    if not (i in sentence.numbers or tokens[i][0].isdigit() or tokens[i].lower() in ("a", "an")):
        return None
    ahead = " ".join(tokens[i : min(i + 4, sentence.span.stop)]).lower() + " "
    if tokens[i - 1] == "from" and re.match(r"three (?!-|of|points)", ahead):
        return None  # "from three" is a place
    if re.match(r"[a-z]+ty - [a-z]", ahead) and {i, i + 2} <= sentence.numbers.keys():
        return "#", Unit(i, i + 3, value=sentence.numbers[i] + sentence.numbers[i + 2])
    if i in sentence.numbers or re.match(r"\d{1,9}\.\d+ ", ahead):
        return "#", Unit(i, i + 1, value=float(sentence.numbers.get(i, tokens[i])))
    if re.match(r"a (pair|couple) of ", ahead):
        return "#", Unit(i, i + 3, value=2)
    if re.match(JUST_ONE, ahead):
        return "#", Unit(i, i + 1, value=1)
    return None


def word(game: Game, tokens: list[str], i: int, name_follows: bool) -> tuple[str, Unit]:
    """Any other token. Two capitalised words that go on to do something are an unknown player."""
    first, second, verb = (*tokens[i : i + 3], "", "")[:3]
    if first in TEAM_NAMES:
        return "X", Unit(i, i + 1)
    named = first[0].isupper() and second[:1].isupper() and second not in TEAM_NAMES
    # Not "the Greek Freak", nor "at Madison Square".
    a_thing = named and {"the", "at", "in"} & {t.lower() for t in tokens[max(0, i - 3) : i + 1]}
    if named and not name_follows and not a_thing and re.fullmatch(DEEDS, verb):
        # With a first name from the table, it may well be a misspelling: leave it open.
        misspelt = any(player.cells["FIRST_NAME"] == first for player in game.players)
        return "P", Unit(i, i + 2, None if misspelt else f"{first} {second}")
    return first.lower().replace("_", " ").replace("#", "no."), Unit(i, i + 1)
