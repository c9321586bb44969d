"""Writing summaries: beam search over the decoder's actions (Li et al., section 4.2).

B games   K beams   R rows   C columns   F forms of a copy   V words
"""

import logging
import math
from collections.abc import Set
from functools import lru_cache

import torch
from torch import Tensor

from d2t.batching import collate
from d2t.check_mentions import number_at
from d2t.files import UserError
from d2t.hardware import device_of, write_all
from d2t.search import beam_search, penalise_repeats
from d2t.table_attention import Memory, Told
from d2t.table_data import HIDDEN, Example, with_derived
from d2t.table_decoder import State
from d2t.table_games import Game
from d2t.table_mending import mend
from d2t.table_model import TableModel
from d2t.table_supported import JUDGING, RESULTS, plain_words
from d2t.table_template import template
from d2t.vocab import END, PAD, START, UNK

log = logging.getLogger(__name__)

SUPPORTED_SHARE = 0.65  # of a summary's length, without what its table cannot support


def broken_rules(memory: Memory, told: Told, log_attention: Tensor) -> Tensor:
    """Extension: the cells that may not be copied now.  (B, K, R * C)

    Forbidding only repeats would turn them into lies: halfway through a sentence, the search
    would take the next best number. So the runner-up is never allowed, and the choice to start
    on a player a second time is what is blocked.
    """
    numeric = memory.numeric.unsqueeze(1)  # (B, 1, R, C)
    best_number = log_attention.masked_fill(~numeric.flatten(2), -math.inf).amax(-1, keepdim=True)
    runner_up = log_attention < best_number  # a name too, or we would get "8 - of - Boston"

    said = told.cells & numeric  # (B, K, R, C)
    described = said.any(dim=-1, keepdim=True)
    described[:, :, :2] = False  # the teams are named throughout
    return runner_up | (said | (described & ~numeric)).flatten(2)


@torch.no_grad()
def search(model: TableModel, batch: Example, only: Set[str] = frozenset()) -> list[list[int]]:
    """The best actions found for each game of a batch. `only` limits the words it may generate."""
    config, vocab, decoder = model.config, model.vocab, model.decoder
    advance = decoder.stepper()
    bind = lru_cache(maxsize=1)(decoder.attention.bind)  # the memory changes as games finish
    banned = [PAD, UNK, START, vocab.words[HIDDEN]]
    if only:
        banned += [vocab.words[w] for w in vocab.words.tokens if not {*w.lower().split()} <= only]
    if config.copy_numbers:  # Extension: a number that is not read from the table is a guess.
        banned += [vocab.words[w] for w in vocab.words.tokens if number_at([w], 0) is not None]
    unwritable = torch.tensor(banned, device=batch.table.device)

    def step(memory: Memory, state: State, history: Tensor) -> tuple[Tensor, State]:
        remember = decoder.remembers or config.copy_rules
        told = decoder.recall(memory, history, slice(-1, None)) if remember else None
        left = (memory.length + 1 - history.shape[-1]).expand(history.shape[:2])
        d, state = advance(decoder.read(memory, history[..., -1], told, left), state)
        attended = bind(memory)(d, told)
        # Departure: the authors' code adds up the probabilities of all the ways to write one
        # word. We search over actions, so that every copied token has one known source.
        log_probs = decoder.log_probs(attended).index_fill_(-1, unwritable, -math.inf)

        if config.phrase_cost:
            # Extension: the likeliest way to describe a player is the same for every player, so
            # plain search writes one sentence eight times. Here a pair of words costs a little
            # for each earlier use. Copies all look alike, so "7 boards" repeats "9 boards".
            phrasing = history.masked_fill(history >= len(vocab.words), UNK)
            penalise_repeats(log_probs, phrasing, 2, config.phrase_cost)

        unfinished = left > 0
        if config.copy_rules and vocab.words["."] != UNK:  # some training texts stop mid-sentence
            unfinished = unfinished | (history[..., -1] != vocab.words["."])
        log_probs[..., END].masked_fill_(unfinished, -math.inf)
        barred = (memory.copy_word == PAD).unsqueeze(1)  # "N/A", or 57 spelled out
        if config.copy_rules and told is not None:
            broken = broken_rules(memory, told, attended.log_attention)
            barred = barred | broken.repeat_interleave(vocab.forms, dim=-1)
        log_probs[..., len(vocab.words) :].masked_fill_(barred, -math.inf)
        return log_probs, state._replace(output=attended.output)

    memory, state, _ = model.start(batch, model.encoder(batch), taught=False)
    if only and config.min_length is None:
        memory = memory._replace(length=(SUPPORTED_SHARE * memory.length).long())
    return beam_search(
        step,
        memory,
        state,
        width=config.beam,
        max_length=config.max_length,
        no_repeat=config.no_repeat,
    )


def readable(model: TableModel, games: list[Game]) -> list[Game]:
    """The games as the model reads them, checked to have the columns that it was trained on."""
    games = [with_derived(game, model.config) for game in games]
    for game in games:
        for entity in game.entities[:3]:  # the players all have the same columns
            if lacking := [c for c in model.vocab.columns_of(entity) if c not in entity.cells]:
                raise UserError(
                    f"{game.place}: {entity.name} lacks {', '.join(lacking[:5])}, which this "
                    "model was trained on; add each column, with null where it is unknown"
                )
    return games


def write(
    model: TableModel | None,
    games: list[Game],
    precision: str = "fp32",
    only: Set[str] = frozenset(),
) -> list[str]:
    """A summary of each game, tokenised as the training summaries are. No model is TEMP."""
    if model is None:
        return list(map(template, games))
    if model.config.model == "separate":
        raise UserError("this run learned only to rank; to write, train another --model")

    def write_batch(model: TableModel, games: list[Game]) -> list[str]:
        batch = collate([model.vocab.encode(game) for game in games], device_of(model))
        return list(map(model.vocab.spell, games, search(model, batch, only)))

    sizes = [len(game.entities) for game in games]
    return write_all(model, readable(model, games), sizes, write_batch, precision)


def write_supported(
    model: TableModel | None, games: list[Game], precision: str = "fp32"
) -> list[str]:
    """The same, but saying only what each box score supports: see `table_mending`."""
    allowed = (RESULTS | JUDGING).union(*map(plain_words, games))
    mended = list(map(mend, games, write(model, games, precision, allowed)))
    if bare := sum(not result.confirmed for result in mended):
        log.warning("in %d of these, nothing said of a player was confirmed; try --raw", bare)
    return [result.text for result in mended]
