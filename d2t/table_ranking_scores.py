"""Table 2 of Li et al.: how well the two pointer networks sort."""

import logging
from collections import defaultdict

import torch
from torch import Tensor

from d2t import dld
from d2t.batching import chunks, collate
from d2t.hardware import device_of
from d2t.li_ranking import importance_sets, number_sets
from d2t.pointer import sort_sets
from d2t.table_data import with_derived
from d2t.table_games import Game
from d2t.table_model import TableModel
from d2t.text_scores import Scores

log = logging.getLogger(__name__)


def order_scores(
    orders: list[tuple[list[float], list[float]]],
) -> tuple[float | None, float | None]:
    """Accuracy and DLD of (predicted, true) orders. They list keys, so tied items are alike."""
    if not orders:
        log.warning("the ranking scores are undefined: the tables have no numbers to sort")
        return None, None
    right = sum(a == b for ours, true in orders for a, b in zip(ours, true, strict=True))
    alike = sum(1.0 if ours == true else dld.similarity(ours, true) for ours, true in orders)
    return 100 * right / sum(len(true) for _, true in orders), 100 * alike / len(orders)


@torch.no_grad()
def ranking_scores(model: TableModel | None, games: list[Game]) -> Scores:
    """Table 2: how well the pointer networks sort, for each task that the model was trained on.

    Departure: the paper's figures are teacher-forced, so one mistake cannot lead to another.
    Those are `_forced` here; the plain names are for sorting unaided. `--model separate` also gets
    `_original`, the paper's baseline that leaves each set in the table's order.
    """
    if model is None or not (model.nr or model.ir):
        return {}
    ways = ("", "_forced", "_original") if model.config.model == "separate" else ("", "_forced")
    orders: dict[str, list[tuple[list[float], list[float]]]] = defaultdict(list)

    def note(name: str, keys: Tensor, mask: Tensor, predicted: Tensor) -> None:
        rows = predicted.tolist(), keys.tolist(), mask.sum(dim=1).tolist()
        orders[name] += [(ours[:n], true[:n]) for ours, true, n in zip(*rows, strict=True)]

    device, tasks = device_of(model.eval()), {"nr": model.nr, "ir": model.ir}
    for indices in chunks(range(len(games)), 8):
        some = [model.vocab.encode(with_derived(games[i], model.config)) for i in indices]
        batch = collate(some, device)
        encoded = model.encoder(batch)
        groups = {
            "nr": number_sets(batch, encoded.by_column, model.config.nr_order),
            "ir": importance_sets(batch, encoded.by_row, model.config.ir_order),
        }
        for task, pointer in tasks.items():
            for sets in groups[task]:
                if pointer is not None and len(sets.example):
                    items, keys, mask = sort_sets(sets.items, sets.keys, sets.mask)
                    if "_original" in ways:
                        as_given = sets.keys.gather(1, (~sets.mask).argsort(dim=1, stable=True))
                        note(f"{task}_original", keys, mask, as_given)
                    # argmax breaks ties to the left, which in a sorted set is the answer. Flipped,
                    # a pointer that cannot tell two items apart gets no credit.
                    last = items.shape[1] - 1
                    unaided = last - pointer.predict(items.flip(1), mask.flip(1))
                    note(task, keys, mask, keys.gather(1, unaided))
                    forced = last - pointer(items, mask).flip(-1).argmax(dim=-1)
                    note(f"{task}_forced", keys, mask, keys.gather(1, forced))

    scores: Scores = {}
    for name in (task + way for task in tasks if tasks[task] for way in ways):
        scores[f"{name}_accuracy"], scores[f"{name}_dld"] = order_scores(orders[name])
    return scores
