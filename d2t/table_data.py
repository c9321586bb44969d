"""From games to the tensors of `li_data`: vocabularies, records, the entity graph and actions.

A cell may be copied in F forms: as written and, with --spelled-copy, spelled out. So the actions
are numbered as in `li_data` when F is 1, and in general

    cell (i, j) in form f    ->  V + (i * C + j) * F + f

R rows   C columns   F forms   V words
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import chain
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from d2t import li_data
from d2t.attention import without_self
from d2t.batching import pack, unpack
from d2t.check_phrases import SPELLED, number_at, read_sentences
from d2t.config import TableConfig
from d2t.files import UserError
from d2t.runs import cached, fingerprint
from d2t.table_alignment import (
    FALSE,
    SUPPORTED,
    TAGS,
    UNSUPPORTED,
    Cues,
    Token,
    align,
    comparisons,
    phrases,
    plain_numbers,
    tag_sentences,
)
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

    size: Tensor  # (R, C)  each number, in standard deviations from its column's mean
    day: Tensor  # (2,)    which of the known months is nearest, and the weekday
    comparisons: Tensor  # (R, S)  see `table_alignment`; S is 0 without --comparisons
    history: Tensor  # (R, C, H)  `value` in H earlier games, oldest first; H is 0 but for HETD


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
class TableVocab(li_data.Vocabularies):
    """All that is learned from the training data before training starts."""

    columns: Vocab = field(init=False)
    features: int = field(init=False)
    config: TableConfig
    player_columns: list[str]
    team_columns: list[str]
    spread: dict[str, list[float]]  # column -> [mean, standard deviation]
    mean_length: float  # of the summaries, in actions
    joins_names: bool  # whether the corpus writes "LeBron_James"
    months: Sequence[int] = ()  # those with a game, ascending; see `month_of`
    supported_words: Sequence[str] = ()  # see `plain_words`; empty without --sentence-tags
    supported_phrases: Sequence[int] = ()  # see `known_phrases`
    # Each entity's row of value ids, by its name and the day; see `remember`. It is never saved.
    past: dict[str, dict[date, list[int]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.columns = Vocab(self.player_columns + self.team_columns)
        self.features = 4
        self.width = max(len(self.player_columns), len(self.team_columns))  # C
        self.forms = 1 + self.config.spelled_copy  # F
        self.known_cells: dict[tuple[str, str], tuple[float, ...]] = {}

    @classmethod
    def build(
        cls, games: list[Game], texts: list[list[Token]], joins_names: bool, config: TableConfig
    ) -> "TableVocab":
        entities = [entity for game in games for entity in game.entities]
        held: dict[str, list[str]] = defaultdict(list)
        for entity in entities:
            for column, value in entity.cells.items():
                held[column].append(value)
        numbers = {c: [n for n in map(as_number, v) if n is not None] for c, v in held.items()}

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
            spread={
                c: [float(np.mean(n)), float(np.std(n)) or 1.0] for c, n in numbers.items() if n
            },
            mean_length=sum(map(len, texts)) / len(texts),
            joins_names=joins_names,
            months=sorted({month_of(game.day) for game in games if game.day}),
            supported_words=plain_words(texts),
            supported_phrases=known_phrases(games, texts),
        )

    def to_json(self) -> dict[str, Any]:
        tokens = {name: getattr(self, name).tokens for name in ("words", "values", "entities")}
        rest = "player_columns team_columns spread mean_length joins_names months supported_words"
        rest += " supported_phrases"
        return tokens | {name: getattr(self, name) for name in rest.split()}

    @classmethod
    def from_json(cls, saved: dict[str, Any], config: TableConfig) -> "TableVocab":
        vocabs: dict[str, Any] = {n: Vocab(saved[n]) for n in ("words", "values", "entities")}
        # A run may have been saved with a source's own column names, such as TRB for REB.
        names: dict[str, str] = {}
        for table in ("player_columns", "team_columns"):
            vocabs[table] = list(standard_columns(*saved[table]))
            names |= dict(zip(saved[table], vocabs[table], strict=True))
        vocabs["spread"] = {names[column]: spread for column, spread in saved["spread"].items()}
        return cls(config=config, **(saved | vocabs))

    def columns_of(self, entity: Entity) -> list[str]:
        return self.team_columns if entity.is_team else self.player_columns

    def encode_cell(self, column: str, value: str) -> tuple[float, ...]:
        """(value id, column id, numeric, number, size, then the word for each form)."""
        if (column, value) not in self.known_cells:
            hide = self.config.hide_names and column in NAME_COLUMNS[:2] and value != MISSING
            seen, number = HIDDEN if hide else value, as_number(value)
            mean, deviation = self.spread.get(column, [0.0, 1.0])
            size = 0.0 if number is None else (number - mean) / deviation
            forms = [None if value == MISSING else seen, SPELLED.get(value)][: self.forms]
            words = [PAD if form is None else self.words[form] for form in forms]
            ids = self.values[seen], self.columns[column]
            self.known_cells[column, value] = *ids, number is not None, number or 0, size, *words
        return self.known_cells[column, value]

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

    def encode(self, game: Game, text: list[Token] | None = None) -> Example:
        """`game` must have been through `with_derived`. Without `text` there are no actions."""
        blank, rows = (0,) * (5 + self.forms), []
        for entity in game.entities:
            row = [
                self.encode_cell(c, entity.cells.get(c, MISSING)) for c in self.columns_of(entity)
            ]
            rows.append(row + [blank] * (self.width - len(row)))
        grid = torch.from_numpy(np.array(rows, np.float32))  # (R, C, 5 + F)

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
        entity_ids, feature, table = torch.from_numpy(np.array(per_row, np.int64).T.copy())

        day = game.day or date.max  # an undated game is taken to be recent
        gaps = [abs(month - month_of(day)) for month in self.months] or [0]

        steps = [self.actions(game, token) for token in text or []] + [[END]]
        most = max(map(len, steps))
        actions = np.array([step + [PAD] * (most - len(step)) for step in steps], np.int64)
        compared = (
            comparisons(game) if self.config.comparisons else np.zeros((len(rows), 0), np.uint8)
        )
        return Example(
            value=grid[..., 0].long(),
            column=grid[..., 1].long(),
            entity=entity_ids,
            feature=feature,
            table=table,
            edges=entity_graph(game),
            numeric=grid[..., 2].bool(),
            number=grid[..., 3].clone(),
            size=grid[..., 4].clamp(-10, 10),  # a typing slip must not swamp the embedding
            copy_word=grid[..., 5:].flatten(1).long(),
            day=torch.from_numpy(np.array([gaps.index(min(gaps)), day.weekday()], np.int64)),
            actions=torch.from_numpy(actions),
            comparisons=torch.from_numpy(compared),
            history=self.history(game),
        )

    def actions(self, game: Game, token: Token) -> list[int]:
        """Every action that writes this token rightly."""
        copies = []
        for row, column in token.cells:
            entity = game.entities[row]
            if column in self.columns_of(entity):
                cell = row * self.width + self.columns_of(entity).index(column)
                spelled = token.text != entity.cells[column]
                copies.append(len(self.words) + cell * self.forms + spelled)
        return copies or [UNK if token.text == HIDDEN else self.words[token.text]]

    def token(self, game: Game, action: int) -> str:
        """What one action writes. A sentence's tag writes nothing."""
        if action < len(self.words):
            word = self.words.spell(action)
            return "" if word in TAGS and self.config.sentence_tags else word
        cell, spelled = divmod(action - len(self.words), self.forms)
        entity = game.entities[cell // self.width]
        value = entity.cells[self.columns_of(entity)[cell % self.width]]
        return SPELLED[value] if spelled else value

    def spell(self, game: Game, actions: list[int]) -> str:
        """The text that some actions write, tokenised as the corpus is."""
        tokens = (self.token(game, action) for action in actions)
        text = f" {' '.join(filter(None, tokens))} "
        for name in joined_names(game) if self.joins_names else []:
            text = text.replace(f" {name} ", f" {name.replace(' ', '_')} ")
        return text.strip()


def prepare(
    splits: Splits, config: TableConfig, kept: dict[str, Any] | None = None
) -> tuple[TableVocab, dict[str, list[Example]]]:
    """The vocabulary and the training and validation examples, from the cache if they are in it.

    kept: the saved vocabulary of a resumed run, which is used in place of a new one.
    """
    # HETD's histories come from the training tables alone, for the validation games too.
    remembered = splits["train"] if config.model == "hetd" else []

    def build() -> dict[str, Any]:
        log.info("preparing %s", splits.source)
        original = {split: summarised(splits[split]) for split in ("train", "valid")}
        games = {s: [with_derived(unjoin(g), config) for g in original[s]] for s in original}
        pairs = zip(original["train"], games["train"], strict=True)
        joins = sum(a.summary != b.summary for a, b in pairs) > len(games["train"]) / 2
        if config.copy_numbers:
            games = {
                s: [replace(g, summary=plain_numbers(g.summary)) for g in games[s]] for s in games
            }
        read = {s: [read_sentences(g, g.summary) for g in games[s]] for s in games}
        cues = Cues(games["train"], read["train"]) if config.cued_alignment else None
        texts = {
            s: [
                align(g, r, cues, config.spelled_copy)
                for g, r in zip(games[s], read[s], strict=True)
            ]
            for s in games
        }
        if config.sentence_tags:
            texts = {s: list(map(with_tags, games[s], texts[s])) for s in games}
        vocab = TableVocab.build(games["train"], texts["train"], joins, config)
        vocab = TableVocab.from_json(kept, config) if kept else vocab
        vocab.remember(remembered)
        examples = {s: pack(list(map(vocab.encode, games[s], texts[s]))) for s in games}
        return {"vocab": vocab.to_json(), "examples": examples}

    settings = "min_count derived_records hide_names spelled_copy cued_alignment copy_numbers"
    settings += " comparisons sentence_tags"
    inputs = [splits.fingerprint("train", "valid"), kept, *map(vars(config).get, settings.split())]
    inputs.append(bool(remembered))
    saved = cached(f"tables-{fingerprint(inputs, ['table_data'])}", build)
    examples = {s: unpack(packed, Example) for s, packed in saved["examples"].items()}
    vocab = TableVocab.from_json(saved["vocab"], config)
    vocab.remember(remembered)
    return vocab, examples


def summarised(games: list[Game]) -> list[Game]:
    """The games, checked to have the summaries that training and scoring need."""
    for game in games:
        if not game.summary:
            raise UserError(f"{game.place}: has no summary; add one, or remove the game")
    return games
