"""Writing summaries of games: the decoder's own text, or only what the box score supports.

For the second, the model is asked for supported sentences (see `table_alignment`), and the fact
checker is the last guard. It takes back a sentence that fails, and the model writes on from there.
"""

import logging
import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import chain

import torch
from torch import Tensor

from d2t.batching import collate, select
from d2t.check_mentions import SPELLED, find_mentions, number_at
from d2t.devices import device_of, write_all
from d2t.files import UserError
from d2t.kernels import fast_loop
from d2t.li_decoder import State
from d2t.search import Rule
from d2t.table_alignment import FALSE, TAGS
from d2t.table_baselines import template
from d2t.table_data import HIDDEN, Example, TableVocab, with_derived
from d2t.table_extensions import Memory
from d2t.table_games import Game
from d2t.table_model import TableModel
from d2t.table_supported import judged, supported_part
from d2t.vocab import END

log = logging.getLogger(__name__)

SUPPORTED_SHARE = 0.8  # of a summary's length, without what its table cannot support
RETRIES = 2  # sentences that may be taken back in one summary; any that still fail are retold
# These are at home in supported sentences, but claim what the checker does not read: a player's age
# or position, that something has happened before, or an opinion. They are model-labelled too.
UNCHECKED_WORDS = frozenset(
    """again all-star another best biggest center continued former forward guard latter near nearly
    once only overtime perfect rookie second-year sixth sophomore star usual veteran yet defeat
    backcourt dominant efficient effort efforts good great impressive key performance solid stellar
    strong""".split()
)


def forbid_words(model: TableModel, only: Collection[str] = ()) -> Rule:
    """The rule that keeps the search from generating some words, or any but `only`."""
    vocab = model.vocab
    words = [HIDDEN, FALSE, *(word for word in vocab.words.tokens if only and word not in only)]
    if vocab.config.copy_numbers:  # Extension: a number that is not read from the table is a guess.
        words += [word for word in vocab.words.tokens if number_at([word], 0) is not None]
    banned = torch.tensor([vocab.words[word] for word in words], device=device_of(model))
    return lambda log_probs, *_: log_probs.index_fill_(-1, banned, -math.inf)


def end_when_told(model: TableModel) -> Rule:
    """The rule that ends a text when its chosen players are told, since more could only be padding.

    The teams' chosen numbers may wait a while, as the model does not always find them a place.
    """

    def rule(log_probs: Tensor, history: Tensor, memory: Memory, _: State) -> None:
        time, chosen = history.shape[-1], memory.chosen.unsqueeze(1)  # (B, 1, R, C)
        said = model.copied(memory, history) & chosen  # (B, K, R, C)
        players_left = (chosen.any(dim=-1) & ~said.any(dim=-1))[..., 2:].any(dim=-1)  # (B, K)
        teams_left = (chosen & ~said)[:, :, :2].flatten(2).any(dim=-1)
        more = players_left | (teams_left & (time <= SUPPORTED_SHARE * memory.length))
        ends = (history[..., -1] == model.vocab.words["."]) & ~(more & (time <= memory.length))
        log_probs.masked_fill_(ends.unsqueeze(-1), -math.inf)
        log_probs[..., END] = ends.log()

    return rule


def search(model: TableModel, batch: Example) -> list[list[int]]:
    """The best actions found for each game of a batch."""
    return model.generate(batch, [forbid_words(model)])


def readable(model: TableModel, games: list[Game]) -> list[Game]:
    """The games as the model reads them, checked to have the columns that it was trained on."""
    if model.config.model == "separate":
        raise UserError("this run learned only to rank; to write, train another --model")
    games = [with_derived(game, model.config) for game in games]
    for game in games:
        for entity in game.entities[:3]:  # the players all have the same columns
            if lacking := [c for c in model.vocab.columns_of(entity) if c not in entity.cells]:
                raise UserError(
                    f"{game.place}: {entity.name} lacks {', '.join(lacking[:5])}, which this "
                    "model was trained on; add each column, with null where it is unknown"
                )
    return games


def write(model: TableModel | None, games: list[Game], precision: str = "fp32") -> list[str]:
    """A summary of each game, tokenised as the training summaries are. No model is TEMP."""
    if model is None:
        return list(map(template, games))

    def write_batch(model: TableModel, games: list[Game]) -> list[str]:
        batch = collate([model.vocab.encode(game) for game in games], device_of(model))
        return list(map(model.vocab.spell, games, search(model, batch)))

    sizes = [len(game.entities) for game in games]
    return write_all(model, readable(model, games), sizes, write_batch, precision)


