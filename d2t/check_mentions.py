"""Finding where a text names an entity of its game, and where it states a number.

This is string matching only. It serves the supervision of copying and the reading of facts.
The word lists here are model-labelled.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from d2t.prose import sentences
from d2t.table_games import MISSING, NAME_COLUMNS, Entity, Game

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = dict(
    zip(f"{_SMALL} {_TENS}".split(), [*range(20), *range(20, 100, 10)], strict=True)
)
SPELLED = {str(number): word for word, number in NUMBER_WORDS.items()}

NICKNAMES = {
    "76ers": ["Sixers"],
    "Cavaliers": ["Cavs"],
    "Clippers": ["Clips", "LA", "Los Angeles"],
    "Grizzlies": ["Grizz"],
    "Lakers": ["LA"],
    "Mavericks": ["Mavs"],
    "Pelicans": ["Pels"],
    "Thunder": ["OKC"],
    "Timberwolves": ["Wolves", "T-Wolves"],
    "Trail Blazers": ["Blazers"],
    "Philadelphia": ["Philly"],
}
# After one of these, numbers are about other games. # stands for a number. "Next" and "past"
# need their noun: "was next with 16 points" and "cruised past the Nets" are about this game.
OTHER_GAMES = re.compile(
    r"averag\w*|previous|prior|(?:last|past|next) (?:#|few|couple|several|up|time|\w+day"
    r"|(?:game|contest|outing|matchup|meeting|night|week|month|season|year)s?)"
)
LONGEST_NAME = 6  # tokens


@dataclass
class Mention:
    start: int
    end: int  # excluded
    rows: list[int]  # indices into game.entities; more than one if the text leaves it open
    parts: list[tuple[int, int, str]]  # (start, end, column); the column is "" for a nickname


@dataclass
class Sentence:
    span: range
    mentions: list[Mention]
    numbers: dict[int, int]  # token position -> value


@lru_cache(maxsize=65536)
def fold(name: str) -> str:
    """Letters and digits only, unaccented and uncased: "C.J." is "CJ", "Dončić" is "Doncic"."""
    return "".join(c for c in unicodedata.normalize("NFKD", name) if c.isalnum()).casefold()


def number_at(tokens: list[str], i: int) -> int | None:
    """The integer that token i states. The 3 of "three - point" names a shot, and is none."""
    token = tokens[i]
    value = int(token) if token.isdecimal() and len(token) < 10 else NUMBER_WORDS.get(token.lower())
    if value == 3 and re.match(
        r"(- )?(point|pointers?|pt)\b", " ".join(tokens[i + 1 : i + 3]), re.I
    ):
        return None
    return value


def read_sentences(game: Game, tokens: list[str]) -> list[Sentence]:
    """Each sentence of a text about `game`, with its mentions and its numbers."""
    mentions = {mention.start: mention for mention in find_mentions(game, tokens)}
    return [
        Sentence(
            span,
            [mentions[i] for i in span if i in mentions],
            {i: value for i in span if (value := number_at(tokens, i)) is not None},
        )
        for span in sentences(tokens)
    ]


def _spellings(entity: Entity) -> dict[str, str]:
    """Each way to name an entity, with the column that holds it, or "" if none does."""
    held = {entity.cells[c]: c for c in NAME_COLUMNS if entity.cells.get(c, MISSING) != MISSING}
    if entity.is_team:
        others = [nickname for value in held for nickname in NICKNAMES.get(value, [])]
    else:  # "James Michael McAdoo" has "Michael" for SECOND_NAME
        others = [w for w in entity.name.split() if len(w) > 3]
    return dict.fromkeys(others, "") | held


def find_mentions(game: Game, tokens: list[str]) -> list[Mention]:
    names: dict[str, dict[int, str]] = {}  # folded spelling -> row -> column
    for row, entity in enumerate(game.entities):
        for spelling, column in _spellings(entity).items():
            names.setdefault(fold(spelling), {})[row] = column
        names.setdefault(fold(entity.name), {}).setdefault(row, "")  # "LeBron_James"
    cased = any(token[0].isupper() for token in tokens)

    # Pieces of names that stand together and fit one entity are one mention: "Al" + "Horford".
    runs: list[list[tuple[int, int, dict[int, str]]]] = []
    fitting: list[set[int]] = []  # for each run, the rows that all its pieces fit
    for start, end, key in _pieces(tokens, names, cased, {fold(e.name) for e in game.entities}):
        if runs and runs[-1][-1][1] == start and fitting[-1] & names[key].keys():
            runs[-1].append((start, end, names[key]))
            fitting[-1] &= names[key].keys()
        else:
            runs.append([(start, end, names[key])])
            fitting.append(set(names[key]))

    mentions: list[Mention] = []
    latest: dict[int, int] = {}  # row -> where it was last named beyond doubt
    for run, rows in zip(runs, map(sorted, fitting), strict=True):
        start, end = run[0][0], run[-1][1]
        if len(run) == 1:
            rows = _plausible(game, tokens, start, end, run[0][2])
        if len(rows) > 1 and latest.keys() & rows:  # "Morris" is the Morris named most recently
            rows = [max(rows, key=lambda row: latest.get(row, -1))]
        if len(rows) == 1:
            latest[rows[0]] = start
        if rows:
            mentions.append(Mention(start, end, rows, [(s, e, c[rows[0]]) for s, e, c in run]))
    return mentions


def _pieces(
    tokens: list[str], names: dict[str, dict[int, str]], cased: bool, full_names: set[str]
) -> list[tuple[int, int, str]]:
    """(start, end, folded spelling) of each piece of a name, such as "Trail Blazers"."""
    pieces, free = [], 0
    for start, token in enumerate(tokens):
        if (
            start < free
            or not fold(token)
            or (cased and token[0].islower())
            or token in ("Jr", "Jr.")
        ):
            continue  # "magic" and "love" are words, and "Jr." is not J.R. Smith
        key, found = "", []
        for end, word in enumerate(tokens[start : start + LONGEST_NAME], start + 1):
            if not fold(word) and word not in (".", "-"):
                break
            key += fold(word)
            # The full stop of "C.J ." belongs to the name.
            if key in names and (fold(word) or "." in tokens[end - 2]):
                found.append((start, end, key))
        if found:  # the longest, but a full name in its parts where it has them
            pieces.append(([p for p in found if p[2] not in full_names] or found)[-1])
            free = pieces[-1][1]
    return pieces


def _plausible(
    game: Game, tokens: list[str], start: int, end: int, columns: dict[int, str]
) -> list[int]:
    """Whom half a name can mean. "Kevin Garnett" is not the Kevin Love of the table."""
    before = tokens[start - 1] if start > 1 and tokens[start - 2] != "." else ""
    after = tokens[end] if end < len(tokens) else ""
    rows = []
    for row, column in columns.items():
        entity = game.entities[row]
        if column == "FIRST_NAME" and after[:1].isupper() and " " in entity.name:
            continue
        # Another first name with the same initial is usually a short form: Lou for Louis.
        if column == "SECOND_NAME" and before[:1].isupper() and before[0] != entity.name[0]:
            continue
        rows.append(row)
    # Alone, "James" is a surname if it can be, and "Orlando" is the team.
    return [row for row in rows if columns[row] != "FIRST_NAME"] or rows
