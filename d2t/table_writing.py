"""Writing summaries: beam search over the decoder's actions (Li et al., section 4.2).

B games   K beams   R rows   C columns   F forms of a copy   V words
"""

import math
from functools import lru_cache

import torch
from torch import Tensor
from tqdm import tqdm

from d2t.batching import chunks, collate
from d2t.files import UserError
from d2t.hardware import autocast, device_of
from d2t.search import beam_search, penalise_repeats
from d2t.table_data import HIDDEN, Example, with_derived
from d2t.table_decoder import Memory, State, Told
from d2t.table_games import Game
from d2t.table_model import TableModel
from d2t.vocab import PAD, START, UNK


def broken_rules(memory: Memory, told: Told, log_attention: Tensor) -> Tensor:
    """Extension: the cells that may not be copied now.  (B, K, R * C)

    Forbidding only repeats would turn them into lies: halfway through a sentence, the search
    would take the next best number. So the runner-up is never allowed, and the choice to start
    on a player a second time is what is blocked.
    """
    numeric = memory.numeric.unsqueeze(1)  # (B, 1, R, C)
    on_numbers = log_attention.masked_fill(~numeric.flatten(2), -math.inf)
    runner_up = numeric.flatten(2) & (on_numbers < on_numbers.amax(dim=-1, keepdim=True))

    said = told.cells & numeric  # (B, K, R, C)
    described = said.any(dim=-1, keepdim=True)
    described[:, :, :2] = False  # the teams are named throughout
    return runner_up | (said | (described & ~numeric)).flatten(2)


@torch.no_grad()
def search(model: TableModel, batch: Example) -> list[list[int]]:
    """The best actions found for each game of a batch."""
    config, vocab, decoder = model.config, model.vocab, model.decoder
    advance = decoder.stepper()
    bind = lru_cache(maxsize=1)(decoder.attention.bind)  # the memory changes as games finish
    unwritable = torch.tensor([PAD, UNK, START, vocab.words[HIDDEN]], device=batch.table.device)

    def step(memory: Memory, state: State, history: Tensor) -> tuple[Tensor, State]:
        remember = config.coverage or config.copy_rules
        told = decoder.recall(memory, history, slice(-1, None)) if remember else None
        d, state = advance(decoder.read(memory, history[..., -1], told), state)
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

        barred = (memory.copy_word == PAD).unsqueeze(1)  # "N/A", or 57 spelled out
        if config.copy_rules and told is not None:
            broken = broken_rules(memory, told, attended.log_attention)
            barred = barred | broken.repeat_interleave(vocab.forms, dim=-1)
        log_probs[..., len(vocab.words) :].masked_fill_(barred, -math.inf)
        return log_probs, state._replace(output=attended.output)

    # Beam search favours short texts, since every token costs probability. Unless the config
    # says otherwise, a summary must be as long as the training summaries are on average.
    usual = round(vocab.mean_length)
    return beam_search(
        step,
        *decoder.start(batch, model.encoder(batch)),
        width=config.beam,
        min_length=usual if config.min_length is None else config.min_length,
        max_length=config.max_length,
        no_repeat=config.no_repeat,
    )


def write(model: TableModel, games: list[Game], precision: str = "fp32") -> list[str]:
    """A summary of each game, tokenised as the training summaries are.

    bf16 is faster where the hardware has it, but rounds coarsely enough to tip close choices,
    and how it rounds depends on the batch.
    """
    vocab, device = model.vocab, device_of(model.eval())
    games = [with_derived(game, model.config) for game in games]
    for game in games:
        for entity in game.entities[:3]:  # the players all have the same columns
            if lacking := [c for c in vocab.columns_of(entity) if c not in entity.cells]:
                raise UserError(
                    f"{game.place}: {entity.name} lacks {', '.join(lacking[:5])}, which this "
                    "model was trained on; add each column, with null where it is unknown"
                )

    summaries: list[str] = []
    with tqdm(total=len(games), desc="writing", unit="game", leave=False, delay=2) as bar:
        for indices in chunks(range(len(games)), 256 if device.type == "cuda" else 32):
            some = [games[i] for i in indices]
            with autocast(device, precision):
                found = search(model, collate([vocab.encode(game) for game in some], device))
            summaries += map(vocab.spell, some, found)
            bar.update(len(some))
    return summaries
