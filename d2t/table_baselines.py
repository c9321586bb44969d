"""The parts that turn the model into those it is compared with: Li et al., section 4.3.

    CC         `FlatEncoder`, and one attention over all records     (Wiseman et al. 2017)
    NCP        the same with a `ContentGate`, then a `Planner`       (Puduppully et al. 2019)
    NCP+TR     and a `Reconstructor`                                 (Wang 2019)
    NCP+HEnc   this paper's encoder, then a `Planner`                (Table 4)

All of them write with the decoder of `table_decoder`. TEMP is in `table_template`.

B games   R rows   C columns   N = R * C cells   P records in a plan   T steps   D width
"""

import torch
from torch import Tensor, nn

from d2t.attention import MASK_VALUE, masked_log_softmax, masked_mean
from d2t.pointer import PointerNetwork
from d2t.recurrent import both_ways
from d2t.table_config import TableConfig
from d2t.table_data import Example, TableVocab
from d2t.table_encoder import ContentGate, Encoded, RecordEmbedding, among, norm
from d2t.vocab import PAD

LONGEST_PLAN = 80


def without_entities(encoded: Encoded, records: Tensor, present: Tensor) -> Encoded:
    """Give every row the same vector, the mean record, from which the decoder starts."""
    mean = masked_mean(records.flatten(1, 2), present.flatten(1))  # (B, D)
    return encoded._replace(records=records, entities=mean[:, None].expand_as(records[:, :, 0]))


class FlatEncoder(nn.Module):
    """The table as a bag of records, with no rows and no columns."""

    def __init__(self, vocab: TableVocab, config: TableConfig) -> None:
        super().__init__()
        self.embed = RecordEmbedding(vocab, config)
        self.gate = ContentGate(config.width) if config.model != "cc" else None
        self.dropout, self.norm = nn.Dropout(config.dropout), norm(config)

    def forward(self, batch: Example) -> Encoded:
        records, present = self.dropout(self.embed(batch)), batch.column != PAD
        if self.gate is not None:
            records = self.gate(records.flatten(1, 2), among(present.flatten(1))).view_as(records)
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
        exists = nn.functional.pad(batch.column.flatten(1) != PAD, (0, 1), value=True)
        return torch.cat([cells, end], dim=1), exists

    def teach(self, items: Tensor, exists: Tensor, when: Tensor) -> tuple[Tensor, Tensor]:
        """The gold plan, (B, P + 1), and -log p(it).

        when: (B, N), the step at which the reference first copies each cell, or infinity.
        """
        # The plan, then the end, then the rest: the order 0, 1, 2, ... that the pointer is taught.
        order = nn.functional.pad(when, (0, 1), value=-MASK_VALUE).argsort(dim=1, stable=True)
        sizes = when.isfinite().sum(dim=1, keepdim=True)  # (B, 1)
        steps, games = int(sizes.max()) + 1, torch.arange(len(items), device=items.device)[:, None]
        log_p = self.pointer(items[games, order], exists[games, order], steps)  # (B, P + 1, N + 1)
        wanted = torch.arange(steps, device=items.device) <= sizes
        return order[:, :steps], -log_p.diagonal(dim1=1, dim2=2)[wanted].sum() / len(items)

    def predict(self, items: Tensor, exists: Tensor, shortest: int) -> Tensor:
        steps = min(LONGEST_PLAN, items.shape[1])
        return self.pointer.predict(items, exists, steps, hold_last=shortest)

    def read(self, encoded: Encoded, items: Tensor, plan: Tensor) -> tuple[Encoded, Tensor]:
        """Run a BiLSTM along the plan, and put each state back in its cell's place.

        So an action means the same cell for every model. Also returns which cells are planned.
        """
        going = (plan == items.shape[1] - 1).cumsum(dim=1) == 0  # (B, P), False from the end on
        games = torch.arange(len(items), device=items.device)[:, None].expand_as(plan)
        vectors = items[games, plan]  # (B, P, D)
        states = self.norm(vectors + both_ways(self.reader, vectors, going))
        places = games[going], plan[going]
        grid = states.new_zeros(items[:, :-1].shape).index_put(places, states[going])
        planned = going.new_zeros(grid.shape[:2]).index_put(places, going[going])
        planned = planned.view(encoded.records.shape[:3])
        return without_entities(encoded, grid.view_as(encoded.records), planned), planned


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
