"""A pointer network (Vinyals et al. 2015) that learns to sort: Li et al., eq. 14 to 17.

Its output at each step is not a word from a vocabulary but one of its own inputs. It is never
shown the keys that it must sort by, so it succeeds only if the item vectors reveal them.

S sets   N items in a set   D item width   P the network's own width
"""

import math

import torch
from torch import Tensor, nn

from d2t.attention import MASK_VALUE, AdditiveScore, masked_log_softmax, masked_mean
from d2t.kernels import fast_loop, lstm_step


def sort_sets(items: Tensor, keys: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Put each set in ascending order of key, and cut the padding that no set needs.

    items: (S, N, D).  keys, mask: (S, N).  In the results, N is the size of the largest set.
    """
    # With a key of infinity, the padding sorts to the end, where it can be cut off.
    order = keys.masked_fill(~mask, math.inf).argsort(dim=-1, stable=True)
    order = order[:, : int(mask.sum(dim=-1).max())]
    # `sets` is (S, 1), and broadcasts against `order`: result[s, t] is items[s, order[s, t]].
    sets = torch.arange(len(items), device=items.device).unsqueeze(1)
    return items[sets, order], keys[sets, order], mask[sets, order]


class PointerNetwork(nn.Module):
    """An LSTM that points at one item at each step. `loss` trains it, and `predict` sorts with it.

    Every method takes items: (S, N, D) and mask: (S, N), False at padding.
    """

    def __init__(self, item_width: int, width: int) -> None:
        super().__init__()
        # The paper's LSTM is as wide as the items. A narrower one needs its first state narrowed.
        self.narrow = nn.Identity() if width == item_width else nn.Linear(item_width, width)
        # Departure: eq. 14 reads the item last chosen, and at the first step there is none. As in
        # the authors' code, a learned vector stands in for it.
        self.start = nn.Parameter(torch.zeros(item_width))
        self.lstm = nn.LSTM(item_width, width, batch_first=True)
        # Departure: eq. 15 prints p_ti ~ exp(W [h_t; r_i]). There the h_t term is the same for
        # every i and cancels in the softmax, so each step would point the same way. Like the
        # authors' code we use v . tanh(W h_t + U r_i).
        self.score = AdditiveScore(width, item_width, width)

    def first_state(self, items: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The LSTM's first h, the mean of the items, and its first c, zeros. Each is (S, P)."""
        hidden = self.narrow(masked_mean(items, mask)).to(self.start.dtype)
        return hidden, torch.zeros_like(hidden)

    def forward(self, items: Tensor, mask: Tensor, steps: int | None = None) -> Tensor:
        """log p(item i at step t), when the right order is 0, 1, 2, ...  Returns (S, N, N).

        This is teacher forcing: each step is fed the right previous item, so all the inputs are
        known and one LSTM call serves. Sorted input gives nothing away, because the scores do
        not depend on where an item stands. The result's axes are set, step t and item i, so the
        right choices lie on its diagonal. With `steps`, it stops early and is (S, steps, N).
        """
        # To point at a, b and c in turn, the LSTM reads start, a and b.
        start = self.start.expand(len(items), 1, -1)
        previous = torch.cat([start, items[:, :-1]], dim=1)[:, :steps]  # (S, N, D)
        hidden, cell = self.first_state(items, mask)

        # Eq. 14:  h_t = LSTM(h_{t-1}, r_{z_{t-1}}).
        states, _ = self.lstm(previous, (hidden.unsqueeze(0), cell.unsqueeze(0)))  # (S, N, P)

        # Eq. 15:  p_t = softmax_i score(h_t, r_i).
        # Departure: only over items not yet chosen (i >= t), so that the result is an ordering.
        remaining = mask.unsqueeze(1).expand(-1, states.shape[1], -1).triu()  # (S, N, N)
        return masked_log_softmax(self.score(states, items), remaining)

    def loss(self, items: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
        """One set's term of eq. 16 or 17:  -sum_t log p(a right item at step t).

        The right order is by ascending `keys`, (S, N).  Returns (S,).
        """
        items, keys, mask = sort_sets(items, keys, mask)
        # Departure: the paper does not mention ties. No order among equal keys can be learned,
        # so the probability of every remaining tied item counts. With keys 1, 4, 4, 7, the second
        # step may take either 4. right[s, t, i] says whether item i has the key due at step t.
        right = keys.unsqueeze(2) == keys.unsqueeze(1)  # (S, N, N)
        log_probs = self(items, mask)  # (S, N, N)
        log_right = torch.where(right, log_probs, MASK_VALUE).logsumexp(dim=-1)  # (S, N)
        # A set takes one step for each of its items, so the items' mask serves for the steps too.
        return -(log_right * mask).sum(dim=-1)

    @fast_loop()
    def predict(
        self, items: Tensor, mask: Tensor, steps: int | None = None, hold_last: int = 0
    ) -> Tensor:
        """Greedy search: each step takes the likeliest item and is fed it.  Returns (S, N) indices.

        Where a set has fewer than N items, the indices past its size mean nothing.

        The ranking tasks need neither option. They are for choosing only some of the items, as the
        NCP baseline does, with item N - 1 standing for "end". The search stops after `steps`, and
        before step `hold_last` it takes that last item only if nothing else remains.
        """
        hidden, cell = self.first_state(items, mask)
        sets = torch.arange(len(items), device=items.device)
        previous = self.start.expand(len(items), -1)
        remaining, order = mask, []
        for t in range(steps or items.shape[1]):
            hidden, cell = lstm_step(self.lstm, previous, hidden, cell)
            scores = self.score(hidden.unsqueeze(1), items).squeeze(1)  # (S, N)
            if t < hold_last:
                scores[:, -1] = MASK_VALUE / 2  # below every real score, but above the masked ones
            choice = torch.where(remaining, scores, MASK_VALUE).argmax(dim=-1)  # (S,)
            previous = items[sets, choice]
            remaining = remaining.scatter(1, choice[:, None], False)
            order.append(choice)
        return torch.stack(order, dim=1)
