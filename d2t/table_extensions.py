"""What we add to Li et al.'s encoder and decoder. Read the li_* files first.

Each class here extends the paper's class of the same name, and each addition has its own switch
in the config. With every switch off they compute just what the paper's classes do.
docs/table-model.md lists the switches, and docs/evidence.md says what each earns.

B games   R rows   C columns   F forms of a copy   V words   D width   T steps   K beams
Q queries for one game: its T steps in training, its K beams in search
"""

import math
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t import li_decoder, li_encoder
from d2t.config import TableConfig
from d2t.li_decoder import State
from d2t.li_encoder import Encoded
from d2t.li_ranking import column_ranks
from d2t.table_alignment import ANSWERS, COMPARISONS, TAGS
from d2t.table_data import Example, TableVocab
from d2t.transformer import Countdown

RANKS = 32  # with an embedding each; all lower ones share the last
# Numbers that are told together, as in "7 - 12 FG". Asked for only one, the decoder would still
# open the phrase, and fill it with whatever else it has been asked for.
PAIRS = [("FGM", "FGA"), ("FG3M", "FG3A"), ("FTM", "FTA"), ("TEAM-WINS", "TEAM-LOSSES")]


def norm(config: TableConfig) -> nn.Module:
    """Layer norm keeps each stage's scale steady, which lets AdamW take long steps."""
    return nn.LayerNorm(config.width) if config.residual else nn.Identity()


# ---- The encoder


def given_ranks(batch: Example) -> Tensor:
    """A number's rank in its column, and that rank's rank in its row.  (B, R, C, 2)

    They count from 1, and are 0 for a cell that is no number.
    """
    in_column = column_ranks(batch)
    in_row = ((in_column.unsqueeze(2) < in_column.unsqueeze(3)) & batch.numeric.unsqueeze(2)).sum(3)
    ranks = torch.stack([in_column, in_row], dim=-1) + 1
    return ranks.clamp(max=RANKS - 1) * batch.numeric.unsqueeze(-1)


class Comparisons(nn.Embedding):
    """Extension: one vector for how a row compares with the others; see `table_alignment`."""

    def __init__(self, width: int) -> None:
        super().__init__(COMPARISONS * ANSWERS, width)
        nn.init.zeros_(self.weight)

    def forward(self, answers: Tensor) -> Tensor:
        """The sum of a vector for each answer.  (B, R, S) -> (B, R, D)"""
        first = ANSWERS * torch.arange(COMPARISONS, device=answers.device)
        return super().forward(first + answers).sum(dim=2)


class RecordEmbedding(li_encoder.RecordEmbedding):
    """Also embeds how large a number is, or (Table 3's +NE and +IE) how it ranks."""

    def __init__(self, vocab: TableVocab, config: TableConfig) -> None:
        super().__init__(vocab, config)
        given = ("none", "ne", "ne-ie").index(config.rank_embeddings)
        self.ranks = nn.ModuleList(nn.Embedding(RANKS, config.feature_width) for _ in range(given))
        parts = self.project.in_features + given * config.feature_width
        self.project = nn.Linear(parts, config.width)
        self.size = nn.Embedding(len(vocab.columns), config.width) if config.number_size else None
        self.compared = Comparisons(config.width) if config.comparisons else None
        if config.residual:  # each value is rare, so it should start with little influence
            nn.init.normal_(self.value.weight, std=0.3)

    def parts(self, batch: Example) -> list[Tensor]:
        entity, column, value, feature = super().parts(batch)
        if self.size is not None:
            # Extension: to an embedding table, 30 and 31 are unrelated words. Each column also
            # gets a direction, along which a number moves in proportion to its size.
            value = value + batch.size.unsqueeze(-1) * self.size(batch.column)
        if self.compared is not None:
            value = value + self.compared(batch.comparisons).unsqueeze(2)
        ranks = [embed(given_ranks(batch)[..., i]) for i, embed in enumerate(self.ranks)]
        return [entity, column, value, feature, *ranks]


