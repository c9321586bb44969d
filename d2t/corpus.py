"""Texts made ready for the text metrics: checked, tokenised and with their n-grams counted.

Every metric takes `hypotheses`, a list of strings, and `references`, which holds for each
hypothesis one string or a list of strings. The metrics need numpy but not torch.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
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
        samples = [
            [hypothesis, *([refs] if isinstance(refs, str) else refs)]
            for hypothesis, refs in zip(hypotheses, references, strict=True)
        ]
        for number, sample in enumerate(samples, 1):
            if not all(isinstance(text, str) for text in sample):
                raise ValueError(f"text {number}: every text must be a string, not a token list")
            if len(sample) == 1 or not all(text.strip() for text in sample[1:]):
                raise ValueError(f"text {number}: its reference is empty")

        # Chinese has no spaces: split at them, a text would be one token and would score 0.
        # The references alone decide, so that every system is tokenised alike.
        gold = "".join(text for sample in samples for text in sample[1:])
        han = 0 if gold.isascii() else len(HAN.findall(gold))
        # A token list looks like many references of one word, which no sentence has.
        if " " not in gold and not han and all(len(s) > 2 and " " in s[0].strip() for s in samples):
            raise ValueError("the references look like token lists; join each into a string")
        if han > len(gold) / 5:
            self.tokenisation = "character"
            self.texts = [list("".join(text.split())) for text in chain(*samples)]
        elif han:
            self.tokenisation = "whitespace+han"
            self.texts = [HAN.sub(r" \1 ", text).split() for text in chain(*samples)]
        else:
            self.tokenisation = "whitespace"
            self.texts = [text.split() for text in chain(*samples)]

        sizes = np.array([len(sample) for sample in samples])
        self.size = len(samples)
        self.lengths = np.array([len(text) for text in self.texts])
        self.hypothesis = sizes.cumsum() - sizes  # for each sample, the index of its hypothesis
        self.sample = np.arange(self.size).repeat(sizes)  # for each text, its sample
        self.is_reference = np.ones(len(self.texts), bool)
        self.is_reference[self.hypothesis] = False

    def samples(self) -> Iterator[tuple[list[str], list[list[str]]]]:
        """The tokens of each hypothesis and of its references."""
        starts = self.hypothesis.tolist()
        for start, end in zip(starts, [*starts[1:], len(self.texts)], strict=True):
            yield self.texts[start], self.texts[start + 1 : end]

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
            keys, count = np.unique((grams * texts + first)[whole], return_counts=True)
            gram, text = np.divmod(keys, texts)
            opens = changes(gram) | changes(self.sample[text])
            group, starts = opens.cumsum() - 1, opens.nonzero()[0]
            counted.append(NGrams(gram, text, count, self.is_reference[text], group, starts))
        return counted


def changes(values: np.ndarray) -> np.ndarray:
    """True at the first of each run of equal values."""
    first = np.ones(len(values), bool)
    first[1:] = values[1:] != values[:-1]
    return first
