"""Topic labels, and the four F1 scores built on them: Yan & Zhu, appendix A.2 and section 3.1.

Each sentence gives its entities (E), the relations between them (ER), and both again with the
sentence's sentiment (S-E, S-ER). A text's labels are the union over its sentences.

Nobody has marked entities in the corpus. As in FR2KG's own baseline, the tagger learns from
where seed names occur in it, and then finds names that the list lacks.
"""

import json
import logging
import math
import pickle
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t import report_lexicon as lexicon
from d2t.batching import pad
from d2t.bert import Bert, read_safetensors
from d2t.config import TrainConfig
from d2t.crf import UNIT, Span, Tagger
from d2t.datasets import cache_folder, cached, fetch_bytes, fingerprint, from_bytes
from d2t.files import (
    UserError,
    json_object,
    json_values,
    read_lines,
    read_rows,
    read_text,
    write_atomic,
)
from d2t.presets import LABEL_KINDS, ReportConfig
from d2t.prose import HAN, split_sentences
from d2t.report_lexicon import NEGATION, NEGATIVE, POSITIVE
from d2t.report_retrieval import character_pairs
from d2t.report_splits import TOY_SEEDS, TOYS, Pairs
from d2t.text_scores import Tally, percentage, totals
from d2t.training import fit
from d2t.vocab import PAD, Vocab

log = logging.getLogger(__name__)

TYPES = list(lexicon.TYPES)
F1_NAMES = ("entity_f1", "entity_sentiment_f1", "relation_f1", "relation_sentiment_f1")
FILLERS = frozenset(lexicon.FILLERS.split())
HUB = "https://huggingface.co"
# With any other value for one of these, the weights would load but the vectors would be wrong.
STANDARD_BERT = {
    "model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute",
    "is_decoder": False,
}  # fmt: skip

Labels = dict[str, set[str]]  # for each of LABEL_KINDS, such as {"净利润|Indicator|positive"}
Seeds = dict[str, int]  # name -> index into TYPES


def read_seeds(path: Path) -> dict[str, list[str]]:
    """FR2KG's entities.json: a list of names for each type, by its Chinese or English name."""
    text, example = read_text(path), '{"Organization": ["Copper Foods"], "Indicator": ["profit"]}'
    if [type(value) for value in json_values(text, path)] != [dict]:
        raise UserError(f"{path}: must hold a single JSON object, such as {example}")
    english = {name.lower(): en for en, zh in lexicon.TYPES.items() for name in (en, zh)}
    seeds: dict[str, list[str]] = {}
    # Read as pairs, since a dict would keep only the last list of a key that is repeated.
    for key, names in json.loads(text.strip(), object_pairs_hook=tuple):
        kind = english.get(key.strip().lower())
        if kind is None:
            raise UserError(f"{path}: {key[:20]!r} is no entity type; use {', '.join(TYPES)}")
        if not isinstance(names, list) or any(type(name) not in (str, int) for name in names):
            raise UserError(f"{path}: {key!r} must be a flat list of names, as in {example}")
        seeds.setdefault(kind, []).extend(str(name).strip() for name in names)
    types = Counter(name for names in seeds.values() for name in set(names))
    if shared := sorted(name for name, count in types.items() if count > 1):
        log.warning(
            "%s: %d names, such as %r, are under several types and keep only one",
            path,
            len(shared),
            shared[0],
        )
    return seeds


def own_seeds(pairs: Pairs) -> dict[str, list[str]]:
    """Our list, with the companies that the training news announces."""
    if pairs.source in TOYS:
        return TOY_SEEDS
    seeds = {kind: names.split() for kind, names in lexicon.SEEDS.items()}
    announcer = lexicon.ANNOUNCER
    if sum(bool(HAN.search(pair.report)) for pair in pairs["train"]) < len(pairs["train"]) / 2:
        announcer = lexicon.ENGLISH_ANNOUNCER
        for kind, names in lexicon.ENGLISH_SEEDS.items():
            seeds[kind] += [name.replace("_", " ") for name in names.split()]
    announcers = {name for pair in pairs["train"] for name in re.findall(announcer, pair.news)}
    found = sorted(name for name in announcers if not re.search(lexicon.NOT_A_NAME, name))
    return seeds | {"Organization": found + seeds["Organization"]}


