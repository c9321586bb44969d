"""The three splits of a data set: their names, and how to make them when a file has none."""

import random
from collections.abc import Callable, Hashable
from typing import TypeVar

from d2t.files import UserError

SPLITS = ("train", "valid", "test")
SPLIT_NAMES = {name: name for name in SPLITS} | dict.fromkeys(["dev", "val", "validation"], "valid")
Item = TypeVar("Item")


def divide(
    items: list[Item], key: Callable[[Item], Hashable], seed: int, name: str
) -> dict[str, list[Item]]:
    """80/10/10 at random. Items with one key stay together, or the scores would flatter."""
    keys = list(dict.fromkeys(map(key, items)))
    if len(keys) < 3:
        raise UserError(f"{name}: needs at least 3 different examples, to be split in 3")
    random.Random(seed).shuffle(keys)
    tenth = max(1, len(keys) // 10)
    held_out = {k: SPLITS[1 + i // tenth] for i, k in enumerate(keys[: 2 * tenth])}
    return {s: [item for item in items if held_out.get(key(item), "train") == s] for s in SPLITS}
