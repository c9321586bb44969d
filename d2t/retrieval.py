"""Finding the most similar texts: the cosine of tf-idf vectors over pairs of characters.

Pairs of characters need no tokeniser, and in Chinese they are about the size of a word.
"""

import math
from collections import Counter, defaultdict

import numpy as np


def character_pairs(text: str) -> Counter[str]:
    text = "".join(text.split())
    return Counter(text[i : i + 2] for i in range(len(text) - 1))


class Index:
    def __init__(self, texts: list[str]) -> None:
        counts = list(map(character_pairs, texts))
        self.size = len(texts)
        # Inverse document frequency: a pair that is in every text tells nothing.
        frequency = Counter(pair for pairs in counts for pair in pairs)
        self.idf = {pair: math.log(self.size / n) for pair, n in frequency.items()}
        # An inverted index lists the texts that have each pair, so a query visits only those.
        postings = defaultdict(list)
        for i, pairs in enumerate(counts):
            for pair, weight in self.vector(pairs).items():
                postings[pair].append((i, weight))
        self.postings = {pair: np.array(entries).T for pair, entries in postings.items()}

    def vector(self, pairs: Counter[str]) -> dict[str, float]:
        """count * idf, scaled to length 1."""
        weights = {pair: n * self.idf[pair] for pair, n in pairs.items() if self.idf.get(pair)}
        length = math.hypot(*weights.values())
        return {pair: weight / length for pair, weight in weights.items()}

    def similarities(self, text: str) -> np.ndarray:
        """The cosine with each indexed text, from 0 to 1."""
        vector = self.vector(character_pairs(text))
        if not vector:
            return np.zeros(self.size)
        found = [self.postings[pair] for pair in vector]
        texts, weights = np.concatenate(found, axis=1)
        weights = weights * np.repeat(list(vector.values()), [f.shape[1] for f in found])
        return np.bincount(texts.astype(int), weights, self.size)
