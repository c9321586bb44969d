"""From tables to the tensors of `li_data`: vocabularies, records, the entity graph and actions.

A cell may be copied in F forms: as written and, with --spelled-copy, spelled out. So the actions
are numbered as in `li_data` when F is 1, and in general

    cell (i, j) in form f    ->  V + (i * C + j) * F + f

`TableVocab` does what is the same for all tables. `PlainVocab` and `GameVocab` add the rest.

R rows   C columns   F forms   V words
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import date
from itertools import chain, starmap
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from d2t import li_data
from d2t.attention import without_self
from d2t.batching import pack, unpack
from d2t.check_phrases import SPELLED, number_at, read_sentences
from d2t.config import FOR_GAMES, TableConfig, flag
from d2t.files import UserError
from d2t.prose import STOPS
from d2t.runs import cached, fingerprint
from d2t.table_alignment import (
    FALSE,
    GLUE,
    SUPPORTED,
    TAGS,
    UNSUPPORTED,
    Cell,
    Cues,
    Slots,
    Token,
    align,
    comparisons,
    key_of,
    phrases,
    plain_numbers,
    tag_sentences,
)
from d2t.table_files import MAX_TOKENS, Row, Table
from d2t.table_games import MISSING, NAME_COLUMNS, Entity, Game, as_number, standard_columns
from d2t.table_splits import Splits
from d2t.vocab import END, PAD, UNK, Vocab

log = logging.getLogger(__name__)

TEAMS, HOME_PLAYERS, VISITING_PLAYERS = 1, 2, 3  # the tables; 0 is a padding row
HIDDEN = "<name>"  # what the model sees of a player's name under `hide_names`
EARLIER_GAMES = 2  # that HETD reads for each entity


@dataclass
class Example(li_data.Example):
    """The paper's example, and what the extensions need. `copy_word` is (R, C * F).

    `feature` is 1 if at home, plus 2 if the row's side is known to have won.
    """

    stated: Tensor  # (R, C)  the cells of a plain table that its text states, copied or not
    size: Tensor  # (R, C)  each number, in standard deviations from its column's mean
    day: Tensor  # (2,)    which of the known months is nearest, and the weekday
    comparisons: Tensor  # (R, S)  see `table_alignment`; S is 0 without --comparisons
    history: Tensor  # (R, C, H)  `value` in H earlier games, oldest first; H is 0 but for HETD


Kept = dict[str, Any] | None  # a saved vocabulary
Prepared = tuple[Any, dict[str, list[Example]]]  # a vocabulary, and the examples by split


@dataclass
class TableVocab(li_data.Vocabularies):
    """All that is learned from the training data before training starts."""

    columns: Vocab = field(init=False)
    features: int = field(init=False)
    config: TableConfig
    spread: dict[str, list[float]]  # column -> [mean, standard deviation]
    mean_length: float  # of the texts, in actions

    def __post_init__(self) -> None:
        self.columns = Vocab(chain(*self.layouts()))
        self.features = 4
        self.width = max(map(len, self.layouts()))  # C
        self.forms = 1 + self.config.spelled_copy  # F
        self.known_cells: dict[tuple[str, str], tuple[float, ...]] = {}

    @staticmethod
    def from_json(saved: dict[str, Any], config: TableConfig) -> Any:
        vocabs = {name: Vocab(saved[name]) for name in ("words", "values", "entities")}
        return (PlainVocab if "slots" in saved else GameVocab).restore(saved | vocabs, config)

    def to_json(self) -> dict[str, Any]:
        saved = {f.name: getattr(self, f.name) for f in fields(self) if f.init and f.repr}
        del saved["config"]
        return saved | {name: saved[name].tokens for name in ("words", "values", "entities")}

    # ---- What each kind of table must say

    def layouts(self) -> list[list[str]]:
        """The columns of each kind of row."""
        raise NotImplementedError

    def columns_of(self, entity: Any) -> list[str]:
        raise NotImplementedError

    def rows(self, table: Any) -> dict[str, Any]:
        """The fields of an `Example` that are not about single cells."""
        raise NotImplementedError

    def spell(self, table: Any, actions: list[int]) -> str:
        """The text that some actions write."""
        raise NotImplementedError

    def seen_as(self, column: str, value: str) -> str:
        return value

    def number(self, value: str) -> float | None:
        return as_number(value)

    def selectable(self, batch: Example) -> Tensor:
        """The cells that a `Selector` chooses among.  (B, R, C)"""
        return batch.numeric

    # ---- What follows from that

    def encode_cell(self, column: str, value: str) -> tuple[float, ...]:
        """(value id, column id, numeric, number, size, then the word for each form)."""
        if (column, value) not in self.known_cells:
            seen, number = self.seen_as(column, value), self.number(value)
            mean, deviation = self.spread.get(column, [0.0, 1.0])
            size = 0.0 if number is None else (number - mean) / deviation
            forms = [None if value == MISSING else seen, SPELLED.get(value)][: self.forms]
            words = [PAD if form is None else self.words[form] for form in forms]
            ids = self.values[seen], self.columns[column]
            self.known_cells[column, value] = *ids, number is not None, number or 0, size, *words
        return self.known_cells[column, value]

    def encode(
        self, table: Table, text: list[Token] | None = None, stated: Collection[Cell] = ()
    ) -> Example:
        """A game must have been through `with_derived`. Without `text` there are no actions."""
        blank, rows = (0,) * (5 + self.forms), []
        for entity in table.entities:
            row = [
                self.encode_cell(c, entity.cells.get(c, MISSING)) for c in self.columns_of(entity)
            ]
            rows.append(row + [blank] * (self.width - len(row)))
        grid = np.array(rows, np.float32)  # (R, C, 5 + F)
        is_stated = np.zeros(grid.size // grid.shape[2], bool)
        is_stated[self.places(table, stated)] = True

        steps = [self.actions(table, token) for token in text or []] + [[END]]
        most = max(map(len, steps))
        arrays = (
            self.rows(table)
            | {
                "value": grid[..., 0].astype(np.int64),
                "column": grid[..., 1].astype(np.int64),
                "numeric": grid[..., 2].astype(bool),
                "number": grid[..., 3].copy(),
                "size": grid[..., 4].clip(-10, 10),  # A typing slip must not swamp the embedding.
                "copy_word": grid[..., 5:].reshape(len(grid), -1).astype(np.int64),
                "stated": is_stated.reshape(grid.shape[:2]),
                "actions": np.array(
                    [step + [PAD] * (most - len(step)) for step in steps], np.int64
                ),
            }
        )
        tensors = {name: torch.as_tensor(array, device="cpu") for name, array in arrays.items()}
        return Example(**tensors)

    def places(self, table: Table, cells: Iterable[Cell]) -> list[int]:
        """Where each of some cells is in the flattened grid, if it is there at all."""
        columns = ((row, column, self.columns_of(table.entities[row])) for row, column in cells)
        return [
            row * self.width + own.index(column) for row, column, own in columns if column in own
        ]

    def actions(self, table: Table, token: Token) -> list[int]:
        """Every action that writes this token rightly."""
        if places := self.places(table, token.cells):
            row, column = token.cells[0]
            spelled = token.text != table.entities[row].cells[column]
            return [len(self.words) + place * self.forms + spelled for place in places]
        return [UNK if token.text == HIDDEN else self.words[token.text]]

    def token(self, table: Table, action: int) -> str:
        """What one action writes. A sentence's tag writes nothing."""
        if action < len(self.words):
            word = self.words.spell(action)
            return "" if word in TAGS and self.config.sentence_tags else word
        cell, spelled = divmod(action - len(self.words), self.forms)
        entity = table.entities[cell // self.width]
        value = entity.cells[self.columns_of(entity)[cell % self.width]]
        return SPELLED[value] if spelled else value


def values_by_column(tables: Iterable[Table]) -> dict[str, list[str]]:
    held = defaultdict(list)
    for row in (row for table in tables for row in table.entities):
        for column, value in row.cells.items():
            held[column].append(value)
    return held


def spreads(
    held: dict[str, list[str]], number: Callable[[str], float | None]
) -> dict[str, list[float]]:
    """The mean and the standard deviation of each column that has numbers."""
    numbers = {c: [n for n in map(number, values) if n is not None] for c, values in held.items()}
    return {c: [float(np.mean(n)), float(np.std(n)) or 1.0] for c, n in numbers.items() if n}


# ---- Plain tables


@dataclass
class PlainVocab(TableVocab):
    """For tables whose rows all have the same columns."""

    row_columns: list[str]
    needed_columns: list[str]  # those that most texts state, and no table lacked
    slots: Slots

    @classmethod
    def restore(cls, saved: dict[str, Any], config: TableConfig) -> "PlainVocab":
        saved["slots"] = Slots(**saved["slots"])
        return cls(config=config, **saved)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"slots": asdict(self.slots)}

    def layouts(self) -> list[list[str]]:
        return [self.row_columns]

    def columns_of(self, entity: Row) -> list[str]:
        return self.row_columns

    @staticmethod
    def seen_as(column: str, value: str) -> str:
        """The model reads Yes as it does yes, though a copy keeps the cell's own spelling."""
        return value if value == MISSING else key_of(value)

    @staticmethod
    def number(value: str) -> float | None:
        return as_number(key_of(value).replace("- ", "-", 1))

    def selectable(self, batch: Example) -> Tensor:
        return batch.copy_word[..., :: self.forms] != PAD

    def rows(self, table: Table) -> dict[str, Any]:
        """All the rows are in one table, so that a column compares them all. Groups are joined."""
        size, groups = len(table.entities), np.array([row.group for row in table.entities])
        return {
            "entity": np.array([self.entities[row.name] for row in table.entities], np.int64),
            "feature": np.zeros(size, np.int64),
            "table": np.ones(size, np.int64),
            "edges": (groups[:, None] == groups) & ~np.eye(size, dtype=bool),
            "day": np.zeros(2, np.int64),
            "comparisons": np.zeros((size, 0), np.uint8),
            "history": np.zeros((size, self.width, 0), np.int64),
        }

    def doubt(self, table: Table) -> str:
        """Why the model could only guess at some of this table's text, if there is a reason."""
        if lacking := [column for column in self.needed_columns if column not in table.columns()]:
            return f"its {lacking[0]} is empty, as it never was in training"
        for column, value in table.entities[0].cells.items():
            own, anything = self.slots.labels(column, value)
            copied, stated = self.slots.found.get(column, (1, 1))
            paraphrased = anything in self.slots.paraphrased and stated > copied
            if (
                paraphrased
                and own not in self.slots.paraphrased
                and self.values[key_of(value)] == UNK
            ):
                return f"training showed no words for a {column} of {value[:20]!r}"
        return ""

    def parts(self, table: Table, actions: list[int]) -> list[str]:
        """What each action adds to the text. A generated token brings its own space."""
        parts, last = [], ""
        for action in actions:
            token = self.token(table, action)
            part = "" if token == GLUE else token
            if action >= len(self.words):
                opens_sentence = not last or last in STOPS
                part = token[0].upper() + token[1:] if opens_sentence and token.islower() else token
                part = part if last == GLUE else " " + part
            parts.append(part)
            last = token
        return parts

    def spell(self, table: Table, actions: list[int]) -> str:
        return "".join(self.parts(table, actions)).strip()


