"""All the text metrics at once, on one tokenisation, and how any scores are printed."""

import json
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from d2t import bleu
from d2t.cider import corpus_cider
from d2t.prose import References, samples
from d2t.rouge import corpus_rouge_l, f_measure, fast_lcs_length

log = logging.getLogger(__name__)

Scores = dict[str, Any]


def bleu_scores(summed: Sequence[int] | np.ndarray) -> Scores:
    return {f"bleu_{n}": score for n, score in enumerate(bleu.from_counts(summed), 1)}


def text_scores(
    hypotheses: Sequence[str], references: References, interval: bool = False, tokens: str = "auto"
) -> Scores:
    """BLEU-1..4, ROUGE-L and CIDEr, with a signature that says how they were computed.

    Either side may be typed or tokenised. `prose.samples` explains `references` and `tokens`.
    """
    corpus, tokenisation = samples(hypotheses, references, tokens)
    rows = bleu.corpus_counts(corpus)
    scores = bleu_scores(rows.sum(axis=0))
    if interval:
        scores["bleu_4_interval"] = bleu.interval(rows)
    scores |= {"rouge_l": corpus_rouge_l(corpus), "cider": corpus_cider(corpus)}
    if scores["cider"] is None:
        log.warning("cider is undefined: it needs two or more texts with different references")
    each = sum(len(refs) for _, refs in corpus) / len(corpus)
    signature = f"{tokenisation}|case:mixed|smoothing:none|references:{each:.3g}"
    return scores | {"signature": signature}


def merge(*parts: Scores) -> Scores:
    """Several sets of scores as one, with their signatures joined at the end."""
    scores = {name: value for part in parts for name, value in part.items() if name != "signature"}
    return scores | {"signature": "|".join(p["signature"] for p in parts if "signature" in p)}


def show(scores: Scores, as_json: bool = False) -> str:
    if as_json:
        return json.dumps(scores)

    def cell(value: Any) -> str:
        if isinstance(value, list):
            return " to ".join(map(cell, value))
        return "undefined" if value is None else value if isinstance(value, str) else f"{value:.2f}"

    width = max(map(len, scores))
    return "\n".join(f"{name:{width}}  {cell(value)}" for name, value in scores.items())


# ---- Scores, text by text.
#
# Each of our scores is a formula of some counts that are summed over the texts. Those counts are
# its sufficient statistics: with them, any choice of the texts is scored without reading one again.


class Tally(NamedTuple):
    """What each text adds to some sums, and the scores that follow from those sums."""

    rows: np.ndarray  # (texts, sums)
    formula: Callable[[Any], Scores]


def percent(part: float, whole: float) -> float | None:
    return 100 * part / whole if whole else None


def percentage(name: str, parts: Sequence[float], wholes: Sequence[float] | None = None) -> Tally:
    """The score  100 * sum of parts / sum of wholes.  Without wholes, it is 100 times the mean."""
    rows = np.array([parts, [1] * len(parts) if wholes is None else wholes], float).T
    return Tally(rows, lambda sums: {name: percent(*sums)})


def totals(tallies: Iterable[Tally]) -> Scores:
    """The scores of all the texts together."""
    parts = (formula(rows.sum(axis=0).tolist()) for rows, formula in tallies)
    return {name: score for part in parts for name, score in part.items()}


def text_tallies(
    hypotheses: Sequence[str], references: References, tokens: str = "auto"
) -> list[Tally]:
    """The tallies of `text_scores`. CIDEr's document frequencies stay those of the whole corpus."""
    corpus, _ = samples(hypotheses, references, tokens)
    ciders: list[float] = []
    defined = corpus_cider(corpus, ciders) is not None
    return [
        Tally(bleu.corpus_counts(corpus), bleu_scores),
        percentage("rouge_l", [f_measure(*sample, fast_lcs_length) for sample in corpus]),
        percentage("cider", ciders, [defined] * len(corpus)),
    ]
