"""CIDEr-D (Vedantam et al. 2015): do output and reference share the n-grams that are *rare*?

A text is a vector with an entry for each n-gram:  g = count * log(samples / samples whose
references have it). For an output h and a reference r, and for each n = 1..4,

    similarity = sum min(g_h, g_r) g_r / (|g_h| |g_r|)  *  exp(-(len h - len r)^2 / (2 * 6^2))

The score is 10 times the mean over n, references and samples. This is what coco-caption calls
CIDEr. The length penalty was set for captions: 20 tokens' difference leaves 0.4% of the score,
so on long texts CIDEr is mostly noise.
"""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from d2t.bleu import ORDERS, NGram, ngrams
from d2t.prose import References, Sample, Tokens, samples

SIGMA = 6.0
Vector = dict[NGram, float]


def cider(hypotheses: Sequence[str], references: References, tokens: str = "auto") -> float | None:
    """CIDEr-D x 100, as the papers print it. None where the references make nothing rare."""
    corpus, _ = samples(hypotheses, references, tokens)
    return corpus_cider(corpus)


def document_frequencies(corpus: list[Sample], n: int) -> Counter[NGram]:
    """For each n-gram, the number of samples whose references have it."""
    frequency: Counter[NGram] = Counter()
    for _, references in corpus:
        frequency.update(set().union(*[ngrams(reference, n) for reference in references]))
    return frequency


def tf_idf(tokens: Tokens, n: int, idf: Vector, rarest: float) -> Vector:
    """A text's vector g. An n-gram that is not in `idf` has the weight `rarest`."""
    counts = Counter(ngrams(tokens, n))
    return {gram: count * idf.get(gram, rarest) for gram, count in counts.items()}


def clipped_cosine(h: Vector, r: Vector) -> float:
    """sum min(g_h, g_r) g_r / (|g_h| |g_r|), or 0 if either vector is zero."""
    # The min is clipping: repeating a rare n-gram earns no more than the reference's count.
    overlap = sum(min(h[gram], r[gram]) * r[gram] for gram in h if gram in r)
    return overlap / (math.hypot(*h.values()) * math.hypot(*r.values())) if overlap else 0.0


def corpus_cider(corpus: list[Sample], each: list[float] | None = None) -> float | None:
    """100 times the score above, or None if every n-gram of the references weighs 0.

    each: a list to fill with every sample's own score. Only `eval.py compare` gives one.
    """
    size, scores, defined = len(corpus), [], False
    rarest = math.log(size)  # the weight of most n-grams: those in one sample's references, or none
    for n in ORDERS:
        frequency = document_frequencies(corpus, n)
        idf = {gram: math.log(size / count) for gram, count in frequency.items() if count > 1}
        defined |= any(count < size for count in frequency.values())
        for hypothesis, references in corpus:
            h, total = tf_idf(hypothesis, n, idf, rarest), 0.0
            for reference in references:
                r = tf_idf(reference, n, idf, rarest)
                penalty = math.exp(-((len(hypothesis) - len(reference)) ** 2) / (2 * SIGMA**2))
                total += clipped_cosine(h, r) * penalty
            scores.append(10 * total / len(references))
    if each is not None:
        each += [fmean(scores[i::size]) for i in range(size)]  # a sample has one score for each n
    # With a lone sample every weight is log(1), and a score of 0 would be a false verdict.
    return 100 * fmean(scores) if defined else None
