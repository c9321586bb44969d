"""Telling a decoder how much of its text is left to write.

Extension: most kinds of text have a usual way to close. Left to itself, a decoder gets there far
too soon, or never. One that is trained knowing the distance to the end paces itself, and can be
asked for any length.
"""

from torch import Tensor, nn

from d2t.vocab import PAD

STAGES = 64


def tokens_left(targets: Tensor) -> Tensor:
    """How many tokens follow each token of some padded texts; 0 at END.  (B, T) -> (B, T)"""
    return ((targets != PAD).flip(1).cumsum(1).flip(1) - 1).clamp(min=0)


class Countdown(nn.Embedding):
    """A vector to add to the decoder's input, for each number of tokens left."""

    def __init__(self, width: int) -> None:
        super().__init__(STAGES, width)

    def forward(self, left: Tensor) -> Tensor:
        # The square root counts finely near the end, and coarsely far from it.
        return super().forward((2 * left.clamp(min=0).sqrt()).long().clamp(max=STAGES - 1))