def prepare_plain(splits: Splits, config: TableConfig, kept: Kept) -> Prepared:
    """There is an example for each text, so a table with five references gives five."""
    tables, slots = splits["train"], Slots.learn(splits["train"])
    aligned = {
        split: [
            (table, *slots.align(table, text, config.spelled_copy))
            for table in splits[split]
            for text in table.references
        ]
        for split in ("train", "valid")
    }
    for table, text, _ in chain(*aligned.values()):
        if len(text) > MAX_TOKENS:
            raise UserError(f"{table.place}: its text is over the limit of {MAX_TOKENS} tokens")
    texts, held = [text for _, text, _ in aligned["train"]], values_by_column(tables)
    read = (key_of(token.text) if token.cells else token.text for token in chain(*texts))
    words = Vocab.count(read, config.min_count)
    values = [MISSING] * config.min_count + list(map(key_of, chain(*held.values())))
    # The run keeps just the values that its words could spell, since no other can be made up.
    known = {part for word in words.tokens for part in key_of(word).split()}
    slots = replace(slots, owners={k: c for k, c in slots.owners.items() if {*k.split()} <= known})
    names = [] if config.hide_names else [row.name for table in tables for row in table.entities]
    filled = [table.columns() for table in tables + splits["valid"]]
    usual = [column for column, (_, stated) in slots.found.items() if stated >= 0.5]
    vocab = PlainVocab(
        config=config,
        words=words,
        values=Vocab.count(values, config.min_count),
        entities=Vocab.count(names, config.min_count),
        spread=spreads(held, PlainVocab.number),
        mean_length=sum(map(len, texts)) / len(texts),
        row_columns=list(held),
        needed_columns=[column for column in usual if all(column in own for own in filled)],
        slots=slots,
    )
    vocab = TableVocab.from_json(kept, config) if kept else vocab
    return vocab, {split: list(starmap(vocab.encode, aligned[split])) for split in aligned}


