"""ROUGE-L (Lin 2004): how long a sequence of words, gaps allowed, do output and reference share?

    P = LCS / output length      R = LCS / reference length
    F = (1 + b^2) P R / (R + b^2 P),  with b = 1.2

This is coco-caption's version, which Yan & Zhu use: the best P and the best R over a text's
references, then the mean of F over the texts.
"""

from collections.abc import Callable, Sequence
from statistics import fmean

from d2t.prose import References, Sample, Tokens, samples

BETA = 1.2


def rouge_l(hypotheses: Sequence[str], references: References, tokens: str = "auto") -> float:
    """ROUGE-L, from 0 to 100."""
    corpus, _ = samples(hypotheses, references, tokens)
    return corpus_rouge_l(corpus)


def lcs_length(a: Sequence[str], b: Sequence[str]) -> int:
    """The length of the longest common subsequence."""
    # table[i][j] is the answer for a[:i] and b[:j]. If both end in the same word, that word
    # extends the answer for what comes before. If not, one of the two last words is of no use.
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i, x in enumerate(a, 1):
        for j, y in enumerate(b, 1):
            if x == y:
                table[i][j] = table[i - 1][j - 1] + 1
            else:
                table[i][j] = max(table[i - 1][j], table[i][j - 1])
    return table[-1][-1]


def f_measure(
    hypothesis: Tokens, references: list[Tokens], lcs: Callable[[Tokens, Tokens], int]
) -> float:
    """One text's F, from 0 to 1, where `lcs` is `lcs_length` or its fast twin."""
    shared = [lcs(hypothesis, reference) for reference in references]
    if not any(shared):
        return 0.0
    precision = max(shared) / len(hypothesis)
    recall = max(n / len(reference) for n, reference in zip(shared, references, strict=True))
    return (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)


def corpus_rouge_l(corpus: list[Sample]) -> float:
    """The mean of F over the texts, from 0 to 100."""
    return 100 * fmean(f_measure(*sample, fast_lcs_length) for sample in corpus)


def fast_lcs_length(a: Sequence[str], b: Sequence[str]) -> int:
    """The same number as `lcs_length`, found a row at a time. A reader can skip this."""
    # Along a row the table stays level or climbs by 1, so a row fits in one integer: bit j is 1
    # where it stays level. A new word of b moves each climb back to the word's first match in the
    # level run before it, and one addition's carries do that for the whole row at once (Allison
    # and Dix 1986; Hyyro 2004).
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
