"""The parts that turn the model into those it is compared with: Li et al., section 4.3.

    CC         `FlatEncoder`, and one attention over all records     (Wiseman et al. 2017)
    NCP        the same with a `ContentGate`, then a `Planner`       (Puduppully et al. 2019)
    NCP+TR     and a `Reconstructor`                                 (Wang 2019)
    NCP+HEnc   this paper's encoder, then a `Planner`                (Table 4)
    DU         NCP, with a `Comparer`'s vectors for its numbers      (Gong et al. 2020)
    DUV        and its planner tuned by a `Verifier`                 (the same)
    -RM        a `RowGate` in the GatedGAT's place                   (Table 3)

All of them write with the paper's decoder, and all but -RM with `FlatAttention` in it.
ENT and HETD, which follow each entity through time, are in the last part of this file.

B games   R rows   C columns   N = R * C cells   P records in a plan   T steps   D width
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t import dld, li_data, li_decoder
from d2t.attention import (
    MASK_VALUE,
    AdditiveScore,
    all_pairs,
    attend,
    masked_log_softmax,
    masked_mean,
    weighted_sum,
    without_self,
)
from d2t.batching import collate
from d2t.config import TableConfig, TrainConfig
from d2t.devices import device_of
from d2t.kernels import bilstm, lstm_step
from d2t.li_decoder import State
from d2t.li_encoder import Encoded, RecordAttention
from d2t.li_model import Terms
from d2t.pointer import PointerNetwork
from d2t.runs import Run, fingerprint
from d2t.table_data import EARLIER_GAMES, TEAMS, Example, TableVocab
from d2t.table_extensions import (
    Coverage,
    Decoder,
    DualAttention,
    Memory,
    RecordEmbedding,
    ResidualAttention,
    norm,
)
from d2t.training import fit
from d2t.transformer import Layer
from d2t.vocab import PAD

log = logging.getLogger(__name__)

LONGEST_PLAN = 80
LONGEST_SAMPLE = 70  # records in a plan that DUV draws


def without_entities(encoded: Encoded, records: Tensor, present: Tensor) -> Encoded:
    """Give every row the same vector, the mean record, from which the decoder starts."""
    mean = masked_mean(records.flatten(1, 2), present.flatten(1))  # (B, D)
    return encoded._replace(records=records, entities=mean[:, None].expand_as(records[:, :, 0]))


class BilinearScore(nn.Module):
    """score(q, k) = (W q) . k, for every pair. It is called as an `AdditiveScore` is."""

    def __init__(self, query_width: int, key_width: int, scale: float = 1.0) -> None:
        super().__init__()
        self.query, self.scale = nn.Linear(query_width, key_width, bias=False), scale

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        return self.query(queries * self.scale) @ keys.mT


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

    def __init__(
        self,
        vocab: TableVocab,
        config: TableConfig,
        gated: bool = False,
        embedding: type[RecordEmbedding] = RecordEmbedding,
    ) -> None:
        super().__init__()
        self.embed = embedding(vocab, config)
        self.gate = ContentGate(config.width) if gated else None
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

    def choices(self, batch: Example, encoded: Encoded) -> tuple[Tensor, Tensor]:
        """What the pointer chooses among. In NCP those are the same items that the writer reads."""
        return self.items(batch, encoded)

    def teach(self, batch: Example, encoded: Encoded, when: Tensor) -> tuple[Tensor, Tensor]:
        """The gold plan, (B, P + 1), and -log p(it).

        when: (B, N), the step at which the reference first copies each cell, or infinity.
        """
        items, exists = self.choices(batch, encoded)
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
        items, exists = self.choices(batch, encoded)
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


# ---- DU and DUV (Gong et al. 2020): NCP, with numbers that know how they compare.
#
# The equations are those of the authors' released code. Training has up to three stages:
#
#     1. `Comparer.pretrain` learns which of two numbers is larger, and is then frozen.
#     2. The planner and the writer learn as NCP's do, from its vectors. That is DU.
#     3. `Verifier` goes on training the planner alone, by policy gradient. That is DUV.


class Comparer(nn.Module):
    """A Transformer over the numbers of one column, with no positions: 29 beside 12, 8 and 31."""

    MARGIN = 0.3

    def __init__(self, vocab: TableVocab, config: TableConfig) -> None:
        super().__init__()
        width, hidden = config.width, config.width * 1024 // 600
        self.value = nn.Embedding(len(vocab.values), width)
        # Departure: the authors' has 3 heads, which few widths allow, and dropout in pre-training.
        self.layers = nn.ModuleList(Layer(width, config.heads, hidden, 0, False) for _ in range(2))
        self.score = nn.Linear(width, 1, bias=False)

    @staticmethod
    def rivals(batch: Example) -> Tensor:
        """Which numbers are compared: those of a column, players apart from teams. (B, C, R, R)"""
        is_team = batch.table == TEAMS  # (B, R)
        alike = is_team.unsqueeze(2) == is_team.unsqueeze(1)
        return all_pairs(batch.numeric.mT) & alike.unsqueeze(1)

    def vectors(self, batch: Example) -> Tensor:
        """v_i, (B, R, C, D). It means nothing for a cell that is no number."""
        x = self.value(batch.value.mT).flatten(0, 1)  # (B * C, R, D)
        # Such a cell attends to itself, only so that its softmax is not over nothing.
        mask = self.rivals(batch) | torch.eye(x.shape[1], dtype=torch.bool, device=x.device)
        for layer in self.layers:
            x = layer(x, mask.flatten(0, 1), None, None, None)
        return x.unflatten(0, (len(mask), -1)).transpose(1, 2)

    def forward(self, batch: Example) -> Terms:
        """The mean of  max(0, 0.3 - t_ij (p_i - p_j))  over the pairs that are not tied."""
        s = self.score(self.vectors(batch)).squeeze(-1).mT.float()  # (B, C, R)
        # (p_i, p_j) = softmax(s_i, s_j), so p_i - p_j = tanh((s_i - s_j) / 2).
        lead = torch.tanh((s.unsqueeze(3) - s.unsqueeze(2)) / 2)  # (B, C, R, R)
        # t_ij is +1 if number i is the larger, and -1 if it is the smaller.
        number = batch.number.mT
        t = torch.sign(number.unsqueeze(3) - number.unsqueeze(2))
        losses = F.relu(self.MARGIN - t * lead)[self.rivals(batch) & (t != 0)]
        return {"loss": losses.sum() / max(len(losses), 1)}

    def pretrain(self, vocab: TableVocab, examples: Sequence[Example]) -> None:
        """Stage 1. It is short, so it has no checkpoints of its own."""
        log.info("teaching DU's comparer which numbers are larger")
        config, device = vocab.config, device_of(self)
        # A new one is trained, since --init-range would have set its layer norms' gains near zero.
        learner = Comparer(vocab, config).to(device)
        # A wider Transformer needs a lower rate. The authors' also falls as 1 / sqrt(D).
        rate = 0.03 / math.sqrt(config.width)
        settings = TrainConfig(
            max_steps=config.comparer_steps,
            batch_size=4,
            learning_rate=rate,
            precision=config.precision,
        )
        rows = [len(example.table) for example in examples]
        fit(learner, lambda some: collate([examples[i] for i in some], device), rows, settings)
        self.load_state_dict(learner.state_dict())


@dataclass
class Compared(Example):
    """A batch, with the comparer's vectors."""

    vectors: Tensor  # (B, R, C, D)


