"""The parts that turn the model into those it is compared with: Li et al., section 4.3.

    CC         `FlatEncoder`, and one attention over all records     (Wiseman et al. 2017)
    NCP        the same with a `ContentGate`, then a `Planner`       (Puduppully et al. 2019)
    NCP+TR     and a `Reconstructor`                                 (Wang 2019)
    NCP+HEnc   this paper's encoder, then a `Planner`                (Table 4)
    -RM        a `RowGate` in the GatedGAT's place                   (Table 3)

All of them write with the paper's decoder, and all but -RM with `FlatAttention` in it.

B games   R rows   C columns   N = R * C cells   P records in a plan   T steps   D width
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.attention import (
    MASK_VALUE,
    all_pairs,
    attend,
    masked_log_softmax,
    masked_mean,
    without_self,
)
from d2t.kernels import bilstm
from d2t.li_encoder import Encoded
from d2t.pointer import PointerNetwork
from d2t.presets import TableConfig
from d2t.table_data import Example, TableVocab
from d2t.table_extensions import DualAttention, RecordEmbedding, norm

LONGEST_PLAN = 80


def without_entities(encoded: Encoded, records: Tensor, present: Tensor) -> Encoded:
    """Give every row the same vector, the mean record, from which the decoder starts."""
    mean = masked_mean(records.flatten(1, 2), present.flatten(1))  # (B, D)
    return encoded._replace(records=records, entities=mean[:, None].expand_as(records[:, :, 0]))


class ContentGate(nn.Module):
    """NCP's content selection gate:  r_i * sigmoid(W [context_i; r_i])."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width, bias=False)
        self.gate = nn.Linear(2 * width, width)

    def forward(self, items: Tensor, mask: Tensor) -> Tensor:
        """items: (B, N, D).  mask: (B, N). An item's context is its attention over all others."""
        query = self.query(items)
        keys = items.to(query.dtype)
        context = attend(query, keys, keys, without_self(all_pairs(mask)))
        return items * torch.sigmoid(self.gate(torch.cat([context, items], dim=-1)))


class RowGate(ContentGate):
    """That gate over the rows, called as a GatedGAT is. It ignores who is joined to whom."""

    def forward(self, entities: Tensor, edges: Tensor) -> Tensor:
        return super().forward(entities, edges.any(dim=-1))


class FlatAttention(DualAttention):
    """One softmax over all the records, in place of eq. 11's two."""

    def normalise(self, rows: Tensor, cells: Tensor, present: Tensor) -> Tensor:
        scores = (rows.unsqueeze(-1) + cells).flatten(2)
        return masked_log_softmax(scores, present.flatten(2)).view_as(cells)


class FlatEncoder(nn.Module):
    """The table as a bag of records, with no rows and no columns."""

    def __init__(self, vocab: TableVocab, config: TableConfig) -> None:
        super().__init__()
        self.embed = RecordEmbedding(vocab, config)
        self.gate = ContentGate(config.width) if config.model != "cc" else None
        self.dropout, self.norm = nn.Dropout(config.dropout), norm(config)

    def forward(self, batch: Example) -> Encoded:
        records, present = self.dropout(self.embed(batch)), batch.present
        if self.gate is not None:
            records = self.gate(records.flatten(1, 2), present.flatten(1)).view_as(records)
        records = self.norm(records)
        return without_entities(Encoded(records, records, records, records), records, present)


class Planner(nn.Module):
    """NCP's two stages: point out what to say, in order; then let the decoder see only that.

    Departure: NCP's gold plans are the facts that an extractor reads from the reference. Ours
    are the cells that the reference copies, in the order of their first copy.
    """

    def __init__(self, config: TableConfig) -> None:
        super().__init__()
        self.pointer = PointerNetwork(config.width, config.width // 2)
        self.end = nn.Parameter(torch.randn(config.width))  # pointing at this closes the plan
        self.reader = nn.LSTM(config.width, config.width // 2, bidirectional=True, batch_first=True)
        self.norm = norm(config)

    def items(self, batch: Example, encoded: Encoded) -> tuple[Tensor, Tensor]:
        """The cells and then the end, (B, N + 1, D), and which of them exist."""
        cells = (encoded.records + encoded.entities.unsqueeze(2)).flatten(1, 2)
        end = self.end.to(cells.dtype).expand(len(cells), 1, -1)
        exists = F.pad(batch.present.flatten(1), (0, 1), value=True)
        return torch.cat([cells, end], dim=1), exists

    def teach(self, batch: Example, encoded: Encoded, when: Tensor) -> tuple[Tensor, Tensor]:
        """The gold plan, (B, P + 1), and -log p(it).

        when: (B, N), the step at which the reference first copies each cell, or infinity.
        """
        items, exists = self.items(batch, encoded)
        # The plan, then the end, then the rest: the order 0, 1, 2, ... that the pointer learns.
        order = F.pad(when, (0, 1), value=-MASK_VALUE).argsort(dim=1, stable=True)
        sizes = when.isfinite().sum(dim=1, keepdim=True)  # (B, 1)
        steps = int(sizes.max()) + 1
        games = torch.arange(len(items), device=items.device)[:, None]
        log_p = self.pointer(items[games, order], exists[games, order], steps)  # (B, P + 1, N + 1)
        wanted = torch.arange(steps, device=items.device) <= sizes
        return order[:, :steps], -log_p.diagonal(dim1=1, dim2=2)[wanted].sum() / len(items)

    def predict(self, batch: Example, encoded: Encoded, shortest: int) -> Tensor:
        """The plan that the pointer makes unaided, (B, P)."""
        items, exists = self.items(batch, encoded)
        steps = min(LONGEST_PLAN, items.shape[1])
        return self.pointer.predict(items, exists, steps, hold_last=shortest)

    def follow(self, batch: Example, encoded: Encoded, plan: Tensor) -> tuple[Example, Encoded]:
        """Run a BiLSTM along the plan, and put each state back in its cell's place.

        So an action means the same cell for every model. The other cells become padding.
        """
        items, _ = self.items(batch, encoded)
        going = (plan == items.shape[1] - 1).cumsum(dim=1) == 0  # (B, P), False from the end on
        games = torch.arange(len(items), device=items.device)[:, None].expand_as(plan)
        vectors = items[games, plan]  # (B, P, D)
        states = self.norm(vectors + bilstm(self.reader, vectors, going))
        places = games[going], plan[going]
        grid = states.new_zeros(items[:, :-1].shape).index_put(places, states[going])
        planned = going.new_zeros(grid.shape[:2]).index_put(places, going[going])
        planned = planned.view(encoded.records.shape[:3])
        encoded = without_entities(encoded, grid.view_as(encoded.records), planned)
        return replace(batch, column=batch.column * planned), encoded


class Reconstructor(nn.Module):
    """TR: whenever it copies, the decoder must also find the cell without seeing its value."""

    WEIGHT = 0.1

    def __init__(self, config: TableConfig) -> None:
        super().__init__()
        self.query = nn.Linear(config.width, config.width, bias=False)

    def forward(self, outputs: Tensor, blind: Tensor, planned: Tensor) -> Tensor:
        """outputs: (B, T, D).  blind: (B, R, C, D), embedded with no values.  -> (B, T, N)"""
        scores = self.query(outputs) @ blind.flatten(1, 2).mT
        return masked_log_softmax(scores, planned.flatten(1).unsqueeze(1))
