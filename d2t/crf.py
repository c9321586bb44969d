"""A linear-chain conditional random field (Lafferty et al. 2001), for tagging sequences.

A network scores each tag at each position. The CRF adds a score for each pair of neighbouring
tags, and normalises over whole sequences:

    score(y) = start[y_1] + sum_t emission_t[y_t] + sum_t transition[y_t-1, y_t] + end[y_T]
    p(y)     = exp score(y) / sum_y' exp score(y')

B sequences   T positions   N tags
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm import tqdm

from d2t.batching import chunks, pad
from d2t.bert import Bert
from d2t.vocab import UNK, Vocab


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


# ---- A named-entity tagger: convolutions, or a pretrained BERT beneath them, and then a CRF.
#
# It tags *units*: a Chinese character, or a run of letters or digits. Tag 0 is outside any name;
# tags 2k + 1 and 2k + 2 begin and continue a name of type k.
#
# B sentences   T units   D width

UNIT = re.compile(r"[A-Za-z]+[0-9]*|[0-9]+|\S")
WIDTH = 64
MASKED_SHARE = 0.25  # the share of names that are partly hidden in training


class Span(NamedTuple):
    """Where a name stands in a sentence, and its type."""

    start: int  # in units
    end: int  # excluded
    type: int


def spans_of(tags: Sequence[int]) -> list[Span]:
    spans: list[Span] = []
    for i, tag in enumerate(tags):
        kind = (tag - 1) // 2
        if tag % 2:
            spans.append(Span(i, i + 1, kind))
        elif tag and spans and spans[-1][1:] == (i, kind):
            spans[-1] = spans[-1]._replace(end=i + 1)
    return spans


class Tagger(nn.Module):
    """Scores each tag at each unit from the units around it, and lets the CRF choose."""

    def __init__(self, units: Vocab, types: int, bert: Bert | None = None) -> None:
        super().__init__()
        self.units, self.berts = units, [bert] if bert else []  # in a list, so it is not saved
        self.embed = nn.Embedding(len(units), WIDTH)
        self.from_bert = nn.Linear(bert.width, WIDTH) if bert else None
        # Each layer reaches twice as far as the last: seven units either way in all.
        self.layers = nn.ModuleList(
            nn.Conv1d(WIDTH, WIDTH, 3, padding=d, dilation=d) for d in (1, 2, 4)
        )
        self.emit, self.crf = nn.Linear(WIDTH, 1 + 2 * types), CRF(1 + 2 * types)

    def ids(self, sentence: str) -> list[int]:
        return [self.units[unit] for unit in UNIT.findall(sentence)]

    def emissions(self, sentences: list[str], ids: list[list[int]]) -> tuple[Tensor, Tensor]:
        """Each tag's score at each unit, (B, T, tags), and the mask, (B, T)."""
        padded = pad([torch.tensor(row, device=self.embed.weight.device) for row in ids])
        x, mask = self.embed(padded), padded > 0
        if self.from_bert is not None:
            x = x + self.from_bert(pad(unit_vectors(self.berts[0], sentences)))
        x = x.mT  # (B, D, T)
        for layer in self.layers:
            x = x + F.relu(layer(x * mask.unsqueeze(1)))
        return self.emit(x.mT).float(), mask

    def forward(self, batch: list[tuple[str, list[Span]]]) -> dict[str, Tensor]:
        ids, tags = [self.ids(sentence) for sentence, _ in batch], []
        for row, (_, spans) in zip(ids, batch, strict=True):
            tags.append([0] * len(row))
            for start, end, kind in spans:
                tags[-1][start:end] = [2 * kind + 1] + [2 * kind + 2] * (end - start - 1)
                # Left in plain view, the names would simply be memorised, and the tagger would
                # find no more than the list does. Partly hidden, they are learned by context.
                for_name, *for_units = torch.rand(1 + end - start, device="cpu").tolist()
                if for_name < MASKED_SHARE:
                    row[start:end] = [
                        UNK if p < 0.5 else i
                        for i, p in zip(row[start:end], for_units, strict=True)
                    ]
        emissions, mask = self.emissions([sentence for sentence, _ in batch], ids)
        right = pad([torch.tensor(row, device=mask.device) for row in tags])
        return {"loss": -self.crf.log_likelihood(emissions, mask, right).mean()}

    @torch.no_grad()
    def tag(self, sentences: list[str]) -> list[list[Span]]:
        """The names in each sentence, which must not be blank."""
        found: list[list[Span]] = [[] for _ in sentences]
        batches = chunks(sorted(range(len(sentences)), key=lambda i: len(sentences[i])), 256)
        for indices in tqdm(batches, desc="tagging", leave=False, delay=2):
            some = [sentences[i] for i in indices]
            ids = list(map(self.ids, some))
            paths = self.crf.viterbi(*self.emissions(some, ids)).tolist()
            for i, row, path in zip(indices, ids, paths, strict=True):
                found[i] = spans_of(path[: len(row)])
        return found


def unit_vectors(bert: Bert, sentences: list[str]) -> list[Tensor]:
    """For each unit, BERT's vector of the token in which it starts. Each is (T, BERT's width)."""
    tokens = [bert.wordpiece.encode(sentence) for sentence in sentences]
    vectors = []
    for sentence, own, matrix in zip(
        sentences, tokens, bert.embed([[i for i, _ in t] for t in tokens]), strict=True
    ):
        starts = [start for _, start in own]
        rows = [bisect_right(starts, unit.start()) for unit in UNIT.finditer(sentence)]
        vectors.append(F.pad(matrix, (0, 0, 1, 0))[rows])  # row 0: before the first token
    return vectors
