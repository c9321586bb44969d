"""BLEU (Papineni et al. 2002): what share of the output's n-grams do the references have?

    BLEU-N = BP * (p_1 * ... * p_N) ^ (1/N)
    p_n    = matched n-grams / n-grams, each summed over the whole corpus
    BP     = min(1, exp(1 - reference length / output length))

Matches are clipped: an n-gram counts at most as often as it occurs in any one reference.
Cased and unsmoothed: the convention of `multi-bleu.perl`, which both papers' figures follow.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count

import numpy as np

from d2t.prose import References, Sample, Tokens, samples

ORDERS = range(1, 5)  # BLEU and CIDEr both use n = 1..4
NGram = tuple[str, ...]


def bleu(hypotheses: Sequence[str], references: References, tokens: str = "auto") -> list[float]:
    """BLEU-1, -2, -3 and -4, from 0 to 100."""
    corpus, _ = samples(hypotheses, references, tokens)
    return from_counts(corpus_counts(corpus).sum(axis=0))


def ngrams(tokens: Tokens, n: int) -> Iterator[NGram]:
    """Every run of n tokens: the text read beside itself, shifted by 1, 2, ... n - 1 places."""
    return zip(*[tokens[shift:] for shift in range(n)], strict=False)


def clipped_matches(hypothesis: Tokens, references: list[Tokens], n: int) -> int:
    """How many of the hypothesis's n-grams are matched in the references."""
    said = Counter(ngrams(hypothesis, n))
    allowed: Counter[NGram] = Counter()
    for reference in references:
        allowed |= Counter(ngrams(reference, n))  # | keeps the larger of two counts
    # The min is the clipping. Without it, "the the the the" would be perfectly precise.
    return sum(min(said[gram], allowed[gram]) for gram in said)


def counts(hypothesis: Tokens, references: list[Tokens], matched: list[int]) -> list[int]:
    """What one text adds to the sums: 4 `matched` counts, 4 n-gram counts and a length."""
    totals = [max(len(hypothesis) - n + 1, 0) for n in ORDERS]
    # Of several references the closest in length counts, and the shorter of two equally close.
    lengths = sorted(map(len, references))
    closest = min(lengths, key=lambda length: abs(length - len(hypothesis)))
    return [*matched, *totals, closest]


def corpus_counts(corpus: list[Sample]) -> np.ndarray:
    """A row of `counts` for each text."""
    pairs = zip(corpus, fast_clipped_matches(corpus), strict=True)
    return np.array([counts(*sample, matched) for sample, matched in pairs])


def from_counts(summed: Sequence[int] | np.ndarray) -> list[float]:
    """BLEU-1..4 from `counts`, summed over the texts."""
    matched, totals, reference_length = summed[:4], summed[4:8], summed[8]
    precisions = [match / max(total, 1) for match, total in zip(matched, totals, strict=True)]
    # Precision alone would reward saying one safe word; the brevity penalty stands in for recall.
    brevity = min(1, math.exp(1 - reference_length / max(totals[0], 1)))
    return [float(100 * brevity * math.prod(precisions[:n]) ** (1 / n)) for n in ORDERS]


def interval(rows: np.ndarray, resamples: int = 1000, seed: int = 0) -> list[float]:
    """A 95% bootstrap interval for BLEU-4, from `corpus_counts` (Koehn 2004).

    Score many corpora, each drawn from these texts with replacement. The spread shows how much
    the score owes to the choice of test texts. It does not show the luck of a training seed.
    """
    rng, size = np.random.default_rng(seed), len(rows)
    draws = (rng.integers(size, size=size) for _ in range(resamples))
    scores = [from_counts(rows[drawn].sum(axis=0))[-1] for drawn in draws]
    return np.percentile(scores, [2.5, 97.5]).tolist()


def fast_clipped_matches(corpus: list[Sample]) -> list[list[int]]:
    """`clipped_matches` for every text and every n at once. A reader can skip this."""
    # An n-gram becomes one integer, whose digits are its words' ids. The index of its text is one
    # more digit, so that one sort counts them all and puts each sample's counts side by side.
    texts = [text for hypothesis, references in corpus for text in (hypothesis, *references)]
    sample_of = np.arange(len(corpus)).repeat([1 + len(refs) for _, refs in corpus])
    is_hypothesis = np.diff(sample_of, prepend=-1) > 0
    text_of = np.arange(len(texts)).repeat([len(text) for text in texts])
    ids: defaultdict[str, int] = defaultdict(count().__next__)
    words = np.fromiter(map(ids.__getitem__, chain.from_iterable(texts)), np.int64)
    grams, matched = np.zeros(len(words) + 1, np.int64), []
    for n in ORDERS:
        if (int(grams.max(initial=0)) + 1) * len(ids) * len(texts) >= 2**63:
            grams = np.unique(grams, return_inverse=True)[1]  # renumber, or it would overflow
        grams = grams[:-1] * len(ids) + words[n - 1 :]
        first, last = text_of[: len(grams)], text_of[n - 1 :]  # an n-gram must lie in one text
        keys, times = np.unique((grams * len(texts) + first)[first == last], return_counts=True)
        gram, text = np.divmod(keys, len(texts))
        starts = np.flatnonzero(np.diff(gram * len(texts) + sample_of[text], prepend=-1))
        said = (times * is_hypothesis[text])[starts]
        allowed = np.maximum.reduceat(times * ~is_hypothesis[text], starts)
        matched.append(np.bincount(sample_of[text[starts]], np.minimum(said, allowed), len(corpus)))
    return np.array(matched, int).T.tolist()
