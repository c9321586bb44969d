"""The decoder with dual attention: Li et al., section 3.3, and the copying that it leaves out.

One step reads the previous action, advances an LSTM, attends first to an entity and then to a
record of that entity, and gives a probability to every action (see `li_data`). Training is a loop
over that step along the reference, and beam search a loop over it along its own choices.

    y_{t-1} -> LSTM -> d_t -> which row? which cell in it? -> alpha' -> context c_t -> output
                ^                                               |                        |
                +------------- the last output -----------------|------------------------+
                                                                v                        v
                                                          copy that cell       or generate a word

Read `Decoder.step` first, then `DualAttention`, and then `Decoder.log_probs` and `Decoder.loss`.

B grids   R rows   C columns   V words   D width   T steps   L layers of the LSTM
K texts for one grid: its beams in search, and 1 in training
M actions that are right at one step: a word has one, but a number may be in several cells
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from d2t.attention import MASK_VALUE, masked_log_softmax, masked_mean
from d2t.batching import Tensors
from d2t.kernels import fast_loop, linear, linear_cross_entropy, lstm_step, matmul
from d2t.li_config import LiConfig
from d2t.li_data import Example, Vocabularies
from d2t.li_encoder import Encoded
from d2t.vocab import PAD


@dataclass
class Memory(Tensors):
    """What the decoder can look at. It is the same at every step and for every beam."""

    records: Tensor  # (B, R * C, D)  r^f, flat so that one product scores them all
    entities: Tensor  # (B, R, D)      e^L, from the last GatedGAT layer
    present: Tensor  # (B, R, C)      False where there is no cell
    copy_word: Tensor  # (B, R * C)     the word that copying each cell writes


@dataclass
class State(Tensors):
    """What one step produces, and hands to the next.

    `cell` is the LSTM's cell state. It is neither a cell of the grid nor the context c_t of eq. 12.
    """

    hidden: Tensor  # (B, K, L, D)   the LSTM's h; that of the top layer is the paper's d_t
    cell: Tensor  # (B, K, L, D)   the LSTM's c
    output: Tensor  # (B, K, D)      d_t combined with its context
    log_attention: Tensor  # (B, K, R * C)  log alpha' of eq. 11


class DualAttention(nn.Module):
    """Eq. 11 and 12: first whom to speak of, and then which of that entity's records.

    A game has some 600 cells, and a sentence mostly gives several numbers of one player. With two
    levels, the attention over rows can stay on that player while the other moves along his row.
    """

    def __init__(self, config: LiConfig) -> None:
        super().__init__()
        # W_row and W_cell are stacked into one matrix, so that one product gives both queries.
        self.queries = nn.Linear(config.width, 2 * config.width, bias=False)
        self.output = nn.Linear(2 * config.width, config.width, bias=False)

    def scores(self, d: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """How well d_t, (B, K, D), fits each entity, (B, K, R), and each record, (B, K, R, C)."""
        # Departure: the paper says only "similarity". As in the authors' code it is bilinear,
        # (W_row d) . e_i and (W_cell d) . r_ij.
        row_query, cell_query = linear(d, self.queries.weight).chunk(2, dim=-1)  # each (B, K, D)

        # `linear(x, W)` is x @ W^T. With a grid's vectors as W, it gives x's dot product with each.
        rows = linear(row_query, memory.entities)  # (B, K, R)
        cells = linear(cell_query, memory.records)  # (B, K, R * C)
        return rows, cells.unflatten(-1, memory.present.shape[1:])

    def normalise(self, rows: Tensor, cells: Tensor, present: Tensor) -> Tensor:
        """log alpha'_ij, (B, K, R, C), from the scores of the rows, (B, K, R), and of their cells.

        present: (B, 1, R, C), False where there is no cell. A row with no cells is padding.
        """
        # Eq. 11:  alpha'_ij = beta_i alpha_ij, with beta a softmax over the entities and alpha a
        # softmax within each row. So alpha' adds up to 1 over the grid. In logs it is a sum.
        # Departure: the equation swaps the text's names, alpha and beta. We keep to the text.
        log_beta = masked_log_softmax(rows, present.any(dim=-1))  # (B, K, R)
        log_alpha = masked_log_softmax(cells, present)  # (B, K, R, C)
        return log_beta.unsqueeze(-1) + log_alpha

    def forward(self, d: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """The step's output, (B, K, D), and log alpha', (B, K, R * C)."""
        rows, cells = self.scores(d, memory)
        log_attention = self.normalise(rows, cells, memory.present.unsqueeze(1)).flatten(2)

        # The floor of -80 is only for speed: exp is ten times slower on the huge negative scores
        # of masked cells. It leaves them a weight of 1e-35, which is too small to matter.
        attention = log_attention.clamp(min=-80).exp()  # (B, K, R * C)

        # Eq. 12:  c_t = sum_ij alpha'_ij r_ij, where r is the fused record, r^f.
        context = matmul(attention, memory.records)  # (B, K, D)

        # Departure: the paper does not say how c_t is used. The authors' code predicts from
        # tanh(W [c_t; d_t]), as Luong et al. 2015 do.
        output = torch.tanh(linear(torch.cat([context, d], dim=-1), self.output.weight))
        return output, log_attention


class Decoder(nn.Module):
    """An LSTM with input feeding and dual attention, which can generate a word or copy a cell."""

    def __init__(self, vocab: Vocabularies, config: LiConfig) -> None:
        super().__init__()
        self.config = config
        self.words = len(vocab.words)  # V, which is also the first action that copies
        width = config.width
        self.embed = nn.Embedding(self.words, width)
        # With input feeding, the first layer reads a word and the last output side by side. Each
        # nn.LSTM only holds one layer's weights, and `lstm_step` applies them a step at a time.
        self.layers = nn.ModuleList(
            nn.LSTM(width if layer else 2 * width, width, batch_first=True)
            for layer in range(config.decoder_layers)
        )
        self.attention = DualAttention(config)
        self.switch = nn.Linear(width, 2)  # generate or copy?
        self.generator = nn.Linear(width, self.words)  # which word?
        self.dropout = nn.Dropout(config.dropout)

    def start(self, batch: Example, encoded: Encoded) -> tuple[Memory, State]:
        """The memory, and the state before the first word. Each grid has one text, so K is 1."""
        records = encoded.records.flatten(1, 2)
        memory = Memory(records, encoded.entities, batch.present, batch.copy_word.flatten(1))

        # Departure: the paper gives no first state. As in the authors' code, the mean entity is
        # both the h and the c of every layer. The output and the attention start as zeros.
        mean = masked_mean(encoded.entities, batch.table != PAD).float().unsqueeze(1)  # (B, 1, D)
        layers = torch.stack([mean] * len(self.layers), dim=2)  # (B, 1, L, D)
        no_attention = mean.new_zeros(len(mean), 1, records.shape[1])
        return memory, State(layers, layers, torch.zeros_like(mean), no_attention)

    # ---- One step

    def embed_inputs(self, memory: Memory, previous: Tensor) -> Tensor:
        """The word y_{t-1} that each previous action wrote, embedded.  (B, K or T) -> (.., D)"""
        # A copy of a cell that holds "29" is read as the word "29". Both possibilities are looked
        # up for every action, and `where` keeps the one that applies. For a word the cell's index
        # would be negative, so the clamp looks up cell 0 instead, and that result is thrown away.
        copied_word = memory.copy_word.gather(1, (previous - self.words).clamp(min=0))
        return self.embed(torch.where(previous < self.words, previous, copied_word))

    def feed(self, x: Tensor, state: State) -> Tensor:
        """Input feeding (section 4.2). The last output tells the LSTM where it has just looked.

        Without it the LSTM would read "29" and not know whose it was. The price is that no step can
        begin until the one before has attended, so even training needs a loop.
        """
        return torch.cat([x, state.output], dim=-1)  # (B, K, 2D)

    def run_layer(self, layer: int, x: Tensor, state: State) -> tuple[Tensor, Tensor, Tensor]:
        """Advance one layer of the LSTM. Returns what it passes upward, and its new h and c.

        Each is (B, K, D). A plain LSTM layer passes its h upward, so h is returned twice.
        """
        # Dropout goes between layers. Both halves of the first layer's input have had it already.
        x = self.dropout(x) if layer else x
        h, c = lstm_step(self.layers[layer], x, state.hidden[:, :, layer], state.cell[:, :, layer])
        return h, h, c

    def step(self, x: Tensor, memory: Memory, state: State) -> State:
        """Read one embedded word, (B, K, D), and attend to the grid."""
        x = self.feed(x, state)

        # d_t = LSTM(y_{t-1}, d_{t-1}). Each layer's h is the input of the layer above.
        hidden, cell = [], []
        for layer in range(len(self.layers)):
            x, h, c = self.run_layer(layer, x, state)
            hidden.append(h)
            cell.append(c)

        # Eq. 11 and 12, with the top layer's h as d_t.
        output, log_attention = self.attention(x, memory)
        return State(
            torch.stack(hidden, 2), torch.stack(cell, 2), self.dropout(output), log_attention
        )

    # ---- Training: a loop over that step

    def unroll(self, inputs: Tensor, steps: slice, memory: Memory, state: State) -> list[State]:
        """The state after each of some steps.  inputs: (B, T, D), of the whole text."""
        # Each x is (B, 1, D). Its axis of one step serves as `step`'s axis K, of one text, and
        # joining the results along that axis turns it back into T.
        states = []
        for x in inputs[:, steps].split(1, dim=1):
            state = self.step(x, memory, state)
            states.append(state)
        return states

    @fast_loop()
    def forward(self, memory: Memory, state: State, previous: Tensor) -> tuple[Tensor, Tensor]:
        """Every step's output, (B, T, D), and log alpha', (B, T, R * C).

        This is teacher forcing: each step reads the reference's previous action, (B, T), whatever
        the decoder would have chosen. That is what eq. 13 means by conditioning on y_1:t-1.
        A short text goes on reading PAD until the batch's longest ends; `loss` ignores those steps.
        """
        inputs = self.dropout(self.embed_inputs(memory, previous))  # (B, T, D)

        # `fast_loop`, above, changes no result. It only speeds up the repeated matrix products.
        length = previous.shape[1]
        bptt = self.config.bptt or length
        states: list[State] = []
        for start in range(0, length, bptt):
            states += self.unroll(inputs, slice(start, start + bptt), memory, state)
            # Truncated BPTT (section 4.2): the next chunk starts from this state's values, but no
            # gradient flows back through them. Every chunk still trains the encoder, by `memory`.
            # Departure: the authors' code updates the weights after each chunk, and fails to cut
            # the gradient. We cut it, and update once for the whole text.
            state = State(*(part.detach() for part in states[-1]))
        outputs = torch.cat([state.output for state in states], dim=1)
        return outputs, torch.cat([state.log_attention for state in states], dim=1)

    # ---- From an output to probabilities
    #
    # Departure: the paper has no copying, but its results rest on it: without it, every name and
    # number would have to be recalled from the vocabulary. The authors' code, like Wiseman et al.
    # 2017, has a switch, and uses the attention itself as the chance of copying each cell:
    #
    #     p(word w)       = p(switch = generate) * softmax(W output)_w
    #     p(copy cell ij) = p(switch = copy)     * alpha'_ij
    #
    # Their switch is a sigmoid. Ours is a softmax over two scores, which comes to the same.

    def cell_of(self, actions: Tensor) -> Tensor:
        """The flat index of the cell that each action copies. It is negative for a word."""
        return actions - self.words

    def switch_of(self, actions: Tensor) -> Tensor:
        """How the switch must stand for each action: 0 to generate, and 1 to copy."""
        return (actions >= self.words).long()

    def copy_log_probs(self, log_switch: Tensor, log_attention: Tensor) -> Tensor:
        """log p(switch = copy) + log alpha', for every cell.  (B, K, R * C)"""
        return log_switch[..., 1:] + log_attention

    def log_probs(self, output: Tensor, log_attention: Tensor) -> Tensor:
        """log p of every action, numbered as in `li_data`.  (B, K, V + R * C)

        The probabilities add up to 1: the words share p(generate), and the cells p(copy). If the
        switch gives copying 0.8, Thomas's row has a beta of 0.5, and his points an alpha of 0.9,
        then copying his points has a probability of 0.8 * 0.5 * 0.9 = 0.36.

        Only the search needs all of these. Training needs just the right action's; see `loss`.
        """
        log_switch = self.switch(output).float().log_softmax(dim=-1)  # (B, K, 2)
        scores = linear(output, self.generator.weight) + self.generator.bias
        log_words = scores.float().log_softmax(dim=-1)  # (B, K, V)
        words = log_switch[..., :1] + log_words
        return torch.cat([words, self.copy_log_probs(log_switch, log_attention)], dim=-1)

    def loss(self, outputs: Tensor, log_attention: Tensor, actions: Tensor) -> Tensor:
        """Eq. 13:  L_lm = -sum_t log p(y_t | y_<t), for actions (B, T, M). The mean over grids.

        Each probability is a product, so the loss is a sum of three: the switch's at every step,
        the vocabulary's at the steps that generate, and the attention's at the steps that copy.
        A step's first action tells which kind it is, or is PAD after the text's end.
        Departure: the printed equation lacks the log.
        """
        action = actions[..., 0]  # (B, T)
        real = action != PAD
        generated = real & (action < self.words)

        # The switch is supervised: it is told at each step whether the reference copied.
        log_switch = self.switch(outputs).float().log_softmax(dim=-1)  # (B, T, 2)
        log_right_switch = log_switch.gather(-1, self.switch_of(action).unsqueeze(-1))  # (B, T, 1)
        switch_loss = -log_right_switch[real].sum()

        # -log softmax(W output)_y. Scoring all V words is costly, so it is done only at the steps
        # that generate. Indexing by that mask gathers them from the whole batch into one list.
        weight, bias = self.generator.weight, self.generator.bias
        word_loss = linear_cross_entropy(outputs[generated], weight, bias, action[generated]).sum()
        return (switch_loss + word_loss) / len(actions) + self.copy_loss(log_attention, actions)

    def copy_loss(self, log_attention: Tensor, actions: Tensor) -> Tensor:
        """-sum_t log alpha'(the cell copied at t), over the steps that copy. The mean over grids.

        log_attention: (B, T, R * C).  actions: (B, T, M), padded with PAD.
        Where several cells hold the token, any will do, so their probabilities add. This is the
        only loss that tells the attention directly where it should have looked.
        """
        # Adding probabilities is `logsumexp` on their logs. A masked entry adds exp(-1e9) = 0.
        log_cells = log_attention.gather(-1, self.cell_of(actions).clamp(min=0))  # (B, T, M)
        # The clamp made every PAD and every word look up cell 0. The next line masks the PADs, and
        # the last leaves out the steps that generate.
        log_right = torch.where(actions != PAD, log_cells, MASK_VALUE).logsumexp(dim=-1)  # (B, T)
        copied = actions[..., 0] >= self.words
        return -log_right[copied].sum() / len(actions)

    # ---- Writing: beam search loops over the same step

    def predict(self, memory: Memory, state: State, history: Tensor) -> tuple[Tensor, State]:
        """log p of each beam's next action, (B, K, V + R * C), and its new state.

        history: (B, K, T), the actions so far. The state has read all of them but the last.
        """
        state = self.step(self.embed_inputs(memory, history[..., -1]), memory, state)
        return self.log_probs(state.output, state.log_attention), state
