"""Writing summaries of games: the decoder's own text, or only what the box score supports."""

import logging
import math
from collections.abc import Set
from dataclasses import replace

from d2t.batching import collate
from d2t.check_mentions import number_at
from d2t.files import UserError
from d2t.hardware import device_of, write_all
from d2t.table_data import HIDDEN, Example, TableVocab, with_derived
from d2t.table_games import Game
from d2t.table_mending import mend
from d2t.table_model import TableModel
from d2t.table_supported import JUDGING, RESULTS, plain_words
from d2t.table_template import template

log = logging.getLogger(__name__)

SUPPORTED_SHARE = 0.65  # of a summary's length, without what its table cannot support


def unwritable(vocab: TableVocab, only: Set[str]) -> list[int]:
    """The words that may not be generated. `only`, if it is not empty, lists those that may."""
    words = [HIDDEN]
    if only:
        words += [word for word in vocab.words.tokens if not {*word.lower().split()} <= only]
    if vocab.config.copy_numbers:  # Extension: a number that is not read from the table is a guess.
        words += [word for word in vocab.words.tokens if number_at([word], 0) is not None]
    return [vocab.words[word] for word in words]


def search(model: TableModel, batch: Example, only: Set[str] = frozenset()) -> list[list[int]]:
    """The best actions found for each game of a batch."""
    banned = batch.table.new_tensor(unwritable(model.vocab, only))
    batch = replace(batch, share=batch.share * SUPPORTED_SHARE) if only else batch
    return model.generate(
        batch, [lambda log_probs, *_: log_probs.index_fill_(-1, banned, -math.inf)]
    )


def readable(model: TableModel, games: list[Game]) -> list[Game]:
    """The games as the model reads them, checked to have the columns that it was trained on."""
    games = [with_derived(game, model.config) for game in games]
    for game in games:
        for entity in game.entities[:3]:  # the players all have the same columns
            if lacking := [c for c in model.vocab.columns_of(entity) if c not in entity.cells]:
                raise UserError(
                    f"{game.place}: {entity.name} lacks {', '.join(lacking[:5])}, which this "
                    "model was trained on; add each column, with null where it is unknown"
                )
    return games


def write(
    model: TableModel | None,
    games: list[Game],
    precision: str = "fp32",
    only: Set[str] = frozenset(),
) -> list[str]:
    """A summary of each game, tokenised as the training summaries are. No model is TEMP."""
    if model is None:
        return list(map(template, games))
    if model.config.model == "separate":
        raise UserError("this run learned only to rank; to write, train another --model")

    def write_batch(model: TableModel, games: list[Game]) -> list[str]:
        batch = collate([model.vocab.encode(game) for game in games], device_of(model))
        return list(map(model.vocab.spell, games, search(model, batch, only)))

    sizes = [len(game.entities) for game in games]
    return write_all(model, readable(model, games), sizes, write_batch, precision)


def write_supported(
    model: TableModel | None, games: list[Game], precision: str = "fp32"
) -> list[str]:
    """The same, but saying only what each box score supports: see `table_mending`."""
    allowed = (RESULTS | JUDGING).union(*map(plain_words, games))
    mended = list(map(mend, games, write(model, games, precision, allowed)))
    if bare := sum(not result.confirmed for result in mended):
        log.warning("in %d of these, nothing said of a player was confirmed; try --raw", bare)
    return [result.text for result in mended]
