"""Which tokens of a training summary were copied from the table, and from which cells.

Departure: the paper never mentions copying, but its results rest on it. In the authors' code
it is supervised: where an entity and a number in one sentence match the table, those tokens
must be copied from the matching cells. That is what `align` does in the `paper` preset.

Extension: that rule also matches by chance. In "5 rebounds in his last 5 games", both fives
match every column that holds a 5. The words around a number are cues to its column. `Cues` learns
them from the corpus, and keeps at most one cell for each number.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from d2t.check_mentions import OTHER_GAMES, SPELLED, Sentence
from d2t.table_games import Game

Cell = tuple[int, str]  # (row, column)
Context = tuple[str, ...]


class Token(NamedTuple):
    text: str  # may be several words: "Trail Blazers" is one cell, and is copied in one step
    cells: list[Cell]  # where it may be copied from; empty if it must be generated


def plain_numbers(words: list[str]) -> list[str]:
    """Extension: rewrite a summary so that its number words are its numbers, no more and no less.

    "A steal" and "a pair of blocks" become "one steal" and "two blocks", which can be copied.
    "Three - point" names a shot, and becomes one word, so that "three" need never be generated.
    """
    noun = r"(?:steal|block|blocked shot|assist|rebound|turnover)"
    text = re.sub(
        rf"\ban? (?={noun} (?:[,.]|and|in|as|over|across|to|off|on) )",
        "one ",
        " ".join(words) + " ",
    )
    text = re.sub(rf"\ba (?:pair|couple)(?: of)? (?={noun}s )", "two ", text)
    return re.findall(r"(?:[Tt]hree|3) (?:- )?point(?:ers?)?(?= )|\S+", text)


def matches(game: Game, rows: Iterable[int], value: str) -> list[Cell]:
    cells = ((row, game.entities[row].cells) for row in rows)
    return [(row, column) for row, line in cells for column, held in line.items() if held == value]


def nearest_first(sentence: Sentence, position: int) -> list[int]:
    """The rows that a sentence names: those before `position`, latest first, then those after."""
    ordered = sorted(sentence.mentions, key=lambda m: (m.start > position, abs(m.start - position)))
    return list(dict.fromkeys(row for mention in ordered for row in mention.rows))


def candidates(game: Game, read: list[Sentence]) -> Iterator[tuple[int, list[Cell]]]:
    """Each number about this game, with the cells that hold it, the likeliest owner's first."""
    tokens, last_player = game.summary, list[int]()
    for sentence in read:
        # "He added 7 assists" names nobody, and nor does "They shot 45 percent".
        he = any(tokens[i].lower() in ("he", "his") for i in sentence.span)
        implied = [*(last_player if he else []), 0, 1]
        shape = " ".join("#" if i in sentence.numbers else tokens[i].lower() for i in sentence.span)
        cue = OTHER_GAMES.search(shape)
        elsewhere = sentence.span.start + shape.count(" ", 0, cue.start() if cue else None)
        for i, value in sentence.numbers.items():
            if i <= elsewhere:
                rows = dict.fromkeys(nearest_first(sentence, i) + implied)
                yield i, matches(game, rows, str(value))
        last_player = next((m.rows for m in sentence.mentions if m.rows[0] > 1), last_player)


class Cues:
    """How often a number with these words around it matches each column.

    Before "rebounds", a number matches REB nine times in ten, and any other column about one
    time in ten, by chance. Before "games" it matches nothing more often than chance.
    """

    DOUBT = 5  # occurrences at which a context counts for as much as the shorter ones inside it
    LIKELY = 0.35  # the least match rate that is taken for more than chance

    def __init__(self, games: list[Game], readings: list[list[Sentence]]) -> None:
        self.seen: Counter[Context] = Counter()
        self.matched: dict[Context, Counter[str]] = defaultdict(Counter)
        for game, read in zip(games, readings, strict=True):
            shape = self.shape(game, read)
            for i, cells in candidates(game, read):
                columns = {column for _, column in cells}
                for context in self.contexts(shape, i):
                    self.seen[context] += 1
                    counts = self.matched[context]
                    for column in columns:
                        counts[column] += 1

    @staticmethod
    def shape(game: Game, read: list[Sentence]) -> list[str]:
        """The summary with every number as 0, so that "8 - 17 FG" is like "3 - 9 FG"."""
        numbers = {i for sentence in read for i in sentence.numbers}
        return ["0" if i in numbers else token for i, token in enumerate(game.summary)]

    @staticmethod
    def contexts(shape: list[str], i: int) -> list[Context]:
        """Ever wider windows around position i. The first entry tells the windows apart."""
        windows = [(0, 1), (0, 2), (1, 2), (1, 3), (1, 5), (1, 8)]
        return [(str(left), *shape[max(i - left, 0) : i + right + 1]) for left, right in windows]

    def choose(self, shape: list[str], i: int, cells: list[Cell]) -> list[Cell]:
        """The one cell that the number at position i most likely states, or none."""
        rates = dict.fromkeys((column for _, column in cells), 0.0)
        for context in self.contexts(shape, i):
            # A wider window says more but is seen less, so its rate leans on the narrower one's.
            if (seen := self.seen.get(context, 0)) > 1:  # seen once, it may be this very number
                for column, rate in rates.items():
                    matched = self.matched[context][column]
                    rates[column] = (matched + self.DOUBT * rate) / (seen + self.DOUBT)
        likely = [cell for cell in cells if rates[cell[1]] >= self.LIKELY]
        # The nearest entity that has a likely cell, and of its cells the likeliest.
        owned = [cell for cell in likely if cell[0] == likely[0][0]]
        return sorted(owned, key=lambda cell: -rates[cell[1]])[:1]


def align(game: Game, read: list[Sentence], cues: Cues | None, spelled: bool) -> list[Token]:
    """The summary as the decoder must write it. With `spelled`, "seven" can be a copy of 7."""
    words = game.summary
    if cues:
        shape = cues.shape(game, read)
        sources = {i: cues.choose(shape, i, cells) for i, cells in candidates(game, read)}
    else:
        sources = {
            i: matches(game, nearest_first(sentence, i), str(value))
            for sentence in read
            for i, value in sentence.numbers.items()
        }
    # Both teams hold the weekday, if it was derived. Copies are all taken from the first.
    weekday = game.teams[0].cells.get("TEAM-WEEKDAY")
    sources |= {i: [(0, "TEAM-WEEKDAY")] for i, word in enumerate(words) if word == weekday}

    tokens: list[Token | None] = [Token(word, []) for word in words]
    for i, cells in sources.items():
        value = game.entities[cells[0][0]].cells[cells[0][1]] if cells else None
        if value and (words[i] == value or (spelled and words[i] == SPELLED.get(value))):
            tokens[i] = Token(words[i], cells)
    for mention in (mention for sentence in read for mention in sentence.mentions):
        for start, end, column in mention.parts:
            if column:
                value = game.entities[mention.rows[0]].cells[column]
                owners = [r for r in mention.rows if game.entities[r].cells.get(column) == value]
                copy = Token(value, [(row, column) for row in owners])
                tokens[start:end] = [copy] + [None] * (end - start - 1)
    return [token for token in tokens if token]
