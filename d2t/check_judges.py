"""The fact checker: one small judge for each kind of claim, and how its verdicts are shown.

`check_claims` turns a sentence into readings. A judge is given the game, one reading and the row
that it is about, and returns what the table says in the reading's own terms, or None if the table
cannot tell. The claim is correct if the two agree.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import NamedTuple

from d2t.check_claims import ELSEWHERE, HERE, Reading, read_claims
from d2t.check_phrases import Unit
from d2t.table_games import MISSING, WEEKDAYS, Entity, Game, as_number

Value = float | str | None
ABSENT = "did not play"
QUARTERS = {"PTS_HALF1": "12", "PTS_HALF2": "34", "PTS_QTR123": "123"}


@dataclass
class Claim:
    """One thing that a summary says, beside what the table says."""

    start: int  # the value's whitespace tokens, from 0
    end: int  # excluded
    entity: str | None
    type: str
    value: float | str
    table_value: Value
    correct: bool | None  # None if this table cannot tell


class Checked(NamedTuple):
    """One sentence, and its claims."""

    start: int  # whitespace tokens
    end: int  # excluded
    claims: list[Claim]

    @property
    def understood(self) -> bool:
        """Whether the checker found a claim in it, and could read each of its numbers."""
        return bool(self.claims) and all(claim.type != "UNREAD" for claim in self.claims)

    @property
    def supported(self) -> bool:
        """Whether it has a claim, and the table confirms all that it has."""
        return bool(self.claims) and all(claim.correct for claim in self.claims)


# ---- What the table holds, and what follows from it


def played(player: Entity) -> bool:
    return any(as_number(cell) is not None for cell in player.cells.values())


def role(game: Game, player: Entity) -> str | None:
    if not played(player):
        return ABSENT
    if player.cells.get("START_POSITION", MISSING) != MISSING:
        return "starter"
    known = any(p.cells.get("START_POSITION", MISSING) != MISSING for p in game.players)
    return "bench" if known else None


def members(game: Game, entity: Entity, group: str) -> list[Entity] | None:
    """Those who played for this entity's side, or in a group of it. None if some are unknown."""
    side = [p for p in game.players if (group == "GAME" or p.home == entity.home) and played(p)]
    if group not in ("BENCH", "STARTERS"):
        return side
    roles = [role(game, player) for player in side]
    wanted = "bench" if group == "BENCH" else "starter"
    return None if None in roles else [p for p, r in zip(side, roles, strict=True) if r == wanted]


def total(values: list[float | None]) -> float | None:
    return None if None in values or not values else sum(filter(None, values))


def unlisted_points(game: Game, entity: Entity) -> float:
    """The points of this entity's team that no player's row accounts for."""
    listed = sum(p.number("PTS") or 0 for p in game.players if p.home == entity.home)
    return max(0, (game.teams[not entity.home].number("TEAM-PTS") or 0) - listed)


def scorers(game: Game, entity: Entity, group: str) -> list[Entity] | None:
    """The members of a group who scored in double figures."""
    players = members(game, entity, group)
    if not players or any(player.number("PTS") is None for player in players):
        return None
    return [player for player in players if (player.number("PTS") or 0) >= 10]


def amount(game: Game, row: int, column: str, group: str = "") -> float | None:
    """A cell of the table. What a team's line lacks is added up from its quarters or players."""
    entity = game.entities[row]
    if not entity.is_team:
        return entity.number(column)
    if column == "DOUBLE_FIGURES":
        found = scorers(game, entity, group)
        return None if found is None else len(found)
    if column == "BENCH_PTS":
        column, group = "PTS", "BENCH"
    held = entity.number("TEAM-" + {"TO": "TOV"}.get(column, column))
    if held is not None and not group:
        return held
    if column in QUARTERS:
        return total([amount(game, row, f"PTS_QTR{n}") for n in QUARTERS[column]])
    if column == "PTS_OT":
        points = [entity.number(f"TEAM-PTS{part}") for part in ("", *(f"_QTR{n}" for n in "1234"))]
        return total([points[0], *(p and -p for p in points[1:])])
    if column.endswith(("_PCT", "MIN")) or unlisted_points(game, entity):
        return None
    return total([player.number(column) for player in members(game, entity, group) or []])


