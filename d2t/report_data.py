"""From pairs of news and report to the tensors of `devti_data`, and those of our extensions.

S news tokens   T report tokens   N topics   V vocabulary   G groups of sources   W BERT's width
"""

import logging
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from d2t import devti_data
from d2t.batching import pack, unpack
from d2t.bert import Bert
from d2t.cache import cached, fingerprint
from d2t.devti_data import co_occurrence_graph, commonest_labels
from d2t.phrases import phrase_counts, word_counts
from d2t.report_config import ReportConfig
from d2t.report_labels import Labeller, sentences_of
from d2t.report_library import GROUPS, Library, bracketed
from d2t.report_splits import Pair, Pairs
from d2t.subwords import Subwords

log = logging.getLogger(__name__)


@dataclass
class Example(devti_data.Example):
    """The paper's example, and what the extensions need. A field that is not needed is empty."""

    words: Tensor  # (V, G)  see `word_counts`
    phrases: Tensor  # (T + 1, G, context + 1)  for training; see `phrase_counts`
    sources: Tensor  # (3, source tokens)  for writing; see `Continuations`
    encoded: Tensor  # (S, D)  the news, once a model has read it


@dataclass
class ReportVocab(devti_data.Vocabularies):
    """The paper's vocabularies, with the reports' mean length in tokens, and the run's config."""

    mean_length: float
    config: ReportConfig

    def to_json(self) -> dict[str, Any]:
        saved = {name: value for name, value in vars(self).items() if name != "config"}
        return saved | {"tokens": self.tokens.tokens}

    @classmethod
    def from_json(cls, saved: dict[str, Any], config: ReportConfig) -> "ReportVocab":
        fields: dict[str, Any] = saved | {"tokens": Subwords(saved["tokens"])}
        return cls(config=config, **fields)


def sentence_vectors(bert: Bert | None, text: str) -> Tensor:
    """BERT's token embeddings, averaged over each sentence: small enough to compute just once."""
    if bert is None or not text:
        return torch.zeros(0, 0, device="cpu")
    ids = [[i for i, _ in bert.wordpiece.encode(sentence)] for sentence in sentences_of(text)]
    means = [vectors.sum(dim=0) / max(len(vectors), 1) for vectors in bert.embed(ids)]
    return torch.stack(means).half().cpu()


def encode_pair(
    pair: Pair, topics: list[bool], tokens: Subwords, library: Library, bert: Bert | None,
    config: ReportConfig,
) -> Example:  # fmt: skip
    """A pair to learn from or, if its report is empty, news to write from."""
    news, report = (bracketed(tokens, text) for text in pair)
    news_bert, report_bert = (sentence_vectors(bert, text) for text in pair)
    empty = torch.zeros(0, 0, 0, device="cpu")
    has = torch.tensor(topics, device="cpu")
    example = Example(news, report, has, news_bert, report_bert, empty, empty, empty, empty)
    if config.neighbours:
        sources = library.sources(pair.news, tokens, config.neighbours, pair.report)
        example.words = word_counts(sources, GROUPS, len(tokens))
        if pair.report:
            example.phrases = phrase_counts(report, sources, GROUPS, config.context).bfloat16()
        else:
            example.sources = sources
    return example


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
        topics = commonest_labels(labels["train"], config.topics) or ["none"]
        has = {
            s: torch.tensor([[t in names for t in topics] for names in labels[s]]) for s in splits
        }

        log.info("preparing %s", pairs.source)
        texts = [text for pair in splits["train"] for text in pair]
        tokens = Subwords.learn(texts, config.vocab_size, config.min_count)
        library = Library(splits["train"])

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
            tokens,
            topics,
            config=config,
            frequencies=has["train"].float().mean(dim=0).tolist(),
            edges=co_occurrence_graph(has["train"]),
            mean_length=sum(len(e.report) - 2 for e in examples["train"]) / len(examples["train"]),
            bert_width=bert.width if bert else 0,
        )
        return {"vocab": vocab.to_json(), "examples": {s: pack(examples[s]) for s in splits}}

    data = pairs.fingerprint(*splits)
    settings = "labels topics vocab_size min_count neighbours context"
    inputs = [data, labeller.signature, *map(vars(config).get, settings.split())]
    saved = cached(f"reports-{fingerprint(inputs, ['report_data'])}", build)
    examples = {s: unpack(packed, Example) for s, packed in saved["examples"].items()}
    return ReportVocab.from_json(saved["vocab"], config), examples
