"""The Transformer (Vaswani et al. 2017): eq. 9 and 10 of Yan & Zhu, and the body of BERT.

A layer has three steps: self-attention among the positions, cross-attention to a memory (in a
decoder), and a feed-forward network. For the paper, read `Transformer.forward` and `Layer`.
It does not use `rotate`, `PreNormLayer` or `Countdown`, and for it `phases` is always None.

B texts   T positions   M memory vectors   D width   H heads
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.attention import MultiHeadAttention
from d2t.kernels import Linear


def angles(start: int, length: int, width: int, device: torch.device) -> Tensor:
    """position / 10000^(2i / width), for `length` positions from `start`.  (length, width/2)

    Each i is an angle that grows with the position at its own speed. The fast ones tell
    neighbouring positions apart, and the slow ones tell distant positions apart.
    """
    speeds = 10000 ** -(torch.arange(0, width, 2, device=device) / width)
    return torch.arange(start, start + length, device=device).unsqueeze(1) * speeds


def sinusoids(start: int, length: int, width: int, device: torch.device) -> Tensor:
    """The positional embedding e_t of eq. 9: each angle's sine and cosine.  (length, width)

    Departure: the paper does not say whether e_t is learned. Ours is fixed, as in Vaswani et al.
    """
    angle = angles(start, length, width, device)
    return torch.stack([angle.sin(), angle.cos()], dim=-1).flatten(1)


def rotate(x: Tensor, phases: Tensor) -> Tensor:
    """Rotary positions (Su et al. 2021): turn each pair of features by its position's angle.

    A query and a key so turned have a dot product that depends only on how far apart they are.
    x: (B, H, T, D/H).  phases: (T, D/2H), complex numbers of length 1.
    """
    # A pair (a, b) is read as the complex number a + bi, which a product with the phase rotates.
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * phases).flatten(-2).to(x.dtype)


class KeyValueCache:
    """One layer's keys and values so far.

    While a text is written, earlier positions never change. Keeping their keys and values
    makes a step cost one position's work, and not the whole text's.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity, self.length = capacity, 0
        self.own: list[Tensor] = []  # keys and values, each (B, H, capacity, D/H)
        self.memory: list[Tensor] = []  # those of the memory, which are projected once

    def extend(self, key: Tensor, value: Tensor) -> list[Tensor]:
        """Add the new positions' keys and values, (B, H, T, D/H), and return all those so far."""
        if not self.own:  # room for all at once: growing by `cat` would copy it at every step
            self.own = [x.new_empty(*x.shape[:2], self.capacity, x.shape[3]) for x in (key, value)]
        start = self.length
        self.length += key.shape[2]
        for kept, new in zip(self.own, (key, value), strict=True):
            kept[:, :, start : self.length] = new
        return [kept[:, :, : self.length] for kept in self.own]

    def keep(self, texts: Tensor) -> None:
        """Forget all but these texts, when the others have ended.  texts: a mask, (B,)."""
        self.own, self.memory = ([x[texts] for x in xs] for xs in (self.own, self.memory))


Cache = KeyValueCache | None  # None in training, where the whole text is known


class Layer(nn.Module):
    """One layer. Only a decoder's has the attention to a memory."""

    def __init__(self, width: int, heads: int, hidden: int, dropout: float, decoder: bool) -> None:
        super().__init__()
        self.decoder, self.dropout = decoder, nn.Dropout(dropout)
        self.attention = MultiHeadAttention(width, heads)
        self.attention_out = Linear(width, width)
        if decoder:
            self.cross = MultiHeadAttention(width, heads)
            self.cross_out = Linear(width, width)
        self.expand = Linear(width, hidden)
        self.contract = Linear(hidden, width)
        # Norm 0 is for self-attention and norm 1 for the feed-forward network. Only a decoder has
        # norm 2, for cross-attention, so it is numbered last although it is used second.
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3 if decoder else 2))

    def forward(
        self, x: Tensor, mask: Tensor, memory: Tensor | None, phases: Tensor | None, cache: Cache
    ) -> Tensor:
        """x: (B, T, D).  mask: (B, 1, T) over x, or in a decoder (B, 1, M) over the memory."""
        # Each step is added to x (the residual connection), and the sum is layer-normalised.
        x = self.norms[0](x + self.self_attention(x, mask, phases, cache))
        if memory is not None:
            x = self.norms[2](x + self.cross_attention(x, memory, mask, cache))
        return self.norms[1](x + self.feed_forward(x))

    def self_attention(
        self, x: Tensor, mask: Tensor, phases: Tensor | None, cache: Cache
    ) -> Tensor:
        """Eq. 9:  h_t = MHA(x_t, x_1:t). In an encoder, a position also sees those after it."""
        query = self.attention.queries(x)  # (B, H, T, D/H)
        key, value = self.attention.keys_and_values(x)
        if phases is not None:
            query, key = rotate(query, phases), rotate(key, phases)
        if cache is not None:
            key, value = cache.extend(key, value)
        # A decoder's padding comes last, so hiding the future hides the padding too.
        padding = None if self.decoder else mask
        h = self.attention.mix(query, key, value, padding, causal=self.decoder)  # (B, T, D)
        return self.dropout(self.attention_out(h))

    def cross_attention(self, h: Tensor, memory: Tensor, mask: Tensor, cache: Cache) -> Tensor:
        """Eq. 10:  h'_t = MHA(h_t, z), where the memory, (B, M, D), holds z."""
        # The memory is the same at every step, so with a cache only the first step projects it.
        key, value = (cache and cache.memory) or self.cross.keys_and_values(memory)
        if cache is not None:
            cache.memory = [key, value]
        attended = self.cross.mix(self.cross.queries(h), key, value, mask)  # (B, T, D)
        return self.dropout(self.cross_out(attended))

    def feed_forward(self, x: Tensor) -> Tensor:
        """A two-layer network, applied to each position alone."""
        return self.dropout(self.contract(F.gelu(self.expand(x))))


