"""All the text metrics at once, how any scores are printed, and whether two systems' differ."""

import json
import logging
import math
from collections import defaultdict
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
    case = "lower" if tokens == "e2e" else "mixed"
    signature = f"{tokenisation}|case:{case}|smoothing:none|references:{each:.3g}"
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


# ---- The paired bootstrap (Koehn 2004): is the gap between two systems more than luck?
#
# Two kinds of luck go into a score. The test texts are a sample: so many other test sets are drawn
# from them, with replacement, and both systems are scored on each. Sharing the draws is the
# *pairing*. A text that is hard for both then cancels, and a far smaller gap can be seen.
#
# The training seed is a sample too, and with several runs a side each draw also gets a seed's luck.
# The middle 95% of the draws is the interval, and p is twice the share of them that reach zero.
#
# S draws   N texts   A, B runs on each side

System = list[Tally]  # one run's texts
DRAWS = 5000
BLOCK = 100  # draws made at once, so that a large test set does not fill the memory
LEVEL = 0.05


class Difference(NamedTuple):
    """One score of both sides, each a mean over its runs. What is undefined is None."""

    a: float | None
    b: float | None
    difference: float | None = None  # a - b
    interval: list[float] | None = None
    p: float | None = None


def resample(
    systems: Sequence[System], draws: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Every run's scores on the same drawn test sets. Each is (S, runs), and NaN if undefined."""
    texts = len(systems[0][0].rows)
    found: list[dict[str, list[float | None]]] = [defaultdict(list) for _ in systems]
    for start in range(0, draws, BLOCK):
        # times[s, i] is how often text i is in set s, so one product gives every set's sums.
        drawn = rng.integers(texts, size=(min(BLOCK, draws - start), texts))
        times = np.array([np.bincount(row, minlength=texts) for row in drawn], float)
        for system, scores in zip(systems, found, strict=True):
            for rows, formula in system:
                for sums in (times @ rows).tolist():
                    for name, score in formula(sums).items():
                        scores[name].append(score)
    return {name: np.array([scores[name] for scores in found], float).T for name in found[0]}


def seed_variance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The variance of mean(a) - mean(b), from the spread of the runs.  (..., A), (..., B) -> (...)

    It is Student's:  s^2 (1/A + 1/B),  with s^2 pooled over both sides. Pooling takes the seed to
    matter about as much for one system as for the other, and lets a side have a lone run.
    """
    squares = sum(side.var(axis=-1) * side.shape[-1] for side in (a, b))
    return squares / (a.shape[-1] + b.shape[-1] - 2) * (1 / a.shape[-1] + 1 / b.shape[-1])


def drawn_gaps(
    scores: np.ndarray, drawn: np.ndarray, runs: int, rng: np.random.Generator
) -> np.ndarray:
    """What a - b might have been, (S,), from the runs' scores, (A + B,), and draws, (S, A + B).

    runs: A, the number that are the first side's.
    """
    gaps = drawn[:, :runs].mean(axis=1) - drawn[:, runs:].mean(axis=1)
    freedom = len(scores) - 2
    if not freedom:
        return gaps
    a, b = np.split(scores, [runs])
    gap = a.mean() - b.mean()

    # A run's own luck on single texts is in the spread of the draws, and also in the spread of the
    # runs. It shows as the runs of one side moving apart from draw to draw. So that it does not
    # count twice, that much variance is taken out of the draws.
    twice = seed_variance(*np.split(drawn - scores, [runs], axis=1)).mean()
    kept = math.sqrt(1 - twice / gaps.var()) if gaps.var() > twice else 0.0

    # Drawing from two or three runs, as from the texts, would never give a seed worse than the
    # worst seen, and would find false gaps far too often. So the seeds' luck is drawn from
    # Student's t, whose wide tails allow for how little so few runs tell of their own spread.
    luck = math.sqrt(seed_variance(a, b)) * rng.standard_t(freedom, len(gaps))
    return gap + kept * (gaps - gap) + luck


def difference(
    scores: np.ndarray, drawn: np.ndarray, runs: int, rng: np.random.Generator
) -> Difference:
    """The result for one score. The arguments are those of `drawn_gaps`, but may hold NaN."""
    a, b = (None if np.isnan(s).any() else float(s.mean()) for s in np.split(scores, [runs]))
    if a is None or b is None:
        return Difference(a, b)
    # A precision is undefined on a set in which nothing is claimed, so such draws are left out.
    drawn = drawn[~np.isnan(drawn).any(axis=1)]
    if len(drawn) < 2:
        return Difference(a, b, a - b)
    gaps = drawn_gaps(scores, drawn, runs, rng).round(9)  # so that a rounding error is no gap
    # The test set itself counts as one more draw, so p is never 0.
    rarer = min((gaps <= 0).sum(), (gaps >= 0).sum())
    p = min(1.0, 2 * (int(rarer) + 1) / (len(gaps) + 1))
    return Difference(a, b, a - b, np.quantile(gaps, [LEVEL / 2, 1 - LEVEL / 2]).tolist(), p)


def compare(
    a: Sequence[System], b: Sequence[System], draws: int = DRAWS, seed: int = 0
) -> dict[str, Difference]:
    """Each score's difference between the runs of one system and those of another."""
    rng, systems = np.random.default_rng(seed), [*a, *b]
    scores = list(map(totals, systems))
    drawn = resample(systems, draws, rng)
    if len(a[0][0].rows) == 1:  # Every draw from one text is that text, which shows no spread.
        drawn = {name: values[:0] for name, values in drawn.items()}
    return {
        name: difference(np.array([run[name] for run in scores], float), values, len(a), rng)
        for name, values in drawn.items()
    }


def holm(p: dict[str, float]) -> list[str]:
    """The scores whose gaps hold when all are tried at once (Holm 1979).

    Of twenty scores, one has p < 0.05 by luck. So the least p must be below 0.05 / 20, the next
    below 0.05 / 19, and so on until one fails.
    """
    held: list[str] = []
    for name in sorted(p, key=p.__getitem__):
        if p[name] >= LEVEL / (len(p) - len(held)):
            break
        held.append(name)
    return [name for name in p if name in held]