class ResidualAttention(li_encoder.RecordAttention):
    """Extension: eq. 3 is added to the record, so that its own value survives two such layers."""

    def __init__(self, config: TableConfig) -> None:
        super().__init__(config)
        self.norm = norm(config)

    def forward(self, records: Tensor, together: Tensor) -> Tensor:
        return self.norm(records + F.relu(super().forward(records, together)))


class Encoder(li_encoder.Encoder):
    """The paper's encoder, built from the two parts above."""

    def __init__(self, vocab: TableVocab, config: TableConfig) -> None:
        super().__init__(vocab, config)
        self.embed = RecordEmbedding(vocab, config)
        if config.residual:
            self.columns = ResidualAttention(config)
            self.rows = ResidualAttention(config)
        self.norm = norm(config)

    def forward(self, batch: Example) -> Encoded:
        encoded = super().forward(batch)
        return encoded._replace(entities=self.norm(encoded.entities))


# ---- Before the first word


class Calendar(nn.Module):
    """Extension: a vector for the style of the day.

    A site's writers come and go, and each has regular days and habits. The paper's model can guess
    the season from who is playing. Ours sees no names, so it is told the month and the weekday.
    """

    def __init__(self, months: int, width: int) -> None:
        super().__init__()
        self.month = nn.Embedding(max(months, 1), width)
        self.shift = nn.Embedding(max(months, 1) * 7, width)  # such as the Fridays of one March
        for table in (self.month, self.shift):  # so a day with no games in training adds nothing
            nn.init.zeros_(table.weight)

    def forward(self, day: Tensor) -> Tensor:
        """day: (B, 2), as in `Example`.  Returns (B, 1, D)."""
        month, weekday = day.unsqueeze(1).unbind(-1)
        # Each row is seldom used, so it is scaled up to learn as fast as the other weights.
        return 4 * self.month(month) + 2 * self.shift(7 * month + weekday)


class Selector(nn.Module):
    """Extension: content selection, which decides what numbers to report before any is written.

    Reading off a player's line is the most predictable text there is, so a decoder that picks its
    facts as it goes never wants to stop. Instead it learns to write about a given set of numbers:
    in training the reference's, and afterwards those that this network finds likely enough.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = width // 4 + 1
        self.record, self.entity = nn.Linear(width, hidden), nn.Linear(width, hidden)
        self.out = nn.Linear(hidden, 1)
        nn.init.constant_(self.out.bias, -3)  # about one number in twenty is reported

    def forward(self, records: Tensor, entities: Tensor) -> Tensor:
        """The log-odds that each cell is reported, from the cell and its entity.  (B, R, C)"""
        hidden = self.record(records) + self.entity(entities).unsqueeze(2)
        return self.out(F.gelu(hidden)).squeeze(-1).float()


def choose(p: Tensor, batch: Example, vocab: TableVocab, threshold: float) -> Tensor:
    """The numbers to report, from their probabilities. A pair stands or falls by its mean."""
    for first, second in PAIRS:
        if first in vocab.columns.ids and second in vocab.columns.ids:
            pair = (batch.column == vocab.columns[first]) | (batch.column == vocab.columns[second])
            p = torch.where(pair, (p * pair).sum(dim=-1, keepdim=True) / 2, p)
    return (p > threshold) & vocab.selectable(batch)


def fitting_length(p: Tensor, usual: Tensor) -> Tensor:
    """A game with more to report gets more room, and a dull one needs less padding.  (B, 1)"""
    return 0.62 * usual + 4 * p.sum(dim=(1, 2)).unsqueeze(1)


# ---- The decoder


@dataclass
class Memory(li_decoder.Memory):
    """The paper's memory, and what was decided before the first word."""

    numeric: Tensor  # (B, R, C)
    chosen: Tensor  # (B, R, C)  the numbers to report; see `Selector`
    style: Tensor  # (B, 1, D)  see `Calendar`
    length: Tensor  # (B, 1)     that the text should reach
    compared: Tensor  # (B, R, 2D)  see `Decoder.context`; empty without --comparisons
    index: Tensor  # (B,)        each one's place in the batch, which those that finish then leave

    def with_rows(self, rows: Tensor) -> "Memory":
        """The memory of one game, without its batch axis, cut down to these rows."""
        by_row = ("entities", "present", "numeric", "chosen", "compared")
        cut = {name: getattr(self, name)[rows] for name in by_row}
        for name in ("records", "copy_word"):  # these are flat, so a row is a run of their entries
            cut[name] = (
                getattr(self, name).unflatten(0, (len(self.present), -1))[rows].flatten(0, 1)
            )
        return replace(self, **cut)


