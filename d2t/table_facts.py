"""RG, CS and CO (Wiseman et al. 2017): scoring a summary by the facts that it states.

A fact is (entity, value, type), such as (Kyle Lowry, 24, PLAYER-PTS). `table_facts` reads
them from a text. With duplicates dropped, the three scores ask:

    Relation Generation (RG)   are the facts true?                  against the table
    Content Selection (CS)     are they the ones a person chose?    against the reference's facts
    Content Ordering (CO)      are they in the person's order?      against the same
"""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t import dld
from d2t.attention import MASK_VALUE
from d2t.batching import chunks
from d2t.check_phrases import read_sentences, type_of
from d2t.config import TrainConfig
from d2t.devices import device_of
from d2t.runs import cached, fingerprint
from d2t.table_games import Entity, Game
from d2t.table_splits import Splits
from d2t.text_scores import percent
from d2t.training import fit
from d2t.vocab import PAD, Vocab

log = logging.getLogger(__name__)

FACT_SCORES = ("rg_count", "rg_precision", "cs_precision", "cs_recall", "cs_f1", "co")


class Fact(NamedTuple):
    """One number that a text gives to one entity."""

    entity: str
    value: int
    type: str


def same(a: Fact, b: Fact, teams: Collection[str]) -> bool:
    """ "Vucevic" is "Nikola Vucevic", and "Magic" is "Orlando" if `teams` has "Orlando Magic"."""
    if a.value != b.value or a.type != b.type:
        return False
    x, y = a.entity, b.entity
    return x in y or y in x or any(x in team and y in team for team in teams)


def distinct(facts: Sequence[Fact], teams: Collection[str]) -> list[Fact]:
    """Each fact's first statement: saying it twice earns nothing."""
    return [a for i, a in enumerate(facts) if not any(same(a, b, teams) for b in facts[:i])]


def confirmed(fact: Fact, game: Game) -> bool:
    column = fact.type.removeprefix("PLAYER-")
    return any(fact.entity in e.name and e.number(column) == fact.value for e in game.entities)


def fact_scores(
    stated: Sequence[Sequence[Fact]],
    gold: Sequence[Sequence[Fact]],
    games: Sequence[Game],
    each: list[list[float]] | None = None,
) -> dict[str, float | None]:
    """`stated` and `gold` hold the facts of each output and of each reference, in text order.

    Facts, true or not, are compared by `same`, with the names of the games' teams. rg_count is a
    text's true facts, on average, and co the mean similarity of the two orders, from 0 to 100. The
    rest are percentages of counts summed over the texts; cs_f1 = 2 shared / (stated + gold).

    each: a list to fill with every text's counts. Only `eval.py compare` gives one.
    """
    teams = {team.name for game in games for team in game.teams}
    counts = [] if each is None else each
    for ours, theirs, game in zip(stated, gold, games, strict=True):
        ours, theirs = distinct(ours, teams), distinct(theirs, teams)
        true = sum(confirmed(fact, game) for fact in ours)
        # Write our facts as positions in the reference's list. Those it lacks match nothing.
        places = [next((i for i, b in enumerate(theirs) if same(a, b, teams)), -1) for a in ours]
        matched, wanted = sum(place >= 0 for place in places), len(theirs)
        counts.append([true, matched, len(ours), wanted, dld.similarity(places, range(wanted)), 1])

    scores = from_counts(list(map(sum, zip(*counts, strict=True))))
    if None in scores.values():
        log.warning("some fact scores are undefined: the outputs or the references state no facts")
    return scores


def from_counts(summed: Sequence[float]) -> dict[str, float | None]:
    """The scores, from each text's counts summed over the texts."""
    true, matched, said, wanted, ordering, texts = summed
    values = (
        true / texts,
        percent(true, said),
        percent(matched, said),
        percent(matched, wanted),
        percent(2 * matched, said + wanted),  # the harmonic mean of the two above
        percent(ordering, texts),
    )
    return dict(zip(FACT_SCORES, values, strict=True))


