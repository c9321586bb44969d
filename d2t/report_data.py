"""Pairs of news and report: reading them, retrieving similar ones, and making them tensors.

S news tokens   T report tokens   N topics   V vocabulary   G groups of sources   W BERT's width
P topics in a plan   D width
"""

import csv
import io
import logging
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import fmean, median
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from d2t import devti_data
from d2t.batching import pack, unpack
from d2t.bert import Bert
from d2t.config import ReportConfig
from d2t.devti_data import co_occurrence_graph, commonest_labels
from d2t.files import (
    REPORT_TOYS,
    Dataset,
    Download,
    UserError,
    by_split_column,
    data_folder,
    divide,
    find_header,
    read_lines,
    read_rows,
    read_text,
)
from d2t.prose import split_sentences
from d2t.runs import Run, cached, fingerprint
from d2t.vocab import END, START, Subwords

if TYPE_CHECKING:
    from d2t.report_labels import Labeller

# ---- Reading pairs of news and report, and news alone.

NEWS_REPORTS = Download(
    "https://raw.githubusercontent.com/papersharing/news-and-reports-dataset/"
    "e3a152d1d227987b3c254b1e187383359cf293db/news_reports_dataset.csv",
    "02948b81c66bb1687f175658f4c670b449141598",
)
MAX_CHARACTERS = 20_000  # in one text; attention is quadratic in its length
WIDE = "\u3000-\u303f\u3400-\u9fff\uff00-\uffef"  # Chinese, and its punctuation


class Pair(NamedTuple):
    """A piece of news, and the report that an analyst wrote on it."""

    news: str
    report: str


Pairs = Dataset[Pair]


def tidy(text: str, place: str) -> str:
    """One line. Chinese needs no spaces, and those in "2007 年" are left over from typesetting."""
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{place}: a text of {len(text)} characters; the limit is {MAX_CHARACTERS}")
    return re.sub(f"(?<=[{WIDE}]) | (?=[{WIDE}])", "", " ".join(text.split()))


def open_pairs(data: str, encoding: str = "utf-8", seed: int = 0) -> Pairs:
    """`data` is one of REPORT_TOYS, news-reports, or a CSV with `news` and `reports` columns."""
    if data in ("toy", *REPORT_TOYS):  # Plain "toy" is the table toy, but for train_report.py.
        name = source = data if data in REPORT_TOYS else REPORT_TOYS[0]
        text = toy_csv(name)
    elif data == "news-reports":
        # A copy that the user has put there, perhaps saved again, is taken as it is.
        path = data_folder() / "news_reports_dataset.csv"
        path = path if path.exists() else NEWS_REPORTS.fetch()
        name, source, text = str(path), data, read_text(path, encoding)
    else:
        name, source, text = data, str(Path(data).resolve()), read_text(Path(data), encoding)

    rows = read_rows(text, name, ["news", "reports"])
    pairs = [Pair(tidy(row["news"], place), tidy(row["reports"], place)) for place, row in rows]
    if "split" not in rows[0][1]:
        return Pairs(source, divide(pairs, lambda pair: pair.news, seed, name))
    return Pairs(source, by_split_column(pairs, [(place, row["split"]) for place, row in rows]))


