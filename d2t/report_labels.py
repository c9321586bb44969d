"""Topic labels, and the four F1 scores built on them: Yan & Zhu, appendix A.2 and section 3.1.

Each sentence gives its entities (E), the relations between them (ER), and both again with the
sentence's sentiment (S-E, S-ER). A text's labels are the union over its sentences.

Nobody has marked entities in the corpus. As in FR2KG's own baseline, the tagger learns from
where seed names occur in it, and then finds names that the list lacks.
"""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

import torch

from d2t import report_lexicon as lexicon
from d2t import report_toy
from d2t.bert import Bert
from d2t.cache import cached, fingerprint
from d2t.files import UserError, json_object, read_text
from d2t.report_config import LABEL_KINDS, ReportConfig
from d2t.report_sentiment import learn, polarity, read_labelled
from d2t.report_splits import TOY, Pairs
from d2t.tagger import UNIT, Span, Tagger
from d2t.vocab import Vocab

log = logging.getLogger(__name__)

TYPES = list(lexicon.TYPES)
F1_NAMES = ("entity_f1", "entity_sentiment_f1", "relation_f1", "relation_sentiment_f1")
# Up to a full stop, or to 200 characters. The point in 3.5 is not one.
SENTENCE = re.compile(r"\S(?:[^。！？；!?;.]|\.(?=\S)){0,200}[。！？；!?;.]?")

Labels = dict[str, set[str]]  # for each of LABEL_KINDS, such as {"净利润|Indicator|positive"}
Seeds = dict[str, int]  # name -> index into TYPES


def sentences_of(text: str) -> list[str]:
    return SENTENCE.findall(text)


def read_seeds(path: Path) -> dict[str, list[str]]:
    """FR2KG's entities.json: a list of names for each type, by its Chinese or English name."""
    english = {name.lower(): en for en, zh in lexicon.TYPES.items() for name in (en, zh)}
    seeds = {}
    for kind, names in json_object(path).items():
        if kind.lower() not in english or not isinstance(names, list):
            raise UserError(
                f"{path}: {kind[:20]!r} is not a list of names of one of {', '.join(TYPES)}"
            )
        seeds[english[kind.lower()]] = [str(name).strip() for name in names]
    return seeds


def own_seeds(pairs: Pairs) -> dict[str, list[str]]:
    """Our list, with the companies that the training news announces."""
    if pairs.source == TOY:
        return report_toy.SEEDS
    seeds = {kind: names.split() for kind, names in lexicon.SEEDS.items()}
    announcers = {
        name for pair in pairs["train"] for name in re.findall(lexicon.ANNOUNCER, pair.news)
    }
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


@dataclass
class Labeller:
    matcher: Matcher
    tagger: Tagger
    sentiment: dict[str, float] | None  # learned weights; None for the cues
    key: str = ""  # of its inputs, for the cache

    def entities(self, sentences: list[str]) -> Iterator[list[tuple[str, str]]]:
        """Each sentence's (name, type) pairs, in order: the seeds, and what the tagger adds."""
        for sentence, tagged in zip(sentences, self.tagger.tag(sentences), strict=True):
            spans, units = self.matcher(sentence), list(UNIT.finditer(sentence))
            spans += [t for t in tagged if all(t.end <= s.start or s.end <= t.start for s in spans)]
            names = (
                (sentence[units[a].start() : units[b - 1].end()], TYPES[k])
                for a, b, k in sorted(spans)
            )
            yield [entity for entity in dict.fromkeys(names) if len(entity[0]) > 1]

    def label(self, texts: list[str]) -> list[Labels]:
        owned = [(i, sentence) for i, text in enumerate(texts) for sentence in sentences_of(text)]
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
        return f"labeller:{fingerprint([self.key, *weights])[:8]}"


def train_tagger(
    texts: list[str], matcher: Matcher, bert: Bert | None, device: torch.device
) -> Tagger:
    torch.manual_seed(0)
    units = Vocab.count((unit for text in texts for unit in UNIT.findall(text)), min_count=3)
    tagger = Tagger(units, len(TYPES), bert).to(device)
    sentences = (sentence for text in texts for sentence in sentences_of(text))
    # A sentence without any seed may still have names; it would teach that they are not.
    if examples := [(sentence, spans) for sentence in sentences if (spans := matcher(sentence))]:
        tagger.learn(examples)
    else:
        raise UserError("no seed name occurs in the training texts; give your own with --seeds")
    return tagger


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

    inputs = [pairs.fingerprint("train"), seeds, labelled, bert and bert.fingerprint()]
    key = fingerprint(
        inputs, ["report_labels", "report_lexicon", "report_sentiment", "tagger", "crf"]
    )
    saved = cached(f"labeller-{key}", build)
    tagger = Tagger(Vocab(saved["units"]), len(TYPES), bert)
    tagger.load_state_dict(saved["weights"])
    return Labeller(matcher, tagger.to(device), saved["sentiment"], key)


def topic_scores(stated: list[Labels], gold: list[Labels]) -> dict[str, float | None]:
    """Micro-F1 for each kind of label:  2 * shared / (stated + gold), summed over the texts."""
    scores: dict[str, float | None] = {}
    for kind, name in zip(LABEL_KINDS, F1_NAMES, strict=True):
        both = [(ours[kind], theirs[kind]) for ours, theirs in zip(stated, gold, strict=True)]
        shared, total = sum(len(a & b) for a, b in both), sum(len(a) + len(b) for a, b in both)
        scores[name] = 200 * shared / total if total else None
        if not total:
            log.warning("%s is undefined: neither side has a label of that kind", name)
    return scores
