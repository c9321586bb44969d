"""The hierarchical encoder: Li et al., sections 3.1 and 3.2, and the left of Figure 2.

    embed each record -> compare it down its column -> then along its row -> fuse the two views
                      -> pool each row into an entity -> reason over the entity graph

Whether 29 points is a lot depends on the rest of its column. Whether it is worth a mention depends
on the rest of its row. Whether the player's side won depends on another table. Each stage adds one
of those kinds of context to the vectors.

Nothing here knows the order of the rows or of the columns: attention treats them as sets. A record
knows its place only through the embeddings of its entity and its type.

`Encoder.forward`, at the end, puts the pieces together. [a; b] is a concatenation. Every score of
the form W_2 tanh(W_1 [a; b]) is an `AdditiveScore`, which scores all pairs (a, b) at once.

B grids in a batch   R rows (entities)   C columns   D width
N records in one *line*, which is a column or a row
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.attention import (
    AdditiveScore,
    all_pairs,
    masked_mean,
    masked_softmax,
    weighted_sum,
    without_self,
)
from d2t.gat import GatedGAT
from d2t.li_config import LiConfig
from d2t.li_data import Example, Vocabularies


class Encoded(NamedTuple):
    """What the encoder gives to the ranking tasks and to the decoder."""

    by_column: Tensor  # (B, R, C, D)  r^col, which Number Ranking reads
    by_row: Tensor  # (B, R, C, D)  r^row, which Importance Ranking reads
    records: Tensor  # (B, R, C, D)  r^f, which the decoder attends to
    entities: Tensor  # (B, R, D)     e^L, from the last GatedGAT layer; it attends to these too


class RecordEmbedding(nn.Module):
    """Section 3.1, "Record Embedding": one vector for each cell, from its four parts.

    A value is embedded as a word would be, so at first 29 is no nearer to 30 than to 3. Teaching
    the encoder their sizes is the purpose of the ranking tasks.
    """

    def __init__(self, vocab: Vocabularies, config: LiConfig) -> None:
        super().__init__()
        self.entity = nn.Embedding(len(vocab.entities), config.feature_width)
        self.column = nn.Embedding(len(vocab.columns), config.feature_width)
        self.value = nn.Embedding(len(vocab.values), config.width)
        self.feature = nn.Embedding(vocab.features, config.feature_width)
        self.project = nn.Linear(config.width + 3 * config.feature_width, config.width)  # W^e, b^e

    def parts(self, batch: Example) -> list[Tensor]:
        """The embeddings of r.e, r.t, r.v and r.f. Each is (B, R, C, its own width)."""
        # A row has one entity and one feature, so each is embedded once and repeated for its C
        # records: (B, R, 1, width) -> (B, R, C, width). To `expand`, -1 means "leave this axis".
        along_row = (-1, -1, batch.value.shape[2], -1)
        entity = self.entity(batch.entity).unsqueeze(2).expand(along_row)
        feature = self.feature(batch.feature).unsqueeze(2).expand(along_row)
        return [entity, self.column(batch.column), self.value(batch.value), feature]

    def forward(self, batch: Example) -> Tensor:
        """A vector for every cell of the grid.  Returns (B, R, C, D)."""
        # r^emb = ReLU(W^e [r.e; r.t; r.v; r.f] + b^e). The paper gives this equation no number.
        return F.relu(self.project(torch.cat(self.parts(batch), dim=-1)))


class RecordAttention(nn.Module):
    """Eq. 1 to 3: each record in the context of the others in its line.

    The Column-wise Encoder is this applied to columns. The Row-wise Encoder is a second one, with
    its own weights, applied to rows. A record that is alone in its line gets a context of zeros.

    Departure: the paper does not say how its three tables are combined. As in the authors' code,
    they share these weights, and a column never reaches outside its own table.
    """

    def __init__(self, config: LiConfig) -> None:
        super().__init__()
        self.score = AdditiveScore(config.width, config.width, config.score_width)  # W_1, W_2
        self.combine = nn.Linear(2 * config.width, config.width, bias=False)  # W_3

    def forward(self, records: Tensor, together: Tensor) -> Tensor:
        """records: (..., N, D), one line.  together: (..., N, N), who may see whom.

        The leading axes hold all the lines of the batch. The paper writes r_ij for row i and column
        j. Within one line only one of those indices changes, so here a record is just r_i.
        together[i, i'] is True if record i may attend to record i'.  Returns (..., N, D).
        """
        # Eq. 1:  alpha_ii' = softmax_i' W_2 tanh(W_1 [r_i; r_i']), over the other records.
        # Departure: the authors' code scores with a bilinear form. We follow the paper.
        alpha = masked_softmax(self.score(records, records), without_self(together))  # (..., N, N)

        # Eq. 2:  r~_i = sum_i' alpha_ii' r_i'. It is a weighted mean of the line's other records.
        context = alpha @ records  # (..., N, D)

        # Eq. 3:  r_i <- W_3 [r~_i; r_i]. W_3 can learn to subtract the one from the other, and so
        # to say how far the record stands above or below the rest.
        # Departure: the authors' code also applies a tanh. Again we follow the paper.
        return self.combine(torch.cat([context, records], dim=-1))  # (..., N, D)


class FusionGate(nn.Module):
    """Eq. 4, the Record Fusion Gate: for each record, weigh its column view against its row's.

    The two *views* are r^col and r^row. For a number, how it compares down its column may matter
    most, while for a name the rest of its row says more. So each record gets its own two weights.
    """

    def __init__(self, config: LiConfig) -> None:
        super().__init__()
        self.general = nn.Linear(2 * config.width, config.width)
        self.score = AdditiveScore(config.width, config.width, config.score_width)  # W^f

    def forward(self, by_column: Tensor, by_row: Tensor) -> Tensor:
        """Both are (..., D). Returns r^f, (..., D)."""
        views = torch.stack([by_column, by_row], dim=-2)  # (..., 2, D)

        # r^gen = tanh(W [r^col; r^row] + b) is the query with which the two views are judged.
        # Departure: the paper says only "an MLP". We use the authors' one layer, plus a bias.
        general = torch.tanh(self.general(views.flatten(-2)))  # (..., D)

        # Eq. 4:  s^col, s^row = softmax W_2 tanh(W_1 [r^gen; r^col or r^row]). This is an
        # attention with one query and two keys, and the softmax is over those two.
        scores = self.score(general.unsqueeze(-2), views).squeeze(-2)  # (..., 2)
        s = scores.softmax(dim=-1)

        # r^f = s^col r^col + s^row r^row. The two weights add up to 1, so s^row alone decides it:
        # lerp(a, b, w) is (1 - w) a + w b.
        s_row = s[..., 1:].to(by_row.dtype)  # (..., 1)
        return torch.lerp(by_column, by_row, s_row)


class EntityInit(nn.Module):
    """Eq. 5 and 6, Entity Node Initialization: one vector for a row, from its records.

    This opens section 3.2. These vectors are the nodes of the graph that the GatedGAT reasons over.
    """

    def __init__(self, config: LiConfig) -> None:
        super().__init__()
        self.score = AdditiveScore(config.width, config.width, config.score_width)  # W^r

    def forward(self, records: Tensor, present: Tensor) -> Tensor:
        """records: (B, R, C, D).  present: (B, R, C).  Returns e^0, (B, R, D)."""
        # In a plain mean, a player's 40 points would count no more than any of his twenty other
        # records. So the mean, e^gen, only serves as the query of an attention over the row.
        general = masked_mean(records, present)  # (B, R, D)

        # Eq. 5:  alpha_ij = softmax_j W_2 tanh(W_1 [e^gen_i; r^f_ij]).
        scores = self.score(general.unsqueeze(2), records).squeeze(2)  # (B, R, C)
        alpha = masked_softmax(scores, present)

        # Eq. 6:  e^0_i = sum_j alpha_ij r^f_ij.
        return weighted_sum(alpha, records)


class Encoder(nn.Module):
    """The Record Encoder of section 3.1, and then the Reasoning Module of section 3.2."""

    def __init__(self, vocab: Vocabularies, config: LiConfig) -> None:
        super().__init__()
        self.config = config
        self.embed = RecordEmbedding(vocab, config)
        self.columns = RecordAttention(config)
        self.rows = RecordAttention(config)
        self.fuse = FusionGate(config)
        self.entity_init = EntityInit(config)
        self.reasoning = nn.ModuleList(
            GatedGAT(config.width, config.heads, config.dropout) for _ in range(config.gat_layers)
        )
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, batch: Example) -> Encoded:
        """Sections 3.1 and 3.2 in order. The vectors at padding mean nothing, and are not read."""
        # Departure: the authors' code attends to padding. Here no real record does, so a grid's
        # encoding does not depend on how far it is padded.
        present = batch.present  # (B, R, C)

        # Departure: section 4.2 gives a rate of dropout, but no places. We drop from the embedded
        # records and words, the GatedGAT's attention weights, and each decoder layer's output.
        records = self.dropout(self.embed(batch))  # r^emb, (B, R, C, D)

        # Eq. 1 to 3 down each column, within one table: is 29 many or few beside the others?
        # Attention runs along the second-to-last axis, so the grid is turned on its side and back.
        # `same_table` keeps the three tables apart, and serves for all C columns. It hides the
        # padding as well, because padding rows are in table 0 and a padded column is all padding.
        same_table = batch.table.unsqueeze(2) == batch.table.unsqueeze(1)  # (B, R, R)
        columns = records.transpose(1, 2).contiguous()  # (B, C, R, D)
        by_column = self.columns(columns, same_table.unsqueeze(1))
        by_column = by_column.transpose(1, 2).contiguous()  # (B, R, C, D)

        # The same along each row. The two run in series, because which record matters most in a
        # row depends on how each compares in its column. Table 3's "- Series" does without that.
        rows = records if self.config.parallel else by_column
        same_row = all_pairs(present)  # (B, R, C, C)
        by_row = self.rows(rows, same_row)  # (B, R, C, D)

        fused = self.fuse(by_column, by_row)  # eq. 4, (B, R, C, D)
        entities = self.entity_init(fused, present)  # eq. 5 and 6, (B, R, D)

        # Eq. 7 to 10 are in gat.py. Until now an entity has seen only its own table. The graph's
        # edges cross between tables, so a player's vector can take in his team's after one layer,
        # and the other team's after two.
        for layer in self.reasoning:
            entities = layer(entities, batch.edges)  # (B, R, D)
        return Encoded(by_column, by_row, fused, entities)
