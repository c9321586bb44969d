"""The training pairs as a library to borrow phrases from.

Extension: a few thousand reports are too few for a network to learn what analysts say about
each company and industry. But the reports on the most similar news hold just that. They become
the sources of `phrases`, in three groups: the news itself, the closest reports, and the rest.
"""

from functools import cached_property
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from d2t.report_splits import Pair
from d2t.retrieval import Index
from d2t.subwords import Subwords
from d2t.vocab import END, START

GROUPS = 3
CLOSEST = 2  # reports in the second group


def bracketed(tokens: Subwords, text: str) -> Tensor:
    return torch.tensor([START, *tokens.encode(text), END], device="cpu")


class Library:
    """The training pairs, and a search for those whose news is most like a given one."""

    def __init__(self, pairs: list[Pair]) -> None:
        self.pairs = pairs
        self.encoded: dict[int, Tensor] = {}

    @cached_property
    def index(self) -> Index:
        return Index([pair.news for pair in self.pairs])

    def nearest_report(self, news: str) -> str:
        """The floor that a model must beat: the report of the most similar news, unchanged."""
        return self.pairs[int(self.index.similarities(news).argmax())].report

    def closest(self, news: str, count: int, own_report: str = "") -> list[tuple[int, float]]:
        """(index, similarity) of `count` pairs. A training pair must leave its own out."""
        similarity = self.index.similarities(news)
        ranked = map(int, np.argsort(-similarity, kind="stable"))
        others = (i for i in ranked if self.pairs[i].report != own_report)
        return [(i, float(similarity[i])) for i in islice(others, count)]

    def sources(self, news: str, tokens: Subwords, count: int, own_report: str = "") -> Tensor:
        """The news and the `count` closest reports."""
        texts, weights = [bracketed(tokens, news)], [1.0]
        for i, similarity in self.closest(news, count, own_report):
            if i not in self.encoded:
                self.encoded[i] = bracketed(tokens, self.pairs[i].report)
            texts.append(self.encoded[i])
            weights.append(similarity**2)
        sizes = [len(text) for text in texts]
        groups = [(k > 0) + (k > CLOSEST) for k in range(len(texts))]
        rows = torch.cat(texts).numpy(), np.repeat(groups, sizes), np.repeat(weights, sizes)
        return torch.from_numpy(np.array(rows, np.float32))