# ---- Games


def entity_graph(game: Game) -> Tensor:
    """Figure 1c: team-mates are joined, each player to his team, and the two teams.  (R, R)"""
    home, is_team = np.array([(entity.home, entity.is_team) for entity in game.entities]).T
    joined = (home[:, None] == home) | (is_team[:, None] & is_team)
    return without_self(torch.from_numpy(joined))


def with_derived(game: Game, config: TableConfig) -> Game:
    """Extension: without its weekday in the table, a model can only guess it."""
    if not config.derived_records:
        return game
    teams = [replace(team, cells=game.derived_cells(team) | team.cells) for team in game.teams]
    return replace(game, entities=teams + game.players)


def joined_names(game: Game) -> list[str]:
    """The names of several words, longest first. RW-FG joins each into one token: New_York."""
    names = [team.cells[column] for team in game.teams for column in NAME_COLUMNS[2:]]
    names += [player.name for player in game.players]
    return sorted((name for name in names if " " in name), key=len, reverse=True)


def unjoin(game: Game) -> Game:
    """Split those tokens, so that first and second names can be copied from their cells."""
    parts = {name.replace(" ", "_"): name.split() for name in joined_names(game)}
    return replace(game, summary=[w for token in game.summary for w in parts.get(token, [token])])


def with_tags(game: Game, text: list[Token]) -> list[Token]:
    """The text with a tag before each sentence."""
    tagged: list[Token] = []
    for sentence in tag_sentences(game, [token.text for token in text]):
        tokens, tag = text[sentence.span], sentence.tag
        # A true sentence is still no model for ours if it leaves a player's team unclear, or has a
        # number that was worked out, such as a margin, and so could not be copied.
        worked_out = any(not t.cells and number_at(t.text.split(), 0) is not None for t in tokens)
        if tag == SUPPORTED and (sentence.unnamed or worked_out):
            tag = UNSUPPORTED
        # "The only other player in double figures" is true or false by who has been named, of which
        # the model keeps no count. It is also a long and easy phrase, which beam search loves.
        if re.search("[Tt]he (only|lone) |only other ", " ".join(token.text for token in tokens)):
            tag = FALSE
        tagged += [Token(tag, []), *tokens]
    return tagged


