"""Matching a text with its table: which tokens are copies, and which sentences hold.

Games come first. The last part of the file is for tables of any other kind.
"""

import math
import re
import unicodedata
import zlib
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import accumulate, chain, groupby, pairwise
from typing import NamedTuple

import numpy as np

from d2t.check_judges import Checked, Claim, check_sentences, role
from d2t.check_phrases import NUMBER_WORDS, OTHER_GAMES, SPELLED, Sentence, find_mentions
from d2t.prose import PLAIN, pieces
from d2t.table_files import Table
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


# ---- Any other table. Each of its cells is a *slot*, which a text may state.
#
# Most values are stated as they stand, and string matching finds those. A few never are: a "yes"
# under "pets" is told as "dogs are welcome". The phrases that do so are learned from the texts.

GLUE = "<glue>"  # A copy is written after a space, unless this token comes before it.
DIGITS = {word: str(number) for word, number in NUMBER_WORDS.items()}
ORDINARY = 0.1  # the share of other tables' texts with a value, from which it is just a word
LITERAL = 0.25  # the share of its own texts with a value, from which no paraphrase is needed
FEW_VALUES = 20  # Only a column with so few, each in as many texts, can teach its paraphrases.


@lru_cache(maxsize=2**16)
def fold(piece: str) -> str:
    """One spelling for a token, whatever its case and its space. 1,200.50 becomes 1200.5."""
    word = "".join(unicodedata.normalize("NFKC", piece).split()).casefold().translate(PLAIN)
    if not word[0].isdecimal():
        return DIGITS.get(word, word)
    thousands = re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", word)
    number = word.replace(",", "" if thousands else ".")
    return number.rstrip("0").rstrip(".") if "." in number else number


@lru_cache(maxsize=2**16)
def key_of(value: str) -> str:
    """What a value is matched by: its folded tokens, with a space between each two."""
    return " ".join(map(fold, pieces(value)))


def lengths_by_start(keys: Iterable[str]) -> dict[str, set[int]]:
    """For each token that starts a key, the lengths of those keys. A mere dash is no value."""
    lengths = defaultdict(set)
    for key in keys:
        if any(map(str.isalnum, key)):
            lengths[key.partition(" ")[0]].add(key.count(" ") + 1)
    return lengths


class Mention(NamedTuple):
    """A value in a text."""

    start: int  # in `pieces`
    end: int  # excluded
    key: str
    cells: list[Cell]  # that it may be a copy of; none if the value is not in this table


def ordinary_values(texts: list[list[Mention]]) -> list[str]:
    """The keys that many texts use though their tables lack them, such as the 10 of "out of 10"."""
    strays = Counter(key for text in texts for key in {m.key for m in text if not m.cells})
    return sorted(key for key, n in strays.items() if n >= max(3, ORDINARY * len(texts)))


