"""Texts made ready for the text metrics: checked, tokenised and with their n-grams counted.

Every metric takes `hypotheses`, a list of strings, and `references`, which holds for each
hypothesis one string or a list of strings. The metrics need numpy but not torch.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, compress, pairwise
from typing import NamedTuple

import numpy as np

References = Sequence[str | Sequence[str]]
HAN = re.compile("([\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af])")
ORDERS = 4  # BLEU and CIDEr both use n = 1..4


class NGrams(NamedTuple):
    """One entry for each distinct n-gram of each text, as parallel arrays.

    A *sample* is a hypothesis with its references. A *group* is one n-gram's entries within one
    sample: they are adjacent, and the hypothesis's entry, if it has the n-gram, is the first.
    """

    gram: np.ndarray  # which n-gram; ascending
    text: np.ndarray  # in which text
    count: np.ndarray  # type: ignore[assignment]  # how often it occurs there
    in_reference: np.ndarray  # whether that text is a reference
    group: np.ndarray  # the entry's group
    starts: np.ndarray  # for each group, its first entry


class Corpus:
    """All texts in one list: each hypothesis, then its references."""

    def __init__(self, hypotheses: Sequence[str], references: References) -> None:
        if isinstance(hypotheses, str) or isinstance(references, str):
            raise ValueError("give a list of texts, not one string")
        if len(hypotheses) != len(references) or len(hypotheses) == 0:
            raise ValueError(
                f"{len(hypotheses)} hypotheses but references for {len(references)}; "
                "references[i] must hold the reference, or the references, of hypotheses[i]"
            )
        texts, sizes = list[str](), list[int]()
        for hypothesis, refs in zip(hypotheses, references, strict=True):
            sample = (hypothesis, refs) if isinstance(refs, str) else (hypothesis, *refs)
            texts += sample
            sizes.append(len(sample))
        if not all(isinstance(text, str) for text in texts):
            raise ValueError("every text must be a string, not a list of tokens")
        self.size = len(sizes)
        self.sample = np.arange(self.size).repeat(sizes)  # for each text, its sample
        self.is_reference = ~changes(self.sample)
        self.hypothesis = (~self.is_reference).nonzero()[0]  # for each sample, its first text

        # Chinese has no spaces: split at them, a text would be one token and would score 0.
        # The references alone decide, so that every system is tokenised alike.
        gold = "".join(compress(texts, self.is_reference.tolist()))
        han = 0 if gold.isascii() else len(HAN.findall(gold))
        if han > len(gold) / 5:
            self.tokenisation = "character"
            self.texts = [list("".join(text.split())) for text in texts]
        else:
            self.tokenisation = "whitespace+han" if han else "whitespace"
            self.texts = [(HAN.sub(r" \1 ", text) if han else text).split() for text in texts]
        self.lengths = np.array(list(map(len, self.texts)))

        if min(sizes) == 1 or not self.lengths[self.is_reference].all():
            raise ValueError("every hypothesis needs a reference, and no reference may be empty")
        # A token list looks like many references of one word, which no sentence has.
        if " " not in gold and not han and min(sizes) > 2 and self.lengths.max() > 1:
            raise ValueError("the references look like token lists; join each into a string")

    def by_sample(self) -> list[tuple[list[str], list[list[str]]]]:
        """Each hypothesis's tokens, with those of its references: for a metric written as loops."""
        bounds = pairwise([*self.hypothesis.tolist(), len(self.texts)])
        return [(self.texts[start], self.texts[start + 1 : end]) for start, end in bounds]

    @cached_property
    def ngrams(self) -> list[NGrams]:
        """The counts for n = 1..4.

        Counting tuples in dictionaries is slow. Here an n-gram is one integer, whose digits in
        base V are its words; the text's index is one more digit; and one sort counts them all.
        """
        tokens = list(chain(*self.texts))
        ids = {token: i for i, token in enumerate(dict.fromkeys(tokens))}
        words = np.fromiter(map(ids.__getitem__, tokens), np.int64, len(tokens))
        base, texts = len(ids), len(self.texts)
        text_of = np.arange(texts).repeat(self.lengths)

        counted, grams = [], words
        for n in range(1, ORDERS + 1):
            if n > 1:
                if (int(grams.max(initial=0)) + 1) * base * texts >= 2**63:
                    grams = np.unique(grams, return_inverse=True)[1]  # renumber, or it overflows
                grams = grams[:-1] * base + words[n - 1 :]
            first = text_of[: len(grams)]
            whole = first == text_of[n - 1 :]  # not the end of one text and the start of the next
            keys = np.sort((grams * texts + first)[whole])
            distinct = changes(keys)
            count, (gram, text) = (
                np.bincount(distinct.cumsum())[1:],
                np.divmod(keys[distinct], texts),
            )
            opens = changes(gram) | changes(self.sample[text])
            group, starts = opens.cumsum() - 1, opens.nonzero()[0]
            counted.append(NGrams(gram, text, count, self.is_reference[text], group, starts))
        return counted


def changes(values: np.ndarray) -> np.ndarray:
    """True at the first of each run of equal values."""
    first = np.empty(len(values), bool)
    first[:1], first[1:] = True, values[1:] != values[:-1]
    return first
