"""Two baselines of Li et al.'s Table 1 that follow each entity through time.

    ENT    along the text: a memory for each entity, rewritten at every word
           (Puduppully, Dong and Lapata 2019). It is `FlatEncoder`, then `EntityDecoder`.
    HETD   along the season: each cell is also seen beside its values in earlier games
           (Gong, Feng, Qin and Liu 2019). It is `HistoryEncoder`, then the paper's decoder.

The equations are those of the authors' released code. [a; b] is a concatenation.

B games   R rows   C columns   N = R * C cells   V words   F forms of a copy   D width
K beams   T steps   Q = K * T queries, where K or T is 1   L layers of the LSTM
M width of an entity's memory   W games in a window
"""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t import li_data, li_decoder
from d2t.attention import MASK_VALUE, AdditiveScore, all_pairs, masked_mean, weighted_sum
from d2t.li_decoder import State
from d2t.li_encoder import Encoded, RecordAttention
from d2t.presets import TableConfig
from d2t.table_baselines import BilinearScore, RowGate
from d2t.table_data import EARLIER_GAMES, Example, TableVocab
from d2t.table_extensions import (
    Coverage,
    Decoder,
    DualAttention,
    Memory,
    RecordEmbedding,
    ResidualAttention,
    norm,
)
from d2t.vocab import PAD

# ---- ENT


class EntityMemory(nn.Module):
    """One vector u_k for each entity k, in which the decoder can note what it has said of k."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = (width + 1) // 2  # M, which is 300 beside a D of 600
        self.first = nn.Linear(width, self.width, bias=False)  # W_i
        self.any_change = nn.Linear(width, self.width)  # W_g, b_g
        self.by_state = nn.Linear(width, self.width)  # W_q, b_q
        self.by_entity = nn.Linear(self.width, self.width)  # W_u, b_u
        self.candidate = nn.Linear(width, self.width, bias=False)  # W_h

    def forward(self, d: Tensor, u: Tensor) -> Tensor:
        """The memories after each step, (B, K, T, R, M).  d: (B, K, T, D).  u: (B, K, R, M)."""
        d = d.unsqueeze(3)  # What follows from the state alone is the same for all R entities.
        # gamma = sigmoid(W_g d + b_g) says whether this word changes any memory at all.
        gammas = torch.sigmoid(self.any_change(d))  # (B, K, T, 1, M)
        parts = gammas, self.by_state(d), self.candidate(d)
        memories = []
        # Each gate reads the memory that the last step left, so the steps must be taken in turn.
        for gamma, wanted, candidate in zip(*(part.unbind(2) for part in parts), strict=True):
            # delta_k = gamma * sigmoid(W_q d + b_q + W_u u_k + b_u) says whose it changes.
            delta = gamma * torch.sigmoid(wanted + self.by_entity(u))  # (B, K, R, M)
            # u_k <- (1 - delta_k) u_k + delta_k W_h d.
            u = u + delta * (candidate - u)
            memories.append(u)
        return torch.stack(memories, dim=2)


@dataclass
class Tracked(Coverage):
    """What one call of the attention reads, and the entities' memories, which it moves on."""

    u: Tensor  # (B, K, R, M)


class EntityAttention(DualAttention):
    """Eq. 11 of Li et al., but a row is scored by its memory:  psi_k = softmax_k (A d) . u_k."""

    def __init__(self, config: TableConfig) -> None:
        super().__init__(config)
        self.memory = EntityMemory(config.width)
        self.entity_query = nn.Linear(config.width, self.memory.width, bias=False)  # A

    def scores(self, d: Tensor, memory: Tracked) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """d: (B, Q, D). The memories are rewritten first, and the last are left in `memory.u`."""
        u = self.memory(d.unflatten(1, (memory.u.shape[1], -1)), memory.u)  # (B, K, T, R, M)
        memory.u = u[:, :, -1]
        query = self.entity_query(d * self.scale).unsqueeze(-1)  # (B, Q, M, 1)
        by_memory = (u.flatten(1, 2) @ query).squeeze(-1)  # (B, Q, R)
        # `FlatEncoder` gives all rows one vector, so Li et al.'s row scores cancel in the softmax.
        rows, cells = super().scores(d, memory)
        return rows + by_memory, cells


