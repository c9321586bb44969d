"""Drafting reports with a trained run: draw z, choose the topics, and sample the text.

B drafts   N topics   K vectors in z   Z the size of each
"""

import difflib
import logging
import unicodedata
from argparse import Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import NamedTuple, cast

import torch
from torch import Tensor

from d2t.batching import collate
from d2t.bert import Bert
from d2t.config import with_flags
from d2t.datasets import fingerprint
from d2t.devices import device_of, write_all
from d2t.files import UserError
from d2t.presets import ReportConfig
from d2t.report_baselines import build_model
from d2t.report_data import Example, ReportVocab
from d2t.report_extensions import DeVTI, ReportModel
from d2t.report_retrieval import Library
from d2t.report_splits import Pair, training_pairs
from d2t.report_topics import choose_topics
from d2t.runs import Run
from d2t.vocab import BYTES

log = logging.getLogger(__name__)

TASK = "report"


def scripts(text: str) -> Counter[str]:
    """How many letters a text has of each script, such as LATIN, CJK or CYRILLIC."""
    letters = (c for c in unicodedata.normalize("NFKC", text) if c.isalpha())
    return Counter(unicodedata.name(letter, "?").split()[0] for letter in letters)


def warn_of_foreign(news: list[str], learned: str) -> None:
    """Say which items are largely in a script of which `learned` has little or nothing."""
    known = scripts(learned)
    for number, item in enumerate(news, 1):
        counts = scripts(item)
        # Chinese news has some Latin letters, and several of those make only one word.
        foreign = Counter({s: n for s, n in counts.items() if known[s] < known.total() / 10})
        if foreign.total() - 0.75 * foreign["LATIN"] > (counts - foreign).total() / 2:
            script = foreign.most_common(1)[0][0].title().replace("Cjk", "Chinese")
            log.warning(
                "news %d is in %s script, which this run has hardly seen, so its draft will be "
                "about something else; train on news in that language", number, script,
            )  # fmt: skip


class Draft(NamedTuple):
    """The decoder's own text, and each topic that it was asked for, with its probability."""

    text: str
    topics: dict[str, float]  # likeliest first; empty without --topic-plan