class ValueEmbedding(RecordEmbedding):
    """A record in which v_i stands for the value's embedding, if that value is a number."""

    def parts(self, batch: Compared) -> list[Tensor]:  # type: ignore[override]
        entity, column, value, *rest = super().parts(batch)
        # The one is taken away and the other added, so what the extensions have added remains.
        swap = batch.vectors - self.value(batch.value)
        return [entity, column, value + batch.numeric.unsqueeze(-1) * swap, *rest]


class ValueEncoder(nn.Module):
    """DU's two encoders. The planner's has NCP's gate, and they share only the frozen comparer.

    The planner's records are returned as `by_column` and `by_row`, and the writer's as `records`.
    """

    def __init__(self, vocab: TableVocab, config: TableConfig) -> None:
        super().__init__()
        self.comparer = Comparer(vocab, config).requires_grad_(False)
        self.planning = FlatEncoder(vocab, config, gated=True, embedding=ValueEmbedding)
        self.writing = FlatEncoder(vocab, config, embedding=ValueEmbedding)

    def forward(self, batch: Example) -> Encoded:
        batch = Compared(**vars(batch), vectors=self.comparer.vectors(batch))
        for_plan = self.planning(batch).records
        return self.writing(batch)._replace(by_column=for_plan, by_row=for_plan)


