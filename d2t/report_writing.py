"""Drafting reports: draw z_x from the news, then sample the text a token at a time."""

import logging
import unicodedata
from argparse import Namespace
from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from d2t.batching import collate
from d2t.bert import Bert
from d2t.cache import fingerprint
from d2t.config import with_flags
from d2t.hardware import device_of, write_all
from d2t.report_baselines import build_model
from d2t.report_config import ReportConfig
from d2t.report_data import Example, ReportVocab
from d2t.report_extensions import ReportModel
from d2t.report_library import Library
from d2t.report_splits import Pair, training_pairs
from d2t.runs import Run
from d2t.subwords import BYTES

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
        """The decoder's own text for each item. The same item given twice is drafted twice."""
        pieces = self.model.vocab.tokens.tokens[len(BYTES) :] if self.model else []
        warn_of_foreign(news, "".join(pieces or (pair.news for pair in self.library.pairs[:200])))
        if self.model is None:
            return [self.library.nearest_report(item) for item in news]
        # An item's draft depends on the seed and on itself, not on what else is in the file.
        seen, seeds = Counter[str](), []
        for item in news:
            seeds.append(int(fingerprint([self.config.seed, item, seen[item]])[:15], 16))
            seen[item] += 1
        jobs = list(zip(news, seeds, strict=True))
        return write_all(self.model, jobs, list(map(len, news)), self.write_batch, precision)

    def write_batch(self, model: ReportModel, jobs: list[tuple[str, int]]) -> list[str]:
        """jobs: (news, seed). Each draws the noise of its z, and then what picks its tokens."""
        items, seeds = zip(*jobs, strict=True)
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        shape, steps = self.config.latent_shape, self.config.max_length
        noise = torch.stack([torch.randn(shape, generator=g, device="cpu") for g in generators])
        uniforms = torch.stack([torch.rand(steps, generator=g, device="cpu") for g in generators])
        return self.draft(model, list(items), noise, uniforms)

    def encode(self, pair: Pair) -> Example:
        """A pair as tensors, without its topics."""
        assert self.model is not None
        return self.model.vocab.encode(pair, [], self.library, self.bert)

    @torch.inference_mode()
    def draft(
        self, model: ReportModel, items: list[str], noise: Tensor, uniforms: Tensor
    ) -> list[str]:
        """The texts that these random numbers give; see `DeVTI.generate`."""
        device = device_of(model)
        batch = collate([self.encode(Pair(item, "")) for item in items], device)
        written = model.generate(batch, noise.to(device), uniforms.to(device))
        return [" ".join(model.vocab.tokens.decode(ids).split()) for ids in written]
