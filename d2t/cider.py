"""CIDEr-D (Vedantam et al. 2015): do output and reference share the n-grams that are *rare*?

A text is a vector with an entry for each n-gram:  g = count * log(samples / samples whose
references have it). For an output h and a reference r, and for each n = 1..4,

    similarity = sum min(g_h, g_r) g_r / (|g_h| |g_r|)  *  exp(-(len h - len r)^2 / (2 * 6^2))

The score is 10 times the mean over n, references and samples. This is what coco-caption calls
CIDEr. The length penalty was set for captions: 20 tokens' difference leaves 0.4% of the score,
so on long texts CIDEr is mostly noise.
"""

from collections.abc import Sequence

import numpy as np

from d2t.corpus import ORDERS, Corpus, References, changes

SIGMA = 6.0


def cider(hypotheses: Sequence[str], references: References) -> float | None:
    """CIDEr-D x 100, as the papers print it. None where the references make nothing rare."""
    return corpus_cider(Corpus(hypotheses, references))


def corpus_cider(corpus: Corpus) -> float | None:
    """100 times the score above, or None if every n-gram of the references weighs 0."""
    texts = len(corpus.texts)
    own = corpus.hypothesis[corpus.sample]  # for each text, its sample's hypothesis
    similarity, defined = np.zeros(texts), False
    for grams in corpus.ngrams:
        # A group is one n-gram in one sample, so document frequency is a count of groups.
        in_references = np.logical_or.reduceat(grams.in_reference, grams.starts)
        gram = changes(grams.gram[grams.starts]).cumsum() - 1  # of each group, renumbered
        frequency = np.bincount(gram, in_references)
        rarity = np.log(corpus.size / np.maximum(frequency, 1))

        g = grams.count * rarity[gram][grams.group]
        g_hypothesis = (g * ~grams.in_reference)[grams.starts][grams.group]
        # The min is clipping: repeating a rare n-gram earns no more than the reference's count.
        overlap = np.bincount(grams.text, np.minimum(g_hypothesis, g) * g, texts)
        norm = np.sqrt(np.bincount(grams.text, g * g, texts))
        similarity += overlap / np.maximum(norm * norm[own], 1e-30)
        defined |= bool(norm[corpus.is_reference].any())
    if not defined:  # as with a lone sample: every weight is log(1), and 0 would be a false verdict
        return None

    similarity *= np.exp(-((corpus.lengths - corpus.lengths[own]) ** 2) / (2 * SIGMA**2))
    references = np.bincount(corpus.sample)[corpus.sample] - 1
    return float(
        100 * 10 * (similarity / references)[corpus.is_reference].sum() / ORDERS / corpus.size
    )