class Matcher:
    """Finds seed names in a sentence: the longest at each place, in whole units."""

    def __init__(self, seeds: Seeds) -> None:
        self.types = {tuple(UNIT.findall(name)): kind for name, kind in seeds.items()}
        self.lengths: dict[str, list[int]] = {}  # of the names that start with a unit, descending
        for units in sorted(filter(None, self.types), key=len, reverse=True):
            if len(units) not in self.lengths.setdefault(units[0], []):
                self.lengths[units[0]].append(len(units))

    def __call__(self, sentence: str) -> list[Span]:
        units, spans, free = tuple(UNIT.findall(sentence)), [], 0
        for start, unit in enumerate(units):
            for length in self.lengths.get(unit, ()) if start >= free else ():
                if (name := units[start : start + length]) in self.types:
                    free = start + len(name)
                    spans.append(Span(start, free, self.types[name]))
                    break
        return spans


def relations(entities: list[tuple[str, str]], sentence: str) -> Iterator[str]:
    """The triples that the schema allows among one sentence's (name, type) pairs."""
    # Departure: in FR2KG the report is itself an entity, named by its title. These texts have no
    # titles, so every sentence has "this report" in it.
    everyone = [("this report", "Report"), *entities]
    present = {kind for _, kind in everyone}
    for subject, relation, object_, trigger in lexicon.RELATIONS:
        if {subject, object_} <= present and re.search(trigger, sentence):
            for (i, (a, a_type)), (j, (b, b_type)) in permutations(enumerate(everyone), 2):
                # Between two of one type, the first named is the subject.
                if (a_type, b_type) == (subject, object_) and (subject != object_ or i < j):
                    yield f"{a}|{relation}|{b}"


def name_in(label: str, kind: str) -> str:
    """What a label is about: its entity, or the object of its relation."""
    parts = label.split("|")
    return parts[2] if kind.endswith("ER") and len(parts) > 2 else parts[0]


@dataclass
class Labeller:
    """Gives a text its topic labels, from the seeds, the tagger and the sentiment model."""

    matcher: Matcher
    tagger: Tagger
    sentiment: dict[str, float] | None  # learned weights; None for the cues

    def entities(self, sentences: list[str]) -> Iterator[list[tuple[str, str]]]:
        """Each sentence's (name, type) pairs, in order: the seeds, and what the tagger adds."""
        for sentence, tagged in zip(sentences, self.tagger.tag(sentences), strict=True):
            spans, units = self.matcher(sentence), list(UNIT.finditer(sentence))
            spans += [t for t in tagged if all(t.end <= s.start or s.end <= t.start for s in spans)]
            names = (
                (sentence[units[a].start() : units[b - 1].end()], TYPES[k])
                for a, b, k in sorted(spans)
            )
            yield [(n, t) for n, t in dict.fromkeys(names) if self.is_credible(n)]

    def is_credible(self, name: str) -> bool:
        """The tagger's word is not taken for one character, a fragment or a function word."""
        lower = name.isascii() and name.islower()
        doubtful = len(name) < (4 if lower else 2) or (name.isascii() and name.lower() in FILLERS)
        return not doubtful or tuple(UNIT.findall(name)) in self.matcher.types

    def label(self, texts: list[str]) -> list[Labels]:
        owned = [
            (i, sentence) for i, text in enumerate(texts) for sentence in split_sentences(text)
        ]
        labels: list[Labels] = [{kind: set() for kind in LABEL_KINDS} for _ in texts]
        for (i, sentence), entities in zip(
            owned, self.entities([s for _, s in owned]), strict=True
        ):
            feeling = polarity(sentence, self.sentiment)
            found = {"E": map("|".join, entities), "ER": relations(entities, sentence)}
            for kind, names in found.items():
                for name in names:
                    labels[i][kind].add(name)
                    labels[i][f"S-{kind}"].add(f"{name}|{feeling}")
        return labels

    @property
    def signature(self) -> str:
        weights = (tensor.cpu().numpy().tobytes() for tensor in self.tagger.state_dict().values())
        rules = lexicon.RELATIONS, self.sentiment or CUES, self.matcher.types
        return f"labeller:{fingerprint([*rules, *weights])[:8]}"