class ValuePlanner(Planner):
    """NCP's planner, which points bilinearly at records of its own and not at the writer's."""

    def __init__(self, config: TableConfig) -> None:
        super().__init__(config)
        # Layer-normed records are sqrt(D) long, so their products need the usual scaling.
        scale = config.width**-0.5 if config.residual else 1.0
        self.pointer.register_module("score", BilinearScore(config.width // 2, config.width, scale))

    def choices(self, batch: Example, encoded: Encoded) -> tuple[Tensor, Tensor]:
        return self.items(batch, without_entities(encoded, encoded.by_row, batch.present))

    def sample(self, batch: Example, encoded: Encoded) -> tuple[Tensor, Tensor]:
        """A plan drawn at random, and log pi_t of each choice. Both are (B, P).

        Each step draws from the two likeliest records not yet chosen, so the plans stay plausible.
        What follows a plan's end means nothing.
        """
        items, remaining = self.choices(batch, encoded)
        pointer, games = self.pointer, torch.arange(len(items), device=items.device)
        hidden, cell = pointer.first_state(items, remaining)
        previous, plan, log_pi = pointer.start.expand(len(items), -1), [], []
        for _ in range(min(LONGEST_SAMPLE, items.shape[1])):
            hidden, cell = lstm_step(pointer.lstm, previous, hidden, cell)
            scores = pointer.score(hidden.unsqueeze(1), items).squeeze(1).float()  # (B, N + 1)
            best, places = torch.where(remaining, scores, MASK_VALUE).topk(2)  # each (B, 2)
            log_two = best.log_softmax(dim=-1)
            drawn = torch.multinomial(log_two.exp(), 1).squeeze(1)  # (B,), 0 or 1
            plan.append(places[games, drawn])
            log_pi.append(log_two[games, drawn])
            previous = items[games, plan[-1]]
            remaining = remaining.scatter(1, plan[-1][:, None], False)
            if not remaining[:, -1].any():  # Every plan has taken its end.
                break
        return torch.stack(plan, dim=1), torch.stack(log_pi, dim=1)


def returns(plan: list[int], gold: list[int], columns: int) -> list[float]:
    """G_t, what each choice of a plan earns, then and later. A record is its cell's flat index.

    Both plans include their end, if they reached it. Its index, R * C, is in a row of its own.
    """
    entities, gold_entities = ([record // columns for record in p] for p in (plan, gold))
    # Three rewards are for the whole plan: the recall of records (RR), that of entities (ER), and
    # the order (RO). The constant is a baseline, so that a poor plan is made less likely.
    record_recall = len(set(plan) & set(gold)) / len(set(gold))
    entity_recall = len(set(entities) & set(gold_entities)) / len(set(gold_entities))
    whole = 0.2 * record_recall + 0.1 * entity_recall + 0.3 * dld.similarity(plan, gold) - 0.2
    earned = [0.0]
    for record, entity in zip(reversed(plan), reversed(entities), strict=True):
        # R_t = 0.25 RI_t + 0.15 EI_t + those, where RI and EI are +1 for a gold choice, or else -1.
        record_reward = 1 if record in gold else -1
        entity_reward = 1 if entity in gold_entities else -1
        reward = 0.25 * record_reward + 0.15 * entity_reward + whole
        # G_t = R_t + 0.9 G_{t+1}.
        earned.append(reward + 0.9 * earned[-1])
    return earned[:0:-1]


class Verifier(nn.Module):
    """Stage 3: a trained DU's planner, as a model with a loss of its own.

    Teacher forcing never shows the planner its own mistakes. Here it makes a whole plan unaided,
    and is rewarded for matching the gold one. Nothing is verified when it writes.
    """

    RATE = 0.07 / 0.15  # of the learning rate at which DU was trained
    updates: Tensor

    def __init__(
        self, encoder: ValueEncoder, planner: ValuePlanner, decoder: Decoder, games: int = 1
    ) -> None:
        """games: how many there are in an epoch. The writer's parts are frozen from here on."""
        super().__init__()
        self.encoder, self.planner = encoder, planner
        self.copy_times, self.config = decoder.copy_times, decoder.config
        for part in (encoder.writing, planner.reader, planner.norm):
            part.requires_grad_(False)
        self.updates_per_epoch = math.ceil(games / self.config.batch_size)
        # A buffer is saved with the weights, so a resumed run knows its epoch.
        self.register_buffer("updates", planner.end.new_zeros((), dtype=torch.long))

    def run_in(self, run: Run) -> Run:
        """This stage's folder. Its name changes with DU's weights, if --resume improves them."""
        return Run(run.folder / f"verified-{fingerprint(self.planner.end.tolist())[:8]}")

    def forward(self, batch: Example) -> Terms:
        encoded = self.encoder(batch)
        gold, mle = self.planner.teach(batch, encoded, self.copy_times(batch))
        end, columns = batch.column[0].numel(), batch.column.shape[2]
        if not self.training:
            plans = self.planner.predict(batch, encoded, self.config.min_plan)
            return self.agreement(plans, gold, end)

        # L_rl = the mean over a plan's steps of -G_t log pi_t (REINFORCE, Williams 1992).
        plans, log_pi = self.planner.sample(batch, encoded)
        losses = []
        for plan, right, log_p in zip(ended(plans, end), ended(gold, end), log_pi, strict=True):
            earned = log_p.new_tensor(returns(plan, right, columns))
            losses.append(-(earned * log_p[: len(plan)]).mean())
        policy = torch.stack(losses).mean()

        # L = (1 - lambda) L_mle + lambda L_rl, where lambda = 1 - 0.7 * 0.97^epoch grows from 0.3.
        weight = 1 - 0.7 * 0.97 ** (int(self.updates) // self.updates_per_epoch)
        self.updates += 1
        return {"loss": (1 - weight) * mle + weight * policy, "plan": mle, "policy": policy}

    @staticmethod
    def agreement(plans: Tensor, gold: Tensor, end: int) -> Terms:
        """How well greedy plans match. A sampled loss is too noisy to choose the best epoch by."""
        scores = []
        for plan, right in zip(ended(plans, end), ended(gold, end), strict=True):
            f1 = 2 * len(set(plan) & set(right)) / (len(plan) + len(right))
            scores.append([f1, dld.similarity(plan, right)])
        f1s, order = torch.tensor(scores, device=plans.device).mean(dim=0)
        return {"loss": 1 - (f1s + order) / 2, "plan_f1": f1s, "plan_order": order}


def ended(plans: Tensor, end: int) -> list[list[int]]:
    """Each plan of a batch, (B, P), as far as its end and with it."""
    return [plan[: plan.index(end) + 1] if end in plan else plan for plan in plans.tolist()]


# ---- Two baselines of Li et al.'s Table 1 that follow each entity through time.
#
#     ENT    along the text: a memory for each entity, rewritten at every word
#            (Puduppully, Dong and Lapata 2019). It is `FlatEncoder`, then `EntityDecoder`.
#     HETD   along the season: each cell is also seen beside its values in earlier games
#            (Gong, Feng, Qin and Liu 2019). It is `HistoryEncoder`, then the paper's decoder.
#
# The equations are those of the authors' released code. [a; b] is a concatenation.
#
# B games   R rows   C columns   N = R * C cells   V words   F forms of a copy   D width
# K beams   T steps   Q = K * T queries, where K or T is 1   L layers of the LSTM
# M width of an entity's memory   W games in a window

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
