"""ROUGE-L (Lin 2004): how long a sequence of words, gaps allowed, do output and reference share?

    P = LCS / output length      R = LCS / reference length
    F = (1 + b^2) P R / (R + b^2 P),  with b = 1.2

This is coco-caption's version, which Yan & Zhu use: the best P and the best R over a text's
references, then the mean of F over the texts.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from d2t.corpus import Corpus, References

BETA = 1.2


def lcs_length(a: Sequence[Hashable], b: Sequence[Hashable]) -> int:
    """The length of the longest common subsequence."""
    # The textbook fills a table of the LCS of every a[:j] and b[:i]. Along a row it stays level or
    # climbs by 1, so a row fits in one integer: bit j is 1 where it stays level. A new word of b
    # moves each climb back to the word's first match in the level run before it, and one addition's
    # carries do that for the whole row at once (Allison and Dix 1986; Hyyro 2004).
    places = dict.fromkeys(b, 0)  # word of b -> a bit for each of its positions in a
    bit = 1
    for word in a:
        if word in places:  # the other words of a can be in no common subsequence
            places[word] |= bit
            bit <<= 1
    level = every = bit - 1
    for place in filter(None, map(places.get, b)):
        matches = level & place
        level = (level + matches) | (level - matches)
    return (~level & every).bit_count()


def rouge_l(hypotheses: Sequence[str], references: References) -> float:
    """ROUGE-L, from 0 to 100."""
    return corpus_rouge_l(Corpus(hypotheses, references))


def corpus_rouge_l(corpus: Corpus) -> float:
    """From 0 to 100. An empty hypothesis scores 0."""
    texts, lengths, references = corpus.texts, corpus.lengths, corpus.is_reference.nonzero()[0]
    own = corpus.hypothesis[corpus.sample[references]]
    shared = np.zeros(len(texts))
    shared[references] = [
        lcs_length(texts[h], texts[r])
        for h, r in zip(own.tolist(), references.tolist(), strict=True)
    ]
    # Each sample's texts are adjacent, from its hypothesis on. An empty text scores 0.
    lengths = np.maximum(lengths, 1)
    p = np.maximum.reduceat(shared, corpus.hypothesis) / lengths[corpus.hypothesis]
    r = np.maximum.reduceat(shared / lengths, corpus.hypothesis)
    return float(100 * np.mean((1 + BETA**2) * p * r / np.maximum(r + BETA**2 * p, 1e-30)))