@dataclass
class Coverage(Memory):
    """The memory, and how far the text has come at each of Q queries."""

    copied: Tensor  # (B, Q, R, C)  whether this cell has been copied
    current_row: Tensor  # (B, Q, R)     whether the latest copy was from this row
    left: Tensor  # (B, Q)        how many tokens are still to be written
    context: Tensor  # (B, Q, 2D)    see `Decoder.context`

    @property
    def pending(self) -> Tensor:
        """The chosen numbers that have not been copied yet.  (B, Q, R, C)"""
        return self.chosen.unsqueeze(1) & ~self.copied

    def at(self, steps: slice) -> "Coverage":
        """The same, for just these queries."""
        names = ("copied", "current_row", "left", "context")
        return replace(self, **{name: getattr(self, name)[:, steps] for name in names})

    def by_column(self, cells: Tensor) -> Tensor:
        """Count some cells in each column: the teams', the players' and the current row's."""
        teams, players = cells[:, :, :2].sum(dim=2), cells[:, :, 2:].sum(dim=2)
        current = (cells & self.current_row.unsqueeze(-1)).any(dim=2)
        return torch.cat([teams, players.log1p(), current], dim=-1)  # (B, Q, 3C)


def latest(values: Tensor, counts: Tensor, steps: slice) -> Tensor:
    """At each of some steps, the last value that counts, or else the first.  (B, K, T) -> (B, Q)"""
    time = torch.arange(values.shape[-1], device=values.device)
    return values.gather(-1, (time * counts).cummax(dim=-1).values[..., steps]).flatten(1)


class DualAttention(li_decoder.DualAttention):
    """Eq. 11's scores, shifted by what has been said and by what is still to say."""

    def __init__(self, config: TableConfig) -> None:
        super().__init__(config)
        # Layer-normed vectors are sqrt(D) long, so their products need the usual scaling.
        self.scale = config.width**-0.5 if config.residual else 1.0
        self.coverage = nn.Linear(config.width, 4) if config.coverage else None
        self.pending = nn.Linear(config.width, 2) if config.selection else None

    def scores(self, d: Tensor, memory: Coverage) -> tuple[Tensor, Tensor]:
        rows, cells = super().scores(d * self.scale, memory)
        if self.coverage is not None:
            # Extension: an LSTM forgets whom it has described, and repeats itself. So each state
            # says how much it wants, or shuns, the row it is on, rows that have been named, rows
            # whose numbers have been given, and cells already copied.
            current, named, described, copied = 3 * self.coverage(d).movedim(-1, 0)[..., None]
            rows = rows + current * memory.current_row + named * memory.copied.any(dim=-1)
            rows = rows + described * (memory.copied & memory.numeric.unsqueeze(1)).any(dim=-1)
            cells = cells + copied.unsqueeze(-1) * memory.copied
        if self.pending is not None:
            # Extension: it also says how much it wants the chosen numbers that are still to come.
            to_row, to_cell = 3 * (1 + self.pending(d)).movedim(-1, 0)[..., None]
            pending = memory.pending
            rows = rows + to_row * pending.any(dim=-1)
            cells = cells + to_cell.unsqueeze(-1) * pending
        return rows, cells

    def forward(self, d: Tensor, memory: Coverage) -> tuple[Tensor, Tensor]:
        output, log_attention = super().forward(d, memory)
        return output + memory.context[..., d.shape[-1] :].to(output.dtype), log_attention


