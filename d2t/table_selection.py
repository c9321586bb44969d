"""Deciding which numbers to report, before writing a word.

Extension: a decoder that picks its facts as it goes picks too many. Reading off a player's line
is the most predictable text there is, so beam search never wants to stop. Here each number first
gets its own probability of being reported. The decoder learns to write about a given set of
numbers: in training the reference's, and afterwards those that are likely enough.

B games   R rows   C columns   D width
"""

import torch.nn.functional as F
from torch import Tensor, nn

from d2t.table_encoder import Encoded


class Selector(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = width // 4 + 1
        self.record, self.entity = nn.Linear(width, hidden), nn.Linear(width, hidden)
        self.out = nn.Linear(hidden, 1)
        nn.init.constant_(self.out.bias, -3)  # about one number in twenty is reported

    def forward(self, encoded: Encoded) -> Tensor:
        """The log-odds that each cell is reported, from the cell and its entity.  (B, R, C)"""
        hidden = self.record(encoded.records) + self.entity(encoded.entities).unsqueeze(2)
        return self.out(F.gelu(hidden)).squeeze(-1).float()


def selection_loss(log_odds: Tensor, reported: Tensor, numeric: Tensor) -> Tensor:
    """-log p(the reference's choice), each number a coin toss. The mean over games."""
    losses = F.binary_cross_entropy_with_logits(log_odds, reported.float(), reduction="none")
    return losses[numeric].sum() / len(losses)
