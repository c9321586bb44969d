"""Classifying the relation between two words of a sentence, with a CNN and a BiLSTM.

Both networks read each word beside its distances to the two marked words (Zeng et al. 2014),
take the maximum of each feature over the sentence, and score the labels from that.

B pairs   T words   D width   L labels
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.attention import MASK_VALUE
from d2t.batching import chunks
from d2t.hardware import device_of
from d2t.vocab import PAD

WORD_WIDTH, DISTANCE_WIDTH, WIDTH = 48, 16, 64
FAR = 40  # greater distances are all alike


class Marked(NamedTuple):
    words: Tensor  # (B, T)
    marks: Tensor  # (B, 2)  the positions of the two words
    labels: Tensor  # (B, L)  True for each label that may be the right one

    def batch(self, indices: list[int], device: torch.device) -> "Marked":
        words = self.words[indices].long()
        words = words[:, : int((words != PAD).sum(dim=1).max())]
        return Marked(
            words.to(device), self.marks[indices].to(device), self.labels[indices].to(device)
        )

    def lengths(self) -> list[int]:
        return (self.words != PAD).sum(dim=1).tolist()


class Convolutions(nn.Module):
    """Features of every run of 2, 3 and 5 words."""

    width = 3 * WIDTH

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(nn.Conv1d(inputs, WIDTH, k) for k in (2, 3, 5))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """x: (B, T, inputs).  mask: (B, T).  Returns (B, T, width)."""
        x = (x * mask.unsqueeze(-1)).mT  # padding must read as the zeros beyond the sentence
        sized = zip((2, 3, 5), self.convolutions, strict=True)
        return torch.cat([conv(F.pad(x, ((k - 1) // 2, k // 2))) for k, conv in sized], dim=1).mT


class BiLSTM(nn.Module):
    """Features of all that comes before each word, and of all that comes after."""

    width = 2 * WIDTH

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.onward, self.backward = (nn.LSTM(inputs, WIDTH, batch_first=True) for _ in range(2))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """x: (B, T, inputs).  mask: (B, T).  Returns (B, T, width)."""
        # Reverse each sentence within its own length, so that padding is still read last.
        positions = torch.arange(x.shape[1], device=x.device)
        reverse = (mask.sum(dim=1, keepdim=True) - 1 - positions) % x.shape[1]  # (B, T)
        flip = torch.arange(len(x), device=x.device).unsqueeze(1), reverse
        return torch.cat([self.onward(x)[0], self.backward(x[flip])[0][flip]], dim=-1)


class Classifier(nn.Module):
    def __init__(self, reader: type[Convolutions | BiLSTM], words: int, labels: int) -> None:
        super().__init__()
        self.word = nn.Embedding(words, WORD_WIDTH)
        self.distance = nn.Embedding(2 * FAR + 1, DISTANCE_WIDTH)
        self.reader = reader(WORD_WIDTH + 2 * DISTANCE_WIDTH)
        hidden = 4 * WIDTH
        self.decide = nn.Sequential(
            nn.Linear(reader.width, hidden), nn.ReLU(), nn.Dropout(0.1), nn.Linear(hidden, labels)
        )

    def forward(self, pairs: Marked) -> Tensor:
        """Log-probabilities of the labels, (B, L)."""
        mask = pairs.words != PAD
        positions = torch.arange(mask.shape[1], device=mask.device)
        offsets = positions[:, None] - pairs.marks[:, None, :]  # (B, T, 2)
        distances = self.distance(offsets.clamp(-FAR, FAR) + FAR).flatten(2)
        features = self.reader(torch.cat([self.word(pairs.words), distances], dim=-1), mask)
        pooled = features.masked_fill(~mask.unsqueeze(-1), MASK_VALUE).max(dim=1).values  # (B, D)
        return self.decide(pooled).float().log_softmax(dim=-1)


class Ensemble(nn.Module):
    """One of each kind. They learn apart and vote together."""

    def __init__(self, words: int, labels: int) -> None:
        super().__init__()
        self.members = nn.ModuleList(Classifier(r, words, labels) for r in (Convolutions, BiLSTM))

    def forward(self, pairs: Marked) -> dict[str, Tensor]:
        """-log sum_{possible labels} p(label): we know only that one of them is meant."""
        log_probs = torch.stack([member(pairs) for member in self.members])  # (2, B, L)
        return {"loss": -log_probs.masked_fill(~pairs.labels, MASK_VALUE).logsumexp(dim=-1).mean()}

    @torch.no_grad()
    def predict(self, pairs: Marked) -> list[int]:
        """The label with the greatest summed probability, for each pair."""
        lengths, device = pairs.lengths(), device_of(self.eval())
        labels = torch.zeros(len(lengths), dtype=torch.long, device="cpu")
        for indices in chunks(sorted(range(len(lengths)), key=lengths.__getitem__), 256):
            batch = pairs.batch(indices, device)
            votes = torch.stack([member(batch).exp() for member in self.members]).sum(dim=0)
            labels[indices] = votes.argmax(dim=-1).cpu()
        return labels.tolist()
