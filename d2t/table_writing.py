"""Writing summaries of games: the decoder's own text, or only what the box score supports.

For the second, the model is asked for supported sentences (see `table_alignment`), and the fact
checker is the last guard (see `table_guard`).
"""

import logging
import math
from collections.abc import Collection
from dataclasses import replace
from itertools import chain, compress
from typing import NamedTuple

import torch
from torch import Tensor

from d2t.batching import collate, select
from d2t.check_mentions import SPELLED, find_mentions, number_at
from d2t.devices import device_of, write_all
from d2t.files import UserError
from d2t.kernels import fast_loop
from d2t.li_decoder import State
from d2t.search import Rule, beam_search
from d2t.table_alignment import FALSE, TAGS, Cell
from d2t.table_data import HIDDEN, Example, with_derived
from d2t.table_extensions import Memory
from d2t.table_games import Game
from d2t.table_guard import Guard
from d2t.table_model import TableModel
from d2t.table_supported import supported_part
from d2t.table_templates import newsworthy, template, winner_first
from d2t.vocab import PAD, START

log = logging.getLogger(__name__)

SUPPORTED_SHARE = 0.8  # of a summary's length, without what its table cannot support
RESULT = ("TEAM-PTS", "TEAM-WINS", "TEAM-LOSSES")  # the numbers of an opening sentence
# These are at home in supported sentences, but claim what the checker does not read: a player's age
# or position, that something has happened before, or an opinion. They are model-labelled too.
UNCHECKED_WORDS = frozenset(
    """again all-star another best biggest center continued former forward guard latter near nearly
    once only overtime perfect rookie second-year sixth sophomore star usual veteran yet defeat
    backcourt dominant efficient effort efforts good great impressive key performance solid stellar
    strong""".split()
)


def forbid_words(model: TableModel, only: Collection[str] = ()) -> Rule:
    """The rule that keeps the search from generating some words, or any but `only`."""
    vocab = model.vocab
    words = [HIDDEN, FALSE, *(word for word in vocab.words.tokens if only and word not in only)]
    if vocab.config.copy_numbers:  # Extension: a number that is not read from the table is a guess.
        words += [word for word in vocab.words.tokens if number_at([word], 0) is not None]
    banned = torch.tensor([vocab.words[word] for word in words], device=device_of(model))
    return lambda log_probs, *_: log_probs.index_fill_(-1, banned, -math.inf)


def search(model: TableModel, batch: Example) -> list[list[int]]:
    """The best actions found for each game of a batch."""
    return model.generate(batch, [forbid_words(model)])


def readable(model: TableModel, games: list[Game]) -> list[Game]:
    """The games as the model reads them, checked to have the columns that it was trained on."""
    if model.config.model == "separate":
        raise UserError("this run learned only to rank; to write, train another --model")
    games = [with_derived(game, model.config) for game in games]
    for game in games:
        for entity in game.entities[:3]:  # the players all have the same columns
            if lacking := [c for c in model.vocab.columns_of(entity) if c not in entity.cells]:
                raise UserError(
                    f"{game.place}: {entity.name} lacks {', '.join(lacking[:5])}, which this "
                    "model was trained on; add each column, with null where it is unknown"
                )
    return games


def write(model: TableModel | None, games: list[Game], precision: str = "fp32") -> list[str]:
    """A summary of each game, tokenised as the training summaries are. No model is TEMP."""
    if model is None:
        return list(map(template, games))

    def write_batch(model: TableModel, games: list[Game]) -> list[str]:
        batch = collate([model.vocab.encode(game) for game in games], device_of(model))
        return list(map(model.vocab.spell, games, search(model, batch)))

    sizes = [len(game.entities) for game in games]
    return write_all(model, readable(model, games), sizes, write_batch, precision)


class Draft(NamedTuple):
    """One game, before its summary is written."""

    shown: Game  # the rows that the decoder is shown, in the order that they are to be told
    needed: list[Cell]  # the numbers that are stated plainly if the model does not tell them
    memory: Memory
    state: State


def share_out(model: TableModel, game: Game, chosen: Tensor) -> list[Cell]:
    """Decide which numbers the decoder is asked for, by changing `chosen`, (R, C), in place.

    It gets the players' numbers, with the newsworthy ones added. It does not get the teams'
    statistics: few training sentences about those are supported, so it garbles most that it tries.
    Returns the cells that the summary needs in any case.
    """
    needed = newsworthy(game)
    if not model.config.selection:
        return needed
    picked = chosen.tolist()
    for row, entity in enumerate(game.entities):
        for place, column in enumerate(model.vocab.columns_of(entity)):
            if row > 1 and (row, column) in needed:
                chosen[row, place] = True
            elif picked[row][place] and column not in RESULT:
                chosen[row, place] = row > 1
                needed.append((row, column))
    return needed


