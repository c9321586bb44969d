"""An LSTM taken one step at a time, and a way to make such a loop fast.

`nn.LSTM` needs its whole input in advance. A decoder that feeds on its own output, in search or
with input feeding, has to be stepped by hand. `lstm_step` does so with the same weights.

`times` is about speed alone, and can be skipped on a first reading: `times(W)(x)` is `x @ W`.

N sequences   I input width   D state width
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

FEW_ROWS = 16
Step = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


def lstm_step(lstm: nn.Module) -> Step:
    """One step of a one-layer nn.LSTM: (x (..., I), h (..., D), c (..., D)) -> the next h and c."""
    w_x, w_h, b_x, b_h = lstm.parameters()
    times_w = times(torch.cat([w_x, w_h], dim=1).T)
    bias = b_x + b_h

    def step(x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        # Four linear views of [x; h]: the input gate, forget gate, candidate and output gate.
        i, f, g, o = (times_w(torch.cat([x, h], dim=-1)) + bias).chunk(4, dim=-1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        return o.sigmoid() * c.tanh(), c

    return step


def both_ways(lstm: nn.LSTM, x: Tensor, mask: Tensor) -> Tensor:
    """A bidirectional LSTM's states, (N, T, 2D). Packed, so that it never reads the padding."""
    lengths = mask.sum(dim=1).clamp(min=1).cpu()
    states, _ = lstm(nn.utils.rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False))
    return nn.utils.rnn.pad_packed_sequence(states, True, total_length=x.shape[1])[0]


def times(matrix: Tensor) -> Callable[[Tensor], Tensor]:
    """The function x -> x @ matrix, for a matrix that is used at every step of a loop.

    The matrix's gradient is the sum over steps of x_t^T dy_t. Autograd would build a whole
    matrix for each step and add them up, which costs more than the rest of the loop together.
    We only note each (x_t, dy_t), and do the sum at the end as one product, X^T dY.

    matrix: (I, O) with x: (..., I); or (B, I, O) with x: (B, ..., I).
    """
    if torch.is_autocast_enabled(matrix.device.type):  # convert once, not at every step
        matrix = matrix.to(torch.get_autocast_dtype(matrix.device.type))
    onward = _multiplier(matrix.detach())
    if not (matrix.requires_grad and torch.is_grad_enabled()):
        return lambda x: onward(x.to(matrix.dtype))
    notes: list[tuple[Tensor, Tensor]] = []
    shared, back = _SumNotes.apply(matrix, notes), _multiplier(matrix.detach().mT)
    return lambda x: _NotedProduct.apply(x.to(matrix.dtype), shared, notes, onward, back)


def _multiplier(matrix: Tensor) -> Callable[[Tensor], Tensor]:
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