@dataclass
class Draft:
    """One game's summary, while it is being written."""

    game: Game
    shown: Game  # only the rows that the decoder is shown, by which its copies are numbered
    memory: Memory
    state: State
    actions: list[int] = field(default_factory=list)

    def take_back(self, vocab: TableVocab, known: Collection[int]) -> bool:
        """Prepare to go on from before the first failed sentence worth saving, if there is one.

        The new sentence must do without the longest token of each claim that failed, such as the
        "bench" of "off the bench". Barring just its last token would only swap one lie for another.
        """
        tokens, memory = [vocab.token(self.shown, action) for action in self.actions], self.memory
        for sentence in judged(self.game, tokens, known):
            if sentence.doubtful and any(claim.correct for claim in sentence.claims):
                prefix = memory.prefix.new_tensor(self.actions[: sentence.span.start])
                barred = memory.barred.tolist() if prefix.equal(memory.prefix) else []
                for claim in sentence.doubtful:
                    lengths = list(map(len, tokens[claim]))
                    barred.append(self.actions[claim][lengths.index(max(lengths))])
                memory.prefix, memory.barred = prefix, prefix.new_tensor(barred)
                return True
        return False


@torch.no_grad()
def begin(model: TableModel, games: list[Game]) -> list[Draft]:
    """Encode some games. Each decoder is shown just the players who have something to report."""
    batch = collate([model.vocab.encode(game) for game in games], device_of(model))
    memories, states = model.start(batch, model.encoder(batch))
    drafts = []
    for i, game in enumerate(games):
        memory, state = select(memories, i), select(states, i)
        wanted = memory.chosen.any(dim=-1).tolist()
        rows = [r for r in range(len(game.entities)) if r < 2 or wanted[r] or not any(wanted[2:])]
        if model.config.min_length is None and not model.config.selection:
            memory.length = (SUPPORTED_SHARE * memory.length).long()
        shown = replace(game, entities=[game.entities[row] for row in rows])
        drafts.append(Draft(game, shown, memory.with_rows(batch.table.new_tensor(rows)), state))
    return drafts


def ask_for_support(model: TableModel, games: list[Game], precision: str, beam: int) -> list[str]:
    """Have a model that was trained with tags write supported sentences alone."""
    games, vocab = readable(model, games), model.vocab
    only = {word for word in vocab.supported_words if not {word, word.lower()} & UNCHECKED_WORDS}
    # Besides the words that it may generate, the model must be able to read those that it copies.
    needed = only.union(TAGS, [HIDDEN], vocab.values.tokens, SPELLED.values())
    model = model.with_words([word for word in vocab.words.tokens if word in needed])
    # With no room spent on schedules there is room for more facts. And with fewer words to choose
    # from, a high price on repeating them would force odd ones.
    threshold, phrase_cost = 0.85 * model.config.threshold, model.config.phrase_cost / 2
    model.config = replace(model.config, beam=beam, threshold=threshold, phrase_cost=phrase_cost)
    rules, known = [forbid_words(model, only)], set(vocab.supported_phrases)
    if model.config.selection and model.config.min_length is None:
        rules.append(end_when_told(model))

    def write_batch(model: TableModel, games: list[Game]) -> list[str]:
        pieces = (begin(model, games[start : start + 8]) for start in range(0, len(games), 8))
        waiting = drafts = list(chain.from_iterable(pieces))
        for retries_left in reversed(range(1 + RETRIES)):
            memory = collate([draft.memory for draft in waiting], device_of(model))
            state = collate([draft.state for draft in waiting], device_of(model))
            with fast_loop(large=128):
                found = model.search(memory, state, rules)
            for draft, actions in zip(waiting, found, strict=True):
                draft.actions = actions
            waiting = [
                draft for draft in waiting if retries_left and draft.take_back(model.vocab, known)
            ]
            if not waiting:
                break
        texts = (model.vocab.spell(draft.shown, draft.actions) for draft in drafts)
        return [supported_part(*pair, known) for pair in zip(games, texts, strict=True)]

    sizes = [len(game.entities) for game in games]
    return write_all(model, games, sizes, write_batch, precision, batch_size=128)


def names_a_player(game: Game, text: str) -> bool:
    return any(mention.rows[0] > 1 for mention in find_mentions(game, text.split()))


def write_supported(
    model: TableModel | None, games: list[Game], precision: str = "fp32", beam: int = 1
) -> list[str]:
    """The same as `write`, but saying only what each box score supports. Greedy by default."""
    texts = [""] * len(games)
    if model is not None and model.vocab.supported_words:
        texts = ask_for_support(model, games, precision, beam)
    # Without tags, or with too few supported sentences to learn from, the raw text is cut down.
    empty = [i for i, game in enumerate(games) if not names_a_player(game, texts[i])]
    for i, raw in zip(empty, write(model, [games[i] for i in empty], precision), strict=True):
        texts[i] = supported_part(games[i], raw)
        if not names_a_player(games[i], texts[i]):
            log.warning("%s: nothing said of a player was confirmed; try --raw", games[i].place)
    return texts
