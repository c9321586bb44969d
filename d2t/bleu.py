"""BLEU (Papineni et al. 2002): what share of the output's n-grams do the references have?

    BLEU-N = BP * (p_1 * ... * p_N) ^ (1/N)
    p_n    = matched n-grams / n-grams, each summed over the whole corpus
    BP     = min(1, exp(1 - reference length / output length))

Matches are clipped: an n-gram counts at most as often as it occurs in any one reference.
Cased, unsmoothed and on the tokens as given: the convention of `multi-bleu.perl`, which both
papers' figures follow.
"""

from collections.abc import Sequence

import numpy as np

from d2t.corpus import ORDERS, Corpus, References


def bleu(hypotheses: Sequence[str], references: References) -> list[float]:
    """BLEU-1, -2, -3 and -4, from 0 to 100."""
    return from_counts(counts(Corpus(hypotheses, references)).sum(axis=0))


def counts(corpus: Corpus) -> np.ndarray:
    """A row for each hypothesis: 4 matched counts, 4 n-gram counts, its reference's length.

    Of several references the closest in length counts, and the shorter of two equally close.
    """
    matched = []
    for grams in corpus.ngrams:
        # Without clipping, "the the the the" would be perfectly precise.
        said = (grams.count * ~grams.in_reference)[grams.starts]
        allowed = np.maximum.reduceat(grams.count * grams.in_reference, grams.starts)
        sample = corpus.sample[grams.text[grams.starts]]
        matched.append(np.bincount(sample, np.minimum(said, allowed), corpus.size))

    length = corpus.lengths[corpus.hypothesis]
    totals = [np.maximum(length - n, 0) for n in range(ORDERS)]
    # Order the references by twice the gap in length, plus 1 if longer.
    order = 2 * abs(corpus.lengths - length[corpus.sample]) + (
        corpus.lengths > length[corpus.sample]
    )
    best = np.minimum.reduceat(np.where(corpus.is_reference, order, np.inf), corpus.hypothesis)
    closest = length + np.where(best % 2, 1, -1) * (best // 2)
    return np.array([*matched, *totals, closest], float).T


def from_counts(summed: np.ndarray) -> list[float]:
    """BLEU-1..4 from the sum of some rows of `counts`."""
    matched, totals, reference_length = summed[:ORDERS], summed[ORDERS:-1], summed[-1]
    precisions = matched / np.maximum(totals, 1)
    # Precision alone would reward saying one safe word; the brevity penalty stands in for recall.
    brevity = np.exp(min(0, 1 - reference_length / max(totals[0], 1)))
    return (100 * brevity * precisions.cumprod() ** (1 / np.arange(1, ORDERS + 1))).tolist()


def interval(rows: np.ndarray, resamples: int = 1000, seed: int = 0) -> list[float]:
    """A 95% bootstrap interval for BLEU-4, from `counts` (Koehn 2004).

    Score many corpora, each drawn from these texts with replacement. The spread shows how much
    the score owes to the choice of test texts. It does not show the luck of a training seed.
    """
    rng, size = np.random.default_rng(seed), len(rows)
    draws = (np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(resamples))
    scores = [from_counts(times_drawn @ rows)[-1] for times_drawn in draws]
    return np.percentile(scores, [2.5, 97.5]).tolist()