def plain_words(texts: list[list[Token]]) -> list[str]:
    """The words that are at home in supported sentences, and make up nearly all of their text.

    Most uses of "season" or "struggled" are in other sentences. Where one turns up in a sentence
    that passed, it is more likely a claim that the checker missed.
    """
    supported, everywhere, tag = Counter[str](), Counter[str](), ""
    for token in chain.from_iterable(texts):
        tag = token.text if token.text in TAGS else tag
        if not token.cells:
            everywhere[token.text] += 1
            supported[token.text] += tag == SUPPORTED
    usual = supported.total() / everywhere.total()
    common = (word for word, n in supported.items() if n > supported.total() / 10_000)
    return sorted(word for word in common if supported[word] >= usual / 2 * everywhere[word])


def known_phrases(games: list[Game], texts: list[list[Token]]) -> list[int]:
    """The hashes of the phrases in supported sentences. Garbled text seldom keeps to them."""
    hashes = set()
    for game, text in zip(games, texts, strict=True):
        _, *parts = re.split(f"({'|'.join(TAGS)})", " ".join(token.text for token in text))
        for tag, sentence in zip(parts[::2], parts[1::2], strict=True):
            if tag == SUPPORTED:
                hashes |= {code for code, _ in phrases(game, sentence.split())}
    return sorted(hashes)


def month_of(day: date) -> int:
    return 12 * day.year + day.month


