"""ROUGE-L (Lin 2004): how long a sequence of words, gaps allowed, do output and reference share?

    P = LCS / output length      R = LCS / reference length
    F = (1 + b^2) P R / (R + b^2 P),  with b = 1.2

This is coco-caption's version, which Yan & Zhu use: the best P and the best R over a text's
references, then the mean of F over the texts.
"""

from collections.abc import Hashable, Sequence

from d2t.corpus import Corpus, References

BETA = 1.2


def lcs_length(a: Sequence[Hashable], b: Sequence[Hashable]) -> int:
    """The length of the longest common subsequence.

    The textbook fills a table, L[i][j] = LCS(a[:j], b[:i]). Along a row L stays level or climbs
    by 1, so a row fits in one integer: bit j is 1 where it stays level. A new word of b moves
    each climb back to the word's first match in the level run before it, and one addition's
    carries do that for the whole row at once (Allison and Dix 1986; Hyyro 2004).
    """
    places: dict[Hashable, int] = {}  # word -> a bit for each of its positions in a
    for j, word in enumerate(a):
        places[word] = places.get(word, 0) | 1 << j
    level = every = (1 << len(a)) - 1
    for word in b:
        if word in places:
            matches = level & places[word]
            level = (level + matches) | (level - matches)
    return len(a) - (level & every).bit_count()


def rouge_l(hypotheses: Sequence[str], references: References) -> float:
    """ROUGE-L, from 0 to 100."""
    return corpus_rouge_l(Corpus(hypotheses, references))


def corpus_rouge_l(corpus: Corpus) -> float:
    total = 0.0
    for hypothesis, references in corpus.samples():
        shared = [lcs_length(hypothesis, reference) for reference in references]
        if max(shared):  # otherwise F is 0, and still counts in the mean
            precision = max(shared) / len(hypothesis)
            recall = max(n / len(ref) for n, ref in zip(shared, references, strict=True))
            total += (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)
    return 100 * total / corpus.size