def difference(game: Game, row: int, column: str) -> float | None:
    ours, theirs = (amount(game, team, column) for team in (row, 1 - row))
    return None if ours is None or theirs is None else ours - theirs


def by_sign(gap: float | None, words: tuple[str, str, str]) -> Value:
    return None if gap is None else words[(gap >= 0) + (gap > 0)]


# ---- The judges


def number(game: Game, reading: Reading, row: int) -> Value:
    who, entity = reading.who, game.entities[row]
    if who.joint == "sum" and not reading.column.endswith("_PCT"):
        return total([amount(game, each, reading.column) for each in who.rows])
    # A gap in the table proves nothing, but a row with no numbers is a player who did not play.
    held = amount(game, row, reading.column, who.group)
    if held is None and reading.column in entity.cells and not played(entity):
        return MISSING
    rounded = reading.column == "MIN" and entity.played_for(float(reading.value))
    return reading.value if rounded else held


def margin(game: Game, reading: Reading, row: int) -> Value:
    gap = difference(game, row, reading.column)
    return gap and abs(gap)


def lead(game: Game, reading: Reading, row: int) -> Value:
    return by_sign(difference(game, row, reading.column), ("behind", "level", "ahead"))


def result(game: Game, reading: Reading, row: int) -> Value:
    return by_sign(difference(game, row, "PTS"), ("lost", "drew", "won"))


def venue(game: Game, reading: Reading, row: int) -> Value:
    return None if not game.knows_venue else "home" if game.entities[row].home else "away"


def team(game: Game, reading: Reading, row: int) -> Value:
    return game.teams[not game.entities[row].home].name


def lineup(game: Game, reading: Reading, row: int) -> Value:
    return role(game, game.entities[row])


def rank(game: Game, reading: Reading, row: int) -> Value:
    """His place in a column, among his team, its bench or the whole game. A tie shares places."""
    player, column = game.entities[row], reading.column
    own, rivals = player.number(column), members(game, player, reading.who.group)
    if own is None or rivals is None:
        return None if played(player) else ABSENT
    if not any(rival is player for rival in rivals):  # A starter cannot lead the bench.
        return role(game, player)
    values = [rival.number(column) for rival in rivals if rival is not player]
    best = 1 + sum(value > own for value in values if value is not None)
    if best > float(reading.value):
        return best
    if None in values or (column == "PTS" and unlisted_points(game, player) > own):
        return None  # someone whose number is unknown may be ahead of him
    return min(float(reading.value), best + values.count(own))


def double(game: Game, reading: Reading, row: int) -> Value:
    """Whether he had ten points, or ten in two or in three of the five main columns."""
    player, wanted = game.entities[row], ["double figures", "double-double", "triple-double"]
    needed = wanted.index(str(reading.value)) + 1
    columns = ["PTS", "REB", "AST", "STL", "BLK"][: 1 if needed == 1 else None]
    values = [player.number(column) for column in columns if column in player.cells]
    tens = sum(value >= 10 for value in values if value is not None)
    if tens >= needed:
        return reading.value
    unknown = values.count(None) + sum(column not in player.cells for column in columns[:3])
    return None if played(player) and tens + unknown >= needed else f"no {reading.value}"


def only(game: Game, reading: Reading, row: int) -> Value:
    """Whether he is in double figures, and everyone else who is has been named already."""
    player = game.entities[row]
    found = scorers(game, player, reading.who.group)
    if found is None or player not in found:
        return None if found is None else "not one of them"
    named = {game.entities[other].name for other in reading.others}
    rest = [other.name for other in found if other.name not in named]
    return f"also {', '.join(rest)}" if rest else reading.value


def order(game: Game, reading: Reading, row: int) -> Value:
    """Whether he scored more than all the team-mates who were named before him."""
    own, *others = (game.entities[each].number("PTS") for each in (row, *reading.others))
    if own is None or None in others:
        return None
    return "ahead" if all(own > (other or 0) for other in others) else "behind"


def overtime(game: Game, reading: Reading, row: int) -> Value:
    points = amount(game, 0, "PTS_OT")
    return None if points is None else "overtime" if points else "no overtime"


def weekday(game: Game, reading: Reading, row: int) -> Value:
    return WEEKDAYS[game.day.weekday()] if game.day else None


