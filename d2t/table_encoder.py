"""The hierarchical encoder: Li et al., sections 3.1 and 3.2, the left of Figure 2.

    records -> columns -> rows -> fusion gate -> entities -> reasoning over the entity graph

B games   R rows (entities)   C columns   D width
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.attention import AdditiveScore, attend, masked_mean, masked_softmax, weighted_sum
from d2t.gat import GatedGAT
from d2t.table_config import TableConfig
from d2t.table_data import TEAMS, Example, TableVocab
from d2t.vocab import PAD

RANKS = 32  # with an embedding each; all lower ones share the last


class Encoded(NamedTuple):
    by_column: Tensor  # (B, R, C, D)  r^col, which Number Ranking reads
    by_row: Tensor  # (B, R, C, D)  r^row, which Importance Ranking reads
    records: Tensor  # (B, R, C, D)  r^f
    entities: Tensor  # (B, R, D)     e^L


def norm(config: TableConfig) -> nn.Module:
    """Extension: layer norm keeps each stage's scale steady, which lets AdamW take long steps."""
    return nn.LayerNorm(config.width) if config.residual else nn.Identity()


def column_ranks(batch: Example) -> Tensor:
    """How many cells of the same table and column are larger; 0 is the best.  (B, R, C)"""
    rivals = batch.table.unsqueeze(2) == batch.table.unsqueeze(1)  # (B, R, R')
    larger = batch.number.unsqueeze(1) > batch.number.unsqueeze(2)  # (B, R, R', C)
    return (larger & rivals.unsqueeze(-1) & batch.numeric.unsqueeze(1)).sum(dim=2)


def given_ranks(batch: Example) -> Tensor:
    """+NE and +IE: a number's rank in its column, and that rank's rank in its row.  (B, R, C, 2)

    They count from 1, and are 0 for a cell that is no number.
    """
    in_column = column_ranks(batch)
    in_row = ((in_column.unsqueeze(2) < in_column.unsqueeze(3)) & batch.numeric.unsqueeze(2)).sum(3)
    ranks = torch.stack([in_column, in_row], dim=-1) + 1
    return ranks.clamp(max=RANKS - 1) * batch.numeric.unsqueeze(-1)


class RecordEmbedding(nn.Module):
    """r^emb = ReLU(W^e [entity; type; value; feature] + b^e), from section 3.1."""

    def __init__(self, vocab: TableVocab, config: TableConfig) -> None:
        super().__init__()
        self.entity = nn.Embedding(len(vocab.entities), config.feature_width)
        self.column = nn.Embedding(len(vocab.columns), config.feature_width)
        self.value = nn.Embedding(len(vocab.values), config.width)
        self.feature = nn.Embedding(4, config.feature_width)
        # Table 3's +NE and +IE hand the encoder the ranks that NR and IR make it work out.
        given = ("none", "ne", "ne-ie").index(config.rank_embeddings)
        self.ranks = nn.ModuleList(nn.Embedding(RANKS, config.feature_width) for _ in range(given))
        parts = config.width + (3 + given) * config.feature_width
        self.project = nn.Linear(parts, config.width)  # W^e
        self.size = nn.Embedding(len(vocab.columns), config.width) if config.number_size else None
        if config.residual:  # values are many and each is rare: start them quiet
            nn.init.normal_(self.value.weight, std=0.3)

    def forward(self, batch: Example) -> Tensor:
        """Returns (B, R, C, D)."""
        value = self.value(batch.value)  # (B, R, C, D)
        if self.size is not None:
            # Extension: to an embedding table, 30 and 31 are unrelated words. Each column also
            # gets a direction, along which a number moves in proportion to its size.
            value = value + batch.size.unsqueeze(-1) * self.size(batch.column)
        entity, feature = (
            row.unsqueeze(2).expand(-1, -1, value.shape[2], -1)  # the same along the row
            for row in (self.entity(batch.entity), self.feature(batch.feature))
        )
        parts = [entity, self.column(batch.column), value, feature]
        if self.ranks:
            ranks = given_ranks(batch)
            parts += [embed(ranks[..., i]) for i, embed in enumerate(self.ranks)]
        return F.relu(self.project(torch.cat(parts, dim=-1)))


class RecordAttention(nn.Module):
    """Eq. 1 to 3: each record in the context of the others in its column, or in its row."""

    def __init__(self, config: TableConfig) -> None:
        super().__init__()
        self.score = AdditiveScore(config.width, config.width, config.score_width)  # W_1, W_2
        self.combine = nn.Linear(2 * config.width, config.width, bias=False)  # W_3
        self.residual, self.norm = config.residual, norm(config)

    def forward(self, records: Tensor, together: Tensor) -> Tensor:
        """records: (..., N, D), one line.  together: (..., N, N), who may see whom."""
        # Eq. 1:  alpha_ii' = softmax_i' W_2 tanh(W_1 [r_i; r_i']), over the other records.
        # Departure: the authors' code scores with a bilinear form. We follow the paper.
        itself = torch.eye(records.shape[-2], dtype=torch.bool, device=records.device)
        alpha = masked_softmax(self.score(records, records), together & ~itself)  # (..., N, N)

        # Eq. 2:  r~_i = sum_i' alpha_ii' r_i'.
        context = alpha @ records  # (..., N, D)

        # Eq. 3:  r_i <- W_3 [r~_i; r_i].
        combined = self.combine(torch.cat([context, records], dim=-1))  # (..., N, D)
        # Extension: added to the record, so that its own value survives two such layers.
        return self.norm(records + F.relu(combined)) if self.residual else combined


