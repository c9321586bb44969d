"""Two ways to get a text out of any decoder, on many inputs at once.

Beam search keeps the K likeliest prefixes, extends each by every token, and keeps the K likeliest
again. A text's score is the sum of its tokens' log-probabilities, with no length penalty. It
suits texts that their input all but decides. Sampling suits those that could go many ways.

B inputs   K beams   V choices at a step   T tokens so far
"""

import math
from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor

from d2t.batching import select
from d2t.vocab import END, START

Memory = TypeVar("Memory", bound=tuple[Tensor, ...])
State = TypeVar("State", bound=tuple[Tensor, ...])
STUTTER = 12  # the same token twice running costs as much as this many reused pairs


def penalise_repeats(log_probs: Tensor, history: Tensor, n: int, cost: float = math.inf) -> None:
    """Charge a token, in place, for each time the text already has the n-gram it would complete.

    log_probs: (..., V).  history: (..., T).  An infinite cost forbids the token.
    """
    if history.shape[-1] < n:
        return
    grams = history.unfold(-1, n, 1)  # (B, K, T - n + 1, n)
    tail = history[..., history.shape[-1] - (n - 1) :]  # (B, K, n - 1)
    repeats = (grams[..., :-1] == tail.unsqueeze(-2)).all(dim=-1)  # (B, K, T - n + 1)
    log_probs.scatter_add_(-1, grams[..., -1], log_probs.new_zeros(()).where(~repeats, -cost))


@torch.no_grad()
def beam_search(
    step: Callable[[Memory, State, Tensor], tuple[Tensor, State]],
    memory: Memory,
    state: State,
    *,
    width: int,
    max_length: int,
    min_length: int = 0,
    no_repeat: int = 0,
) -> list[list[int]]:
    """The best text found for each input, without START and END.

    memory: a NamedTuple of (B, ...) tensors. All of an input's beams share it; it is not copied.
    state:  a NamedTuple of (B, 1, ...) tensors, which become (B, K, ...) and follow their beams.
    step(memory, state, history (B, K, T)) returns log-probabilities (B, K, V) and the new state.
    A history begins with START. A text's score includes its END, which may follow once it has
    min_length tokens, and must at max_length. no_repeat: if not 0, no such n-gram occurs twice.
    Scores only fall, so an input is done once its best beam is behind a finished text.
    """
    size, device = len(state[0]), state[0].device
    history = torch.full((size, 1, 1), START, device=device)  # one beam, until there is a choice
    scores = torch.zeros(size, 1, device=device)  # (B, K)
    inputs = torch.arange(size, device=device)  # those still being searched
    best_scores = torch.full((size,), -math.inf, device=device)  # of their finished texts
    texts: list[list[int]] = [[] for _ in range(size)]

    for length in range(max_length + 1):
        log_probs, state = step(memory, state, history)
        if no_repeat:
            penalise_repeats(log_probs, history, no_repeat)

        # Any beam might end here. That takes no place in the beam; we only remember the best.
        # One at `max_length`, or with nothing it may say, has to end, whatever the model thinks.
        ending = scores + log_probs[..., END]  # (B, K)
        log_probs[..., END] = -math.inf
        totals = (scores.unsqueeze(-1) + log_probs).flatten(1)  # (B, K * V)
        top, choice = totals.topk(min(width, totals.shape[1]))  # (B, K)
        stuck = top[:, 0].isneginf() | (length == max_length)  # (B,)
        ending = ending.masked_fill(~stuck.unsqueeze(1) & (length < min_length), -math.inf)
        ending_score, ending_beam = ending.max(dim=1)
        better = (ending_score > best_scores) | (stuck & best_scores.isneginf())
        for b in better.nonzero().flatten().tolist():
            texts[int(inputs[b])] = history[b, ending_beam[b], 1:].tolist()
        best_scores = torch.maximum(best_scores, ending_score)

        # Each chosen token extends one of the old beams, and inherits its history and state.
        parent, token = choice // log_probs.shape[-1], choice % log_probs.shape[-1]  # (B, K)
        parents = (torch.arange(len(inputs), device=device).unsqueeze(1), parent)
        history = torch.cat([history[parents], token.unsqueeze(-1)], dim=-1)
        state, scores = select(state, parents), top

        going = (scores[:, 0] > best_scores) & ~stuck
        if not going.all():
            if not going.any():
                break
            memory, state = select(memory, going), select(state, going)
            history, scores = history[going], scores[going]
            inputs, best_scores = inputs[going], best_scores[going]
    return texts


@torch.no_grad()
def sample(
    step: Callable[[Tensor], Tensor],
    keep: Callable[[Tensor], None],
    luck: Tensor,
    *,
    temperature: float = 1.0,
    top_k: int = 20,
    min_length: int = 0,
    no_repeat: int = 0,
    phrase_cost: float = 0.0,
) -> list[list[int]]:
    """One text for each input, without START and END, each token drawn from the likeliest few.

    step(history (B, T)) returns log-probabilities (B, V). keep(mask (B,)) drops finished inputs.
    luck: (B, max_length), uniform on [0, 1). With its own dice, a text ignores its batch-mates.
    phrase_cost: charged for each earlier use of the pair of tokens that a token would complete.
    """
    history = torch.full((len(luck), 1), START, device=luck.device)
    inputs, texts = torch.arange(len(luck), device=luck.device), [list[int]() for _ in luck]
    for length in range(luck.shape[1]):
        log_probs = step(history)
        log_probs[:, : END + (length < min_length)] = -math.inf  # the special tokens
        if no_repeat:
            penalise_repeats(log_probs, history, no_repeat)
        if phrase_cost:
            penalise_repeats(log_probs, history, 2, phrase_cost)
            penalise_repeats(log_probs, history[:, -1:], 1, STUTTER * phrase_cost)

        top, tokens = log_probs.topk(min(top_k, log_probs.shape[1]))
        # Lay the probabilities end to end from 0 to 1, and see where the luck falls.
        ends = (top / temperature).softmax(dim=-1).cumsum(dim=-1)
        choice = (ends < luck[inputs, length, None] * ends[:, -1:]).sum(dim=-1, keepdim=True)
        history = torch.cat([history, tokens.gather(1, choice)], dim=1)

        done = (history[:, -1] == END) | (length + 1 == luck.shape[1])
        if done.any():
            for i, text in zip(inputs[done].tolist(), history[done, 1:].tolist(), strict=True):
                texts[i] = [token for token in text if token != END]
            if done.all():
                break
            history, inputs = history[~done], inputs[~done]
            keep(~done)
    return texts
