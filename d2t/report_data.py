"""From pairs of news and report to the tensors of `devti_data`, and those of our extensions.

S news tokens   T report tokens   N topics   V vocabulary   G groups of sources   W BERT's width
P topics in a plan   D width
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from statistics import fmean, median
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
from d2t.report_labels import Labeller, name_in, split_labels
from d2t.report_retrieval import GROUPS, Library, bracketed, phrase_counts, word_counts
from d2t.report_splits import Pair, Pairs
from d2t.vocab import END, Subwords

log = logging.getLogger(__name__)

UNIVERSAL = 0.9  # the share of pairs from which a label is too common to be worth planning


@dataclass
class Example(devti_data.Example):
    """The paper's example, and what the extensions need. A field that is not needed is empty."""

    words: Tensor  # (V, G)  see `word_counts`
    phrases: Tensor  # (T + 1, G, context + 1)  for training; see `phrase_counts`
    sources: Tensor  # (3, source tokens)  for writing; see `Continuations`
    plan: Tensor  # (P, 2)  the report's topics in order; see `TopicPlan`
    encoded: Tensor  # (S, D)  the news, once a model has read it


@dataclass
class ReportVocab(devti_data.Vocabularies):
    """The paper's vocabularies, with the reports' mean length in tokens, and the run's config."""

    mean_length: float
    config: ReportConfig
    bert_by_token: bool = False  # Runs before format 4 averaged BERT's vectors over each sentence.
    # These two are empty unless an extension of `report_topics` is on.
    names: Sequence[str] = ()  # what each topic is about, each a single token
    places: Sequence[float] = ()  # how far into a report, from 0 to 1, each is usually first said

    @cached_property
    def name_tokens(self) -> list[int]:
        return [self.tokens[name] for name in self.names]

    @classmethod
    def learn(
        cls, pairs: list[Pair], labels: list[set[str]], bert: Bert | None, config: ReportConfig
    ) -> "ReportVocab":
        """From the training pairs, and the labels of each."""
        texts = [text for pair in pairs for text in pair]
        named = config.topic_features or config.topic_plan
        if named:  # What nearly every pair has needs no plan, and is better left to join phrases.
            counts = Counter(label for own in labels for label in own)
            labels = [{x for x in own if counts[x] < UNIVERSAL * len(labels)} for own in labels]
        topics = commonest_labels(labels, config.topics) or ["none"]
        names = [name_in(topic, config.labels) for topic in topics] if named else []
        tokens = Subwords.learn(texts, config.vocab_size, config.min_count, names)
        has = torch.tensor([[topic in own for topic in topics] for own in labels])
        reports = [tokens.encode(pair.report) for pair in pairs]
        places = defaultdict(list)
        for report in reports:
            for token, step in first_mentions(report, map(tokens.__getitem__, names)):
                places[token].append(step / len(report))
        return cls(
            tokens=tokens,
            topics=topics,
            frequencies=has.float().mean(dim=0).tolist(),
            edges=co_occurrence_graph(has),
            bert_width=bert.width if bert else 0,
            mean_length=fmean(map(len, reports)),
            config=config,
            bert_by_token=True,
            names=names,
            places=[median(places[tokens[name]] or [0.5]) for name in names],
        )

    def encode(self, pair: Pair, topics: list[bool], library: Library) -> Example:
        """A pair to learn from or, if its report is empty, news to write from."""
        news, report = (bracketed(self.tokens, text) for text in pair)
        empty, has = torch.zeros(0, 0, 0, device="cpu"), torch.tensor(topics, device="cpu")
        mentions = first_mentions(report[1:].tolist(), [*self.name_tokens, END])
        plan = torch.tensor(mentions, device="cpu")
        example = Example(news, report, has, empty, empty, empty, empty, empty, plan, empty)
        if self.config.neighbours:
            sources = library.sources(pair.news, self.tokens, self.config.neighbours, pair.report)
            example.words = word_counts(sources, GROUPS, len(self.tokens))
            if pair.report and self.config.context:
                example.phrases = phrase_counts(
                    report, sources, GROUPS, self.config.context
                ).bfloat16()
            elif self.config.context:
                example.sources = sources
        return example

    def with_bert(self, example: Example, pair: Pair, bert: Bert | None) -> Example:
        """The example, with BERT's vectors for its two texts if there is a BERT."""
        if bert is None:
            return example
        news, report = (bert_vectors(bert, text, self.bert_by_token) for text in pair)
        return replace(example, news_bert=news, report_bert=report)

    def to_json(self) -> dict[str, Any]:
        saved = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "config"}
        return saved | {"tokens": self.tokens.tokens}

    @classmethod
    def from_json(cls, saved: dict[str, Any], config: ReportConfig) -> "ReportVocab":
        tokens: dict[str, Any] = {"tokens": Subwords(saved["tokens"], saved.get("names", ()))}
        return cls(config=config, **(saved | tokens))