def train_tagger(
    texts: list[str], matcher: Matcher, bert: Bert | None, device: torch.device
) -> Tagger:
    torch.manual_seed(0)
    units = Vocab.count((unit for text in texts for unit in UNIT.findall(text)), min_count=3)
    tagger = Tagger(units, len(TYPES), bert).to(device)
    sentences = (sentence for text in texts for sentence in split_sentences(text))
    # A sentence without any seed may still have names; it would teach that they are not.
    examples = [(sentence, spans) for sentence in sentences if (spans := matcher(sentence))]
    if not examples:
        raise UserError("no seed name occurs in the training texts; give your own with --seeds")
    steps = min(max(len(examples) // 32, 100), 800)
    config = TrainConfig(max_steps=steps, batch_size=32, learning_rate=1e-2, precision="fp32")
    fit(tagger, lambda some: [examples[i] for i in some], [len(s) for s, _ in examples], config)
    return tagger


def model_folder(name: str) -> Path:
    """The folder itself, or one in the cache into which the hub's model has been downloaded."""
    if Path(name).is_dir():
        return Path(name)
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise UserError(f"{name}: no such folder; give a BERT's folder, or its name on {HUB}")
    folder = cache_folder() / "hub" / name
    if not (folder / "config.json").exists():
        # config.json is written last, so a folder that has it is whole.
        needs = [
            ["vocab.txt"],
            ["tokenizer_config.json", ""],
            ["model.safetensors", "pytorch_model.bin"],
            ["config.json"],
        ]
        advice = f"download the model yourself and give its folder instead of {name}"
        for choices in needs:
            for file in choices:
                url = f"{HUB}/{name}/resolve/main/{file}"
                if file and (data := fetch_bytes(url, advice, optional=file != choices[-1])):
                    write_atomic(folder / file, data)
                    break
    return folder


def load_bert(name: str) -> Bert:
    """A published BERT, from its folder or by its name on the hub."""
    folder = model_folder(name)
    options = folder / "tokenizer_config.json"
    lower_case = json_object(options).get("do_lower_case", True) if options.exists() else True
    tokens = read_lines(folder / "vocab.txt")
    # bert-base-chinese is published as cased but has no capitals, so it could not read "GDP".
    lower_case = lower_case or not any(re.fullmatch("[A-Z][A-Za-z]*", t) for t in tokens)
    about = json_object(folder / "config.json") | {"tokens": tokens, "lower_case": lower_case}
    for setting, usual in STANDARD_BERT.items():
        if about.get(setting, usual) != usual:
            raise UserError(
                f"{folder / 'config.json'}: {setting} is {about[setting]!r}, and only {usual!r} is "
                "supported; try google-bert/bert-base-chinese"
            )
    try:
        bert = Bert(about)
        if (folder / "model.safetensors").exists():
            bert.load_published(read_safetensors((folder / "model.safetensors").read_bytes()))
        else:
            bert.load_published(from_bytes((folder / "pytorch_model.bin").read_bytes()))
    except (KeyError, ValueError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise UserError(
            f"{folder}: damaged, or not a standard BERT ({error!r:.80}); fetch it again"
        ) from None
    return bert


def bert_fingerprint(bert: Bert) -> str:
    sums = [round(weights.double().sum().item(), 3) for weights in bert.parameters()]
    return fingerprint([bert.about, sums], ["bert"])


def load_labeller(
    pairs: Pairs, config: ReportConfig, bert: Bert | None, device: torch.device
) -> Labeller:
    """The labeller of a data set's training split: from the cache, or trained now."""
    listed = read_seeds(Path(config.seeds)) if config.seeds else own_seeds(pairs)
    seeds = {name: TYPES.index(kind) for kind, names in listed.items() for name in names}
    labelled = config.sentiment and read_labelled(
        read_text(Path(config.sentiment)), config.sentiment
    )
    matcher = Matcher(seeds)
    reports = [pair.report for pair in pairs["train"][:: 1 + len(pairs["train"]) // 200]]
    if 0 < (share := fmean(bool(matcher(report)) for report in reports)) < 0.5:
        log.warning(
            "only %.0f%% of the reports have a seed name, so their topics and the topic F1s will "
            "mean little; give names from your field with --seeds", 100 * share,
        )  # fmt: skip

    def build() -> dict[str, Any]:
        log.info("training the entity tagger, once for this data set")
        tagger = train_tagger(
            [text for pair in pairs["train"] for text in pair], matcher, bert, device
        )
        sentiment = learn(labelled) if labelled else None
        return {
            "units": tagger.units.tokens,
            "weights": tagger.state_dict(),
            "sentiment": sentiment,
        }

    inputs = [pairs.fingerprint("train"), seeds, labelled, bert and bert_fingerprint(bert)]
    saved = cached(f"labeller-{fingerprint(inputs, ['report_labels'])}", build)
    tagger = Tagger(Vocab(saved["units"]), len(TYPES), bert)
    tagger.load_state_dict(saved["weights"])
    return Labeller(matcher, tagger.to(device), saved["sentiment"])


def split_labels(pairs: Pairs, split: str, labeller: Labeller) -> list[tuple[Labels, Labels]]:
    """The labels of each pair's news and of its report, from the cache if they are in it."""

    def build() -> list[Labels]:
        log.info("labelling %s, %s", pairs.source, split)
        return labeller.label([text for pair in pairs[split] for text in pair])

    key = fingerprint([pairs.fingerprint(split), labeller.signature], ["report_labels"])
    found = cached(f"labels-{key}", build)
    return list(zip(found[::2], found[1::2], strict=True))


def topic_tallies(stated: list[Labels], gold: list[Labels], prefix: str = "") -> list[Tally]:
    """Micro-F1 for each kind of label:  2 * shared / (stated + gold), summed over the texts."""
    tallies = []
    for kind, name in zip(LABEL_KINDS, F1_NAMES, strict=True):
        both = [(ours[kind], theirs[kind]) for ours, theirs in zip(stated, gold, strict=True)]
        shared, total = [2 * len(a & b) for a, b in both], [len(a) + len(b) for a, b in both]
        tallies.append(percentage(prefix + name, shared, total))
        if not any(total):
            log.warning("%s%s is undefined: neither side has a label of that kind", prefix, name)
    return tallies


def topic_scores(stated: list[Labels], gold: list[Labels], prefix: str = "") -> dict[str, Any]:
    """Those F1s, over all the texts."""
    return totals(topic_tallies(stated, gold, prefix))


# ---- The sentiment of a sentence: appendix A.2 of Yan & Zhu.
#
# P(positive) is the sigmoid of a sum of weights. As in the paper, a sentence is positive or
# negative only if that is more than 0.9 sure, and is neutral otherwise.
#
# Departure: the paper asks Baidu's Senta, which is not a pip install. Our weights come from a
# list of cues, or are learned from the user's labelled sentences by logistic regression.

THRESHOLD = 0.9
CUE_WEIGHT = 2.5  # sigmoid(2.5) = 0.92, so one cue that nothing contradicts is just enough
CUES = dict.fromkeys(POSITIVE.split(), CUE_WEIGHT) | dict.fromkeys(NEGATIVE.split(), -CUE_WEIGHT)
CUE = re.compile(
    "|".join(rf"\b{c}\b" if c.isascii() else c for c in sorted(CUES, key=len, reverse=True))
)
LABELS = {"positive": 1.0, "pos": 1.0, "1": 1.0, "neutral": 0.5}
LABELS |= {"negative": 0.0, "neg": 0.0, "0": 0.0, "-1": 0.0}


def features(text: str) -> list[str]:
    return list(map(str, character_pairs(text)[0].tolist()))


def log_odds(sentence: str, learned: dict[str, float] | None) -> float:
    if learned is not None:
        return sum(learned.get(pair, 0.0) for pair in features(sentence))
    text = sentence.lower()
    return sum(
        CUES[cue[0]]
        * (-1 if re.search(NEGATION, text[max(0, cue.start() - 5) : cue.start()]) else 1)
        for cue in CUE.finditer(text)
    )


def polarity(sentence: str, learned: dict[str, float] | None = None) -> str:
    odds = log_odds(sentence, learned)
    sure = abs(odds) > math.log(THRESHOLD / (1 - THRESHOLD))
    return "neutral" if not sure else "positive" if odds > 0 else "negative"


class LogisticRegression(nn.Module):
    """One weight for each feature. Their sum is the log-odds that a sentence is positive."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(features, 1))

    def forward(self, batch: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        features, labels = batch  # (B, N), (B,)
        logits = F.embedding(features, self.weights, padding_idx=PAD).sum(dim=(1, 2))
        return {"loss": F.binary_cross_entropy_with_logits(logits, labels)}


def read_labelled(text: str, name: str) -> list[tuple[str, float]]:
    """The rows of a `text,label` CSV, with each label as P(positive)."""
    rows = read_rows(text, name, ["text", "label"])
    for place, row in rows:
        if row["label"].lower() not in LABELS:
            raise UserError(
                f"{place}: label {row['label'][:20]!r}; use positive, negative or neutral"
            )
    if {"0", "-1"} <= {row["label"] for _, row in rows}:
        raise UserError(f"{name}: has both 0 and -1 as labels; write neutral and negative instead")
    return [(row["text"], LABELS[row["label"].lower()]) for _, row in rows]


def learn(examples: list[tuple[str, float]]) -> dict[str, float]:
    """A weight for each pair of characters."""
    pairs = Vocab.count(pair for text, _ in examples for pair in features(text))
    rows = [torch.tensor([pairs[p] for p in features(t)] or [PAD]) for t, _ in examples]
    labels, model = torch.tensor([label for _, label in examples]), LogisticRegression(len(pairs))
    config = TrainConfig(max_steps=600, batch_size=64, learning_rate=0.05, weight_decay=0.02)
    # Not sorted by length, which goes with the label.
    fit(model, lambda some: (pad([rows[i] for i in some]), labels[some]), [0] * len(rows), config)
    weights = model.weights.flatten().tolist()
    return {pair: weights[i] for pair, i in pairs.ids.items()}
