"""Two ways to get a text out of any decoder, on many inputs at once.

Beam search keeps the K likeliest prefixes, extends each by every token, and keeps the K likeliest
again. A text's score is the sum of its tokens' log-probabilities, with no length penalty. It
suits texts that their input all but decides. Sampling suits those that could go many ways.

Both take a list of *rules*. A rule is called as rule(log_probs, history, memory, state) before
each choice, and lowers some of the log-probabilities in place. -inf forbids a token.

B inputs   K beams   V choices at a step   T tokens so far, of which the first is START
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from d2t.batching import select
from d2t.kernels import fast_loop
from d2t.vocab import END, START

Memory = TypeVar("Memory", bound=Iterable[Tensor])
State = TypeVar("State", bound=Iterable[Tensor])
Rule = Callable[..., None]


def forbid_specials(log_probs: Tensor, *_: Any) -> None:
    """PAD, UNK and START are never written."""
    log_probs[..., :END] = -math.inf


def forbid_early_end(
    log_probs: Tensor, history: Tensor, *_: Any, min_length: int | Tensor | None
) -> None:
    """Every token costs probability, so without a minimum the best text is a very short one.

    min_length: one for all the inputs, or one for each, (B, 1).
    """
    if min_length is not None:
        too_short = torch.as_tensor(history.shape[-1] <= min_length, device=log_probs.device)
        log_probs[..., END].masked_fill_(too_short, -math.inf)


def penalise_repeats(
    log_probs: Tensor, history: Tensor, *_: Any, n: int, cost: float = math.inf
) -> None:
    """Charge a token for each time that the text already has the n-gram it would complete."""
    if history.shape[-1] < n:
        return
    grams = history.unfold(-1, n, 1)  # (..., T - n + 1, n)
    tail = history[..., history.shape[-1] - (n - 1) :]  # (..., n - 1)
    repeats = (grams[..., :-1] == tail.unsqueeze(-2)).all(dim=-1)  # (..., T - n + 1)
    log_probs.scatter_add_(-1, grams[..., -1], log_probs.new_zeros(()).where(~repeats, -cost))


@torch.no_grad()
@fast_loop()
def beam_search(
    step: Callable[[Memory, State, Tensor], tuple[Tensor, State]],
    memory: Memory,
    state: State,
    *,
    beams: int,
    max_length: int,
    rules: Sequence[Rule] = (),
) -> list[list[int]]:
    """The best text found for each input, without START and END.

    memory: a group of (B, ...) tensors. All of an input's beams share it; it is not copied.
    state:  a group of (B, 1, ...) tensors, which become (B, K, ...) and follow their beams.
    step(memory, state, history (B, K, T)) returns log-probabilities (B, K, V) and the new state,
    which the rules are given. A text's score includes its END, which must follow at max_length.
    Scores only fall, so an input is done once its best beam is behind a finished text.
    """
    first = next(iter(state))
    size, device = len(first), first.device
    history = torch.full((size, 1, 1), START, device=device)  # one beam, until there is a choice
    scores = torch.zeros(size, 1, device=device)  # (B, K)
    inputs = torch.arange(size, device=device)  # those still being searched
    best_scores = torch.full((size,), -math.inf, device=device)  # of their finished texts
    texts: list[list[int]] = [[] for _ in range(size)]

    for length in range(max_length + 1):
        log_probs, state = step(memory, state, history)
        for rule in rules:
            rule(log_probs, history, memory, state)

        # Any beam might end here. That takes no place in the beam; we only remember the best.
        ending_score, ending_beam = (scores + log_probs[..., END]).max(dim=1)  # each (B,)
        log_probs[..., END] = -math.inf
        totals = (scores.unsqueeze(-1) + log_probs).flatten(1)  # (B, K * V)
        scores, choice = totals.topk(min(beams, totals.shape[1]))  # each (B, K)

        # A text at `max_length`, or with nothing that it may say, ends whatever the rules are.
        stuck = scores[:, 0].isneginf() | (length == max_length)  # (B,)
        better = (ending_score > best_scores) | (stuck & best_scores.isneginf())
        for b in better.nonzero().flatten().tolist():
            texts[int(inputs[b])] = history[b, ending_beam[b], 1:].tolist()
        best_scores = torch.maximum(best_scores, ending_score)

        # Each chosen token extends one of the old beams, and inherits its history and state.
        parent = choice // log_probs.shape[-1]  # (B, K)
        token = choice % log_probs.shape[-1]  # (B, K)
        parents = (torch.arange(len(inputs), device=device).unsqueeze(1), parent)
        history = torch.cat([history[parents], token.unsqueeze(-1)], dim=-1)
        state = select(state, parents)

        # The inputs that are done leave the batch, so that the rest go faster.
        going = (scores[:, 0] > best_scores) & ~stuck
        if not going.all():
            if not going.any():
                break
            memory, state = select(memory, going), select(state, going)
            history, scores = history[going], scores[going]
            inputs, best_scores = inputs[going], best_scores[going]
    return texts


@torch.no_grad()
@fast_loop(large=64, matrices=256)
def sample(
    step: Callable[[Memory, list[Any], Tensor], Tensor],
    memory: Memory,
    cache: list[Any],
    uniforms: Tensor,
    *,
    temperature: float = 1.0,
    top_k: int = 20,
    rules: Sequence[Rule] = (),
) -> list[list[int]]:
    """One text for each input, without START and END, each token drawn from the likeliest few.

    step(memory, cache, history (B, T)) returns log-probabilities (B, V), and updates the cache.
    cache: objects whose keep(mask (B,)) drops the inputs that have ended.
    uniforms: (B, max_length), random on [0, 1). Each text has its own, so it does not depend on
    what else is in the batch.
    """
    size, max_length = uniforms.shape
    history = torch.full((size, 1), START, device=uniforms.device)
    inputs = torch.arange(size, device=uniforms.device)  # those still being written
    texts: list[list[int]] = [[] for _ in range(size)]
    for length in range(max_length):
        log_probs = step(memory, cache, history)
        for rule in rules:
            rule(log_probs, history, memory, cache)

        top, tokens = log_probs.topk(min(top_k, log_probs.shape[1]))
        # Lay the probabilities end to end from 0 to 1, and see where the random number falls.
        ends = (top / temperature).softmax(dim=-1).cumsum(dim=-1)
        choice = (ends < uniforms[inputs, length, None] * ends[:, -1:]).sum(dim=-1, keepdim=True)
        history = torch.cat([history, tokens.gather(1, choice)], dim=1)

        done = (history[:, -1] == END) | (length + 1 == max_length)
        if done.any():
            for i, text in zip(inputs[done].tolist(), history[done, 1:].tolist(), strict=True):
                texts[i] = [token for token in text if token != END]
            if done.all():
                break
            history, inputs, memory = history[~done], inputs[~done], select(memory, ~done)
            for part in cache:
                part.keep(~done)
    return texts