@torch.no_grad()
def begin(model: TableModel, games: list[Game]) -> list[Draft]:
    """Encode some games. Each decoder is shown just the players who have something to report."""
    batch = collate([model.vocab.encode(game) for game in games], device_of(model))
    memories, states = model.start(batch, model.encoder(batch))
    drafts = []
    for i, game in enumerate(games):
        memory, state = select(memories, i), select(states, i)
        needed = share_out(model, game, memory.chosen)
        wanted = list(compress(game.players, memory.chosen[2:].any(dim=-1).tolist()))
        wanted.sort(key=lambda p: (p.home != winner_first(game)[0].home, -(p.number("PTS") or 0)))
        rows = [0, 1, *map(game.entities.index, wanted or game.players)]
        if model.config.min_length is None:
            memory.length = (SUPPORTED_SHARE * memory.length).long()
        shown = replace(game, entities=[game.entities[row] for row in rows])
        memory = memory.with_rows(batch.table.new_tensor(rows))
        drafts.append(Draft(shown, needed, memory, state))
    return drafts


def ask_for_support(model: TableModel, games: list[Game], precision: str, beam: int) -> list[str]:
    """Have a model that was trained with tags write supported sentences alone."""
    games, vocab = readable(model, games), model.vocab
    only = {word for word in vocab.supported_words if not {word, word.lower()} & UNCHECKED_WORDS}
    # Besides the words that it may generate, the model must be able to read those that it copies.
    needed = only.union(TAGS, [HIDDEN], vocab.values.tokens, SPELLED.values())
    model = model.with_words([word for word in vocab.words.tokens if word in needed])
    # With no room spent on schedules there is room for more facts. And with fewer words to choose
    # from, a high price on repeating them would force odd ones.
    threshold, phrase_cost = 0.85 * model.config.threshold, model.config.phrase_cost / 2
    model.config = replace(
        model.config, threshold=threshold, phrase_cost=phrase_cost, length_scale=1.0
    )
    rules, known = [*model.rules(), forbid_words(model, only)], set(vocab.supported_phrases)

    def write_batch(model: TableModel, games: list[Game]) -> list[str]:
        pieces = (begin(model, games[start : start + 8]) for start in range(0, len(games), 8))
        drafts = list(chain.from_iterable(pieces))
        guard = Guard(model, games, [draft.shown for draft in drafts], known)
        memory = collate([draft.memory for draft in drafts], device_of(model))
        state = guard.start(collate([draft.state for draft in drafts], device_of(model)))
        limits = {"beams": beam, "max_length": model.config.max_length}
        with fast_loop(large=128):
            found = beam_search(guard.step, memory, state, rules=rules + guard.rules(), **limits)
        texts = []
        for game, draft, actions in zip(games, drafts, found, strict=True):
            text = model.vocab.spell(draft.shown, [a for a in actions if a not in (PAD, START)])
            texts.append(supported_part(game, text, known, draft.needed))
        return texts

    sizes = [len(game.entities) for game in games]
    return write_all(model, games, sizes, write_batch, precision, batch_size=128)


def names_a_player(game: Game, text: str) -> bool:
    return any(mention.rows[0] > 1 for mention in find_mentions(game, text.split()))


def write_supported(
    model: TableModel | None, games: list[Game], precision: str = "fp32", beam: int = 1
) -> list[str]:
    """The same as `write`, but saying only what each box score supports. Greedy by default."""
    texts = [""] * len(games)
    if model is not None and model.vocab.supported_words:
        texts = ask_for_support(model, games, precision, beam)
    # Without tags, or with too few supported sentences to learn from, the raw text is cut down.
    empty = [i for i, game in enumerate(games) if not names_a_player(game, texts[i])]
    for i, raw in zip(empty, write(model, [games[i] for i in empty], precision), strict=True):
        texts[i] = supported_part(games[i], raw, needed=newsworthy(games[i]))
        if not names_a_player(games[i], texts[i]):
            log.warning("%s: nothing said of a player was confirmed; try --raw", games[i].place)
    return texts
