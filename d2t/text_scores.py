"""All the text metrics at once, on one tokenisation, and how any scores are printed."""

import json
import logging
from collections.abc import Sequence
from typing import Any

from d2t import bleu
from d2t.cider import corpus_cider
from d2t.prose import References, samples
from d2t.rouge import corpus_rouge_l

log = logging.getLogger(__name__)

Scores = dict[str, Any]


def text_scores(
    hypotheses: Sequence[str], references: References, interval: bool = False, tokens: str = "auto"
) -> Scores:
    """BLEU-1..4, ROUGE-L and CIDEr, with a signature that says how they were computed.

    Either side may be typed or tokenised. `prose.samples` explains `references` and `tokens`.
    """
    corpus, tokenisation = samples(hypotheses, references, tokens)
    rows = bleu.corpus_counts(corpus)
    scores: Scores = {f"bleu_{n}": b for n, b in enumerate(bleu.from_counts(rows.sum(axis=0)), 1)}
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