class FusionGate(nn.Module):
    """Eq. 4: for each record, weigh its column view against its row view."""

    def __init__(self, config: TableConfig) -> None:
        super().__init__()
        self.general = nn.Linear(2 * config.width, config.width)
        self.score = AdditiveScore(config.width, config.width, config.score_width)  # W^f

    def forward(self, by_column: Tensor, by_row: Tensor) -> Tensor:
        """Both (..., D). Returns r^f, (..., D)."""
        views = torch.stack([by_column, by_row], dim=-2)  # (..., 2, D)
        general = torch.tanh(self.general(views.flatten(-2)))  # r^gen, (..., D)

        # Eq. 4:  s^col, s^row = softmax W_2 tanh(W_1 [r^gen; r^col or r^row]).
        s = self.score(general.unsqueeze(-2), views).squeeze(-2).softmax(dim=-1)  # (..., 2)

        # r^f = s^col r^col + s^row r^row, where s^col = 1 - s^row.
        return torch.lerp(by_column, by_row, s[..., 1:].to(by_row.dtype))


class EntityInit(nn.Module):
    """Eq. 5 and 6: one vector for an entity, from the records that say most about it."""

    def __init__(self, config: TableConfig) -> None:
        super().__init__()
        self.score = AdditiveScore(config.width, config.width, config.score_width)  # W^r

    def forward(self, records: Tensor, present: Tensor) -> Tensor:
        """records: (B, R, C, D).  present: (B, R, C).  Returns e^0, (B, R, D)."""
        general = masked_mean(records, present)  # e^gen, (B, R, D)

        # Eq. 5:  alpha_ij = softmax_j W_2 tanh(W_1 [e^gen_i; r^f_ij]).
        alpha = masked_softmax(self.score(general.unsqueeze(2), records).squeeze(2), present)

        # Eq. 6:  e^0_i = sum_j alpha_ij r^f_ij.
        return weighted_sum(alpha, records)


def entity_graph(batch: Example) -> Tensor:
    """Figure 1c: team-mates are joined, each player to his team, and the teams.  (B, R, R)"""
    home, is_team, real = batch.feature % 2, batch.table == TEAMS, batch.table != PAD
    same_side = home.unsqueeze(2) == home.unsqueeze(1)
    return (same_side | both(is_team)) & among(real)


def both(flags: Tensor) -> Tensor:
    """[i, j] = flags[i] and flags[j].  (..., N) -> (..., N, N)"""
    return flags.unsqueeze(-1) & flags.unsqueeze(-2)


def among(flags: Tensor) -> Tensor:
    """The same, for i other than j."""
    return both(flags) & ~torch.eye(flags.shape[-1], dtype=torch.bool, device=flags.device)


class ContentGate(nn.Module):
    """NCP's content selection gate (Puduppully et al. 2019):  r_i * sigmoid(W [context_i; r_i]).

    NCP applies it to all records. Table 3's -RM applies it to the rows, in the GatedGAT's place.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width, bias=False)
        self.gate = nn.Linear(2 * width, width)

    def forward(self, items: Tensor, others: Tensor) -> Tensor:
        """items: (B, N, D).  others: (B, N, N), who may see whom."""
        query = self.query(items)
        context = attend(query, items.to(query.dtype), items.to(query.dtype), others)
        return items * torch.sigmoid(self.gate(torch.cat([context, items], dim=-1)))


class Encoder(nn.Module):
    def __init__(self, vocab: TableVocab, config: TableConfig) -> None:
        super().__init__()
        self.embed = RecordEmbedding(vocab, config)
        self.columns = RecordAttention(config)
        self.rows = RecordAttention(config)
        self.fuse = FusionGate(config)
        self.entity_init = EntityInit(config)
        self.reasoning = nn.ModuleList(
            [GatedGAT(config.width, config.heads, config.dropout) for _ in range(config.gat_layers)]
            if config.reasoning == "gat"
            else [ContentGate(config.width)]
        )
        self.config = config
        self.dropout, self.norm = nn.Dropout(config.dropout), norm(config)

    def forward(self, batch: Example) -> Encoded:
        # Departure: the authors' code attends to padding. Here it is masked throughout, so a
        # game's encoding does not depend on its batch-mates.
        present = batch.column != PAD  # (B, R, C)
        records = self.dropout(self.embed(batch))  # (B, R, C, D)

        # Down each column, within one table: 29 points is many or few beside the team-mates'.
        same_table = batch.table.unsqueeze(2) == batch.table.unsqueeze(1)  # (B, R, R)
        columns = records.transpose(1, 2).contiguous()  # (B, C, R, D)
        by_column = self.columns(columns, same_table.unsqueeze(1)).transpose(1, 2).contiguous()

        # Then along each row. In series, because which record matters most in a row depends on
        # how each compares in its column. Table 3's -Series does without that.
        by_row = self.rows(records if self.config.parallel else by_column, both(present))

        fused = self.fuse(by_column, by_row)  # (B, R, C, D)
        entities = self.entity_init(fused, present)  # (B, R, D)
        edges = entity_graph(batch) if self.config.reasoning == "gat" else among(batch.table != PAD)
        for layer in self.reasoning:
            entities = layer(entities, edges)
        return Encoded(by_column, by_row, fused, self.norm(entities))