def date(game: Game, reading: Reading, row: int) -> Value:
    return f"{game.day:%b} {game.day.day}" if game.day else None


JUDGES: dict[str, Callable[[Game, Reading, int], Value]] = {
    "NUMBER": number, "MARGIN": margin, "LEAD": lead, "RESULT": result, "VENUE": venue,
    "TEAM": team, "ROLE": lineup, "RANK": rank, "DOUBLE": double, "ONLY": only, "ORDER": order,
    "OVERTIME": overtime, "WEEKDAY": weekday, "DATE": date,
}  # fmt: skip
OF_THE_GAME = ("MARGIN", "OVERTIME", "WEEKDAY", "DATE")


def is_wording(claim: Claim) -> bool:
    """Whether this is a claim in words about one player, of the kind that RG cannot see."""
    return bool(re.fullmatch(r"PLAYER-(ROLE|DOUBLE|ONLY|\w+_RANK)", claim.type))


# ---- From readings to verdicts


def plain(value: float | str) -> float | str:
    return int(value) if not isinstance(value, str) and value == int(value) else value


def agrees(claimed: float | str, held: float | str, column: str) -> bool:
    if isinstance(claimed, str) or isinstance(held, str):
        return claimed == held
    if column.endswith("PCT"):  # one of the two may be rounded, and .455 is 45.5 percent
        return abs((100 * claimed if claimed < 1 else claimed) - held) <= 0.55
    return abs(claimed - held) <= 0.5 if column == "MIN" else claimed == held


def judge_as(game: Game, reading: Reading, row: int | None) -> Claim:
    """The verdict on a reading, taken to be about this row."""
    who, kind = reading.who, reading.kind
    held = None
    if kind in JUDGES and reading.scope != ELSEWHERE and (row is not None or kind in OF_THE_GAME):
        held = JUDGES[kind](game, reading, row or 0)
    correct = None if held is None else agrees(reading.value, held, reading.column)
    if not correct and reading.scope != HERE:  # the words may be about something else
        held = correct = None

    rows = who.rows if who.joint == "sum" else () if row is None else (row,)
    entity = " and ".join([game.entities[each].name for each in rows]) or None
    entity = who.name.words if who.name and not rows else entity
    owner = "PLAYER" if who.is_player else "TEAM" if rows or kind in OF_THE_GAME else ""
    name = type_name(owner, who.group, reading.column, kind)
    table_value = None if held is None else plain(held)
    return Claim(
        reading.start, reading.end, entity, name, plain(reading.value), table_value, correct
    )


@cache
def type_name(owner: str, group: str, column: str, kind: str) -> str:
    """Such as PLAYER-PTS, TEAM-REB_LEAD, PLAYER-BENCH_PTS_RANK and SCHEDULE."""
    column = "TOV" if (owner, column) == ("TEAM", "TO") else column  # as RotoWire has it
    group = "TEAM" if kind == "RANK" and not group else group
    parts = [group, column] if kind == "NUMBER" and column else [group, column, kind]
    return f"{owner}-{'_'.join(filter(None, parts))}".lstrip("-")


def judge(game: Game, reading: Reading, lenient: bool) -> list[Claim]:
    """The verdict on a reading, whoever of its rows it is about."""
    who, rival = reading.who, reading.rival
    if rival and reading.kind == "NUMBER":  # "28 - 16": a claim in words says who had the 28
        other = reading._replace(start=rival.start, end=rival.end, value=rival.number)
        ways = [[judge_as(game, reading, row), judge_as(game, other, 1 - row)] for row in (0, 1)]
        gap = (difference(game, 0, reading.column) or 0) * (float(reading.value) - rival.number)
        likelier = ways if gap >= 0 else ways[::-1]
        return max(likelier, key=lambda way: sum(bool(claim.correct) for claim in way))
    claims = [judge_as(game, reading, row) for row in who.rows or (None,)]
    if rival:  # "the Hawks outscored the Hawks": one of the two names is wrong
        name = rival if claims[0].correct or not who.name else who.name
        return [wrong_name(name, claims[0].entity, game.teams[1 - who.rows[0]].name)]
    if len(claims) == 1:
        return claims
    if who.joint == "either" and not lenient:
        return [judge_as(game, reading, None)]
    choose = max if who.joint == "either" else min
    return [choose(claims, key=lambda claim: {False: 0, None: 1, True: 2}[claim.correct])]


