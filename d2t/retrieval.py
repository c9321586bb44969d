"""Finding the most similar texts: the cosine of tf-idf vectors over pairs of characters.

Pairs of characters need no tokeniser, and in Chinese they are about the size of a word.
"""

import numpy as np


def character_pairs(text: str) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct pair, as one integer made of its two code points, and how often it occurs."""
    codes = np.fromiter(map(ord, "".join(text.split())), np.int64)
    return np.unique(codes[:-1] << 21 | codes[1:], return_counts=True)


class Index:
    """An inverted index: it lists the texts that have each pair, so a query visits only those."""

    def __init__(self, texts: list[str]) -> None:
        self.size, found = len(texts), list(map(character_pairs, texts))
        pair, count = map(np.concatenate, zip(*found, strict=True))
        text = np.arange(self.size).repeat([len(pairs) for pairs, _ in found])
        order = pair.argsort(kind="stable")
        # The entries of pairs[k] run from starts[k], and there are frequency[k] of them.
        self.pairs, self.starts, self.frequency = np.unique(
            pair[order], return_index=True, return_counts=True
        )
        # Inverse document frequency: a pair that is in every text tells nothing.
        self.idf = np.log(self.size / self.frequency)
        self.text, weight = text[order], count[order] * self.idf.repeat(self.frequency)
        length = np.sqrt(np.bincount(self.text, weight**2, self.size))
        self.weight = weight / np.maximum(length, 1e-30)[self.text]  # count * idf, at length 1

    def similarities(self, text: str) -> np.ndarray:
        """The cosine with each indexed text, from 0 to 1."""
        pairs, count = character_pairs(text)
        places = self.pairs.searchsorted(pairs)
        known = self.pairs.searchsorted(pairs, "right") > places
        places, count = places[known], count[known]
        weight, sizes = count * self.idf[places], self.frequency[places]
        # Every entry of these pairs: 0, 1, 2, ..., each run shifted to where its pair's start.
        entries = np.arange(sizes.sum()) + (self.starts[places] - sizes.cumsum() + sizes).repeat(
            sizes
        )
        products = self.weight[entries] * weight.repeat(sizes)
        return np.bincount(self.text[entries], products, self.size) / (np.linalg.norm(weight) or 1)