def describe(data: Pairs) -> Iterator[str]:
    """A line for each split that has any pairs, and one for reports that are also in training."""
    trained = {pair.report for pair in data.splits["train"]}
    for split, pairs in data.splits.items():
        if pairs:
            news, report = (sum(map(len, side)) // len(pairs) for side in zip(*pairs, strict=True))
            yield f"{split}: {len(pairs)} pairs, of {news} and {report} characters on average"
        if split != "train" and (leaked := sum(pair.report in trained for pair in pairs)):
            yield f"  {leaked} with a report that is also in train"


def length_table(data: Pairs, tokens: Subwords) -> Iterator[str]:
    """Table 1 of Yan & Zhu, over all the splits. Its tokens are words, and ours are subwords."""
    sides = zip(*(pair for pairs in data.splits.values() for pair in pairs), strict=True)
    rows = {}
    for side, texts in zip(("news", "report"), sides, strict=True):
        lengths = [[len(tokens.encode(s)) for s in split_sentences(text)] for text in texts]
        rows[0, f"tokens per {side}"] = list(map(sum, lengths))
        rows[1, f"sentences per {side}"] = list(map(len, lengths))
        rows[2, f"sentence length, {side}"] = [n for text in lengths for n in text]
    yield f"{'':24}{'mean':>8}{'std':>8}{'5%':>6}{'95%':>6}"
    for (_, name), values in sorted(rows.items()):
        low, high = np.percentile(values, [5, 95])
        yield f"{name:24}{np.mean(values):8.1f}{np.std(values):8.1f}{low:6.0f}{high:6.0f}"


def training_pairs(run: Run, data: str | None = None, encoding: str | None = None) -> list[Pair]:
    """The pairs that a run retrieves from: its own copy if it keeps one, or else the user's file.

    data, encoding: where that file is now and how it is saved, if not as it was in training.
    """
    if run.has("library.pt"):
        return [Pair(*pair) for pair in run.load("library.pt")]
    return run.training_data("report", open_pairs, data, encoding)["train"]


def read_news(path: Path, encoding: str = "utf-8") -> list[str]:
    """A CSV with a `news` column, or one item a line."""
    text = read_text(path, encoding)
    if path.suffix.lower() in (".csv", ".tsv") or find_header(text.partition("\n")[0], ["news"]):
        return [tidy(row["news"], place) for place, row in read_rows(text, path, ["news"])]
    if path.suffix.lower() in (".json", ".jsonl"):
        raise UserError(f"{path}: this run writes from news; give a CSV, or one item a line")
    lines = enumerate(read_lines(path, encoding), 1)
    news = [tidy(line, f"{path}, line {number}") for number, line in lines if line.strip()]
    if not news:
        raise UserError(f"{path}: holds no news; give one item a line")
    return news


# ---- A toy corpus of English news and reports, from templates. The companies are made up.
#
# The news does not say what the analyst will make of it, so the report's own latent z_y has
# something to tell that the news cannot. In toy-reports, each takes one of three THEMES at random.
# In toy-topics each makes one to three REMARKS, so that any choice of topics is a possible report.

SIZES = {"train": 800, "valid": 60, "test": 60}
COMPANIES = {
    "Amber Motors": "autos", "Birch Wheels": "autos", "Copper Foods": "food",
    "Dunmoor Dairy": "food", "Eastmere Bank": "banking", "Fernvale Trust": "banking",
    "Glenport Power": "energy", "Highmarsh Solar": "energy",
}  # fmt: skip
INDICATORS = ["revenue", "profit", "cash flow"]
THEMES = [
    "Demand for {industry} is strong. We expect market share to improve. We rate {company} a buy.",
    "A price war would hurt {industry}. We expect the margin to shrink. We rate {company} a sell.",
    "Regulation of {industry} is in doubt. The dividend is unchanged. We rate {company} a hold.",
]
REMARKS = [
    "Demand is strong.", "We expect market share to improve.", "A price war would hurt.",
    "We expect the margin to shrink.", "Regulation is in doubt.", "The dividend is unchanged.",
]  # fmt: skip
TOY_SEEDS = {
    "Organization": list(COMPANIES),
    "Industry": sorted(set(COMPANIES.values())),
    "Indicator": [*INDICATORS, "market share", "margin", "dividend", "Demand"],
    "Risk": ["price war", "Regulation"],
}


def toy_csv(name: str) -> str:
    """The corpus, as the CSV text that a real one would be. It is always the same."""
    rng, file = random.Random(0), io.StringIO()
    writer = csv.writer(file)
    writer.writerow(["news", "reports", "split"])
    for split in (split for split, size in SIZES.items() for _ in range(size)):
        company, indicator = rng.choice(list(COMPANIES)), rng.choice(INDICATORS)
        change = f"{rng.choice(['rose', 'fell'])} {rng.randint(2, 40)}%"
        news = f"{company} said its {rng.choice(['quarterly', 'annual'])} {indicator} {change}."
        theme = rng.choice(THEMES).format(company=company, industry=COMPANIES[company])
        if name == "toy-topics":
            theme = " ".join(rng.sample(REMARKS, rng.randint(1, 3)))
        # The target is in no news, so the model can only invent it: `generate` blanks it out.
        report = f"At {company}, {indicator} {change}. {theme} Our target is {rng.randint(50, 60)}."
        writer.writerow([news, report, split])
    return file.getvalue()


# ---- Extension: finding the training reports on the most similar news, to borrow their phrases.
#
# Similarity is the cosine of tf-idf vectors over pairs of characters.
# Pairs of characters need no tokeniser, and in Chinese they are about the size of a word.


def character_pairs(text: str) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct pair, as one integer made of its two code points, and how often it occurs."""
    codes = np.fromiter(map(ord, "".join(text.split())), np.int64)
    return np.unique(codes[:-1] << 21 | codes[1:], return_counts=True)


class Index:
    """An inverted index: it lists the texts that have each pair, so a query visits only those."""

    def __init__(self, texts: list[str]) -> None:
        self.size, found = len(texts), list(map(character_pairs, texts))
        pair, count = map(np.concatenate, zip(*found, strict=True))
        text = np.arange(self.size).repeat([len(pairs) for pairs, _ in found])
        order = pair.argsort(kind="stable")
        # The entries of pairs[k] run from starts[k], and there are frequency[k] of them.
        self.pairs, self.starts, self.frequency = np.unique(
            pair[order], return_index=True, return_counts=True
        )
        # Inverse document frequency: a pair that is in every text tells nothing.
        self.idf = np.log(self.size / self.frequency)
        self.text, weight = text[order], count[order] * self.idf.repeat(self.frequency)
        length = np.sqrt(np.bincount(self.text, weight**2, self.size))
        self.weight = weight / np.maximum(length, 1e-30)[self.text]  # count * idf, at length 1

    def similarities(self, text: str) -> np.ndarray:
        """The cosine with each indexed text, from 0 to 1."""
        pairs, count = character_pairs(text)
        places = self.pairs.searchsorted(pairs)
        known = self.pairs.searchsorted(pairs, "right") > places
        places, count = places[known], count[known]
        weight, sizes = count * self.idf[places], self.frequency[places]
        # Every entry of these pairs: 0, 1, 2, ..., each run shifted to where its pair's start.
        entries = np.arange(sizes.sum()) + (self.starts[places] - sizes.cumsum() + sizes).repeat(
            sizes
        )
        products = self.weight[entries] * weight.repeat(sizes)
        return np.bincount(self.text[entries], products, self.size) / (np.linalg.norm(weight) or 1)


# ---- The training pairs as a library to borrow phrases from.
#
# Extension: a few thousand reports are too few for a network to learn what analysts say about
# each company and industry. But the reports on the most similar news hold just that. They become
# the sources of `phrases`, in three groups: the news itself, the closest reports, and the rest.

GROUPS = 3
CLOSEST = 2  # reports in the second group


def bracketed(tokens: Subwords, text: str) -> Tensor:
    return torch.tensor([START, *tokens.encode(text), END], device="cpu")


class Library:
    """The training pairs, and a search for those whose news is most like a given one."""

    def __init__(self, pairs: list[Pair]) -> None:
        self.pairs = pairs
        self.encoded: dict[int, Tensor] = {}

    @cached_property
    def index(self) -> Index:
        return Index([pair.news for pair in self.pairs])

    def nearest_report(self, news: str) -> str:
        """The floor that a model must beat: the report of the most similar news, unchanged."""
        return self.pairs[int(self.index.similarities(news).argmax())].report

    def closest(self, news: str, count: int, own_report: str = "") -> list[tuple[int, float]]:
        """(index, similarity) of `count` pairs. A training pair must leave its own out."""
        similarity = self.index.similarities(news)
        ranked = map(int, np.argsort(-similarity, kind="stable"))
        others = (i for i in ranked if self.pairs[i].report != own_report)
        return [(i, float(similarity[i])) for i in islice(others, count)]

    def sources(self, news: str, tokens: Subwords, count: int, own_report: str = "") -> Tensor:
        """The news and the `count` closest reports."""
        texts, weights = [bracketed(tokens, news)], [1.0]
        for i, similarity in self.closest(news, count, own_report):
            if i not in self.encoded:
                self.encoded[i] = bracketed(tokens, self.pairs[i].report)
            texts.append(self.encoded[i])
            weights.append(similarity**2)
        sizes = [len(text) for text in texts]
        groups = [(k > 0) + (k > CLOSEST) for k in range(len(texts))]
        rows = torch.cat(texts).numpy(), np.repeat(groups, sizes), np.repeat(weights, sizes)
        return torch.from_numpy(np.array(rows, np.float32))


# ---- Predicting a token from how the same phrase went on in some other texts.
#
# If the last n tokens written also stand in a source, what followed there is a good guess. For
# each group of sources g and each n from 1 to N, that gives an n-gram model:
#
#     p_gn(y_t) = W_g(y_t-n .. y_t) / W_g(y_t-n .. y_t-1)
#
# where W_g counts a phrase in the group's texts, each text with its own weight. These models have
# no parameters, so they cost nothing to train. A network need only learn when to trust which.
#
# A text's `sources` are one (3, S) tensor of their tokens, end to end and each between START and
# END, with each token's group and weight.
#
# B texts   T tokens of a text   S source tokens   G groups   N the longest context   V words


def word_counts(sources: Tensor, groups: int, words: int) -> Tensor:
    """W_g of every single word, on a log scale from 0 to 255.  (V, G) bytes"""
    tokens, group, weight = sources
    slots = (tokens * groups + group).long()
    counts = weight.new_zeros(words * groups).scatter_add_(0, slots, weight)
    return (64 * evidence(counts)).round().clamp(max=255).byte().unflatten(-1, (words, groups))


def evidence(counts: Tensor) -> Tensor:
    """Weighted counts, which span many orders of magnitude, as numbers near 1 for a network."""
    return (100 * counts).log1p() / 4


def phrase_counts(text: Tensor, sources: Tensor, groups: int, longest: int) -> Tensor:
    """[t, g, n - 1] = W_g of the n tokens that end at text[t], for n = 1..N + 1.  (T, G, N + 1)

    This serves training, where the whole text is known. `Continuations` serves writing.
    """
    own, weight = text.numpy(), sources[2].numpy()
    tokens, group = sources[:2].long().numpy()
    counts = np.zeros((len(own), groups, longest + 1), np.float32)
    base = int(max(own.max(), tokens.max())) + 1

    # Number the text's distinct n-grams. An n-gram is an (n-1)-gram's number and one more token.
    # A source position can match on n tokens only if the one before it matched on n - 1, so
    # `ends`, the positions still worth looking at, soon becomes short.
    own_gram = np.zeros(len(own), np.int64)
    ends, source_gram = np.arange(len(tokens)), np.zeros(len(tokens), np.int64)
    for n in range(1, min(longest + 1, len(own)) + 1):
        distinct, own_gram = np.unique(own_gram * base + own[n - 1 :], return_inverse=True)
        keys = source_gram * base + tokens[ends]
        source_gram = distinct.searchsorted(keys).clip(max=len(distinct) - 1)
        found = distinct[source_gram] == keys
        ends, source_gram = ends[found], source_gram[found]
        totals = np.bincount(
            source_gram * groups + group[ends], weight[ends], len(distinct) * groups
        )
        counts[n - 1 :, :, n - 1] = totals.reshape(-1, groups)[own_gram]
        room = ends + 1 < len(tokens)
        own_gram, ends, source_gram = own_gram[:-1], ends[room] + 1, source_gram[room]
    return torch.from_numpy(counts)


class Continuations:
    """The same models, for a batch of texts that grow a token at a time."""

    def __init__(self, sources: Tensor, groups: int, longest: int) -> None:
        self.groups, self.longest = groups, longest
        self.tokens, self.group, self.weight = sources[:, 0].int(), *sources[:, 1:].unbind(1)
        # A match is a source position just after some tokens that are also the text's last ones.
        # Few positions match at any step, so only those are listed, with their text's number.
        self.text = self.position = self.length = self.tokens.new_zeros(0, dtype=torch.long)

    def slots(self) -> Tensor:
        """Where each match counts, in a flat (B, G, N)."""
        group = self.group[self.text, self.position].long()
        return (self.text * self.groups + group) * self.longest + self.length - 1

    def advance(self, token: Tensor) -> Tensor:
        """Note each text's latest token, (B,). Returns the denominators W_g, (B, G, N)."""
        before = torch.zeros_like(self.tokens, dtype=torch.int16)  # (B, S), each match's length
        before[self.text, self.position] = self.length.short()
        self.text, found = (self.tokens[:, :-1] == token.int().unsqueeze(1)).nonzero(as_tuple=True)
        self.length = (before[self.text, found].long() + 1).clamp(max=self.longest)
        self.position = found + 1
        exactly = self.weight.new_zeros(len(token) * self.groups * self.longest)
        exactly.scatter_add_(0, self.slots(), self.weight[self.text, self.position])
        # A position that matches on 3 tokens also matches on 2 and on 1.
        return exactly.view(-1, self.groups, self.longest).flip(2).cumsum(2).flip(2)

    def add_to(self, probabilities: Tensor, scale: Tensor) -> Tensor:
        """probabilities (B, V) += sum_gn scale_gn W_g(the last n tokens, then each word)."""
        matches = self.text, self.position
        share = scale.cumsum(2).flatten()[self.slots()] * self.weight[matches]
        return probabilities.index_put_((self.text, self.tokens[matches]), share, accumulate=True)

    def keep(self, texts: Tensor) -> None:
        """Forget all but these texts.  texts: a mask, (B,)."""
        self.tokens, self.group, self.weight = (
            x[texts] for x in (self.tokens, self.group, self.weight)
        )
        kept = texts[self.text]
        self.text = (texts.cumsum(0) - 1)[self.text[kept]]
        self.position, self.length = self.position[kept], self.length[kept]


# ---- From pairs to tensors

log = logging.getLogger(__name__)


def name_in(label: str, kind: str) -> str:
    """What a label is about: its entity, or the object of its relation."""
    parts = label.split("|")
    return parts[2] if kind.endswith("ER") and len(parts) > 2 else parts[0]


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
    # These two are empty unless an extension of `report_extensions` is on.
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
    pairs: Pairs, config: ReportConfig, labeller: "Labeller", bert: Bert | None,
    kept: dict[str, Any] | None = None,
) -> tuple[ReportVocab, dict[str, list[Example]]]:  # fmt: skip
    """The vocabulary and the training and validation examples, from the cache if they are in it.

    The examples lack BERT's vectors, which `BertExamples` adds.
    kept: the saved vocabulary of a resumed run, which is used in place of a new one.
    """
    splits = {split: pairs[split] for split in ("train", "valid")}

    def build() -> dict[str, Any]:
        kind = config.labels
        labels = {s: [x[kind] | y[kind] for x, y in labeller.label_split(pairs, s)] for s in splits}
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