class PreNormLayer(Layer):
    """Normalise each step's input instead of the sum (Xiong et al. 2020).

    That leaves a clear path for the gradient, so training bears a far higher learning rate.
    """

    def forward(
        self, x: Tensor, mask: Tensor, memory: Tensor | None, phases: Tensor | None, cache: Cache
    ) -> Tensor:
        x = x + self.self_attention(self.norms[0](x), mask, phases, cache)
        if memory is not None:
            x = x + self.cross_attention(self.norms[2](x), memory, mask, cache)
        return x + self.feed_forward(self.norms[1](x))


class Transformer(nn.Module):
    """A stack of layers, as an encoder or as a decoder.

    positions: "sinusoid" adds eq. 9's e_t; "rotary" rotates queries and keys; "none" leaves it to
    the caller. hidden: the width inside the feed-forward network, by default 4D.
    """

    def __init__(
        self, width: int, heads: int, layers: int, dropout: float = 0.0, *,
        decoder: bool = False, pre_norm: bool = False, positions: str = "sinusoid", hidden: int = 0,
    ) -> None:  # fmt: skip
        super().__init__()
        self.heads, self.positions = heads, positions
        layer = PreNormLayer if pre_norm else Layer
        self.layers = nn.ModuleList(
            layer(width, heads, hidden or 4 * width, dropout, decoder) for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width) if pre_norm else nn.Identity()

    def new_cache(self, capacity: int) -> list[KeyValueCache]:
        return [KeyValueCache(capacity) for _ in self.layers]

    def forward(
        self,
        x: Tensor,
        mask: Tensor,
        memory: Tensor | None = None,
        cache: list[KeyValueCache] | None = None,
    ) -> Tensor:
        """x: (B, T, D).  mask: False at the padding of x, (B, T), or of a decoder's memory, (B, M).

        With a cache, x is the one position that follows those already in it.
        """
        start = cache[0].length if cache else 0
        length, width = x.shape[1:]
        phases = None
        if self.positions == "sinusoid":
            # Eq. 9:  x_t = w_t + e_t. Attention ignores order, so each vector is told its place.
            x = x + sinusoids(start, length, width, x.device)
        elif self.positions == "rotary":
            # exp(i * angle) is the complex number of length 1 that rotates by that angle.
            phases = (1j * angles(start, length, width // self.heads, x.device)).exp()
        for i, layer in enumerate(self.layers):
            x = layer(x, mask.unsqueeze(1), memory, phases, cache[i] if cache else None)
        return self.norm(x)


class Countdown(nn.Embedding):
    """A position counted from the end: a vector to add to an input, for each number of tokens left.

    Most kinds of text have a usual way to close. Left to itself, a decoder gets there far too soon,
    or never. One that is trained knowing the distance paces itself, and can be asked for a length.
    """

    def __init__(self, width: int) -> None:
        super().__init__(64, width)

    def forward(self, left: Tensor) -> Tensor:
        """left: how many tokens are still to come.  (...) -> (..., D)"""
        # The square root counts finely near the end, and coarsely far from it: 1, 4, 100 and 900
        # tokens left are stages 2, 4, 20 and 60.
        stage = (2 * left.clamp(min=0).sqrt()).long()
        return super().forward(stage.clamp(max=self.num_embeddings - 1))
