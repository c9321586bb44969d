"""Drafting reports: draw z_x from the news, then sample the text a token at a time.

B news   K vectors in z   Z the size of each   D width   V vocabulary
"""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor
from tqdm import tqdm

from d2t.batching import chunks, collate, pad, select
from d2t.bert import Bert
from d2t.cache import fingerprint
from d2t.hardware import autocast, device_of
from d2t.phrases import Continuations, Sources, word_counts
from d2t.recurrent import times
from d2t.report_config import ReportConfig
from d2t.report_data import ReportVocab, sentence_vectors
from d2t.report_generator import News
from d2t.report_library import GROUPS, Library, bracketed
from d2t.report_model import DeVTI
from d2t.report_splits import Pair
from d2t.runs import Run
from d2t.search import sample

TASK = "report"
BLANK = "____"
NUMERAL = "[零一二两三四五六七八九十百千点]"
# Digits, or Chinese numerals before a unit. 一 alone is mostly the article "a", and is left.
FIGURE = re.compile(
    r"\d+(?:,\d{3})*(?:[.．]\d+)?"
    rf"|(?<=百分之){NUMERAL}+"
    rf"|(?:[二两三四五六七八九十]{NUMERAL}*|一[十百千]{NUMERAL}*|一(?=[亿万倍]))"
    r"(?=[多余]?(?:[亿万元倍吨家台]|成(?![本为长功立])|个?百分点))"
)


class Draft:
    """A batch of reports being written: everything that `search.sample` steps through."""

    def __init__(
        self, model: DeVTI, config: ReportConfig, z: Tensor, news: News, sources: Sources | None
    ) -> None:
        self.generator, self.news = model.generator, news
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
        state = generator(last, left, self.memory, self.mask, self.cache)  # (B, 1, D)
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
    model: DeVTI | None  # None for the nearest-neighbour floor
    library: Library
    bert: Bert | None

    @classmethod
    def load(cls, run: Run, device: torch.device | str = "cpu") -> "Writer":
        config, model = run.config(TASK, ReportConfig), None
        if config.model != "nearest":
            model = run.best(lambda vocab: DeVTI(ReportVocab.from_json(vocab, config))).to(device)
        pairs = run.load("library.pt") if config.neighbours or not model else []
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
        reports, device = list[str](), device_of(self.model.eval())
        with tqdm(total=len(news), desc="writing", unit="report", leave=False, delay=2) as bar:
            for some in chunks(range(len(news)), 256 if device.type == "cuda" else 32):
                with autocast(device, precision):
                    reports += self.write_batch(
                        self.model, [news[i] for i in some], [seeds[i] for i in some]
                    )
                bar.update(len(some))
        return reports

    @torch.inference_mode()
    def write_batch(self, model: DeVTI, items: list[str], seeds: list[int]) -> list[str]:
        config, tokens, device = self.config, model.vocab.tokens, device_of(model)
        news = model.read_news(pad([bracketed(tokens, item) for item in items]).to(device))
        embedded = pad([sentence_vectors(self.bert, item) for item in items]).to(device)
        prior = model.infer(model.language_prior, *news, embedded)

        dice = [torch.Generator().manual_seed(seed) for seed in seeds]
        noise = torch.stack(
            [torch.randn(prior.mean.shape[1:], generator=g, device="cpu") for g in dice]
        )
        luck = torch.stack([torch.rand(config.max_length, generator=g, device="cpu") for g in dice])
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


def figure_value(figure: str) -> str:
    """One spelling for each figure: 1,200 is 1200, 3.50 is 3.5, and a full-width ２ is 2."""
    plain = unicodedata.normalize("NFKC", figure).replace(",", "")
    return plain.rstrip("0").rstrip(".") if "." in plain else plain


def blank_figures(report: str, news: str) -> str:
    """Replace each figure that the news does not have: the model can only have made it up."""
    given = {figure_value(figure) for figure in FIGURE.findall(news)}
    return FIGURE.sub(
        lambda figure: figure[0] if figure_value(figure[0]) in given else BLANK, report
    )
