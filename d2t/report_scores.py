"""Everything that `eval.py score` reports about reports: Table 2 of Yan & Zhu, and two checks."""

import torch

from d2t.batching import chunks, collate
from d2t.hardware import device_of
from d2t.report_config import WITH_LATENT
from d2t.report_data import Example
from d2t.report_extensions import ReportModel
from d2t.report_labels import Labeller, topic_scores
from d2t.report_library import Library
from d2t.report_splits import Pair, tidy
from d2t.text_scores import Scores, merge, text_scores
from d2t.vae import active_units, gaussian_kl

RUN = 20  # characters in a row that count as copied, about a clause


def report_scores(reports: list[str], pairs: list[Pair], labeller: Labeller) -> Scores:
    """The text metrics and the four topic F1s."""
    references = [pair.report for pair in pairs]
    stated = labeller.label([tidy(report, f"text {i}") for i, report in enumerate(reports, 1)])
    topics = topic_scores(stated, labeller.label(references))
    return merge(
        text_scores(reports, references, interval=True), topics, {"signature": labeller.signature}
    )


def standing_in(text: str, source: str, run: int) -> set[int]:
    """The positions of `text` that lie in a run of this many characters found in `source`."""
    starts = (i for i in range(len(text) - run + 1) if text[i : i + run] in source)
    return {i + k for i in starts for k in range(run)}


def borrowed_share(reports: list[str], pairs: list[Pair], library: Library, count: int) -> float:
    """The percentage of characters in runs that stand, word for word, in a retrieved report."""
    borrowed = 0
    for report, pair in zip(reports, pairs, strict=True):
        sources = "\n".join(library.pairs[i].report for i, _ in library.closest(pair.news, count))
        borrowed += len(standing_in(report, sources, RUN))
    return 100 * borrowed / max(sum(map(len, reports)), 1)


@torch.no_grad()
def latent_scores(model: ReportModel, examples: list[Example]) -> Scores:
    """Is the latent alive? A collapsed one has no KL, no active units, and nothing to shuffle.

    A shuffle cost is the nats that a report loses when written from another pair's z.
    """
    if model.config.model not in WITH_LATENT:
        return {}
    device, kl, costs, means = device_of(model.eval()), 0.0, [0.0, 0.0], []
    for indices in chunks(range(len(examples)), 8):
        batch = collate([examples[i] for i in indices], device)
        q_x, q_y = model.prior(batch), model.posterior(batch)
        kl += gaussian_kl(q_y, q_x).sum().item()
        means.append(q_y.mean)
        for k, q in enumerate((q_x, q_y)):
            own, other = (model.cross_entropy(batch, z) for z in (q.mean, q.mean.roll(1, 0)))
            costs[k] += (other - own).sum().item() / len(examples)
    return {
        "kl": kl / len(examples),
        "active_units": active_units(torch.cat(means)),
        "prior_shuffle_cost": costs[0],
        "posterior_shuffle_cost": costs[1],
    }
