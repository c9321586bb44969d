"""Dual attention: Li et al., section 3.3, eq. 11 and 12. What the decoder looks at, and how.

B games   R rows   C columns   F forms of a copy   D width
Q queries for one game: its steps in training, its beams in search
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from d2t.attention import masked_log_softmax
from d2t.recurrent import times
from d2t.table_config import TableConfig
from d2t.vocab import PAD


class Memory(NamedTuple):
    """What the decoder can look at. A game's beams all share it."""

    records: Tensor  # (B, R * C, D)  r^f, flat so that one product scores them all
    entities: Tensor  # (B, R, D)      e^L
    column: Tensor  # (B, R, C)      PAD where there is no cell
    numeric: Tensor  # (B, R, C)
    copy_word: Tensor  # (B, R * C * F)
    chosen: Tensor  # (B, R, C)      the numbers to report; see `table_selection`
    style: Tensor  # (B, 1, D)      see `table_calendar`
    length: Tensor  # (B, 1)         that a summary must reach, and where its countdown starts


class Told(NamedTuple):
    """What a text has copied so far."""

    cells: Tensor  # (B, Q, R, C)  whether this cell has been copied
    row: Tensor  # (B, Q, R)     whether the latest copy was from this row

    def pending(self, memory: Memory) -> Tensor:
        """The chosen numbers that have not been copied yet.  (B, Q, R, C)"""
        return memory.chosen.unsqueeze(1) & ~self.cells


class Attended(NamedTuple):
    output: Tensor  # (B, Q, D)
    log_attention: Tensor  # (B, Q, R * C)  log alpha' of eq. 11


def joint_attention(rows: Tensor, cells: Tensor, present: Tensor) -> Tensor:
    """log alpha'_ij, (B, Q, R, C), from the scores of the rows, (B, Q, R), and of their cells.

    present: (B, 1, R, C), False where there is no cell. A row with no cells is padding.
    """
    # Eq. 11:  alpha'_ij = beta_i alpha_ij, with beta a softmax over the entities and alpha a
    # softmax within each row. In logs, the product is a sum.
    # Departure: the equation swaps the names alpha and beta that the text gives.
    log_beta = masked_log_softmax(rows, present.any(dim=-1))  # (B, Q, R)
    log_alpha = masked_log_softmax(cells, present)  # (B, Q, R, C)
    return log_beta.unsqueeze(-1) + log_alpha


class DualAttention(nn.Module):
    """Eq. 11 and 12: whom to speak of, then which of that entity's records."""

    def __init__(self, config: TableConfig) -> None:
        super().__init__()
        # Departure: the paper says only "similarity". The authors' code uses d^T W e and d^T W r.
        self.queries = nn.Linear(config.width, 2 * config.width, bias=False)
        self.output = nn.Linear(2 * config.width, config.width, bias=False)
        # Layer-normed vectors are sqrt(D) long, so their products need the usual scaling.
        self.scale = config.width**-0.5 if config.residual else 1.0
        self.one_softmax = config.model != "henc"
        self.coverage = nn.Linear(config.width, 4) if config.coverage else None
        self.pending = nn.Linear(config.width, 2) if config.selection else None

    def bind(self, memory: Memory) -> Callable[[Tensor, Told | None], Attended]:
        """Attention to one batch's memory: a function of the decoder's states d, (B, Q, D)."""
        # `times(M)` is x -> x @ M, made fast for loops.
        to_queries, to_output = times(self.queries.weight.T), times(self.output.weight.T)
        score_rows, score_cells = times(memory.entities.mT), times(memory.records.mT)
        mix_records = times(memory.records)
        present = (memory.column != PAD).unsqueeze(1)  # (B, 1, R, C)

        def attend(d: Tensor, told: Told | None) -> Attended:
            row_query, cell_query = (to_queries(d) * self.scale).chunk(2, dim=-1)
            rows = score_rows(row_query)  # (B, Q, R)
            cells = score_cells(cell_query).unflatten(-1, present.shape[2:])  # (B, Q, R, C)
            if self.coverage is not None and told is not None:
                # Extension: an LSTM forgets whom it has described, and repeats itself. So each
                # state says how much it wants, or shuns, the row it is on, rows that have been
                # named, rows whose numbers have been given, and cells already copied.
                current, named, described, copied = 3 * self.coverage(d).movedim(-1, 0)[..., None]
                rows = rows + current * told.row + named * told.cells.any(dim=-1)
                rows = rows + described * (told.cells & memory.numeric.unsqueeze(1)).any(dim=-1)
                cells = cells + copied.unsqueeze(-1) * told.cells
            if self.pending is not None and told is not None:
                # Extension: and how much it wants the numbers still to be reported, or their rows.
                to_row, to_cell = 3 * (1 + self.pending(d)).movedim(-1, 0)[..., None]
                pending = told.pending(memory)
                rows = rows + to_row * pending.any(dim=-1)
                cells = cells + to_cell.unsqueeze(-1) * pending

            if self.one_softmax:  # the baselines have one softmax, over all the records
                scores = (rows.unsqueeze(-1) + cells).flatten(2)
                log_attention = masked_log_softmax(scores, present.flatten(2))
            else:
                log_attention = joint_attention(rows, cells, present).flatten(2)  # (B, Q, R * C)

            # Eq. 12:  c = sum_ij alpha'_ij r_ij. The floor changes nothing (e^-80 is 1e-35), but
            # exp is ten times slower on the huge negative scores of masked cells.
            context = mix_records(log_attention.clamp(min=-80).exp())  # (B, Q, D)
            return Attended(torch.tanh(to_output(torch.cat([context, d], dim=-1))), log_attention)

        return attend