# ---- Classifying the relation between two words of a sentence, with a CNN and a BiLSTM.
#
# Both networks read each word beside its distances to the two marked words (Zeng et al. 2014),
# take the maximum of each feature over the sentence, and score the labels from that.
#
# B pairs   T words   D width   L labels

WORD_WIDTH, DISTANCE_WIDTH, WIDTH = 48, 16, 64
FAR = 40  # greater distances are all alike


class Marked(NamedTuple):
    """Sentences as tensors, each with one entity and one number marked in it."""

    words: Tensor  # (B, T)
    marks: Tensor  # (B, 2)  the positions of the two words
    labels: Tensor  # (B, L)  True for each label that may be the right one

    def batch(self, indices: list[int], device: torch.device) -> "Marked":
        words = self.words[indices].long()
        words = words[:, : int((words != PAD).sum(dim=1).max())]
        return Marked(
            words.to(device), self.marks[indices].to(device), self.labels[indices].to(device)
        )

    def lengths(self) -> list[int]:
        return (self.words != PAD).sum(dim=1).tolist()


class Convolutions(nn.Module):
    """Features of every run of 2, 3 and 5 words."""

    width = 3 * WIDTH

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(nn.Conv1d(inputs, WIDTH, k) for k in (2, 3, 5))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """x: (B, T, inputs).  mask: (B, T).  Returns (B, T, width)."""
        x = (x * mask.unsqueeze(-1)).mT  # padding must read as the zeros beyond the sentence
        sized = zip((2, 3, 5), self.convolutions, strict=True)
        return torch.cat([conv(F.pad(x, ((k - 1) // 2, k // 2))) for k, conv in sized], dim=1).mT


class BiLSTM(nn.Module):
    """Features of all that comes before each word, and of all that comes after."""

    width = 2 * WIDTH

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.onward, self.backward = (nn.LSTM(inputs, WIDTH, batch_first=True) for _ in range(2))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """x: (B, T, inputs).  mask: (B, T).  Returns (B, T, width)."""
        # Reverse each sentence within its own length, so that padding is still read last.
        positions = torch.arange(x.shape[1], device=x.device)
        reverse = (mask.sum(dim=1, keepdim=True) - 1 - positions) % x.shape[1]  # (B, T)
        flip = torch.arange(len(x), device=x.device).unsqueeze(1), reverse
        return torch.cat([self.onward(x)[0], self.backward(x[flip])[0][flip]], dim=-1)


class Classifier(nn.Module):
    """Which column, if any, the marked number states of the marked entity."""

    def __init__(self, reader: type[Convolutions | BiLSTM], words: int, labels: int) -> None:
        super().__init__()
        self.word = nn.Embedding(words, WORD_WIDTH)
        self.distance = nn.Embedding(2 * FAR + 1, DISTANCE_WIDTH)
        self.reader = reader(WORD_WIDTH + 2 * DISTANCE_WIDTH)
        hidden = 4 * WIDTH
        self.decide = nn.Sequential(
            nn.Linear(reader.width, hidden), nn.ReLU(), nn.Dropout(0.1), nn.Linear(hidden, labels)
        )

    def forward(self, pairs: Marked) -> Tensor:
        """Log-probabilities of the labels, (B, L)."""
        mask = pairs.words != PAD
        positions = torch.arange(mask.shape[1], device=mask.device)
        offsets = positions[:, None] - pairs.marks[:, None, :]  # (B, T, 2)
        distances = self.distance(offsets.clamp(-FAR, FAR) + FAR).flatten(2)
        features = self.reader(torch.cat([self.word(pairs.words), distances], dim=-1), mask)
        pooled = features.masked_fill(~mask.unsqueeze(-1), MASK_VALUE).max(dim=1).values  # (B, D)
        return self.decide(pooled).float().log_softmax(dim=-1)


class Ensemble(nn.Module):
    """One of each kind. They learn apart and vote together."""

    def __init__(self, words: int, labels: int) -> None:
        super().__init__()
        self.members = nn.ModuleList(Classifier(r, words, labels) for r in (Convolutions, BiLSTM))

    def forward(self, pairs: Marked) -> dict[str, Tensor]:
        """-log sum_{possible labels} p(label): we know only that one of them is meant."""
        log_probs = torch.stack([member(pairs) for member in self.members])  # (2, B, L)
        return {"loss": -log_probs.masked_fill(~pairs.labels, MASK_VALUE).logsumexp(dim=-1).mean()}

    @torch.no_grad()
    def predict(self, pairs: Marked) -> list[int]:
        """The label with the greatest summed probability, for each pair."""
        lengths, device = pairs.lengths(), device_of(self.eval())
        labels = torch.zeros(len(lengths), dtype=torch.long, device="cpu")
        for indices in chunks(sorted(range(len(lengths)), key=lengths.__getitem__), 256):
            batch = pairs.batch(indices, device)
            votes = torch.stack([member(batch).exp() for member in self.members]).sum(dim=0)
            labels[indices] = votes.argmax(dim=-1).cpu()
        return labels.tolist()


# ---- The fact extractor of Wiseman et al. 2017, on which RG, CS and CO rest.
#
# Every entity and number in one sentence form a candidate, and a classifier says which column the
# sentence puts that number in, or NONE. Nobody labels the training data: a candidate's labels are
# the columns in which its entity has that value (distant supervision).
#
# When it reads, the extractor never sees the table's values. If it did, it would find only true
# facts. It takes from the game only the names, to know "Lowry" for "Kyle Lowry".
#
# Departure: the published extractor is three wide CNNs and three wide BiLSTMs, which read names.
# Ours is one narrow network of each kind, to which every name is just PLAYER or TEAM.

NONE = "NONE"
BATCH, EPOCHS = 128, 2
FEWEST_STEPS, MOST_STEPS = 200, 6000


class Candidate(NamedTuple):
    """An entity and a number of one sentence, which may or may not state a fact."""

    words: list[str]
    marks: tuple[int, int]  # where the entity and the number are in `words`
    name: str
    value: int
    entity: Entity | None  # None for someone who is not in this game
    place: int  # where the number is among the text's tokens


class Stated(NamedTuple):
    """A fact, and the tokens of its value, counted as the fact checker counts a claim's."""

    start: int
    end: int  # excluded
    fact: Fact


def candidates(game: Game, tokens: list[str], league: dict[str, str]) -> Iterator[Candidate]:
    """Each pair in a text. `league` maps the names of all training games to PLAYER or TEAM.

    A system that gives 20 points to a player from another game must be caught, so the league's
    names count as entities too.
    """
    for sentence in read_sentences(game, tokens):
        if not sentence.numbers:
            continue
        mentions = {mention.start: mention for mention in sentence.mentions}
        words: list[str] = []
        named: list[tuple[int, str, Entity | None]] = []
        numbers: list[tuple[int, int]] = []  # its place in `words`, and in `tokens`
        i = sentence.span.start
        while i < sentence.span.stop:
            spans = (" ".join(tokens[i : i + n]) for n in (4, 3, 2, 1) if tokens[i][0].isupper())
            if mention := mentions.get(i):
                entity = game.entities[mention.rows[0]]
                named.append((len(words), entity.name, entity))
                word, i = "TEAM" if entity.is_team else "PLAYER", mention.end
            elif name := next((span for span in spans if span in league), None):
                named.append((len(words), name, None))
                word, i = league[name], i + len(name.split())
            else:
                if i in sentence.numbers:
                    numbers.append((len(words), i))
                word, i = str(sentence.numbers.get(i, tokens[i].lower())), i + 1
            words.append(word)

        for at_name, name, owner in named:
            for at_number, place in numbers:
                value = sentence.numbers[place]
                yield Candidate(words, (at_name, at_number), name, value, owner, place)


def possible_types(candidate: Candidate) -> list[str]:
    """The distant labels. This is the one place where the table's values are read."""
    entity, value = candidate.entity, str(candidate.value)
    cells = entity.cells if entity else {}
    return [type_of(entity, c) for c, held in cells.items() if entity and held == value] or [NONE]


@dataclass
class Extractor:
    """The trained classifier, and the words, types and names that it knows."""

    words: Vocab
    types: list[str]
    league: dict[str, str]
    model: Ensemble
    signature: str = ""

    def encode(self, found: list[Candidate], labels: list[list[str]] | None = None) -> Marked:
        words = np.zeros((len(found), max(len(c.words) for c in found)), np.int32)
        for row, candidate in zip(words, found, strict=True):
            row[: len(candidate.words)] = [self.words[word] for word in candidate.words]
        possible = np.zeros((len(found), len(self.types)), bool)
        for row, types in zip(possible, labels or [], strict=False):
            row[[self.types.index(name) for name in types]] = True
        return Marked(*map(torch.from_numpy, (words, np.array([c.marks for c in found]), possible)))

    def extract(self, games: list[Game], texts: list[list[str]]) -> list[list[Fact]]:
        """The facts that each tokenised text states about its game, in order."""
        return [[stated.fact for stated in text] for text in self.locate(games, texts)]

    def locate(self, games: list[Game], texts: list[list[str]]) -> list[list[Stated]]:
        """The same facts, each with its span."""
        each = [
            list(candidates(g, text, self.league)) for g, text in zip(games, texts, strict=True)
        ]
        found = [candidate for text in each for candidate in text]
        types = (self.types[i] for i in (self.model.predict(self.encode(found)) if found else []))
        stated = [
            [Stated(c.place, c.place + 1, Fact(c.name, c.value, next(types))) for c in text]
            for text in each
        ]
        return [[one for one in text if one.fact.type != NONE] for text in stated]


def train_extractor(games: list[Game], device: torch.device) -> dict[str, Any]:
    """Learn from the games' summaries. Returns all that `load_extractor` needs."""
    log.info("training the fact extractor, once for this data set")
    league = {player.name: "PLAYER" for game in games for player in game.players}
    for team in (team for game in games for team in game.teams):
        league |= dict.fromkeys(
            [team.name, team.cells["TEAM-CITY"], team.cells["TEAM-NAME"]], "TEAM"
        )
    found = [candidate for game in games for candidate in candidates(game, game.summary, league)]
    labels = list(map(possible_types, found))
    types = sorted({NONE}.union(*labels))
    words = Vocab.count((word for candidate in found for word in candidate.words), min_count=10)

    torch.manual_seed(0)
    extractor = Extractor(words, types, league, Ensemble(len(words), len(types)).to(device))
    if found:
        steps = min(max(EPOCHS * len(found) // BATCH, FEWEST_STEPS), MOST_STEPS)
        config = TrainConfig(
            max_steps=steps,
            batch_size=BATCH,
            learning_rate=5e-3,
            weight_decay=0.05,
            precision="fp32",
        )
        pairs = extractor.encode(found, labels)
        fit(extractor.model, lambda some: pairs.batch(some, device), pairs.lengths(), config)
    weights = extractor.model.state_dict()
    return {"words": words.tokens, "types": types, "league": league, "weights": weights}


def load_extractor(splits: Splits, device: torch.device) -> Extractor:
    """The extractor of a data set's training split: from the cache, or trained now."""
    code = ["table_facts"]
    key = fingerprint([splits.fingerprint("train")], code)
    saved = cached(f"extractor-{key}", lambda: train_extractor(splits["train"], device))
    words = Vocab(saved["words"])
    model = Ensemble(len(words), len(saved["types"]))
    model.load_state_dict(saved["weights"])
    # Two machines train slightly different weights, so the signature names the weights.
    name = fingerprint(tensor.cpu().numpy().tobytes() for tensor in saved["weights"].values())[:8]
    return Extractor(words, saved["types"], saved["league"], model.to(device), f"extractor:{name}")
