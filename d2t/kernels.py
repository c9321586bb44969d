"""Ordinary operations, arranged for speed. A reader of the papers can skip this file.

    matmul(x, M)                       x @ M
    linear(x, W)                       x @ W^T, as nn.Linear does
    Linear(I, O)                       nn.Linear itself
    lstm_step(lstm, x, h, c)           one step of an nn.LSTM
    bilstm(lstm, x, mask)              a bidirectional nn.LSTM that never reads the padding
    linear_cross_entropy(x, W, b, y)   -log softmax(W x + b)_y
    causal_attention(q, k, v)          attention in which no position sees a later one
    with fast_loop(): ...              changes no result; see below

N rows   T steps   I input width   O output width   D state width
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache, partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

FEW_ROWS = 16
Product = Callable[[Tensor], Tensor]
_in_loop: ContextVar[Callable[..., Product] | None] = ContextVar("in_loop", default=None)


def matmul(x: Tensor, matrix: Tensor) -> Tensor:
    """x: (..., I) with matrix: (I, O); or x: (B, N, I) with matrix: (B, I, O)."""
    prepare = _in_loop.get()
    return prepare(False, matrix)(x) if prepare else x @ matrix


def linear(x: Tensor, *weights: Tensor) -> Tensor:
    """The same, for a transposed matrix, (O, I). Several are joined side by side into one."""
    prepare = _in_loop.get()
    return prepare(True, *weights)(x) if prepare else x @ _join(weights).mT


class Linear(nn.Linear):
    """Inside a search, a large one goes through `linear`. A small one would gain nothing."""

    def forward(self, x: Tensor) -> Tensor:
        large = self.in_features * self.out_features >= 512 * 512
        if not large or torch.is_grad_enabled() or _in_loop.get() is None:
            return F.linear(x, self.weight, self.bias)
        product = linear(x, self.weight)
        return product if self.bias is None else product + self.bias


def lstm_step(lstm: nn.Module, x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    """The next h and c of a one-layer nn.LSTM.  x: (..., I).  h, c: (..., D).

    nn.LSTM needs its whole input in advance. A decoder that feeds on its own output cannot give
    it that, so it is stepped by hand, with the same weights.
    """
    w_x, w_h, b_x, b_h = lstm.parameters()
    # Four linear views of [x; h]: the input gate, forget gate, candidate and output gate.
    i, f, g, o = (linear(torch.cat([x, h], dim=-1), w_x, w_h) + (b_x + b_h)).chunk(4, dim=-1)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


def bilstm(lstm: nn.LSTM, x: Tensor, mask: Tensor) -> Tensor:
    """x: (N, T, I).  mask: (N, T), with the padding last.  Returns (N, T, 2D)."""
    lengths = mask.sum(dim=1).clamp(min=1).cpu()
    states, _ = lstm(nn.utils.rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False))
    return nn.utils.rnn.pad_packed_sequence(states, True, total_length=x.shape[1])[0]


def linear_cross_entropy(x: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
    """x: (N, I).  weight: (O, I).  targets and the result: (N,).

    Taken a few hundred rows at a time, the scores of a whole vocabulary stay in the CPU's cache.
    """
    losses = [
        F.cross_entropy(F.linear(rows, weight, bias).float(), right, reduction="none")
        for rows, right in zip(x.split(512), targets.split(512), strict=True)
    ]
    return torch.cat(losses)


def causal_attention(query: Tensor, key: Tensor, value: Tensor, block: int = 128) -> Tensor:
    """Each is (..., T, D). In bf16 on a CPU this takes half the time of PyTorch's own kernel.

    The queries go a block at a time, so most of the scores that would be masked are never made.
    """
    length, width = query.shape[-2:]
    q, k, v = (x.reshape(-1, length, width) for x in (query * width**-0.5, key, value))
    future = q.new_full((length, length), -torch.inf).triu(1)
    mixed = []
    for start in range(0, length, block):
        end = start + block
        scores = torch.baddbmm(future[start:end, :end], q[:, start:end], k[:, :end].mT)
        mixed.append(scores.softmax(dim=-1) @ v[:, :end])
    return torch.cat(mixed, dim=1).view(query.shape)


@contextmanager
def fast_loop(large: int = 512, matrices: int = 16) -> Iterator[None]:
    """Promise that no matrix changes in this block, so that each is prepared only once.

    A matrix whose sides are both longer than `large` is also packed. That rounds differently, which
    can tip a tie between two beams, so by default it is kept for where it gains most.
    matrices: how many are kept prepared.
    """
    token = _in_loop.set(_in_loop.get() or lru_cache(maxsize=matrices)(partial(_prepare, large)))
    try:
        yield
    finally:
        _in_loop.reset(token)


def _join(weights: tuple[Tensor, ...]) -> Tensor:
    return torch.cat(weights, dim=-1) if len(weights) > 1 else weights[0]


def _prepare(large: int, transposed: bool, *weights: Tensor) -> Product:
    """The function x -> x @ matrix, for a matrix that is used at every step of a loop.

    The matrix's gradient is the sum over steps of x_t^T dy_t. Autograd would build a whole
    matrix for each step and add them up, which costs more than the rest of the loop together.
    We only note each (x_t, dy_t), and do the sum at the end as one product, X^T dY.
    """
    matrix = _join(weights).mT if transposed else _join(weights)
    if torch.is_autocast_enabled(matrix.device.type):  # convert once, not at every step
        matrix = matrix.to(torch.get_autocast_dtype(matrix.device.type))
    if not torch.is_grad_enabled() and min(matrix.shape) > large and _can_pack(matrix):
        # The matrix is rearranged once, into the order in which the CPU's kernel will read it.
        packed = torch.ops.mkldnn._reorder_linear_weight(matrix.mT.contiguous())
        return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, None, "none", [], "")
    onward = _multiplier(matrix.detach())
    if not (matrix.requires_grad and torch.is_grad_enabled()):
        return lambda x: onward(x.to(matrix.dtype))
    notes: list[tuple[Tensor, Tensor]] = []
    shared = _SumNotes.apply(matrix, notes)
    back = _multiplier(matrix.detach().mT)
    return lambda x: _NotedProduct.apply(x.to(matrix.dtype), shared, notes, onward, back)


def _can_pack(matrix: Tensor) -> bool:
    """Whether oneDNN, which most CPU builds include, can take this matrix."""
    plain = matrix.ndim == 2 and matrix.is_cpu and matrix.dtype == torch.float32
    return plain and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def _multiplier(matrix: Tensor) -> Product:
    """x -> x @ matrix, as (matrix^T x^T)^T when x has only a few rows.

    CPU libraries first rearrange a product's right-hand factor. For a few rows that costs more
    than the arithmetic, so we put the few rows on the right, and the matrix on the left.
    """
    transposed = cache(matrix.mT.contiguous)

    def multiply(x: Tensor) -> Tensor:
        rows = x.flatten(matrix.ndim - 2, -2)
        if rows.shape[-2] > FEW_ROWS:
            return x @ matrix
        return (transposed() @ rows.mT).mT.contiguous().view(*x.shape[:-1], -1)

    return multiply


class _NotedProduct(torch.autograd.Function):
    """x @ matrix. Going back, it passes on x's gradient and leaves a note for the matrix's."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, _: Tensor, notes: list[Any], onward: Any, back: Any) -> Tensor:
        ctx.save_for_backward(x)
        ctx.notes, ctx.back = notes, back
        return onward(x)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None, None, None, None]:
        if not ctx.notes:  # when this backward pass ends, drop its notes, used or not
            torch.autograd.Variable._execution_engine.queue_callback(ctx.notes.clear)
        ctx.notes.append((*ctx.saved_tensors, dy))
        return ctx.back(dy), None, None, None, None


class _SumNotes(torch.autograd.Function):
    """The matrix, unchanged. Autograd reaches it only after every product has left its note."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, notes: list[Any]) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.notes, ctx.batch_axes = notes, matrix.ndim - 2
        return matrix.view_as(matrix)

    @staticmethod
    def backward(ctx: Any, _: None) -> tuple[Tensor, None]:
        x, dy = (
            torch.cat(steps, dim=-2).flatten(ctx.batch_axes, -2)  # every use is a row
            for steps in zip(*ctx.notes, strict=True)
        )
        return x.mT @ dy, None
