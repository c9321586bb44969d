"""The fact checker: judging each claim of a summary against the box score, and showing it."""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count

from d2t.check_claims import AHEAD, Owner, Reading, read_claims
from d2t.check_outline import Unit
from d2t.prose import scan
from d2t.table_facts import type_of
from d2t.table_games import MISSING, Game, as_number

WORD = re.compile(r"\S+")


@dataclass
class Claim:
    start: int  # the value's whitespace tokens, from 0
    end: int  # excluded
    entity: str | None
    type: str
    value: float | str
    table_value: float | str | None
    correct: bool | None  # None if this table cannot tell


def plain(value: float | str) -> float | str:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def look_up(game: Game, row: int, column: str) -> tuple[str, float | str | None]:
    """A claim's type, and the table's value for it; None if the table has no such column."""
    entity = game.entities[row]
    if column == "RESULT":
        result = "won" if game.home_won == entity.home else "lost"
        return "TEAM-RESULT", None if game.home_won is None else result
    if column.endswith(AHEAD):
        ours, theirs = (look_up(game, r, column.removesuffix(AHEAD))[1] for r in (row, 1 - row))
        if isinstance(ours, int | float) and isinstance(theirs, int | float):
            return f"TEAM-{column}", ("behind", "level", "ahead")[
                (ours >= theirs) + (ours > theirs)
            ]
        return f"TEAM-{column}", None
    cells = game.derived_cells(entity) | entity.cells if entity.is_team else entity.cells
    column = "TEAM-" + {"TO": "TOV"}.get(column, column) if entity.is_team else column
    value = cells.get(column, MISSING)
    # A gap in the table proves nothing, but a row with no numbers is a player who did not play.
    absent = column in cells and all(as_number(cell) is None for cell in cells.values())
    if value == MISSING and not absent:
        return type_of(entity, column), None
    number = as_number(value)
    return type_of(entity, column), value if number is None else plain(number)


def agrees(claimed: float | str, held: float | str, column: str) -> bool:
    if column.endswith("PCT") and not isinstance(claimed, str) and not isinstance(held, str):
        return abs(claimed - held) <= 0.55  # one of the two may be rounded: 45.5 and 46
    return claimed == held


def assign_teams(game: Game, reading: Reading, lenient: bool) -> list[Reading]:
    """Give each number its team. Where the text leaves that open, take the kinder reading."""

    def as_team(row: int) -> list[Reading]:
        mine, rival = reading._replace(who=row), reading.rival
        return [mine, Owner(1 - row).has(rival, mine.column, mine.this_game)] if rival else [mine]

    def fit(row: int) -> tuple[int, bool, float]:
        right = sum(bool(judge(game, r).correct) for r in as_team(row))
        held = look_up(game, row, reading.column)[1]
        return right, row == reading.who, held if isinstance(held, int | float) else 0

    if reading.either_team and (lenient or reading.who is None):
        return as_team(max((0, 1), key=fit))
    return as_team(reading.who) if isinstance(reading.who, int) else [reading]


def judge(game: Game, reading: Reading) -> Claim:
    """The verdict on one reading. Its span is still in the reader's tokens."""
    who, column = reading.who, reading.column
    entity, kind, held = who if isinstance(who, str) else None, column, None
    if isinstance(who, int):
        entity, (kind, held) = game.entities[who].name, look_up(game, who, column)
    elif column == "WEEKDAY":
        kind, held = look_up(game, 0, column)
    held = held if reading.this_game else None
    correct = None if held is None else agrees(reading.value, held, column)
    return Claim(reading.start, reading.end, entity, kind, plain(reading.value), held, correct)


def judge_together(game: Game, name: Unit, readings: list[Reading]) -> list[Claim]:
    """Judge all that is said of one name. If it fits someone else, the mistake is the name.

    One flag that says whose line this is helps more than a flag on each of its numbers.
    """
    claims = [judge(game, reading) for reading in readings]
    about_this_game = [reading for reading in readings if reading.this_game]
    is_team, stranger = name.who in (0, 1), isinstance(name.who, str)
    said = game.entities[name.who].name if isinstance(name.who, int) else name.who
    blame = Claim(name.start, name.end, said, "NAME", said or "", None, False)

    wrong = sum(claim.correct is False for claim in claims)
    # Among two dozen players, two numbers could fit another by chance.
    if said and len(about_this_game) >= (2 if is_team else 3) and (stranger or wrong >= 2):
        for row in (row for row, other in enumerate(game.entities) if other.is_team == is_team):
            if all(judge(game, reading._replace(who=row)).correct for reading in about_this_game):
                blame.table_value = game.entities[row].name
                claims = [judge(game, reading._replace(who=row)) for reading in readings]
                # "Davis" alone was no mistake, if the numbers are the other Davis's.
                namesake = name.end == name.start + 1 and said.split()[-1] in blame.table_value
                return claims if namesake else [blame, *claims]
    return [blame, *claims] if stranger and about_this_game else claims


def check_summary(game: Game, text: str, lenient: bool = True) -> list[Claim]:
    """The claims of a summary, typed or tokenised, in order.

    lenient: where "they" might be either team, take the one that makes the claim true.
    """
    # Claims are read from finer tokens than the caller's: "(46-12)" is five. Note whose each is.
    starts, end = [word.start() for word in WORD.finditer(text)], 0
    tokens, word_of = list[str](), list[int]()
    for token in scan(text):
        if re.search(r"\n\s*\n|\n\s*[-*\u2022]", text[end : token.end()]):
            tokens.append(".")  # a heading or a bullet ends a sentence without a full stop
        tokens.append(token[0])
        word_of += [bisect_right(starts, token.start()) - 1] * (len(tokens) - len(word_of))
        end = token.end()

    claims, by_name = [], defaultdict(list)
    for reading in (
        r for pair in read_claims(game, tokens) for r in assign_teams(game, pair, lenient)
    ):
        if reading.name:
            by_name[reading.name].append(reading)
        else:
            claims.append(judge(game, reading))
    for name, readings in by_name.items():
        claims += judge_together(game, name, readings)
    claims.sort(key=lambda claim: claim.start)
    return [replace(c, start=word_of[c.start], end=word_of[c.end - 1] + 1) for c in claims]


def verdict(claim: Claim) -> str:
    """A claim's verdict in a few words."""
    what = " ".join(filter(None, [claim.entity, claim.type.split("-", 1)[-1]]))
    note = f"{what} {claim.table_value}"
    if claim.type == "NAME":
        owner = claim.table_value
        note = f"these are the numbers of {owner}" if owner else "not in this game"
    return {True: f"ok: {note}", False: f"WRONG: {note}", None: "cannot check"}[claim.correct]


def annotate(text: str, claims: list[Claim]) -> str:
    """The text with a note after each claim, and a tally."""
    notes = defaultdict(list)
    for claim in claims:
        notes[claim.end - 1].append(f" [{verdict(claim)}]")
    index = count()
    marked = WORD.sub(lambda word: word[0] + "".join(notes[next(index)]), text)
    verdicts = [claim.correct for claim in claims]
    right, wrong, unknown = map(verdicts.count, (True, False, None))
    return f"{marked}\n-> {right} right, {wrong} wrong, {unknown} that this table cannot check"
