"""Deciding which numbers to report, before writing a word.

Extension: a decoder that picks its facts as it goes picks too many. Reading off a player's line
is the most predictable text there is, so beam search never wants to stop. Here each number first
gets its own probability of being reported. The decoder learns to write about a given set of
numbers: in training the reference's, and afterwards those that are likely enough.

B games   R rows   C columns   D width
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.table_data import Example, TableVocab
from d2t.table_encoder import Encoded

# Numbers that are told together, as in "7 - 12 FG". Asked for only one, the decoder would still
# open the phrase, and fill it with whatever else it has been asked for.
PAIRS = [("FGM", "FGA"), ("FG3M", "FG3A"), ("FTM", "FTA"), ("TEAM-WINS", "TEAM-LOSSES")]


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


def choose(p: Tensor, batch: Example, vocab: TableVocab, threshold: float) -> Tensor:
    """The numbers to report, from their probabilities. A pair stands or falls by its mean."""
    for names in PAIRS:
        if all(name in vocab.columns.ids for name in names):
            pair = (batch.column == vocab.columns[names[0]]) | (
                batch.column == vocab.columns[names[1]]
            )
            p = torch.where(pair, (p * pair).sum(dim=-1, keepdim=True) / 2, p)
    return p > threshold


def fitting_length(p: Tensor, usual: Tensor) -> Tensor:
    """A game with more to report gets more room, and a dull one needs less padding.  (B, 1)"""
    return 0.62 * usual + 4 * p.sum(dim=(1, 2)).unsqueeze(1)
