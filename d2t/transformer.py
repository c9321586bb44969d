"""The Transformer (Vaswani et al. 2017): eq. 9 and 10 of Yan & Zhu, and the body of BERT.

A layer lets each position look at the others, then (in a decoder) at a memory, then think on its
own. Each of these steps is added to the position's vector, with a layer norm.

B texts   T positions   M memory vectors   D width   H heads
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.attention import MultiHeadAttention


def angles(start: int, length: int, width: int, device: torch.device) -> Tensor:
    """position / 10000^(2i / width): clock hands that turn at width/2 speeds.  (length, width/2)"""
    speeds = 10000 ** -(torch.arange(0, width, 2, device=device) / width)
    return torch.arange(start, start + length, device=device).unsqueeze(1) * speeds


def sinusoids(start: int, length: int, width: int, device: torch.device) -> Tensor:
    """The positional embedding e_t of eq. 9.  (length, width)"""
    turns = angles(start, length, width, device)
    return torch.stack([turns.sin(), turns.cos()], dim=-1).flatten(1)


def rotate(x: Tensor, turns: Tensor) -> Tensor:
    """Rotary positions (Su et al. 2021): turn each pair of features by its position's angle.

    A query and a key so turned have a dot product that depends only on how far apart they are.
    x: (B, H, T, D/H).  turns: (T, D/2H), complex numbers of length 1.
    """
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns).flatten(-2).to(x.dtype)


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
        if not self.own:  # room for all at once: growing by `cat` would copy it at every step
            self.own = [x.new_empty(*x.shape[:2], self.capacity, x.shape[3]) for x in (key, value)]
        start, self.length = self.length, self.length + key.shape[2]
        for kept, new in zip(self.own, (key, value), strict=True):
            kept[:, :, start : self.length] = new
        return [kept[:, :, : self.length] for kept in self.own]

    def keep(self, texts: Tensor) -> None:
        """Forget all but these texts."""
        self.own, self.memory = ([x[texts] for x in xs] for xs in (self.own, self.memory))


class Layer(nn.Module):
    def __init__(
        self, width: int, heads: int, dropout: float, decoder: bool, pre_norm: bool, hidden: int
    ) -> None:
        super().__init__()
        self.decoder, self.pre_norm, self.dropout = decoder, pre_norm, dropout
        self.attention, self.attention_out = (
            MultiHeadAttention(width, heads),
            nn.Linear(width, width),
        )
        if decoder:
            self.cross, self.cross_out = MultiHeadAttention(width, heads), nn.Linear(width, width)
        self.expand, self.contract = nn.Linear(width, hidden), nn.Linear(hidden, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2 + decoder))

    def add(self, x: Tensor, norm: nn.Module, step: Callable[[Tensor], Tensor]) -> Tensor:
        """The residual connection and layer norm around one step."""
        # Extension: normalising the step's input instead of the sum leaves a clear path for
        # the gradient, and so bears a far higher learning rate (Xiong et al. 2020).
        x = x + F.dropout(step(norm(x) if self.pre_norm else x), self.dropout, self.training)
        return x if self.pre_norm else norm(x)

    def forward(
        self,
        x: Tensor,
        mask: Tensor,
        memory: Tensor | None,
        turns: Tensor | None,
        cache: KeyValueCache | None,
    ) -> Tensor:
        """x: (B, T, D).  mask: (B, 1, T) over x, or in a decoder (B, 1, M) over the memory."""

        def look_around(x: Tensor) -> Tensor:
            # Eq. 9:  h_t = MHA(x_t, x_1:t). A decoder may not see the future; its padding comes
            # last, so that one rule hides the padding too.
            query, (key, value) = self.attention.queries(x), self.attention.keys_and_values(x)
            if turns is not None:
                query, key = rotate(query, turns), rotate(key, turns)
            if cache is not None:
                key, value = cache.extend(key, value)
            own_mask = None if self.decoder else mask
            return self.attention_out(self.attention.mix(query, key, value, own_mask, self.decoder))

        def consult(x: Tensor) -> Tensor:
            # Eq. 10:  h'_t = MHA(h_t, z).
            assert memory is not None
            key, value = projected = (cache and cache.memory) or self.cross.keys_and_values(memory)
            if cache is not None:
                cache.memory = projected
            return self.cross_out(self.cross.mix(self.cross.queries(x), key, value, mask))

        x = self.add(x, self.norms[0], look_around)
        if self.decoder:
            x = self.add(x, self.norms[2], consult)
        return self.add(x, self.norms[1], lambda x: self.contract(F.gelu(self.expand(x))))


class Transformer(nn.Module):
    """A stack of layers, as an encoder or as a decoder.

    positions: "sinusoid" adds eq. 9's e_t; "rotary" turns queries and keys; "none" leaves it to
    the caller.
    """

    def __init__(
        self, width: int, heads: int, layers: int, dropout: float = 0.0, *,
        decoder: bool = False, pre_norm: bool = False, positions: str = "sinusoid", hidden: int = 0,
    ) -> None:  # fmt: skip
        super().__init__()
        self.heads, self.positions = heads, positions
        self.layers = nn.ModuleList(
            Layer(width, heads, dropout, decoder, pre_norm, hidden or 4 * width)
            for _ in range(layers)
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
        start, (length, width), turns = cache[0].length if cache else 0, x.shape[1:], None
        if self.positions == "sinusoid":
            x = x + sinusoids(start, length, width, x.device)  # eq. 9:  x_t = w_t + e_t
        elif self.positions == "rotary":
            turns = (1j * angles(start, length, width // self.heads, x.device)).exp()
        for i, layer in enumerate(self.layers):
            x = layer(x, mask.unsqueeze(1), memory, turns, cache[i] if cache else None)
        return self.norm(x)
