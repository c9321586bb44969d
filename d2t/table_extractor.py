"""The fact extractor of Wiseman et al. 2017, on which RG, CS and CO rest.

Every entity and number in one sentence form a candidate, and a classifier says which column the
sentence puts that number in, or NONE. Nobody labels the training data: a candidate's labels are
the columns in which its entity has that value (distant supervision).

When it reads, the extractor never sees the table's values. If it did, it would find only true
facts. It takes from the game only the names, to know "Lowry" for "Kyle Lowry".

Departure: the published extractor is three wide CNNs and three wide BiLSTMs, which read names.
Ours is one narrow network of each kind, to which every name is just PLAYER or TEAM.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from d2t.cache import cached, fingerprint
from d2t.check_mentions import read_sentences, type_of
from d2t.config import TrainConfig
from d2t.relations import Ensemble, Marked
from d2t.table_facts import Fact
from d2t.table_games import Entity, Game
from d2t.table_splits import Splits
from d2t.training import fit
from d2t.vocab import Vocab

log = logging.getLogger(__name__)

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
    code = ["table_extractor", "relations", "check_mentions", "table_games", "prose"]
    key = fingerprint([splits.fingerprint("train")], code)
    saved = cached(f"extractor-{key}", lambda: train_extractor(splits["train"], device))
    words = Vocab(saved["words"])
    model = Ensemble(len(words), len(saved["types"]))
    model.load_state_dict(saved["weights"])
    # Two machines train slightly different weights, so the signature names the weights.
    name = fingerprint(tensor.cpu().numpy().tobytes() for tensor in saved["weights"].values())[:8]
    return Extractor(words, saved["types"], saved["league"], model.to(device), f"extractor:{name}")
