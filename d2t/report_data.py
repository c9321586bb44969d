"""From pairs of news and report to the tensors of `devti_data`, and those of our extensions.

S news tokens   T report tokens   N topics   V vocabulary   G groups of sources   W BERT's width
"""

import logging
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from d2t import devti_data
from d2t.batching import pack, unpack
from d2t.bert import Bert
from d2t.datasets import cached, fingerprint
from d2t.devti_data import co_occurrence_graph, commonest_labels
from d2t.presets import ReportConfig
from d2t.prose import split_sentences
from d2t.report_labels import Labeller
from d2t.report_retrieval import GROUPS, Library, bracketed, phrase_counts, word_counts
from d2t.report_splits import Pair, Pairs
from d2t.vocab import Subwords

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

    @classmethod
    def learn(
        cls, pairs: list[Pair], labels: list[set[str]], bert: Bert | None, config: ReportConfig
    ) -> "ReportVocab":
        """From the training pairs, and the labels of each."""
        texts = [text for pair in pairs for text in pair]
        tokens = Subwords.learn(texts, config.vocab_size, config.min_count)
        topics = commonest_labels(labels, config.topics) or ["none"]
        has = torch.tensor([[topic in own for topic in topics] for own in labels])
        frequencies = has.float().mean(dim=0).tolist()
        length = fmean(len(tokens.encode(pair.report)) for pair in pairs)
        bert_width = bert.width if bert else 0
        return cls(
            tokens, topics, frequencies, co_occurrence_graph(has), bert_width, length, config
        )

    def encode(
        self, pair: Pair, topics: list[bool], library: Library, bert: Bert | None
    ) -> Example:
        """A pair to learn from or, if its report is empty, news to write from."""
        news, report = (bracketed(self.tokens, text) for text in pair)
        news_bert, report_bert = (sentence_vectors(bert, text) for text in pair)
        empty = torch.zeros(0, 0, 0, device="cpu")
        has = torch.tensor(topics, device="cpu")
        example = Example(news, report, has, news_bert, report_bert, empty, empty, empty, empty)
        if self.config.neighbours:
            sources = library.sources(pair.news, self.tokens, self.config.neighbours, pair.report)
            example.words = word_counts(sources, GROUPS, len(self.tokens))
            if pair.report:
                example.phrases = phrase_counts(
                    report, sources, GROUPS, self.config.context
                ).bfloat16()
            else:
                example.sources = sources
        return example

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
    ids = [[i for i, _ in bert.wordpiece.encode(sentence)] for sentence in split_sentences(text)]
    means = [vectors.sum(dim=0) / max(len(vectors), 1) for vectors in bert.embed(ids)]
    return torch.stack(means).half().cpu()


def prepare(
    pairs: Pairs, config: ReportConfig, labeller: Labeller, bert: Bert | None,
    kept: dict[str, Any] | None = None,
) -> tuple[ReportVocab, dict[str, list[Example]]]:  # fmt: skip
    """The vocabulary and the training and validation examples, from the cache if they are in it.

    kept: the saved vocabulary of a resumed run, which is used in place of a new one.
    """
    splits = {split: pairs[split] for split in ("train", "valid")}

    def label(split: str) -> list[dict[str, list[str]]]:
        """Each pair's labels of each kind: those of its news, and those of its report."""
        log.info("labelling %s, %s", pairs.source, split)
        found = labeller.label([text for pair in splits[split] for text in pair])
        both = zip(found[::2], found[1::2], strict=True)
        return [{kind: sorted(x[kind] | y[kind]) for kind in x} for x, y in both]

    def build() -> dict[str, Any]:
        key = fingerprint([data, labeller.signature], ["report_labels"])
        by_kind = cached(f"labels-{key}", lambda: {split: label(split) for split in splits})
        labels = {split: [set(pair[config.labels]) for pair in by_kind[split]] for split in splits}
        log.info("preparing %s", pairs.source)
        if kept:
            vocab = ReportVocab.from_json(kept, config)
        else:
            vocab = ReportVocab.learn(splits["train"], labels["train"], bert, config)
        library, examples = Library(splits["train"]), {}
        for split in splits:
            has = [[topic in own for topic in vocab.topics] for own in labels[split]]
            both = zip(tqdm(splits[split], leave=False, delay=2), has, strict=True)
            examples[split] = pack([vocab.encode(*pair, library, bert) for pair in both])
        return {"vocab": vocab.to_json(), "examples": examples}

    data = pairs.fingerprint(*splits)
    settings = "labels topics vocab_size min_count neighbours context"
    inputs = [data, labeller.signature, kept, *map(vars(config).get, settings.split())]
    saved = cached(f"reports-{fingerprint(inputs, ['report_data'])}", build)
    examples = {s: unpack(packed, Example) for s, packed in saved["examples"].items()}
    return ReportVocab.from_json(saved["vocab"], config), examples