def wrong_name(name: Unit, said: str | None, owner: str | None) -> Claim:
    return Claim(name.start, name.end, said, "NAME", said or "", owner, False)


def judge_together(game: Game, name: Unit, readings: list[Reading], lenient: bool) -> list[Claim]:
    """Judge all the numbers given to one name. If they fit someone else, the mistake is the name.

    One flag that says whose line this is helps more than a flag on each of its numbers.
    """
    claims = [claim for reading in readings for claim in judge(game, reading, lenient)]
    here = [reading for reading in readings if reading.scope == HERE and reading.kind == "NUMBER"]
    is_team, stranger = not readings[0].who.is_player, not name.rows
    said = game.entities[name.rows[0]].name if name.rows else name.words
    wrong = sum(claim.correct is False and not is_wording(claim) for claim in claims)
    # Among two dozen players, two numbers could fit another by chance.
    if len(here) >= (2 if is_team else 3) and (stranger or wrong >= 2):
        for row, other in enumerate(game.entities):
            if other.is_team == is_team and all(judge_as(game, r, row).correct for r in here):
                claims = [judge_as(game, reading, row) for reading in readings]
                # "Davis" alone was no mistake, if the numbers are the other Davis's.
                namesake = not is_team and other.name.split()[-1] == name.words
                return claims if namesake else [wrong_name(name, said, other.name), *claims]
    return [wrong_name(name, said, None), *claims] if stranger and here else claims


def check_sentences(game: Game, text: str, lenient: bool = True) -> Iterator[Checked]:
    """Each sentence of a summary, typed or tokenised, with its claims in order.

    lenient: where "they" or a shared surname could mean several, one that fits is enough.
    """
    for line, readings in read_claims(game, text):
        claims, by_name = [], defaultdict(list)
        for reading in readings:
            if reading.who.name and (reading.kind == "NUMBER" or reading.who.is_player):
                by_name[reading.who.name].append(reading)
            else:
                claims += judge(game, reading, lenient)
        for name, together in by_name.items():
            claims += judge_together(game, name, together, lenient)
        # "His second double-double in a row" is one claim, and a false one if he had none.
        wrong = {claim.start for claim in claims if claim.correct is False}
        claims = [claim for claim in claims if claim.type != "STREAK" or claim.start not in wrong]
        if claims or not line.heading:
            claims.sort(key=lambda claim: claim.start)
            yield Checked(line.units[0].start, line.units[-1].end, claims)


def check_summary(game: Game, text: str, lenient: bool = True) -> list[Claim]:
    """The claims of a whole summary."""
    return [claim for line in check_sentences(game, text, lenient) for claim in line.claims]


# ---- The report


def verdict(claim: Claim) -> str:
    """A claim's verdict in a few words."""
    what = claim.type.split("-", 1)[-1]
    note = " ".join(filter(None, [claim.entity, what, str(claim.table_value)]))
    if claim.type == "NAME":
        owner = claim.table_value
        note = f"this is true of {owner}" if owner else "not in this game"
    reason = "" if "-" in claim.type else ": " + what.lower().replace("_", " ")
    return {True: f"ok: {note}", False: f"WRONG: {note}", None: f"cannot check{reason}"}[
        claim.correct
    ]


def annotate(text: str, lines: list[Checked]) -> str:
    """The text with a note after each claim and each sentence that has none, and a tally."""
    notes, index = defaultdict(list), count()
    for line in lines:
        for claim in line.claims:
            notes[claim.end - 1].append(f" [{verdict(claim)}]")
        if not line.claims:
            notes[line.end - 1].append(" [not understood]")
    marked = re.sub(r"\S+", lambda word: word[0] + "".join(notes[next(index)]), text)
    return f"{marked}\n-> {tally(lines)}"


def tally(lines: list[Checked]) -> str:
    verdicts = [claim.correct for line in lines for claim in line.claims]
    right, wrong, unknown = map(verdicts.count, (True, False, None))
    missed = sum(not line.understood for line in lines)
    return (
        f"{right} right, {wrong} wrong, {unknown} that this table cannot check; "
        f"{missed} of {len(lines)} sentences not understood"
    )
