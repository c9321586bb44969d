"""Attention: score some items against a query, then average the items by their scores.

Two ways to score are used in the papers. `AdditiveScore` is a small MLP (Bahdanau et al. 2015),
as in eq. 1, 4, 5 and 15 of Li et al. `attend` is the scaled dot product (Vaswani et al. 2017),
as in their eq. 7.

B batch   Q queries   K keys   D width   H heads
In every mask, True means "may be attended to".
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.kernels import Linear, causal_attention

# A masked score. exp() of it is exactly 0, but unlike -inf it cannot give NaN when all are masked.
MASK_VALUE = -1e9


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the last axis, among the allowed items. All zeros where none is allowed."""
    # Where all are masked the softmax is uniform, and multiplying by the mask makes it zero.
    return torch.where(mask, scores, MASK_VALUE).softmax(dim=-1) * mask


def masked_log_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """The log of that softmax, except that it is uniform where no item is allowed.

    It is in float32, because many log-probabilities are summed and bfloat16 keeps only 3 digits.
    """
    return torch.where(mask, scores.float(), MASK_VALUE).log_softmax(dim=-1)


def masked_mean(vectors: Tensor, mask: Tensor) -> Tensor:
    """The mean of the allowed vectors.  (..., K, D) and (..., K) -> (..., D)"""
    weights = mask / mask.sum(dim=-1, keepdim=True).clamp(min=1)
    return weighted_sum(weights.to(vectors.dtype), vectors)


def all_pairs(mask: Tensor) -> Tensor:
    """A mask by which the allowed items all see each other.  (..., K) -> (..., K, K)"""
    return mask.unsqueeze(-1) & mask.unsqueeze(-2)


def without_self(pairs: Tensor) -> Tensor:
    """The same (..., K, K) mask, but no item sees itself."""
    return pairs & ~torch.eye(pairs.shape[-1], dtype=torch.bool, device=pairs.device)


def weighted_sum(weights: Tensor, vectors: Tensor) -> Tensor:
    """sum_k weights_k vectors_k.  (..., K) and (..., K, D) -> (..., D)"""
    return (weights.unsqueeze(-2) @ vectors).squeeze(-2)


class AdditiveScore(nn.Module):
    """score(q, k) = W2 tanh(W1 [q; k]), for every pair of a query and a key."""

    def __init__(self, query_width: int, key_width: int, hidden: int) -> None:
        super().__init__()
        # W1 [q; k] = W1_q q + W1_k k. Written so, each vector is projected once, not once a pair.
        self.query = nn.Linear(query_width, hidden, bias=False)
        self.key = nn.Linear(key_width, hidden, bias=False)
        self.out = nn.Linear(hidden, 1, bias=False)  # W2

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        """queries: (..., Q, query_width).  keys: (..., K, key_width).  Returns (..., Q, K)."""
        # Adding (..., Q, 1, hidden) to (..., 1, K, hidden) broadcasts to every pair.
        pairs = self.query(queries).unsqueeze(-2) + self.key(keys).unsqueeze(-3)
        return self.out(pairs.tanh_()).squeeze(-1)


def attention_weights(query: Tensor, key: Tensor, mask: Tensor) -> Tensor:
    """softmax(q . k / sqrt(D)), among the allowed keys.

    query: (..., Q, D).  key: (..., K, D).  mask and the result: (..., Q, K).
    """
    # Dot products of D terms have a spread of sqrt(D); unscaled, the softmax would start saturated.
    scores = query @ key.transpose(-1, -2) / math.sqrt(query.shape[-1])  # (..., Q, K)
    return masked_softmax(scores, mask)


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    causal: bool = False,
    dropout: float = 0.0,
) -> Tensor:
    """The values, averaged by `attention_weights`.

    query: (..., Q, D).  key, value: (..., K, D).  mask: (..., Q, K).  Returns (..., Q, D).
    causal, instead of a mask: the queries are the last Q positions, and each sees none after it.
    """
    queries, keys = query.shape[-2], key.shape[-2]
    in_bf16_on_cpu = query.is_cpu and query.dtype == torch.bfloat16
    if not dropout and causal and queries == keys > 1 and in_bf16_on_cpu:
        return causal_attention(query, key, value)  # the same, arranged for speed
    if not dropout and (not causal or queries in (1, keys)):
        # PyTorch's kernel computes what follows without storing the weights. Its causal mask is
        # ours only when Q = K. A single query is the last position, so it needs no mask at all.
        return F.scaled_dot_product_attention(
            query, key, value, mask, is_causal=causal and queries > 1
        )

    if mask is None:
        # tril(n) lets query q see the keys up to q + n. So with Q = 2 and K = 5, the causal mask
        # shows the first query keys 0 to 3, and the second all five. tril(K) hides nothing.
        everything = query.new_ones(queries, keys, dtype=torch.bool)
        mask = everything.tril(keys - queries if causal else keys)
    return F.dropout(attention_weights(query, key, mask), dropout) @ value


class MultiHeadAttention(nn.Module):
    """H attentions side by side, each in its own D/H-wide projection, and concatenated.

    Vaswani et al. project the result once more. The GatedGAT does not, so that is left to callers.
    """

    def __init__(self, width: int, heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query = Linear(width, width)
        self.key = Linear(width, width, bias=False)  # a bias would shift all scores alike
        self.value = Linear(width, width)

    def forward(self, queries: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
        """queries: (B, Q, D).  keys: (B, K, D).  mask: (B, Q, K).  Returns (B, Q, D)."""
        key, value = self.keys_and_values(keys)
        return self.mix(self.queries(queries), key, value, mask)

    # The three stages apart, for a caller that caches or rotates what passes between them.

    def queries(self, x: Tensor) -> Tensor:
        """(B, Q, D) -> (B, H, Q, D/H)"""
        return self.split(self.query(x))

    def keys_and_values(self, x: Tensor) -> list[Tensor]:
        """(B, K, D) -> two of (B, H, K, D/H)"""
        return [self.split(self.key(x)), self.split(self.value(x))]

    def split(self, x: Tensor) -> Tensor:
        """Give each head its share of the features. H becomes a batch axis, so all run at once."""
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)  # (B, H, Q or K, D/H)

    def mix(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, causal: bool = False
    ) -> Tensor:
        """Attend in every head, and concatenate the heads' results."""
        mask = None if mask is None else mask.unsqueeze(1)  # the same for every head
        dropout = self.dropout if self.training else 0.0
        mixed = attend(query, key, value, mask, causal, dropout)  # (B, H, Q, D/H)
        return mixed.transpose(1, 2).flatten(2)  # (B, Q, D)