class Job(NamedTuple):
    """All that decides one draft."""

    news: str
    noise: Tensor  # (K, Z)  standard normal, which picks z
    uniforms: Tensor  # (max_length,)  which pick the tokens
    source: Pair | None = None  # whose z to write from: its report's if it has one, else its news's


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass
class Writer:
    """All of a run that writing needs."""

    config: ReportConfig
    model: ReportModel | None  # None for the nearest-neighbour floor
    library: Library
    bert: Bert | None

    @classmethod
    def load(
        cls, run: Run, device: torch.device | str = "cpu", data: str | None = None,
        encoding: str | None = None, flags: Namespace | None = None,
    ) -> "Writer":  # fmt: skip
        """A run's best weights, with any decoding flags applied. See also `training_pairs`."""
        config = with_flags(run.config(TASK, ReportConfig), flags or Namespace())
        model = None
        if config.model != "nearest":
            model = run.best(lambda vocab: build_model(ReportVocab.from_json(vocab, config)))
            model.to(device)
        pairs = training_pairs(run, data, encoding) if config.neighbours or not model else []
        bert = Bert.restore(run.load("bert.pt")).to(device) if config.bert else None
        return cls(config, model, Library(pairs), bert)

    def write(self, news: list[str], precision: str = "fp32") -> list[str]:
        """The decoder's own text for each item."""
        return [draft.text for draft in self.draft(self.jobs(news), precision=precision)]

    def jobs(self, news: list[str]) -> list[Job]:
        """Each item with its random numbers. The same item given twice gets different ones."""
        pieces = self.model.vocab.tokens.tokens[len(BYTES) :] if self.model else []
        warn_of_foreign(news, "".join(pieces or (pair.news for pair in self.library.pairs[:200])))
        # An item's draft depends on the seed and on itself, not on what else is in the file.
        seen, jobs = Counter[str](), []
        for item in news:
            seed = int(fingerprint([self.config.seed, item, seen[item]])[:15], 16)
            seen[item] += 1
            generator = torch.Generator().manual_seed(seed)
            noise = torch.randn(self.config.latent_shape, generator=generator, device="cpu")
            uniforms = torch.rand(self.config.max_length, generator=generator, device="cpu")
            jobs.append(Job(item, noise, uniforms))
        return jobs

    def draft(
        self, jobs: list[Job], topics: Mapping[str, bool] | None = None, precision: str = "fp32"
    ) -> list[Draft]:
        """topics: names that every draft is to take up (True), or is not to be asked for."""
        wanted = {self.known_name(name): on for name, on in (topics or {}).items()}
        if self.model is None:
            return [Draft(self.library.nearest_report(job.news), {}) for job in jobs]
        sizes = [len(job.news) for job in jobs]
        return write_all(self.model, jobs, sizes, partial(self.draft_batch, wanted), precision)

    def topic_names(self) -> Sequence[str]:
        """The names that a draft can be asked for, commonest first."""
        if self.model is None or not self.config.topic_plan:
            raise UserError("this run does not write from topics; train DeVTI with --topic-plan")
        return list(dict.fromkeys(self.model.vocab.names))

    def known_name(self, name: str) -> str:
        """The run's own spelling of a topic."""
        names = self.topic_names()
        known = {folded(own): own for own in reversed(names)}
        if name in names or folded(name) in known:
            return name if name in names else known[folded(name)]
        alike = difflib.get_close_matches(folded(name), known, n=5, cutoff=0.3)
        if alike:
            advice = f"the nearest are {', '.join(map(known.__getitem__, alike))}"
        else:
            advice = f"the commonest are {', '.join(names[:8])}"
        raise UserError(f"{name[:40]!r} is not one of this run's topics; {advice}")

    def encode(self, pair: Pair) -> Example:
        """A pair as tensors, without its topics."""
        assert self.model is not None
        vocab = self.model.vocab
        return vocab.with_bert(vocab.encode(pair, [], self.library), pair, self.bert)

    def batch_of(self, pairs: list[Pair]) -> Example:
        assert self.model is not None
        batch = collate(list(map(self.encode, pairs)), device_of(self.model))
        return self.model.read(batch) if isinstance(self.model, ReportModel) else batch

    @torch.inference_mode()
    def draft_batch(
        self, wanted: Mapping[str, bool], model: ReportModel, jobs: list[Job]
    ) -> list[Draft]:
        """Eq. 2, as in `DeVTI.generate`, with the choice of topics between z and the text."""
        news, noise, uniforms, sources = zip(*jobs, strict=True)
        batch, z, device = self.batch_of([Pair(item, "") for item in news]), None, device_of(model)
        if self.config.latent_shape[0]:
            source = self.batch_of(list(sources)) if sources[0] else batch
            q = model.posterior(source) if sources[0] and sources[0].report else model.prior(source)
            z = q.sample(self.config.spread * torch.stack(noise).to(device))
        topics: list[dict[str, float]] = [{} for _ in jobs]
        if z is not None and self.config.topic_plan:
            batch, topics = plan(cast(DeVTI, model), batch, z, wanted)
        written = model.write(batch, z, torch.stack(uniforms).to(device))
        texts = (" ".join(model.vocab.tokens.decode(ids).split()) for ids in written)
        return list(map(Draft, texts, topics))


def plan(
    model: DeVTI, batch: Example, z: Tensor, wanted: Mapping[str, bool]
) -> tuple[Example, list[dict[str, float]]]:
    """The batch with a plan for each draft, and the topics in each plan."""
    names, p = model.vocab.names, model.topic_probabilities(z)  # (B, N)
    chosen = choose_topics(p)
    for n, name in enumerate(names):
        if name in wanted:
            chosen[:, n] = wanted[name]
    topics = []
    for row, asked in zip(p.tolist(), chosen.tolist(), strict=True):
        # Labels such as "profit, positive" and "profit, neutral" share a name. The likelier counts.
        named: dict[str, float] = {}
        for probability, name in sorted(
            compress(zip(row, names, strict=True), asked), reverse=True
        ):
            named.setdefault(name, probability)
        topics.append(named)
    return model.planned(batch, chosen), topics
