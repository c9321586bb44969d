"""Drafting reports: draw z_x from the news, then sample the text a token at a time.

B news   K vectors in z   Z the size of each   D width   V vocabulary
"""

from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from d2t.batching import collate, pad, select
from d2t.bert import Bert
from d2t.cache import fingerprint
from d2t.hardware import device_of, write_all
from d2t.phrases import Continuations, Sources, word_counts
from d2t.recurrent import times
from d2t.report_baselines import build_model
from d2t.report_config import ReportConfig
from d2t.report_data import ReportVocab, sentence_vectors
from d2t.report_generator import News
from d2t.report_library import GROUPS, Library, bracketed
from d2t.report_model import ReportModel
from d2t.report_splits import Pair, training_pairs
from d2t.runs import Run
from d2t.search import sample

TASK = "report"


class Draft:
    """A batch of reports being written: everything that `search.sample` steps through."""

    def __init__(
        self,
        model: ReportModel,
        config: ReportConfig,
        z: Tensor,
        news: News,
        sources: Sources | None,
    ) -> None:
        self.model, self.generator, self.news = model, model.generator, news
        self.length = config.length or round(model.vocab.mean_length)
        self.memory, self.mask = self.generator.memory(z, news)
        self.cache = self.generator.decoder.new_cache(config.max_length)
        self.phrases = Continuations(sources, GROUPS, config.context) if sources else None
        words = word_counts(sources, GROUPS, len(model.vocab.tokens)) if sources else z[:, :0]
        self.bias, self.project = self.generator.bias(words), times(self.generator.project.weight.T)

    def step(self, history: Tensor) -> Tensor:
        """The mixture of `report_generator`, over the whole vocabulary.  (B, T) -> log p, (B, V)"""
        generator, last = self.generator, history[:, -1:]
        left = torch.full_like(last, self.length + 1 - history.shape[1])
        sentences = self.model.sentence_after(history)
        sentence = None if sentences is None else sentences[:, -1:]
        state = generator(last, left, self.memory, self.mask, sentence, self.cache)  # (B, 1, D)
        totals = self.phrases.advance(last[:, 0]) if self.phrases else None
        gates = generator.log_gates(state, None if totals is None else totals[:, None])[:, 0].exp()

        p = (self.project(state[:, 0]) + self.bias).softmax(dim=-1).mul_(gates[:, :1])
        if generator.copy_query is not None:
            copied = generator.copy_attention(state, self.news)[:, 0] * gates[:, 1:2]
            p.scatter_add_(1, self.news.tokens, copied)
        if self.phrases and totals is not None:
            self.phrases.add_to(p, gates[:, -totals[0].numel() :].view_as(totals), totals)
        return p.log_()

    def keep(self, texts: Tensor) -> None:
        """Forget all but these texts; the others have ended."""
        self.news, self.memory, self.mask = (
            select(self.news, texts),
            self.memory[texts],
            self.mask[texts],
        )
        self.bias = self.bias[texts]
        for layer in self.cache:
            layer.keep(texts)
        if self.phrases:
            self.phrases.keep(texts)


@dataclass
class Writer:
    """All of a run that writing needs."""

    config: ReportConfig
    model: ReportModel | None  # None for the nearest-neighbour floor
    library: Library
    bert: Bert | None

    @classmethod
    def load(
        cls,
        run: Run,
        device: torch.device | str = "cpu",
        data: str | None = None,
        encoding: str | None = None,
    ) -> "Writer":
        config, model = run.config(TASK, ReportConfig), None
        if config.model != "nearest":
            model = run.best(lambda vocab: build_model(ReportVocab.from_json(vocab, config))).to(
                device
            )
        pairs = training_pairs(run, data, encoding) if config.neighbours or not model else []
        bert = Bert.restore(run.load("bert.pt")).to(device) if config.bert else None
        return cls(config, model, Library([Pair(*pair) for pair in pairs]), bert)

    def write(self, news: list[str], precision: str = "fp32") -> list[str]:
        """The decoder's own text for each item. The same item given twice is drafted twice."""
        if self.model is None:
            return [self.library.nearest_report(item) for item in news]
        # An item's luck depends on the seed and on itself, not on what else is in the file.
        seen, seeds = Counter[str](), []
        for item in news:
            seeds.append(int(fingerprint([self.config.seed, item, seen[item]])[:15], 16))
            seen[item] += 1
        jobs, sizes = list(zip(news, seeds, strict=True)), list(map(len, news))
        return write_all(self.model, jobs, sizes, self.write_batch, precision)

    def write_batch(self, model: ReportModel, jobs: list[tuple[str, int]]) -> list[str]:
        """jobs: (news, seed). Each draws the noise of its z, and then the luck of its tokens."""
        items, seeds = zip(*jobs, strict=True)
        dice = [torch.Generator().manual_seed(seed) for seed in seeds]
        shape, steps = model.latent_shape, self.config.max_length
        noise = torch.stack([torch.randn(shape, generator=g, device="cpu") for g in dice])
        luck = torch.stack([torch.rand(steps, generator=g, device="cpu") for g in dice])
        return self.draft(model, list(items), noise, luck)

    @torch.inference_mode()
    def draft(self, model: ReportModel, items: list[str], noise: Tensor, luck: Tensor) -> list[str]:
        """noise: (B, K, Z), which picks z from the prior.  luck: (B, max_length), for `sample`."""
        config, tokens, device = self.config, model.vocab.tokens, device_of(model)
        news = model.read_news(pad([bracketed(tokens, item) for item in items]).to(device))
        embedded = pad([sentence_vectors(self.bert, item) for item in items]).to(device)
        prior = model.prior(news, embedded)
        sources = None
        if config.neighbours:
            sources = collate(
                [self.library.sources(item, tokens, config.neighbours) for item in items], device
            )

        draft = Draft(model, config, prior.sample(noise.to(device)), news, sources)
        written = sample(
            draft.step,
            draft.keep,
            luck.to(device),
            temperature=config.temperature,
            top_k=config.top_k,
            # The phrase models know nothing of the countdown, and offer END at any full stop.
            min_length=round(0.95 * draft.length) * config.countdown,
            no_repeat=config.no_repeat,
            phrase_cost=config.phrase_cost,
        )
        return [" ".join(tokens.decode(ids).split()) for ids in written]
