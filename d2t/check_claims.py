"""Reading the claims of a game summary: who is said to have done what, and in which game.

Extension: the benchmark's extractor needs training, skips "he", and knows only numbers. This
reader uses patterns instead (`check_patterns`), so it works on any text at once, and each
verdict can be traced to a rule. Where a sentence leaves doubt, it says so rather than guess.

Nothing here looks at the table's numbers. `check_judges` does.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from d2t import check_patterns as patterns
from d2t.check_mentions import read_sentences
from d2t.check_outline import Outline, Unit, Who
from d2t.table_games import Game

LOW_SCORE, HIGH_SCORE = 55, 250  # a pair of numbers outside these is not taken for a final score
AHEAD = "_LEAD"  # after a column's name: the claim that a team had more of it


class Reading(NamedTuple):
    """One claim, not yet judged."""

    start: int
    end: int
    who: Who
    column: str
    value: float | str
    this_game: bool  # False if it is about other games, or about a part that no table records
    name: Unit | None = None  # where the text names `who`, if it does
    either_team: bool = False  # the text does not settle which team; `who` is the likelier
    rival: Unit | None = None  # in "28 - 16", the other team's number


class Owner(NamedTuple):
    """Whose a number is: the `who`, `name` and `either_team` of its reading."""

    who: Who = None
    name: Unit | None = None
    either_team: bool = False

    def has(self, number: Unit, column: str, this_game: bool) -> Reading:
        claim = number.start, number.end, self.who, column, number.value, this_game
        return Reading(*claim, self.name, self.either_team)


def named(name: Unit) -> Owner:
    return Owner(name.who, name)


@dataclass
class Reader:
    """Reads sentence by sentence, remembering whom "he" and "they" stand for."""

    units: dict[str, str]  # see `own_units`
    he: Owner = field(default_factory=Owner)
    they: Who = None
    weekday: str | None = None  # the day on which the text says the game was played
    opening: bool = True  # whether this is the first sentence
    taken: set[int] = field(default_factory=set)  # offsets of this sentence's numbers already read

    def read(self, line: Outline) -> Iterator[Reading]:
        self.taken = set()
        numerical = (self.respectively, self.statistics, self.pairs) if "#" in line.text else ()
        for kind in (self.weekdays, self.results, *numerical):
            yield from kind(line)
        if players := [line.at(offset) for offset in acting_players(line, len(line.text))]:
            self.he = named(players[0]) if len({p.who for p in players}) == 1 else Owner()
        self.they, self.opening = self.acting_team(line, line.clause(1)[1]), False

    # ---- Which game, and whose number?

    def this_game(self, line: Outline, offset: int) -> bool:
        start, end = line.clause(offset)
        # A clause with no subject of its own goes on with the one before it.
        while start and not line.find(r"\b(?:P|T|he|they)\b", start, offset):
            start = line.clause(start - 1)[0]
        days = {match[0].title() for match in line.find(patterns.DAY, start, end)}
        other_day = self.weekday is not None and days and self.weekday not in days
        return not other_day and not self.looks_away(line, start, end)

    def looks_away(self, line: Outline, start: int, end: int) -> bool:
        """Whether these words look back or ahead to other games."""
        cues = patterns.SURELY_ELSEWHERE if self.opening else patterns.ELSEWHERE
        return bool(line.find(cues, start, end))

    def acting_team(self, line: Outline, offset: int) -> Who:
        """The team that is acting at `offset`: the latest that is not an object, or "they"."""
        team = self.they
        for match in line.find(r"\bT\b((?: ,)? who)?", 0, offset):
            row = line.at(match.start()).who
            if match[1] or not line.preceded_by(patterns.TEAM_ASIDE, match.start()):
                team = row
            elif isinstance(row, int):
                team = 1 - row
        return team

    def owner(self, line: Outline, match: re.Match[str], offset: int) -> Owner:
        """Whose statistic is at `offset`."""
        if giver := re.compile(patterns.GIVER).match(line.text, match.end()):
            return named(line.at(giver.start(1)))

        # The latest subject before the number. In "P led the T with 20 points", T is none.
        players = acting_players(line, offset)
        he = [m.start() for m in line.find(r"\b(?:he|his)\b", 0, offset)]
        person = max(players + he, default=-1)
        since = line.clause(person)[1] if person >= 0 else 0
        if line.find(rf"(?<!off the )\b(?:{patterns.GROUPS})\b", since, offset):
            return Owner()
        teams = line.find(r"\b(?:T|they|team(?! - ))\b", since, offset)
        if teams and (person < 0 or line.preceded_by(patterns.NEW_SUBJECT, teams[-1].start())):
            team = self.acting_team(line, offset)
            if line.preceded_by(patterns.CONCEDED, offset) and isinstance(team, int):
                return Owner(1 - team, either_team=True)
            sure = teams[-1][0] == "T" and teams[-1].start() >= line.clause(offset)[0]
            return Owner(team, either_team=not sure)

        if not players:
            return self.he if he else Owner()
        if len(players) > 1 and line.text.startswith("he ", person):
            return Owner()  # "P scored, but P fouled, and he ..."
        joint = line.preceded_by(r"P (?:, )?and $", players[-1])
        if joint and not line.find(r"\b(?:each|apiece|a piece|both|all)\b"):
            return Owner()  # "P and P had 40 points" may be between them
        return named(line.at(players[-1]))

    # ---- The kinds of claim

    def statistics(self, line: Outline) -> Iterator[Reading]:
        """Such as "24 points", "7 - of - 9 from the field" and "( 46 - 12 )"."""
        own = [(rf"(#) {noun}\b", (column,)) for noun, column in self.units.items()]
        for pattern, columns in own + patterns.STATISTICS:
            for match in line.find(pattern):
                offsets = [match.start(group + 1) for group in range(len(columns))]
                first, whole, period = offsets[0], True, None
                if self.taken.intersection(offsets) or line.preceded_by("# - $", first):
                    continue
                self.taken.update(offsets)
                if columns != patterns.RECORD:
                    owner = self.owner(line, match, first)
                    whole, period = self.extent(line, match, first, owner.who, columns[0])
                elif line.preceded_by(r"T \( $", first):
                    owner = named(line.at(first - len("T ( ")))
                else:
                    owner = Owner(self.acting_team(line, first), either_team=True)
                for offset, column in zip(offsets, columns, strict=True):
                    yield owner.has(line.at(offset), period or column, whole)

    def extent(
        self, line: Outline, match: re.Match[str], offset: int, who: Who, column: str
    ) -> tuple[bool, str | None]:
        """Whether the table can hold this number, and the period's column if it is a period's."""
        count = column in patterns.COUNTS.values() and len(match.groups()) == 1
        qualified = count and re.compile(patterns.PART_AFTER).match(line.text, match.end())
        if qualified or line.preceded_by(patterns.PART_BEFORE, offset):
            return False, None
        whole, period = self.this_game(line, offset), line.period(offset)
        # "12 of his 30 points came in the first half" still says that he had 30.
        if line.preceded_by(r"of (?:his|their|its) (?:\S+ - \S+ )?$", offset):
            return whole, None
        if who in (0, 1) and column == "PTS":
            if period is None:  # so few points are a part of the game that we failed to spot
                return whole and line.at(offset).value >= LOW_SCORE, None
            return whole and bool(period) and "# points" in match[0], period
        return whole and period is None, None

    def respectively(self, line: Outline) -> Iterator[Reading]:
        """In "P and P had 15 and 12 points", the names pair off with the numbers."""
        for noun, column in patterns.COUNTS.items() if "P and P" in line.text else ():
            two = rf"\b(P) and (P)\b[^P#]*(#) (?:(?:{noun}) )?and (#) (?:{noun})\b"
            for match in line.find(two):
                for name, offset in ((1, match.start(3)), (2, match.start(4))):
                    self.taken.add(offset)
                    whole = self.this_game(line, offset) and line.period(offset) is None
                    yield named(line.at(match.start(name))).has(line.at(offset), column, whole)

    def pairs(self, line: Outline) -> Iterator[Reading]:
        """Such as "104 - 98": one number for each team."""
        for match in line.find(r"(?<!# - )(#) (?:-|to|- to -) (#)(?! - #)"):
            offset = match.start()
            low, high = sorted((line.at(match.start(g)) for g in (1, 2)), key=lambda u: u.value)
            if self.taken & {offset, match.start(2)} or not 3 <= high.value <= HIGH_SCORE:
                continue
            # The words that belong to this pair, and not to another in the same clause.
            start, end = line.clause(offset)
            start = max([start, *(m.end() for m in line.find(r"# - #|\band\b", start, offset))])
            end = min([end, *(m.start() for m in line.find(r"# - #|\band\b", match.end(), end))])
            if column := self.compared(line, offset, start, end, low.value >= LOW_SCORE):
                whole, ahead = self.this_game(line, offset), None
                # "Out-scored the T" is a claim of its own, apart from the two numbers.
                for verb in line.find(rf"({patterns.OUTDID}) (?:the )?T", start, end)[:1]:
                    ahead = self.acting_team(line, offset)
                    yield Reading(*line.span(verb), ahead, column + AHEAD, "ahead", whole)
                owner = Owner(ahead, either_team=True)
                yield owner.has(high, column, whole)._replace(rival=low)

    def compared(self, line: Outline, offset: int, start: int, end: int, large: bool) -> str:
        """The column that a pair compares: the final score, a period's, rebounds; "" for none."""
        contests = (c for pattern, c in patterns.CONTESTS.items() if line.find(pattern, start, end))
        contest, period = next(contests, None), line.period(offset)
        if line.find(patterns.FINAL):
            first_of_all = self.opening and not line.find(r"# - # (?!\))", 0, offset)
            plain = period is None and (first_of_all or contest is None)
            if large + first_of_all + plain >= 2:
                return "PTS"
        if contest is not None:
            return contest if period is None else ""
        # A lead after the third quarter is a running total, which has no column.
        running = line.find(patterns.RUNNING_SCORE, start, end)
        return period if period and (period in ("PTS_HALF1", "PTS_QTR1") or not running) else ""

    def results(self, line: Outline) -> Iterator[Reading]:
        """Such as "The T defeated the T"."""
        for pattern, result in patterns.RESULTS.items():
            for match in line.find(pattern):
                verb, end = match.start(1), line.clause(match.end())[1]
                lesser = line.find(patterns.NOT_THE_RESULT, match.start(), end)
                if not lesser and line.period(verb) is None:
                    who, whole = line.at(match.start()).who, self.this_game(line, verb)
                    yield Reading(*line.span(match), who, "RESULT", result, whole)
                    return

    def weekdays(self, line: Outline) -> Iterator[Reading]:
        """The day named with the result is the game's. Any other day is another game's."""
        for match in line.find(patterns.DAY):
            day = match[0].title()
            present = not self.looks_away(line, *line.clause(match.start()))
            if self.weekday is None and present and (self.opening or line.find(patterns.FINAL)):
                self.weekday = day
            yield Reading(*line.span(match), None, "WEEKDAY", day, present and day == self.weekday)


def acting_players(line: Outline, end: int) -> list[int]:
    """The offsets of the players before `end` who do something, and are not just referred to."""
    acting: list[int] = []
    for match in line.find(r"\bP\b(?=( , who| \w+ing| \( #)?)", 0, end + 1):
        second = acting and acting[-1] >= line.clause(match.start())[0]  # "P outplayed P"
        if match[1] or not (second or line.preceded_by(patterns.PLAYER_ASIDE, match.start())):
            acting.append(match.start())
    return acting


def own_units(game: Game) -> dict[str, str]:
    """Noun -> column, for a table of another sport: a column GOALS is read from "2 goals"."""
    columns = (c for c in game.players[0].cells if c.isalpha() and c.endswith("S") and c != "PTS")
    return {noun.lower(): column for column in columns for noun in (column, column[:-1])}


def read_claims(game: Game, tokens: list[str]) -> list[Reading]:
    reader, sentences = Reader(own_units(game)), read_sentences(game, tokens)
    return [reading for s in sentences for reading in reader.read(Outline(game, s, tokens))]
