"""The decoder: Li et al., section 3.3, and the copying that it leaves out.

A step reads the previous action, advances the LSTM, attends to an entity and then to a record
of that entity, and gives a probability to every action (see `table_data`).

B games   R rows   C columns   F forms of a copy   V words   D width   L layers
K beams   T steps   Q queries for one game: its T steps in training, its K beams in search
M actions that are right at one step: a word has one, but a number may be in several cells
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.attention import MASK_VALUE, masked_mean
from d2t.countdown import Countdown, tokens_left
from d2t.recurrent import lstm_step
from d2t.table_attention import Attended, DualAttention, Memory, Told
from d2t.table_config import TableConfig
from d2t.table_data import Example, TableVocab
from d2t.table_encoder import Encoded, norm
from d2t.vocab import PAD, START

JITTER = 10  # tokens by which the countdown may be wrong in training


class State(NamedTuple):
    hidden: Tensor  # (B, K, L, D)
    cell: Tensor  # (B, K, L, D)
    output: Tensor  # (B, K, D)  of the previous step, for input feeding


def column_counts(cells: Tensor, row: Tensor) -> Tensor:
    """Extension: count some cells, by column, for teams, players and one row.  -> (B, Q, 3C)"""
    teams, players = cells[:, :, :2].sum(dim=2), cells[:, :, 2:].sum(dim=2)
    return torch.cat([teams, players.log1p(), (cells & row.unsqueeze(-1)).any(dim=2)], dim=-1)


class Decoder(nn.Module):
    def __init__(self, vocab: TableVocab, config: TableConfig) -> None:
        super().__init__()
        self.config, self.words, self.forms = config, len(vocab.words), vocab.forms
        width = config.width
        self.embed = nn.Embedding(self.words, width)
        # With input feeding, the first layer reads the word and the previous output side by side.
        first = 2 * width if config.feed == "attention" else width
        self.layers = nn.ModuleList(
            nn.LSTM(width if layer else first, width, batch_first=True)
            for layer in range(config.decoder_layers)
        )
        self.record_in = nn.Linear(2 * width, width) if config.feed == "record" else None
        self.told_in = nn.Linear(3 * vocab.width, width) if config.coverage else None
        self.pending_in = nn.Linear(3 * vocab.width, width) if config.selection else None
        self.remembers = config.coverage or config.selection  # what it has copied: see `recall`
        self.countdown = Countdown(width) if config.countdown else None
        if self.countdown is not None:
            nn.init.zeros_(self.countdown.weight)
        self.attention = DualAttention(config)
        self.switch = nn.Linear(width, 1 + self.forms)  # generate, or copy in each form
        self.generator = nn.Linear(width, self.words)
        self.dropout, self.norm = nn.Dropout(config.dropout), norm(config)
        self.embed_scale = 1.0
        if config.tie_embeddings:
            # Extension: what is learned about a word as an input also serves it as an output.
            # Output weights must start small, so as inputs they are scaled up.
            self.embed.weight, self.embed_scale = self.generator.weight, width**0.5

    def start(self, batch: Example, encoded: Encoded) -> tuple[Memory, State]:
        """Every layer starts from the mean of the entities, as in the authors' code."""
        records, entities = encoded.records.flatten(1, 2), encoded.entities
        mean = masked_mean(entities, batch.table != PAD).to(self.embed.weight.dtype)  # (B, D)
        words, nothing = batch.copy_word.flatten(1), torch.zeros_like(batch.numeric)
        blank, length = torch.zeros_like(mean).unsqueeze(1), words.new_zeros(len(words), 1)
        memory = Memory(
            records, entities, batch.column, batch.numeric, words, nothing, blank, length
        )
        layers = mean[:, None, None].repeat(1, 1, len(self.layers), 1)  # (B, 1, L, D)
        return memory, State(layers, layers, blank)

    def cell_of(self, actions: Tensor) -> Tensor:
        """The flat index of the cell that each action copies. Negative for a word."""
        return (actions - self.words) // self.forms

    def first_copies(self, actions: Tensor, cells: int) -> Tensor:
        """The step at which each cell is first copied, or T if never.  (..., T) -> (..., R * C)

        The paper's model does not need this; NCP and our extensions do.
        """
        time = torch.arange(actions.shape[-1], device=actions.device).expand_as(actions)
        first = actions.new_full((*actions.shape[:-1], 1 + cells), actions.shape[-1])
        slot = self.cell_of(actions).clamp(min=-1) + 1  # words go to a spare first one
        return first.scatter_reduce_(-1, slot, time, "amin")[..., 1:]

    def recall(self, memory: Memory, history: Tensor, steps: slice) -> Told:
        """Extension: what had been copied by some steps of each history.

        history: (B, K, T).  Training asks for every step of one history, search for the last
        step of K.
        """
        rows, columns = memory.column.shape[1:]
        cell, time = self.cell_of(history), torch.arange(history.shape[-1], device=history.device)
        first = self.first_copies(history, rows * columns)
        cells = first.unsqueeze(-2) <= time[steps, None]  # (B, K, steps, R * C)

        latest = (time * (cell >= 0)).cummax(dim=-1).values[..., steps]  # the latest copy's step
        row = (cell.gather(-1, latest) // columns).flatten(1)  # (B, Q); negative before any copy
        on_row = row.unsqueeze(-1) == torch.arange(rows, device=history.device)
        return Told(cells.flatten(1, 2).unflatten(-1, (rows, columns)), on_row)

    def read(self, memory: Memory, previous: Tensor, told: Told | None, left: Tensor) -> Tensor:
        """The LSTM's input after each previous action, with `left` to go.  (B, Q) -> (B, Q, D)"""
        copied = previous >= self.words
        word = memory.copy_word.gather(1, (previous - self.words).clamp(min=0))
        x = self.embed(torch.where(copied, word, previous)) * self.embed_scale
        x = x + memory.style  # Extension: zero without `table_calendar`
        if self.record_in is not None:
            # Extension: input feeding tells the LSTM where it last looked, but makes each step
            # wait for the one before. The record just copied tells it as much, and in training
            # is known in advance.
            game, query = copied.nonzero(as_tuple=True)
            cell = self.cell_of(previous[game, query])
            record = memory.records[game, cell]
            entity = memory.entities[game, cell // memory.column.shape[2]]
            fed = self.record_in(torch.cat([record, entity], dim=-1))
            x = x.index_put((game, query), fed.to(x.dtype), accumulate=True)
        if self.told_in is not None and told is not None:
            # Extension: to choose what comes next it helps to know which columns are told,
            x = x + self.told_in(column_counts(told.cells, told.row).to(x.dtype))
        if self.pending_in is not None and told is not None:  # and which are still to be.
            x = x + self.pending_in(column_counts(told.pending(memory), told.row).to(x.dtype))
        if self.countdown is not None:  # Extension: see `countdown`
            x = x + self.countdown(left)
        return self.dropout(x)

    def stack(self, x: Tensor, run_layer: Callable[[int, Tensor], Tensor]) -> Tensor:
        """Pass x up through the LSTM's layers, to give the decoder state d."""
        for layer in range(len(self.layers)):
            hidden = run_layer(layer, self.dropout(x) if layer else x)
            x = x + hidden if self.config.residual and layer else hidden
        return self.norm(x)

    def stepper(self) -> Callable[[Tensor, State], tuple[Tensor, State]]:
        """A function that advances the LSTM by one input, (B, K, D), and returns d."""
        steps = [lstm_step(layer) for layer in self.layers]

        def advance(x: Tensor, state: State) -> tuple[Tensor, State]:
            hiddens, cells = list(state.hidden.unbind(2)), list(state.cell.unbind(2))

            def run_layer(i: int, x: Tensor) -> Tensor:
                hiddens[i], cells[i] = steps[i](x, hiddens[i], cells[i])
                return hiddens[i]

            if self.config.feed == "attention":  # input feeding (Luong et al. 2015)
                x = torch.cat([x, state.output], dim=-1)
            d = self.stack(x, run_layer)
            return d, State(torch.stack(hiddens, 2), torch.stack(cells, 2), state.output)

        return advance

    def forward(
        self, memory: Memory, state: State, actions: Tensor, left: Tensor | None = None
    ) -> Attended:
        """Teacher forcing: decode along the right `actions`, (B, T), whatever we would choose.

        left: the countdown at each step, if it is not the true one.
        """
        previous = F.pad(actions[:, :-1], (1, 0), value=START)  # (B, T)
        told = self.recall(memory, previous[:, None], slice(None)) if self.remembers else None
        left = tokens_left(actions) if left is None else left
        if self.countdown is not None and self.training:
            # An exact count would teach it to stop dead, in the middle of a sentence if need be.
            left = left + torch.randint_like(left[:, :1], -JITTER, JITTER + 1)
        inputs, attend = self.read(memory, previous, told, left), self.attention.bind(memory)
        # Truncated BPTT: every `bptt` tokens the state is carried on, but its gradient is cut.
        # Departure: the authors' code re-encodes and updates for each chunk, and never cuts.
        bptt = self.config.bptt or actions.shape[1]

        if self.config.feed == "record":  # no step waits for attention, so nn.LSTM takes them all

            def run_layer(i: int, x: Tensor) -> Tensor:
                carried, outputs = (state.hidden[:, 0, i][None], state.cell[:, 0, i][None]), []
                for chunk in x.split(bptt, dim=1):
                    output, (h, c) = self.layers[i](chunk, tuple(s.contiguous() for s in carried))
                    carried = h.detach(), c.detach()
                    outputs.append(output)
                return torch.cat(outputs, dim=1)

            output, log_attention = attend(self.stack(inputs, run_layer), told)
            return Attended(self.dropout(output), log_attention)

        advance, steps = self.stepper(), []
        for t, x in enumerate(inputs.split(1, dim=1)):
            if t and t % bptt == 0:
                state = State(*(part.detach() for part in state))
            d, state = advance(x, state)
            output, log_attention = attend(d, told and Told(*(p[:, t : t + 1] for p in told)))
            state = state._replace(output=self.dropout(output))
            steps.append((state.output, log_attention))
        return Attended(*(torch.cat(parts, dim=1) for parts in zip(*steps, strict=True)))

    # Departure: the paper has no copying; the authors' code, like Wiseman et al. 2017, has
    #     p(word w)            = p(switch = generate) * softmax(W output)_w
    #     p(copy ij in form f) = p(switch = f)        * alpha'_ij
    # With one form, F = 1, this softmax is their sigmoid. `--spelled-copy` adds a second.
    # `log_probs` scores every action, for search. `loss` scores just the right ones, for speed.

    def log_probs(self, attended: Attended) -> Tensor:
        """log p of every action, numbered as in `table_data`.  (B, Q, V + R * C * F)

        `self.switch` and `self.generator` give their scores from `attended.output`.
        """
        switch = self.switch(attended.output).float().log_softmax(dim=-1)  # (B, Q, 1 + F)
        words = self.generator(attended.output).float().log_softmax(dim=-1)  # (B, Q, V)
        copies = attended.log_attention.unsqueeze(-1) + switch[:, :, None, 1:]  # (B, Q, R * C, F)
        return torch.cat([words + switch[..., :1], copies.flatten(2)], dim=-1)

    def loss(self, attended: Attended, actions: Tensor) -> Tensor:
        """Eq. 13:  L_lm = -sum_t log p(y_t | y_<t), for actions (B, T, M). The mean over games.

        A step's probability is the sum over its actions that are not PAD. The first tells
        whether the step is a word, a copy (and in which form), or padding.
        Departure: the printed equation lacks the log.
        """
        action = actions[..., 0]
        generated, copied = (action != PAD) & (action < self.words), action >= self.words  # (B, T)
        position = torch.where(copied, 1 + (action - self.words) % self.forms, 0)
        switch = self.switch(attended.output).float().log_softmax(dim=-1)
        log_switch = switch.gather(-1, position.unsqueeze(-1)).squeeze(-1)[generated | copied]

        # Only the generated tokens need the vocabulary's softmax. Taken a few hundred at a time,
        # its (tokens, V) scores stay in the CPU's cache.
        pieces = attended.output[generated].split(512), action[generated].split(512)
        log_words = -sum(
            F.cross_entropy(self.generator(output).float(), words, reduction="sum")
            for output, words in zip(*pieces, strict=True)
        )
        copying = self.copy_loss(attended.log_attention, actions)
        return copying - (log_switch.sum() + log_words) / len(actions)

    def copy_loss(self, log_attention: Tensor, actions: Tensor) -> Tensor:
        """-sum_t log alpha'(the cell copied at t), over the steps that copy. The mean over games.

        log_attention: (B, T, R * C).  actions: (B, T, M), padded with PAD.
        Where several cells hold the token, any will do: their probabilities add.
        """
        cells = log_attention.gather(-1, self.cell_of(actions).clamp(min=0))  # (B, T, M)
        copied = actions[..., 0] >= self.words
        log_cells = torch.where(actions != PAD, cells, MASK_VALUE)[copied].logsumexp(dim=-1)
        return -log_cells.sum() / len(actions)