def first_mentions(text: list[int], names: Iterable[int]) -> list[tuple[int, int]]:
    """(token, step) where each of these tokens first stands in a text, in the text's order."""
    return [(token, text.index(token)) for token in sorted(set(names) & set(text), key=text.index)]


def bert_vectors(bert: Bert, text: str, by_token: bool) -> Tensor:
    """BERT's embedding of each token of a text, or else their mean over each sentence."""
    parts = [text] if by_token or not text else split_sentences(text)
    vectors = bert.embed([[i for i, _ in bert.wordpiece.encode(part)] for part in parts])
    if not by_token:
        vectors = [part.sum(dim=0, keepdim=True) / max(len(part), 1) for part in vectors]
    return torch.cat(vectors).half()


@dataclass
class BertExamples(Sequence[Example]):
    """Examples that BERT reads each time they are used. Stored, its vectors would fill 10 GB."""

    examples: list[Example]
    pairs: list[Pair]
    vocab: ReportVocab
    bert: Bert | None

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: Any) -> Any:
        return self.vocab.with_bert(self.examples[index], self.pairs[index], self.bert)


def prepare(
    pairs: Pairs, config: ReportConfig, labeller: Labeller, bert: Bert | None,
    kept: dict[str, Any] | None = None,
) -> tuple[ReportVocab, dict[str, list[Example]]]:  # fmt: skip
    """The vocabulary and the training and validation examples, from the cache if they are in it.

    The examples lack BERT's vectors, which `BertExamples` adds.
    kept: the saved vocabulary of a resumed run, which is used in place of a new one.
    """
    splits = {split: pairs[split] for split in ("train", "valid")}

    def build() -> dict[str, Any]:
        kind = config.labels
        labels = {
            s: [x[kind] | y[kind] for x, y in split_labels(pairs, s, labeller)] for s in splits
        }
        log.info("preparing %s", pairs.source)
        if kept:
            vocab = ReportVocab.from_json(kept, config)
        else:
            vocab = ReportVocab.learn(splits["train"], labels["train"], bert, config)
        library, examples = Library(splits["train"]), {}
        for split in splits:
            has = [[topic in own for topic in vocab.topics] for own in labels[split]]
            both = zip(tqdm(splits[split], leave=False, delay=2), has, strict=True)
            examples[split] = pack([vocab.encode(*pair, library) for pair in both])
        return {"vocab": vocab.to_json(), "examples": examples}

    data = pairs.fingerprint(*splits)
    settings = "labels topics vocab_size min_count neighbours context topic_features topic_plan"
    inputs = [data, labeller.signature, kept, *map(vars(config).get, settings.split())]
    saved = cached(f"reports-{fingerprint(inputs, ['report_data'])}", build)
    examples = {s: unpack(packed, Example) for s, packed in saved["examples"].items()}
    return ReportVocab.from_json(saved["vocab"], config), examples
