"""The Report Generator Module: Yan & Zhu, appendix A.1, eq. 9 and 10.

A Transformer decoder writes the report a token at a time. It attends to what it has written so
far (eq. 9) and to the latent z (eq. 10), and a softmax over the vocabulary gives the next token.
Both attentions are in transformer.py.

The generator never sees the news: eq. 4 has p(y | z) where eq. 3 had p(y | z, x). Whatever the
report says of the news must pass through z, which is too small to carry most names and numbers.

B reports   T steps   K vectors in z   Z the size of each   D width   V vocabulary
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from d2t.batching import Tensors
from d2t.devti_config import DeVTIConfig
from d2t.kernels import linear, linear_cross_entropy
from d2t.search import Rule, forbid_specials, sample
from d2t.transformer import Transformer
from d2t.vocab import PAD


@dataclass
class Memory(Tensors):
    """What eq. 10 attends to."""

    vectors: Tensor  # (B, K, D)  z, widened to the decoder's width
    mask: Tensor  # (B, K)     True for each vector that may be attended to; z has no padding


class Generator(nn.Module):
    """p(y | z): `cross_entropy` scores a given report, and `write` draws a new one.

    Both rest on `forward`. Training calls it once for a whole report, and writing once a token.
    """

    def __init__(self, tokens: int, config: DeVTIConfig) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(tokens, config.width)
        self.project = nn.Linear(config.width, tokens)  # W^R. Departure: we give it a bias.
        self.from_latent = nn.Linear(config.latent_size, config.width)
        self.decoder = Transformer(
            config.width, config.heads, config.layers, config.dropout, decoder=True
        )

    def embed(self, tokens: Tensor) -> Tensor:
        """w_t of eq. 9.  (B, T) -> (B, T, D)"""
        return self.embedding(tokens)

    def start(self, z: Tensor) -> Memory:
        """The memory for writing from z, (B, K, Z).

        Departure: eq. 10 attends to z, but attention over a single vector is the same at every
        step. So z is a set of K vectors, among which each step can choose.
        """
        return Memory(self.from_latent(z), z.new_ones(z.shape[:2], dtype=torch.bool))

    def embed_inputs(self, history: Tensor, steps: slice, memory: Memory) -> Tensor:
        """The decoder's input at some steps of the texts so far, (B, T).  -> (B, steps, D)

        This method and two below are given the memory only so that a subclass can use it.
        """
        return self.embed(history[:, steps])

    def forward(self, history: Tensor, memory: Memory, cache: list[Any] | None = None) -> Tensor:
        """h'_t, the state after each token of `history`.  (B, T) -> (B, T, D)

        When writing, a cache holds the work done for all but the last token. Then only that token
        is read, and the result is (B, 1, D).
        """
        unread = slice(-1, None) if cache else slice(0, None)
        w = self.embed_inputs(history, unread, memory)

        # Eq. 9:   x_t = w_t + e_t, and h_t = MHA(x_t, x_1:t).
        # Eq. 10:  h'_t = MHA(h_t, z).
        # MHA(a, b) is multi-head attention from a to b. Here x_t is an input vector, not the news.
        # Departure: the appendix gives eq. 9 to an "encoder" and eq. 10 to a decoder, and mentions
        # no feed-forward network. We use the standard decoder, in which each of the L layers has
        # eq. 9, eq. 10 and that network, each with a residual connection and layer norm.
        return self.decoder(w, memory.mask, memory.vectors, cache)

    # ---- Training

    def token_losses(self, states: Tensor, targets: Tensor, memory: Memory) -> Tensor:
        """-log p_t(y_t), where p_t = softmax(h'_t W^R).  (B, T, D) and (B, T) -> (B, T)"""
        weight, bias = self.project.weight, self.project.bias
        losses = linear_cross_entropy(states.flatten(0, 1), weight, bias, targets.flatten())
        return losses.view_as(targets)

    def cross_entropy(self, report: Tensor, memory: Memory) -> Tensor:
        """-log p(y | z) for each report, (B, T + 1) -> (B,). This is the likelihood of eq. 1.

        It is teacher forcing: each step reads the report's true tokens so far, and must predict the
        next. All those inputs are known in advance, so one pass serves every step.
        """
        # The inputs are START a b c, and the targets a b c END. Padding after END costs nothing.
        # Departure: eq. 1 sums over sentences, as if each were written alone. Like appendix A.1,
        # we treat the report as one sequence, and sum over its tokens.
        states = self(report[:, :-1], memory)  # (B, T, D)
        targets = report[:, 1:]  # (B, T)
        losses = self.token_losses(states, targets, memory)  # (B, T)
        return (losses * (targets != PAD)).sum(dim=1)

    # ---- Writing

    def new_cache(self, memory: Memory, capacity: int) -> list[Any]:
        """Room for the decoder's keys and values, for up to `capacity` tokens of each text."""
        return self.decoder.new_cache(capacity)

    def predict(self, memory: Memory, cache: list[Any], history: Tensor) -> Tensor:
        """log p_t for the token that follows each text so far.  (B, T) -> (B, V)"""
        state = self(history, memory, cache)[:, 0]  # (B, D), the one state that is returned
        return (linear(state, self.project.weight) + self.project.bias).log_softmax(dim=-1)

    def rules(self) -> list[Rule]:
        """What may not be drawn. See search.py."""
        return [forbid_specials]

    def write(self, memory: Memory, uniforms: Tensor) -> list[list[int]]:
        """y'_t ~ p_t: draw one token after another, until END.  Returns each report's tokens.

        uniforms: (B, max_length), a random number in [0, 1) for each step. If three tokens have
        probabilities 0.5, 0.3 and 0.2, then any number from 0.5 to 0.8 draws the second.

        Departure: the paper draws from p_t and says no more. Its long tail holds thousands of
        tokens that are each unlikely, but likely in sum, so we draw from the top k.
        """
        return sample(
            self.predict,
            memory,
            self.new_cache(memory, uniforms.shape[1]),
            uniforms,
            temperature=self.config.temperature,
            top_k=self.config.top_k,
            rules=self.rules(),
        )