@dataclass
class GameVocab(TableVocab):
    """For games, whose teams and players have different columns."""

    player_columns: list[str]
    team_columns: list[str]
    joins_names: bool  # whether the corpus writes "LeBron_James"
    months: Sequence[int] = ()  # those with a game, ascending; see `month_of`
    supported_words: Sequence[str] = ()  # see `plain_words`; empty without --sentence-tags
    supported_phrases: Sequence[int] = ()  # see `known_phrases`
    # Each entity's row of value ids, by its name and the day; see `remember`. It is never saved.
    past: dict[str, dict[date, list[int]]] = field(default_factory=dict, repr=False)

    @classmethod
    def build(
        cls, games: list[Game], texts: list[list[Token]], joins_names: bool, config: TableConfig
    ) -> "GameVocab":
        entities = [entity for game in games for entity in game.entities]
        held = values_by_column(games)

        # Extension: a model that never sees a player's name cannot tell a new player from a
        # famous one, and cannot name anyone who is not in the table.
        hidden = NAME_COLUMNS[:2] if config.hide_names else ()
        values = {value for column in held if column not in hidden for value in held[column]}
        names = {name for column in hidden for name in held[column]} - values
        tags = TAGS if config.sentence_tags else []
        left_out = names.union(tags)
        words = (token.text for text in texts for token in text if token.text not in left_out)
        return cls(
            config=config,
            words=Vocab([HIDDEN, *tags, *Vocab.count(words, config.min_count).tokens]),
            values=Vocab.count([HIDDEN, *values]),
            entities=Vocab.count(e.name if e.is_team or not hidden else HIDDEN for e in entities),
            player_columns=sorted({c for e in entities if not e.is_team for c in e.cells}),
            team_columns=sorted({c for e in entities if e.is_team for c in e.cells}),
            spread=spreads(held, as_number),
            mean_length=sum(map(len, texts)) / len(texts),
            joins_names=joins_names,
            months=sorted({month_of(game.day) for game in games if game.day}),
            supported_words=plain_words(texts),
            supported_phrases=known_phrases(games, texts),
        )

    @classmethod
    def restore(cls, saved: dict[str, Any], config: TableConfig) -> "GameVocab":
        # A run may have been saved with a source's own column names, such as TRB for REB.
        names, renamed = dict[str, str](), dict[str, Any]()
        for table in ("player_columns", "team_columns"):
            renamed[table] = list(standard_columns(*saved[table]))
            names |= dict(zip(saved[table], renamed[table], strict=True))
        renamed["spread"] = {names[column]: spread for column, spread in saved["spread"].items()}
        return cls(config=config, **(saved | renamed))

    def layouts(self) -> list[list[str]]:
        return [self.player_columns, self.team_columns]

    def columns_of(self, entity: Entity) -> list[str]:
        return self.team_columns if entity.is_team else self.player_columns

    def seen_as(self, column: str, value: str) -> str:
        hide = self.config.hide_names and column in NAME_COLUMNS[:2] and value != MISSING
        return HIDDEN if hide else value

    def remember(self, games: Iterable[Game]) -> None:
        """Let HETD read these games' tables. A game that is given twice counts once."""
        for game in games:
            for entity in with_derived(game, self.config).entities if game.day else ():
                cells = ((c, entity.cells.get(c, MISSING)) for c in self.columns_of(entity))
                row = [int(self.encode_cell(*cell)[0]) for cell in cells]
                self.past.setdefault(entity.name, {})[cast(date, game.day)] = row

    def history(self, game: Game) -> Tensor:
        """Each cell's value in its entity's latest games before this day, or N/A.  (R, C, H)"""
        window = EARLIER_GAMES if self.config.model == "hetd" else 0
        values = np.full((len(game.entities), self.width, window), self.values[MISSING], np.int64)
        for row, entity in zip(values, game.entities, strict=True):
            known = self.past.get(entity.name, {})
            # The day must be strictly earlier, since another split may hold this very game.
            days = sorted((day for day in known if game.day and day < game.day), reverse=True)
            for back, day in enumerate(days[:window], 1):
                row[: len(known[day]), -back] = known[day]
        return torch.from_numpy(values)

    def rows(self, game: Game) -> dict[str, Any]:
        # Extension: half of a summary turns on who won, so every row is told if its side did.
        home_won = game.home_won if self.config.derived_records else None
        hide = self.config.hide_names
        per_row = [
            (
                self.entities[HIDDEN if hide and not e.is_team else e.name],
                e.home + 2 * (e.home == home_won),
                TEAMS if e.is_team else HOME_PLAYERS if e.home else VISITING_PLAYERS,
            )
            for e in game.entities
        ]
        entity, feature, table = np.array(per_row, np.int64).T.copy()

        day = game.day or date.max  # an undated game is taken to be recent
        gaps = [abs(month - month_of(day)) for month in self.months] or [0]
        nothing = np.zeros((len(per_row), 0), np.uint8)
        return {
            "entity": entity,
            "feature": feature,
            "table": table,
            "edges": entity_graph(game),
            "day": np.array([gaps.index(min(gaps)), day.weekday()], np.int64),
            "comparisons": comparisons(game) if self.config.comparisons else nothing,
            "history": self.history(game),
        }

    def spell(self, game: Game, actions: list[int]) -> str:
        """The text that some actions write, tokenised as the corpus is."""
        tokens = (self.token(game, action) for action in actions)
        text = f" {' '.join(filter(None, tokens))} "
        for name in joined_names(game) if self.joins_names else []:
            text = text.replace(f" {name} ", f" {name.replace(' ', '_')} ")
        return text.strip()


