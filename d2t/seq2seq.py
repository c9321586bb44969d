"""An LSTM encoder and decoder (Sutskever et al. 2014), with attention (Bahdanau et al. 2015).

They are called just as `transformer.Transformer` is, so that a model can swap one for the other.

B texts   T positions   M memory vectors   D width   L layers
"""

import torch
from torch import Tensor, nn

from d2t.attention import attend, masked_mean
from d2t.recurrent import both_ways


class LSTMEncoder(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width // 2, layers, bidirectional=True, batch_first=True)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """x: (B, T, D).  mask: (B, T), False at padding."""
        return self.norm(x + both_ways(self.lstm, x, mask))


class Carried:
    """The LSTM's state between the steps of writing."""

    def __init__(self) -> None:
        self.state: list[Tensor] = []  # hidden and cell, each (L, B, D)

    def keep(self, texts: Tensor) -> None:
        """Forget all but these texts."""
        self.state = [part[:, texts] for part in self.state]


class LSTMDecoder(nn.Module):
    def __init__(self, width: int, layers: int, dropout: float, attention: bool) -> None:
        super().__init__()
        self.bridge = nn.Linear(width, 2 * layers * width)
        self.lstm = nn.LSTM(width, width, layers, batch_first=True)
        self.query = nn.Linear(width, width) if attention else None
        self.output = nn.Linear((1 + attention) * width, width)
        self.dropout, self.norm = nn.Dropout(dropout), nn.LayerNorm(width)

    def new_cache(self, capacity: int) -> list[Carried]:
        return [Carried()]

    def forward(
        self, x: Tensor, mask: Tensor, memory: Tensor, cache: list[Carried] | None = None
    ) -> Tensor:
        """x: (B, T, D).  memory: (B, M, D), with its mask (B, M).  Returns (B, T, D)."""
        carried = cache[0] if cache else Carried()
        if not carried.state:  # without attention, this is all that it ever learns of the input
            first = self.bridge(masked_mean(memory, mask)).unflatten(1, (2, -1, x.shape[-1]))
            carried.state = list(first.permute(1, 2, 0, 3).to(x.dtype).contiguous())
        h, state = self.lstm(self.dropout(x), tuple(carried.state))
        carried.state = list(state)
        if self.query is not None:
            # Departure: Bahdanau's attention comes before the LSTM, so each step waits for it.
            # As in Luong et al. 2015 ours comes after, and one LSTM call serves a whole text.
            query, memory = self.query(h), memory.to(h.dtype)
            h = torch.cat([h, attend(query, memory, memory, mask.unsqueeze(1))], dim=-1)
        return self.norm(x + self.output(self.dropout(h)))
