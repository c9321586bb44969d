"""Matching a summary with its box score: which tokens are copies, and which sentences hold."""

import re
import zlib
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np

from d2t.check_judges import Claim, check_sentences, role
from d2t.check_phrases import OTHER_GAMES, SPELLED, Sentence, find_mentions
from d2t.table_games import WEEKDAYS, Entity, Game

# ---- Which tokens of a training summary were copied from the table, and from which cells.
#
# Departure: the paper never mentions copying, but its results rest on it. In the authors' code
# it is supervised: where an entity and a number in one sentence match the table, those tokens
# must be copied from the matching cells. That is what `align` does in the `paper` preset.
#
# Extension: that rule also matches by chance. In "5 rebounds in his last 5 games", both fives
# match every column that holds a 5. The words around a number are cues to its column. `Cues` learns
# them from the corpus, and keeps at most one cell for each number.

Cell = tuple[int, str]  # (row, column)
Context = tuple[str, ...]


class Token(NamedTuple):
    """What the decoder writes in one step."""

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


# ---- What a box score supports: the comparisons it shows at a glance, and each sentence's tag.
#
# Extension: sports writers mention next games, streaks and injuries, so a model that learns from
# them does too, and can only make those up. Dropping such sentences would lose half of the text.
# Instead the fact checker tags each training sentence, and the tag is the sentence's first token
# (Filippova 2020). The one model can then be asked for either kind of text.
#
# R rows   S comparisons

SUPPORTED, UNSUPPORTED, FALSE = TAGS = ["<supported>", "<unsupported>", "<false>"]
ANSWERS = 8  # that one comparison can have, of which 0 is "the table does not say"
COMPARISONS = 12
CLAUSE = [",", "and", "the"]
UNREAD = 7  # words in a row, at most, that are part of no name and no claim
PHRASE = 5  # words
MAIN_COLUMNS = ("PTS", "REB", "AST", "STL", "BLK")


def compare_player(player: Entity, game: Game, roles: dict[int, str | None]) -> list[int]:
    """How a player stands: what "off the bench", "double-double" and "led" rest on."""
    if player.number("PTS") is None:
        return []
    side = [other for other in game.players if other.home == player.home]
    unit = [other for other in side if roles[id(other)] == roles[id(player)]]  # starters or bench

    def place(rivals: list[Entity], column: str) -> int:
        own = player.number(column) or 0
        return 1 + sum((rival.number(column) or 0) > own for rival in rivals)

    tens = sum((player.number(column) or 0) >= 10 for column in MAIN_COLUMNS[1:])
    answers = [
        {"starter": 1, "bench": 2}.get(roles[id(player)] or "", 0),
        1 + 2 * min(tens, 2) + ((player.number("PTS") or 0) >= 10),
    ]
    for rivals in (side, unit):
        scorers = sum((rival.number("PTS") or 0) >= 10 for rival in rivals)  # in double figures
        answers += [place(rivals, "PTS"), 1 + scorers]
    for column in MAIN_COLUMNS[:3]:
        answers.append(1 + (place(side, column) == 1) + (place(game.players, column) == 1))
    return answers


def compare_team(team: Entity, game: Game) -> list[int]:
    """Whether it was at home, the margin, and how it stood at half time."""
    rival = game.teams[team.home]

    def lead(*columns: str) -> float:
        return sum((team.number(c) or 0) - (rival.number(c) or 0) for c in columns)

    margin = bisect_right([-19, -6, 0, 1, 7, 20], lead("TEAM-PTS"))
    half_time = bisect_right([-9, 0, 1, 10], lead("TEAM-PTS_QTR1", "TEAM-PTS_QTR2"))
    return [0] * (COMPARISONS - 3) + [1 + team.home, 1 + margin, 1 + half_time]


def comparisons(game: Game) -> np.ndarray:
    """Each row's answer to each comparison.  (R, S)"""
    roles = {id(player): role(game, player) for player in game.players}
    rows = [compare_team(team, game) for team in game.teams]
    rows += [compare_player(player, game, roles) for player in game.players]
    padded = [row + [0] * (COMPARISONS - len(row)) for row in rows]
    return np.array(padded, np.uint8).clip(max=ANSWERS - 1)


