"""From pairs of news and report to tensors: tokens, topics and their graph (section 3.1).

S news tokens   T report tokens   N topics   V vocabulary   G groups of sources   W BERT's width
"""

import logging
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from tqdm import tqdm

from d2t.batching import pack, unpack
from d2t.bert import Bert
from d2t.cache import cached, fingerprint
from d2t.phrases import phrase_counts, word_counts
from d2t.report_config import ReportConfig
from d2t.report_labels import Labeller, sentences_of
from d2t.report_library import GROUPS, Library, bracketed
from d2t.report_splits import Pair, Pairs
from d2t.subwords import Subwords

log = logging.getLogger(__name__)

NEIGHBOURS_OF_A_TOPIC = 10


class Example(NamedTuple):
    """One pair, or with a leading axis B a batch. Zero is padding in every field."""

    news: Tensor  # (S,)  from START to END
    report: Tensor  # (T + 1,)  likewise
    topics: Tensor  # (N,)  True for each topic of the news or of the report: the paper's l
    words: Tensor  # (V, G)  see `word_counts`; empty without neighbours
    phrases: Tensor  # (T + 1, G, context + 1)  see `phrase_counts`; likewise
    news_bert: Tensor  # (sentences, W)  empty without a BERT
    report_bert: Tensor  # (sentences, W)


@dataclass
class ReportVocab:
    """All that is learned from the training data before training starts."""

    config: ReportConfig
    tokens: Subwords
    topics: list[str]
    frequencies: list[float]  # the share of training pairs that have each topic
    edges: list[list[int]]  # for each topic, its neighbours in the co-occurrence graph
    mean_length: float  # of the reports, in tokens
    bert_width: int  # 0 without a BERT

    def to_json(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k != "config"} | {
            "tokens": self.tokens.tokens
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any], config: ReportConfig) -> "ReportVocab":
        fields: dict[str, Any] = saved | {"tokens": Subwords(saved["tokens"])}
        return cls(config, **fields)


def co_occurrence_graph(has: Tensor) -> list[list[int]]:
    """Appendix A.1: topics are joined if they occur in the same pairs.  has: (pairs, N).

    Departure: nearly any two common topics occur together somewhere, which would join them all.
    So each keeps only the few it shares most with, by the cosine of their occurrences.
    """
    together = has.T.float() @ has.float()  # (N, N)
    alone = together.diagonal().clamp(min=1).sqrt()
    cosine = (together / alone.outer(alone)).fill_diagonal_(0)
    best, others = cosine.topk(min(NEIGHBOURS_OF_A_TOPIC, len(cosine)))
    return [row[shared > 0].tolist() for row, shared in zip(others, best, strict=True)]


def sentence_vectors(bert: Bert | None, text: str) -> Tensor:
    """BERT's token embeddings, averaged over each sentence: small enough to compute just once."""
    if bert is None:
        return torch.zeros(0, 0, device="cpu")
    ids = [[i for i, _ in bert.wordpiece.encode(sentence)] for sentence in sentences_of(text)]
    means = [vectors.sum(dim=0) / max(len(vectors), 1) for vectors in bert.embed(ids)]
    return torch.stack(means).half().cpu()


def encode_pair(
    pair: Pair,
    topics: list[bool],
    tokens: Subwords,
    library: Library,
    bert: Bert | None,
    config: ReportConfig,
) -> Example:
    news, report = (bracketed(tokens, text) for text in pair)
    words = phrases = torch.zeros(0, 0, 0)
    if config.neighbours:
        sources = library.sources(pair.news, tokens, config.neighbours, pair.report)
        words = word_counts(sources, GROUPS, len(tokens))
        phrases = phrase_counts(report, sources, GROUPS, config.context).bfloat16()
    embedded = (sentence_vectors(bert, text) for text in pair)
    return Example(news, report, torch.tensor(topics), words, phrases, *embedded)


def prepare(
    pairs: Pairs, config: ReportConfig, labeller: Labeller, bert: Bert | None
) -> tuple[ReportVocab, dict[str, list[Example]]]:
    """The vocabulary and the training and validation examples, from the cache if they are in it."""
    splits = {split: pairs[split] for split in ("train", "valid")}

    def label() -> dict[str, list[dict[str, list[str]]]]:
        log.info("labelling %s", pairs.source)
        found = {s: labeller.label([text for pair in splits[s] for text in pair]) for s in splits}
        return {
            split: [
                {k: sorted(x[k] | y[k]) for k in x} for x, y in zip(f[::2], f[1::2], strict=True)
            ]
            for split, f in found.items()
        }

    def build() -> dict[str, Any]:
        by_kind = cached(f"labels-{fingerprint([data, labeller.signature])}", label)
        labels = {split: [set(pair[config.labels]) for pair in by_kind[split]] for split in splits}
        counts = Counter(name for names in labels["train"] for name in names)
        topics = sorted(counts, key=lambda name: (-counts[name], name))[: config.topics] or ["none"]
        has = {
            s: torch.tensor([[t in names for t in topics] for names in labels[s]]) for s in splits
        }

        log.info("preparing %s", pairs.source)
        texts = [text for pair in splits["train"] for text in pair]
        tokens, library = (
            Subwords.learn(texts, config.vocab_size, config.min_count),
            Library(splits["train"]),
        )

        examples = {
            split: [
                encode_pair(pair, flags, tokens, library, bert, config)
                for pair, flags in zip(
                    tqdm(splits[split], leave=False, delay=2), has[split].tolist(), strict=True
                )
            ]
            for split in splits
        }
        vocab = ReportVocab(
            config,
            tokens,
            topics,
            frequencies=has["train"].float().mean(dim=0).tolist(),
            edges=co_occurrence_graph(has["train"]),
            mean_length=sum(len(e.report) - 2 for e in examples["train"]) / len(examples["train"]),
            bert_width=bert.width if bert else 0,
        )
        return {"vocab": vocab.to_json(), "examples": {s: pack(examples[s]) for s in splits}}

    data, settings = (
        pairs.fingerprint(*splits),
        ("labels", "topics", "vocab_size", "min_count", "neighbours", "context"),
    )
    key = fingerprint(
        [data, labeller.signature, *(getattr(config, name) for name in settings)],
        ["report_data", "report_library", "phrases", "retrieval", "subwords"],
    )
    saved = cached(f"reports-{key}", build)
    examples = {
        s: list(map(Example._make, unpack(packed))) for s, packed in saved["examples"].items()
    }
    return ReportVocab.from_json(saved["vocab"], config), examples
