"""Extension: the search for a supported summary, with the fact checker as its guard.

Each sentence is checked as soon as it ends. One that fails is taken back: the decoder returns to
the state that it had before, and writes another. The rules below keep most sentences from failing.

B games   K beams   R rows   C columns   L layers of the LSTM   D width
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from d2t.li_decoder import State
from d2t.search import Rule
from d2t.table_alignment import SUPPORTED
from d2t.table_extensions import Memory
from d2t.table_games import Game
from d2t.table_model import TableModel
from d2t.table_supported import judged
from d2t.vocab import END, PAD, START

TRIES = 2  # times that one sentence may be taken back; if it still fails, it is retold plainly
LONGEST = 60  # tokens in a sentence


@dataclass
class Rewindable(State):
    """The decoder's state, and what it takes to begin the present sentence again."""

    first_hidden: Tensor  # (B, K, L, D)  the LSTM's h and c before that sentence
    first_cell: Tensor
    first_output: Tensor  # (B, K, D)  and the last output
    barred: Tensor  # (B, K, TRIES)  an action to do without, from each try that has failed
    game: Tensor  # (B, K)  which game this is, since finished ones leave the batch


@dataclass
class Guard:
    """The decoder's step, with the fact checker to take back each sentence that fails."""

    model: TableModel
    games: list[Game]
    shown: list[Game]  # only the rows that the decoder is shown, by which its copies are numbered
    known: Collection[int]  # see `judged`

    @property
    def in_order(self) -> bool:
        """Whether the players are told one by one, as they are unless a length is asked for."""
        return self.model.config.selection and self.model.config.min_length is None

    def rules(self) -> list[Rule]:
        return [stop_rambling(self.model), *[player_by_player(self.model)] * self.in_order]

    def start(self, state: State) -> Rewindable:
        game = torch.arange(len(self.games), device=state.output.device).unsqueeze(1)
        first = (part.clone() for part in (state.hidden, state.cell, state.output))
        return Rewindable(*(*state, *first, game.new_zeros(len(game), 1, TRIES), game))

    def fault(self, game: int, actions: list[int]) -> int | None:
        """An action that the last of two sentences should do without, or None if it may stay.

        That is the longest token of the first claim that failed, such as the "bench" of "off the
        bench". Barring just its last token would only swap one lie for another.
        """
        tokens = [self.model.vocab.token(self.shown[game], action) for action in actions]
        lines = judged(self.games[game], tokens, self.known)
        if not lines or lines[-1].tag == SUPPORTED:
            return None
        for span in (*lines[-1].doubtful, lines[-1].span):
            places = [i for i in range(len(actions))[span] if tokens[i] not in ("", ".")]
            words = [i for i in places if actions[i] < self.model.decoder.words]
            if places:
                return actions[max(words or places, key=lambda i: len(tokens[i]))]
        return None

    def step(self, memory: Memory, state: Rewindable, history: Tensor) -> tuple[Tensor, Rewindable]:
        """As `Decoder.predict`, but it first rewinds each text whose last sentence has failed.

        The history is changed in place. What is left of it moves to the end, with PAD in front.
        """
        stop, (hidden, cell, output, _, *first, barred, game) = self.model.vocab.words["."], state
        for b, k in (history[..., -1] == stop).nonzero().tolist():
            actions, tries = history[b, k].tolist(), int(barred[b, k].count_nonzero())
            starts = [i + 1 for i, action in enumerate(actions[:-1]) if action in (START, stop)]
            recent = actions[starts[-2:][0] :]  # "he" needs the sentence before
            fault = self.fault(int(game[b, k]), recent) if tries < TRIES else None
            parts = zip((hidden, cell, output), first, strict=True)
            if fault is None:  # The next sentence begins from here.
                for now, before in parts:
                    before[b, k] = now[b, k]
                barred[b, k] = PAD
            else:
                for now, before in parts:
                    now[b, k] = before[b, k]
                barred[b, k, tries] = fault
                history[b, k] = F.pad(history[b, k, : starts[-1]], (len(actions) - starts[-1], 0))
        if self.in_order:
            # The players are told in the order of their rows, so those after the next are hidden.
            rows = torch.arange(memory.present.shape[1], device=history.device)
            visible = rows <= next_player(self.model, memory, history).amax(dim=1, keepdim=True)
            memory = replace(memory, present=memory.present & visible.unsqueeze(-1))
        log_probs, new = self.model.decoder.predict(memory, state, history)
        log_probs.scatter_(-1, barred, -math.inf)
        return log_probs, Rewindable(*(*new, *first, barred, game))


def next_player(model: TableModel, memory: Memory, history: Tensor) -> Tensor:
    """The first player's row that has chosen numbers, of which none is told; or else R.  (B, K)"""
    chosen = memory.chosen.unsqueeze(1)  # (B, 1, R, C)
    untold = chosen.any(dim=-1) & ~(model.copied(memory, history) & chosen).any(dim=-1)
    return 2 + F.pad(untold[..., 2:], (0, 1), value=True).max(dim=-1).indices


def player_by_player(model: TableModel) -> Rule:
    """The rule that opens each sentence after the first with the next player, or with "He".

    When all are told the text ends, since more could only be padding.
    """
    stop, tag, he = (model.vocab.words[word] for word in (".", SUPPORTED, "He"))

    def rule(log_probs: Tensor, history: Tensor, memory: Memory, state: Rewindable) -> None:
        log_probs[..., END] = -math.inf
        last, (rows, columns) = history[..., -1], memory.present.shape[1:]
        between = (last == stop) | ((last == tag) & (history == stop).any(dim=-1))
        if not between.any():
            return
        following = next_player(model, memory, history).tolist()
        for b, k in between.nonzero().tolist():
            row = following[b][k]
            if row == rows or history[b, k].count_nonzero() > memory.length[b]:
                action = END
            elif last[b, k] == stop:
                action = tag
            elif log_probs[b, k].argmax() == he and not state.barred[b, k].any():
                action = he
            else:  # Of his cells that are no numbers, it attends most to the name it would use.
                attention = state.log_attention[b, k].view(rows, columns)[row]
                column = int(attention.masked_fill(memory.numeric[b, row], -math.inf).argmax())
                action = model.decoder.words + (row * columns + column) * model.vocab.forms
            log_probs[b, k] = -math.inf
            log_probs[b, k, action] = 0

    return rule


def stop_rambling(model: TableModel) -> Rule:
    """The rule that ends a sentence which has lost its way, so that the guard can take it back."""
    stop = model.vocab.words["."]

    def rule(log_probs: Tensor, history: Tensor, *_: Any) -> None:
        recent = history[..., -LONGEST:]
        rambles = ~((recent == stop) | (recent == START)).any(dim=-1)  # (B, K)
        log_probs.masked_fill_(rambles.unsqueeze(-1), -math.inf)
        log_probs[..., stop].masked_fill_(rambles, 0)

    return rule