class Decoder(li_decoder.Decoder):
    """The paper's decoder, with more in its input, and two forms of copy: "7" and "seven".

    Cell (i, j) in form f is the action V + (i * C + j) * F + f.
    """

    config: TableConfig

    def __init__(self, vocab: TableVocab, config: TableConfig) -> None:
        super().__init__(vocab, config)
        width, self.forms = config.width, vocab.forms
        self.attention = DualAttention(config)
        self.switch = nn.Linear(width, 1 + self.forms)
        self.norm = norm(config)
        self.record_in = None
        if config.feed == "record":
            self.record_in = nn.Linear(2 * width, width)
            self.layers[0] = nn.LSTM(width, width, batch_first=True)
        self.told_in = nn.Linear(3 * vocab.width, width) if config.coverage else None
        self.pending_in = nn.Linear(3 * vocab.width, width) if config.selection else None
        self.countdown = Countdown(width) if config.countdown else None
        if self.countdown is not None:
            nn.init.zeros_(self.countdown.weight)
        self.compared = Comparisons(2 * width) if config.comparisons else None
        self.tags = nn.Embedding(len(TAGS), 2 * width) if config.sentence_tags else None
        if self.tags is not None:
            nn.init.zeros_(self.tags.weight)
        self.first_tag = vocab.words[TAGS[0]]
        self.embed_scale = 1.0
        if config.tie_embeddings:
            # Extension: what is learned about a word as an input also serves it as an output.
            # Output weights must start small, so as inputs they are scaled up.
            self.embed.weight = self.generator.weight
            self.embed_scale = width**0.5

    def cell_of(self, actions: Tensor) -> Tensor:
        return super().cell_of(actions) // self.forms

    def switch_of(self, actions: Tensor) -> Tensor:
        return super().switch_of(actions) * (1 + (actions - self.words) % self.forms)

    def copy_log_probs(self, log_switch: Tensor, log_attention: Tensor) -> Tensor:
        return super().copy_log_probs(log_switch.unsqueeze(2), log_attention[..., None]).flatten(2)

    def first_copies(self, actions: Tensor, cells: int) -> Tensor:
        """The step at which each cell is first copied, or T if never.  (..., T) -> (..., R * C)"""
        time = torch.arange(actions.shape[-1], device=actions.device).expand_as(actions)
        first = actions.new_full((*actions.shape[:-1], 1 + cells), actions.shape[-1])
        slot = self.cell_of(actions).clamp(min=-1) + 1  # words go to a spare first one
        return first.scatter_reduce_(-1, slot, time, "amin")[..., 1:]

    def copy_times(self, batch: Example) -> Tensor:
        """The step at which the reference first copies each cell, or infinity.  (B, R * C)"""
        first = self.first_copies(batch.actions[..., 0], batch.column[0].numel())
        return first.where(first < batch.actions.shape[1], math.inf)

    def cover(self, memory: Memory, history: Tensor, steps: slice) -> Coverage:
        """How far each history, (B, K, T), had come by some of its steps.

        Training asks for every step of one history, and search for the last step of K.
        """
        rows, columns = memory.present.shape[1:]
        time = torch.arange(history.shape[-1], device=history.device)
        first = self.first_copies(history, rows * columns)
        copied = first.unsqueeze(-2) <= time[steps, None]  # (B, K, steps, R * C)
        copied = copied.flatten(1, 2).unflatten(-1, (rows, columns))

        cell = self.cell_of(history)
        row = latest(cell, cell >= 0, steps) // columns  # (B, Q); negative before any copy
        current_row = row.unsqueeze(-1) == torch.arange(rows, device=history.device)
        left = (memory.length - time[steps]).expand_as(row)
        progress = {"copied": copied, "current_row": current_row, "left": left}
        return Coverage(**vars(memory), **progress, context=self.context(memory, history, steps))

    def tag_at(self, history: Tensor, steps: slice) -> Tensor:
        """Which of TAGS opened the sentence that each of some steps is in.  (B, K, T) -> (B, Q)"""
        tag = history - self.first_tag
        return latest(tag, (tag >= 0) & (tag < len(TAGS)), steps).clamp(0, len(TAGS) - 1)

    def context(self, memory: Memory, history: Tensor, steps: slice) -> Tensor:
        """Extension: what must stay in mind all through a sentence.  (B, Q, 2D)

        That is its tag, and how the player and the team last named compare with the others. Half
        of the vector is added to the LSTM's input. The other half is added to the output, where it
        can rule out "off the bench" for a starter, however well that fits the sentence.
        """
        row = self.cell_of(history) // memory.present.shape[2]  # (B, K, T); negative for a word
        queries = history[..., steps].flatten(1).shape
        context = memory.style.new_zeros(*queries, 2 * self.config.width)
        if self.compared is not None:
            for kind in (row > 1, (row == 0) | (row == 1)):
                named = latest(row, kind, steps).unsqueeze(-1)  # (B, Q, 1)
                context = context + memory.compared.take_along_dim(named.clamp(min=0), 1) * (
                    named >= 0
                )
        if self.tags is not None:
            context = context + 3 * self.tags(self.tag_at(history, steps))
        return context

    def embed_inputs(self, memory: Coverage, previous: Tensor) -> Tensor:
        x = super().embed_inputs(memory, previous) * self.embed_scale
        # Extension: every step is also told the style of the day, and its sentence's `context`.
        x = x + memory.style
        x = x + memory.context[..., : self.config.width]
        if self.record_in is not None:
            # Extension: input feeding tells the LSTM where it last looked, but makes each step
            # wait for the one before. The record just copied tells it as much, and in training
            # is known in advance.
            game, query = (previous >= self.words).nonzero(as_tuple=True)
            cell = self.cell_of(previous[game, query])
            entity = memory.entities[game, cell // memory.present.shape[2]]
            fed = self.record_in(torch.cat([memory.records[game, cell], entity], dim=-1))
            x = x.index_put((game, query), fed.to(x.dtype), accumulate=True)
        # Extension: to choose what comes next, it helps to know which columns have been reported,
        # and which are still to be.
        if self.told_in is not None:
            x = x + self.told_in(memory.by_column(memory.copied).to(x.dtype))
        if self.pending_in is not None:
            x = x + self.pending_in(memory.by_column(memory.pending).to(x.dtype))
        if self.countdown is not None:
            # Extension: a decoder that knows how many tokens are left can end on time.
            x = x + self.countdown(memory.left)
        return x

    def feed(self, x: Tensor, state: State) -> Tensor:
        return super().feed(x, state) if self.record_in is None else x

    def run_layer(self, layer: int, x: Tensor, state: State) -> tuple[Tensor, Tensor, Tensor]:
        if x.shape[1] == state.hidden.shape[1]:
            output, h, c = super().run_layer(layer, x, state)
        else:  # x holds many steps of one text, which nn.LSTM takes in one call
            start = [s[None, :, 0, layer].contiguous() for s in (state.hidden, state.cell)]
            output, (h, c) = self.layers[layer](self.dropout(x) if layer else x, tuple(start))
            output = output.contiguous()
            h, c = h.transpose(0, 1), c.transpose(0, 1)
        if self.config.residual and layer:
            output = x + output
        return self.norm(output) if layer == len(self.layers) - 1 else output, h, c

    def unroll(self, inputs: Tensor, steps: slice, memory: Coverage, state: State) -> list[State]:
        if self.record_in is not None:  # no step waits for attention, so all are taken at once
            return [self.step(inputs[:, steps], memory.at(steps), state)]
        states = [state]
        for t, x in enumerate(inputs[:, steps].split(1, dim=1), steps.start):
            states.append(self.step(x, memory.at(slice(t, t + 1)), states[-1]))
        return states[1:]

    def forward(self, memory: Memory, state: State, previous: Tensor) -> tuple[Tensor, Tensor]:
        return super().forward(self.cover(memory, previous[:, None], slice(None)), state, previous)

    def text_loss(
        self, memory: Memory, outputs: Tensor, log_attention: Tensor, actions: Tensor
    ) -> Tensor:
        """Eq. 13. It is also given the memory, which ENT's loss needs."""
        return self.loss(outputs, log_attention, actions)

    def predict(self, memory: Memory, state: State, history: Tensor) -> tuple[Tensor, State]:
        return super().predict(self.cover(memory, history, slice(-1, None)), state, history)