class EntityDecoder(Decoder):
    """The paper's decoder, with the entities' memories in its state.

    They are stacked after the LSTM's own cell states, so `State.cell` is (B, K, L + R, D). There
    they follow their beam in the search, and cross each cut of truncated BPTT, as those do.
    """

    attention: EntityAttention

    def __init__(self, vocab: TableVocab, config: TableConfig) -> None:
        super().__init__(vocab, config)
        self.attention = EntityAttention(config)

    def holding(self, state: State, u: Tensor) -> State:
        """The LSTM's state with the memories, (B, K, R, M), which zeros fill out to D."""
        filled = F.pad(u, (0, self.config.width - u.shape[-1]))
        return replace(state, cell=torch.cat([state.cell, filled.to(state.cell.dtype)], dim=2))

    def start(self, batch: li_data.Example, encoded: Encoded) -> tuple[li_decoder.Memory, State]:
        memory, state = super().start(batch, encoded)
        # u_k = W_i x_k, where x_k is the mean of entity k's records.
        u = self.attention.memory.first(masked_mean(encoded.records, batch.present))  # (B, R, M)
        return memory, self.holding(state, u.unsqueeze(1))

    def step(self, x: Tensor, memory: Coverage, state: State) -> State:  # type: ignore[override]
        u = state.cell[:, :, len(self.layers) :, : self.attention.memory.width]
        tracked = Tracked(**vars(memory), u=u)
        state = super().step(x, tracked, state)
        return self.holding(state, tracked.u)

    def text_loss(
        self, memory: Memory, outputs: Tensor, log_attention: Tensor, actions: Tensor
    ) -> Tensor:
        """-sum_t log [p(generate) P(y_t) + p(copy) sum of alpha' over the cells that hold y_t].

        So ENT is never told whether to copy, or from where: any action that writes the word counts.
        """
        config = self.config
        if config.copy_numbers or config.hide_names or config.feed == "record":
            # Each of these extensions counts on the model's having been taught when to copy.
            return super().text_loss(memory, outputs, log_attention, actions)
        words = torch.arange(self.words, device=actions.device).expand(len(actions), -1)
        writes = torch.cat([words, memory.copy_word], dim=1)  # (B, V + N * F), each action's word
        action = actions[..., 0]  # (B, T)
        right = writes.unsqueeze(1) == writes.gather(1, action).unsqueeze(2)  # (B, T, V + N * F)
        log_right = torch.where(right, self.log_probs(outputs, log_attention), MASK_VALUE)
        return -log_right.logsumexp(dim=-1)[action != PAD].sum() / len(actions)


# ---- HETD


class NarrowScore(nn.Module):
    """HETD's bilinear score,  (M f(x_i)) . f(x_j),  where f(x) = ELU(W x + b) is narrow."""

    def __init__(self, config: TableConfig) -> None:
        super().__init__()
        self.f = nn.Sequential(nn.Linear(config.width, config.score_width), nn.ELU(alpha=0.1))
        self.product = BilinearScore(config.score_width, config.score_width)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        """queries: (..., I, D).  keys: (..., J, D).  Returns (..., I, J)."""
        return self.product(self.f(queries), self.f(keys))


def mix(config: TableConfig, score: nn.Module) -> RecordAttention:
    """HETD's one block:  tanh(W [c_i; x_i] + b),  where c_i is x_i's attention over the others.

    That is eq. 1 to 3 of Li et al., who built on it, with a tanh and a choice of score.
    """
    block = ResidualAttention(config) if config.residual else RecordAttention(config)
    block.register_module("score", score)
    combine = nn.Sequential(nn.Linear(2 * config.width, config.width), nn.Tanh())
    block.register_module("combine", combine)
    return block