class Tagged(NamedTuple):
    """One sentence of a text that is given as a list of tokens."""

    span: slice  # its tokens
    tag: str
    claims: list[Claim]
    doubtful: list[slice]  # the tokens of each claim that the table does not confirm
    unnamed: Entity | None  # a team to whose player it turns, without saying so


def tag_sentences(game: Game, tokens: list[str]) -> Iterator[Tagged]:
    """The fact checker's verdict on each sentence. A token may hold several words, or none."""
    words = " ".join(tokens).split()
    ends = list(accumulate(len(token.split()) for token in tokens))

    def tokens_of(start: int, end: int) -> slice:
        return slice(bisect_right(ends, start), bisect_right(ends, end - 1) + 1)

    mentions = find_mentions(game, words)
    row_at = {i: mention.rows[0] for mention in mentions for i in range(mention.start, mention.end)}
    first_names = {player.name.split()[0] for player in game.players}
    start, side = 0, None
    for sentence in check_sentences(game, " ".join(words), lenient=False):
        span = slice(start, tokens_of(sentence.start, sentence.end).stop)
        if span.stop == start:  # the checker has split inside a token, such as "Jr."
            continue
        start, inside = span.stop, range(sentence.start, sentence.end)
        claims = [claim for claim in sentence.claims if claim.type != "PLAYER-CONTEXT"]
        doubtful = [tokens_of(claim.start, claim.end) for claim in claims if not claim.correct]
        # No box score can vouch for a name that it lacks, such as an arena's or a coach's.
        later = inside if words[inside.start] in first_names else inside[1:]
        capitals = (i for i in later if words[i].istitle() and words[i].isalpha())
        doubtful += [
            tokens_of(i, i + 1) for i in capitals if not (i in row_at or words[i] in WEEKDAYS)
        ]
        # A clause or a player with no claim of its own says something that was not understood.
        cuts = [i for i in inside[1:] if words[i] == "while" or words[i : i + 3] == CLAUSE]
        clauses = pairwise([inside.start, *cuts, inside.stop])
        rows = [mention.rows[0] for mention in mentions if mention.start in inside]
        named = [game.entities[row] for row in rows]
        owners = " ".join(claim.entity or "" for claim in claims)
        good = all(any(a <= claim.start < b for claim in claims) for a, b in clauses)
        good = good and all(entity.is_team or entity.name in owners for entity in named)
        good = good and len(set(rows)) == len(rows) and not doubtful and tokens[start - 1] == "."
        # So does a long run of words between one name or claim and the next.
        read = {i for claim in claims for i in range(claim.start, claim.end)}.union(row_at)
        runs = (run for known, run in groupby(inside, read.__contains__) if not known)
        good = good and all(sum(words[i].isalpha() for i in run) <= UNREAD for run in runs)
        wrong = any(claim.correct is False for claim in claims)

        # A reader takes a player to be on the side that the text was last about.
        teams = {entity.home for entity in named if entity.is_team}
        players = [entity.home for entity in named if not entity.is_team]
        turns = players and players[0] != side and players[0] not in teams
        unnamed = game.teams[not players[0]] if turns else None
        if named:
            side = players[-1] if players else teams.pop() if len(teams) == 1 else None
        tag = FALSE if wrong else SUPPORTED if good else UNSUPPORTED
        yield Tagged(span, tag, claims, doubtful, unnamed)


def phrases(game: Game, words: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Each run of PHRASE words in a sentence, and its hash. All names are alike, as are numbers."""
    blanks = dict.fromkeys(SPELLED.values(), "0") | dict.fromkeys(WEEKDAYS, "<day>")
    shape = ["0" if word.isdigit() else blanks.get(word, word) for word in words]
    for mention in reversed(find_mentions(game, words)):
        shape[mention.start : mention.end] = ["<team>" if mention.rows[0] < 2 else "<player>"]
    shape.insert(0, "<start>")
    for start in range(len(shape) - PHRASE + 1):
        phrase = shape[start : start + PHRASE]
        yield zlib.crc32(" ".join(phrase).encode()), phrase