def prepare_games(splits: Splits, config: TableConfig, kept: Kept) -> Prepared:
    original = {split: summarised(splits[split]) for split in ("train", "valid")}
    games = {s: [with_derived(unjoin(g), config) for g in original[s]] for s in original}
    pairs = zip(original["train"], games["train"], strict=True)
    joins = sum(a.summary != b.summary for a, b in pairs) > len(games["train"]) / 2
    if config.copy_numbers:
        games = {s: [replace(g, summary=plain_numbers(g.summary)) for g in games[s]] for s in games}
    read = {s: [read_sentences(g, g.summary) for g in games[s]] for s in games}
    cues = Cues(games["train"], read["train"]) if config.cued_alignment else None
    texts = {
        s: [align(g, r, cues, config.spelled_copy) for g, r in zip(games[s], read[s], strict=True)]
        for s in games
    }
    if config.sentence_tags:
        texts = {s: list(map(with_tags, games[s], texts[s])) for s in games}
    vocab = GameVocab.build(games["train"], texts["train"], joins, config)
    vocab = TableVocab.from_json(kept, config) if kept else vocab
    vocab.remember(splits["train"] if config.model == "hetd" else [])
    return vocab, {s: list(map(vocab.encode, games[s], texts[s])) for s in games}


# ---- Either kind


def prepare(splits: Splits, config: TableConfig, kept: Kept = None) -> Prepared:
    """The vocabulary and the training and validation examples, from the cache if they are in it.

    kept: the saved vocabulary of a resumed run, which is used in place of a new one.
    """
    on = [flag(name) for name in FOR_GAMES if getattr(config, name)]
    on += ["--model hetd"] * (config.model == "hetd")
    if on and not splits.of_games:
        raise UserError(f"{on[0]} does not apply to plain tables; leave it out")

    def build() -> dict[str, Any]:
        log.info("preparing %s", splits.source)
        vocab, examples = (prepare_games if splits.of_games else prepare_plain)(
            splits, config, kept
        )
        return {"vocab": vocab.to_json(), "examples": {s: pack(examples[s]) for s in examples}}

    settings = "min_count derived_records hide_names spelled_copy cued_alignment copy_numbers"
    settings += " comparisons sentence_tags"
    inputs = [splits.fingerprint("train", "valid"), kept, *map(vars(config).get, settings.split())]
    inputs += [config.model == "hetd", splits.roles]
    saved = cached(f"tables-{fingerprint(inputs, ['table_data'])}", build)
    examples = {s: unpack(packed, Example) for s, packed in saved["examples"].items()}
    vocab = TableVocab.from_json(saved["vocab"], config)
    if config.model == "hetd":  # Its histories are from training alone, for validation games too.
        vocab.remember(splits["train"])
    return vocab, examples


def summarised(games: list[Game]) -> list[Game]:
    """The games, checked to have the summaries that training and scoring need."""
    for game in games:
        if not game.summary:
            raise UserError(f"{game.place}: has no summary; add one, or remove the game")
    return games
