"""A linear-chain conditional random field (Lafferty et al. 2001), for tagging sequences.

A network scores each tag at each position. The CRF adds a score for each pair of neighbouring
tags, and normalises over whole sequences:

    score(y) = start[y_1] + sum_t emission_t[y_t] + sum_t transition[y_t-1, y_t] + end[y_T]
    p(y)     = exp score(y) / sum_y' exp score(y')

B sequences   T positions   N tags
"""

import torch
from torch import Tensor, nn


class CRF(nn.Module):
    """Every method takes emissions: (B, T, N) and mask: (B, T), with the padding last."""

    def __init__(self, tags: int) -> None:
        super().__init__()
        self.start, self.end = nn.Parameter(torch.zeros(tags)), nn.Parameter(torch.zeros(tags))
        self.transition = nn.Parameter(torch.zeros(tags, tags))  # [from, to]

    def log_likelihood(self, emissions: Tensor, mask: Tensor, tags: Tensor) -> Tensor:
        """log p(tags), for tags: (B, T).  Returns (B,)."""
        last = tags.gather(1, mask.sum(dim=1, keepdim=True) - 1).squeeze(1)
        emitted = emissions.gather(2, tags.unsqueeze(2)).squeeze(2) * mask
        moves = self.transition[tags[:, :-1], tags[:, 1:]] * mask[:, 1:]
        score = self.start[tags[:, 0]] + emitted.sum(dim=1) + moves.sum(dim=1) + self.end[last]

        # The forward algorithm sums over N^T sequences in T steps:
        # alpha[j] = log sum of exp(score) over all beginnings that now stand on tag j.
        first, *rest = emissions.unbind(1)
        alpha = self.start + first  # (B, N)
        for t, emission in enumerate(rest, 1):
            onward = (alpha.unsqueeze(2) + self.transition).logsumexp(dim=1) + emission
            alpha = torch.where(mask[:, t, None], onward, alpha)
        return score - (alpha + self.end).logsumexp(dim=1)

    @torch.no_grad()
    def viterbi(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """The likeliest tags, (B, T): the same recursion, with max for sum, then traced back."""
        best, came_from = self.start + emissions[:, 0], []
        stay = torch.arange(len(self.start), device=emissions.device)  # in padding, nothing moves
        for t in range(1, emissions.shape[1]):
            onward, previous = (best.unsqueeze(1) + self.transition.T).max(dim=2)  # (B, N)
            best = torch.where(mask[:, t, None], onward + emissions[:, t], best)
            came_from.append(torch.where(mask[:, t, None], previous, stay))
        path = [(best + self.end).argmax(dim=1, keepdim=True)]
        for previous in reversed(came_from):
            path.append(previous.gather(1, path[-1]))
        return torch.cat(path[::-1], dim=1)