class TimeView(nn.Module):
    """A cell beside the same entity's values in earlier games: is 29 points usual for him?"""

    def __init__(self, vocab: TableVocab, config: TableConfig) -> None:
        super().__init__()
        width = config.width
        self.value = nn.Embedding(len(vocab.values), width)
        self.project = nn.Linear(width + 2 * config.feature_width, width)
        self.position = nn.Parameter(torch.zeros(EARLIER_GAMES + 1, width))
        score = AdditiveScore(width, width, config.score_width)
        score.query = nn.Linear(width, config.score_width)  # v . tanh(W x_i + b + U x_j)
        self.mix = mix(config, score)

    def forward(self, batch: Example, entity: Tensor, column: Tensor) -> Tensor:
        """entity, column: (B, R, C, any), the records' own embeddings.  Returns (B, R, C, D)."""
        window = torch.cat([batch.history, batch.value.unsqueeze(-1)], dim=-1)  # (B, R, C, W)
        slots = window.shape[-1]
        whose = torch.cat([entity, column], dim=-1).unsqueeze(3).expand(-1, -1, -1, slots, -1)
        # x_w = ReLU(W [value_w; entity; column] + b) + position_w. Without the position, attention
        # could not tell the last game from the one before.
        records = F.relu(self.project(torch.cat([self.value(window), whose], dim=-1)))
        records = records + self.position  # (B, R, C, W, D)
        # The last slot is this game, so its output is the view.
        return self.mix(records, batch.numeric.new_ones(slots, slots))[..., -1, :]


class ViewFusion(nn.Module):
    """For each cell, a weighted mean of its three views. Eq. 4 of Li et al. is this with two."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.general = nn.Linear(3 * width, width, bias=False)  # W
        self.score = AdditiveScore(width, width, width)  # U, w

    def forward(self, views: Tensor) -> Tensor:
        """(..., 3, D) -> (..., D)"""
        # g = tanh(W [row; column; time]) is the query, and s_v = w . tanh(U [g; view_v]).
        general = torch.tanh(self.general(views.flatten(-2)))
        scores = self.score(general.unsqueeze(-2), views).squeeze(-2)  # (..., 3)
        return weighted_sum(scores.softmax(dim=-1), views)


class HistoryEncoder(nn.Module):
    """HETD's encoder: three views of each cell, side by side; their fusion; and a gate on rows."""

    def __init__(self, vocab: TableVocab, config: TableConfig) -> None:
        super().__init__()
        self.embed = RecordEmbedding(vocab, config)
        self.rows = mix(config, NarrowScore(config))
        self.columns = mix(config, NarrowScore(config))
        self.time = TimeView(vocab, config)
        self.fuse = ViewFusion(config.width)
        self.gate = RowGate(config.width)
        self.dropout, self.norm = nn.Dropout(config.dropout), norm(config)

    def forward(self, batch: Example) -> Encoded:
        records = self.dropout(self.embed(batch))  # (B, R, C, D)
        by_row = self.rows(records, all_pairs(batch.present))
        # A column stays within its own table, so a player is compared with his team-mates only.
        same_table = batch.table[:, None, :, None] == batch.table[:, None, None, :]  # (B, 1, R, R)
        by_column = self.columns(records.transpose(1, 2), same_table).transpose(1, 2)
        entity, column, *_ = self.embed.parts(batch)
        by_time = self.time(batch, entity, column)
        cells = self.fuse(torch.stack([by_row, by_column, by_time], dim=-2))  # (B, R, C, D)

        # row = sigmoid(W [c; m]) * m, where m is the mean of its cells and c attends to the others.
        rows = self.gate(masked_mean(cells, batch.present), batch.edges)  # (B, R, D)
        return Encoded(by_column, by_row, cells, self.norm(rows))