@dataclass
class Slots:
    """What some training texts show about how the cells of their tables are stated."""

    owners: dict[str, list[str]]  # a value's key -> the columns in which it has been seen
    contexts: dict[str, dict[str, int]] = field(default_factory=dict)  # see `around`
    cues: dict[str, list[str]] = field(default_factory=dict)  # a phrase -> the `labels` it states
    paraphrased: list[str] = field(default_factory=list)  # the labels that are seldom LITERAL
    ordinary: list[str] = field(default_factory=list)  # the keys that are ORDINARY
    # For each column, the share of texts that copy one of its cells, and that state one at all.
    found: dict[str, list[float]] = field(default_factory=dict)

    @classmethod
    def of(cls, tables: Iterable[Table]) -> "Slots":
        """Those that know only the values of some tables."""
        owners: dict[str, dict[str, None]] = defaultdict(dict)
        for table in tables:
            for row in table.entities:
                for column, value in row.cells.items():
                    owners[key_of(value)][column] = None
        return cls({key: list(columns) for key, columns in owners.items()})

    @cached_property
    def lengths(self) -> dict[str, set[int]]:
        return lengths_by_start(self.owners)

    def scan(self, table: Table, tokens: list[str]) -> Iterator[Mention]:
        """Each value of this table or of another, and each other number. The longest wins."""
        own = defaultdict(list)
        for row, entity in enumerate(table.entities):
            for column, value in entity.cells.items():
                own[key_of(value)].append((row, column))
        # The 5 of "5 out of 5" is in the table too, as is a number in a column's name.
        parts = {word for key in own for word in key.split()}
        parts.update(key_of(" ".join(table.entities[0].cells)).split())
        words, lengths, start = list(map(fold, tokens)), lengths_by_start(own), 0
        while start < len(words):
            word, end = words[start], start + 1
            sizes = {*lengths.get(word, ()), *self.lengths.get(word, ())}
            for size in sorted(sizes | {1}, reverse=True):
                key = " ".join(words[start : start + size])
                known = size in sizes and (key in own or key in self.owners)
                if known or (size == 1 and tokens[start][-1].isdecimal()):
                    end = start + key.count(" ") + 1
                    if key in own or not (key in parts and key[-1].isdecimal()):
                        yield Mention(start, end, key, own.get(key, []))
                    break
            start = end

    @staticmethod
    def around(tokens: list[str], mention: Mention) -> list[str]:
        """The two tokens on each side, each with its place. They tell a value's column."""
        places = {-2: mention.start - 2, -1: mention.start - 1, 1: mention.end, 2: mention.end + 1}
        words = {side: fold(tokens[i]) for side, i in places.items() if 0 <= i < len(tokens)}
        return [f"{side} {'0' if word[0].isdecimal() else word}" for side, word in words.items()]

    def find(self, table: Table, tokens: list[str]) -> list[Mention]:
        """The same as `scan`, with each mention narrowed to the cells that it likely means."""
        mentions = []
        for mention in self.scan(table, tokens):
            here = dict.fromkeys(column for _, column in mention.cells)
            rivals = here | dict.fromkeys(self.owners.get(mention.key, []))
            if here and len(rivals) > 1:
                # Naive Bayes: in "a high price", high is no rating, even if the table's rating is.
                seen = [self.contexts.get(context, {}) for context in self.around(tokens, mention)]
                votes = {c: math.prod(1 + counts.get(c, 0) for counts in seen) for c in rivals}
                best = max(here, key=votes.__getitem__)
                if 100 * votes[best] < max(votes.values()):
                    continue
                cells = [cell for cell in mention.cells if votes[cell[1]] == votes[best]]
                mention = mention._replace(cells=cells)
            mentions.append(mention)
        # A value that is in several rows is taken from that of the nearest value that is in one.
        sure = [(m.start, m.cells[0][0]) for m in mentions if len({row for row, _ in m.cells}) == 1]
        for i, mention in enumerate(mentions):
            if sure and len(mention.cells) > 1:
                place = bisect_right(sure, (mention.start, len(table.entities)))
                for _, row in sure[max(place - 1, 0) : place + 1]:
                    if cells := [cell for cell in mention.cells if cell[0] == row]:
                        mentions[i] = mention._replace(cells=cells)
                        break
        return mentions

    @staticmethod
    def labels(column: str, value: str) -> list[str]:
        """What a phrase can tell of a cell: its value, or only that its column is spoken of."""
        return [f"{column}={key_of(value)}", f"{column}="]

    @staticmethod
    def phrases(tokens: list[str], mentions: list[Mention]) -> set[str]:
        """The runs of one to three tokens that lie between a text's copies."""
        words = list(map(fold, tokens))
        for start, end, _, cells in mentions:
            words[start:end] = ["\t"] * (end - start) if cells else words[start:end]
        runs = (" ".join(words[i : i + n]) for n in (1, 2, 3) for i in range(len(words) - n + 1))
        return {run for run in runs if "\t" not in run}

    def stated(
        self, table: Table, tokens: list[str], mentions: list[Mention], strict: bool = False
    ) -> set[Cell]:
        """The cells that a text states. If strict, a value that is usually copied must be."""
        cells = {cell for mention in mentions for cell in mention.cells}
        if self.cues and len(table.entities) == 1:  # With more rows, a phrase could mean any.
            cued = {c for run in self.phrases(tokens, mentions) for c in self.cues.get(run, [])}
            for column, value in table.entities[0].cells.items():
                labels = self.labels(column, value)
                if cued.intersection(labels) and (not strict or labels[0] in self.paraphrased):
                    cells.add((0, column))
        return cells

    def foreign(self, mentions: list[Mention]) -> list[Mention]:
        """The mentions of values that are neither in the table nor ordinary words."""
        return [m for m in mentions if not m.cells and m.key not in self.ordinary]

    @classmethod
    def learn(cls, tables: list[Table], most: int = 20_000) -> "Slots":
        """Learn from an even sample of the texts, of about `most`."""
        slots, texts = cls.of(tables), [(t, text) for t in tables for text in t.references]
        pairs = [(table, pieces(text)) for table, text in texts[:: 1 + len(texts) // most]]
        scanned = [list(slots.scan(*pair)) for pair in pairs]
        contexts = defaultdict[str, Counter[str]](Counter)
        for (_, tokens), mentions in zip(pairs, scanned, strict=True):
            for mention in mentions:
                if len(columns := {column for _, column in mention.cells}) == 1:
                    for context in slots.around(tokens, mention):
                        contexts[context].update(columns)
        slots.contexts = {c: dict(n) for c, n in contexts.items() if n.total() >= 3}
        slots.ordinary = ordinary_values(scanned)

        read = [(table, tokens, slots.find(table, tokens)) for table, tokens in pairs]
        slots.learn_cues([each for each in read if len(each[0].entities) == 1])
        held, copied, stated = Counter[str](), Counter[str](), Counter[str]()
        for table, tokens, mentions in read:
            held.update(list(dict.fromkeys(c for row in table.entities for c in row.cells)))
            copied.update({column for mention in mentions for _, column in mention.cells})
            stated.update({column for _, column in slots.stated(table, tokens, mentions)})
        slots.found = {c: [copied[c] / n, stated[c] / n] for c, n in held.items()}
        return slots

    def learn_cues(self, read: list[tuple[Table, list[str], list[Mention]]]) -> None:
        """A phrase states a value if it is far commoner in that value's texts than in the rest.

        Only the texts that do not copy the value count for it. Otherwise "food" would state that
        a place is Italian, when it is only the word that follows that copy.
        """
        values = Counter(column for columns in self.owners.values() for column in columns)
        everywhere, sizes, uncopied = Counter[str](), Counter[str](), Counter[str]()
        beside, instead = (defaultdict[str, Counter[str]](Counter) for _ in range(2))
        for table, tokens, mentions in read:
            runs = list(self.phrases(tokens, mentions))
            everywhere.update(runs)
            copied = {column for mention in mentions for _, column in mention.cells}
            for column, value in table.entities[0].cells.items():
                for label in self.labels(column, value) if values[column] <= FEW_VALUES else ():
                    sizes[label] += 1
                    beside[label].update(runs)
                    if column not in copied:
                        uncopied[label] += 1
                        instead[label].update(runs)
        cues = defaultdict(list)
        for label, size in sizes.items():
            others = len(read) - size
            if min(size, others) >= FEW_VALUES:
                for run, n in instead[label].items():
                    elsewhere = (everywhere[run] - beside[label][run] + 1) / others
                    if n >= max(5, uncopied[label] / 100) and n / uncopied[label] > 8 * elsewhere:
                        cues[run].append(label)
        self.cues = dict(sorted(cues.items()))
        self.paraphrased = [
            label for label, n in sizes.items() if uncopied[label] > (1 - LITERAL) * n
        ]

    def align(self, table: Table, text: str, spelled: bool) -> tuple[list[Token], set[Cell]]:
        """The text as the decoder must write it, and the cells that it states."""
        tokens = pieces(text)
        mentions = self.find(table, tokens)
        aligned = [Token(token, []) for token in tokens]
        for start, end, _, cells in reversed(mentions):
            if cells:
                value = table.entities[cells[0][0]].cells[cells[0][1]]
                cells = [(row, c) for row, c in cells if table.entities[row].cells[c] == value]
                in_words = spelled and value in SPELLED and tokens[start][-1].isalpha()
                glue = [] if tokens[start][0] == " " else [Token(GLUE, [])]
                aligned[start:end] = [*glue, Token(SPELLED[value] if in_words else value, cells)]
        return aligned, self.stated(table, tokens, mentions)

    def check(self, table: Table, text: str) -> list[Checked]:
        """The values in a text, in the fact checker's form. Only foreign ones are wrong."""
        tokens, claims = pieces(text), []
        words = list(accumulate(token[0] == " " for token in tokens))  # each one's word, from 1
        mentions = self.find(table, tokens)
        foreign = self.foreign(mentions)
        for mention in mentions:
            start, end, key, cells = mention
            span, said = (words[start] - 1, words[end - 1]), "".join(tokens[start:end]).strip()
            if cells:
                row, column = table.entities[cells[0][0]], cells[0][1]
                name = row.name if table.entities[1:] else None
                claims.append(Claim(*span, name, f"CELL-{column}", said, row.cells[column], True))
            elif mention in foreign:
                column = self.owners.get(key, ["number"])[0]
                claims.append(
                    Claim(*span, None, f"CELL-{column}", said, "not in this table", False)
                )
        return [Checked(0, words[-1], claims)] if tokens else []


def slot_errors(slots: Slots, tables: list[Table], texts: list[str]) -> Iterator[list[int]]:
    """For each text: the values that it lacks, its foreign ones, and those that it should have.

    It should have those of its table that half of the references have. A value of another table, or
    any other number, is foreign unless the references show it to be usual.
    """
    scanned = [[list(slots.scan(t, pieces(text))) for text in t.references] for t in tables]
    ordinary = ordinary_values(list(chain(*scanned)))
    for table, text, theirs in zip(tables, texts, scanned, strict=True):
        ours = list(slots.scan(table, pieces(text)))
        said = Counter(key for mentions in theirs for key in {mention.key for mention in mentions})
        own = {mention.key for mention in chain(*theirs) if mention.cells}
        expected = {key for key in own if 2 * said[key] >= len(theirs)}
        added = {mention.key for mention in ours if not mention.cells}.difference(said, ordinary)
        yield [len(expected - {mention.key for mention in ours}), len(added), len(expected)]
