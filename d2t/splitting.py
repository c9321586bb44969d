"""The three splits of a data set: how they are held, and made when a file has none."""

import hashlib
import random
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from d2t.files import UserError

SPLITS = ("train", "valid", "test")
SPLIT_NAMES = {name: name for name in SPLITS} | dict.fromkeys(["dev", "val", "validation"], "valid")
Item = TypeVar("Item")


@dataclass
class Dataset(Generic[Item]):
    """Games, or pairs of news and report, by split: `data["valid"]` is a list of them."""

    source: str  # a name or an absolute path, which `--data` would accept again
    splits: dict[str, list[Item]]

    def __contains__(self, split: str) -> bool:
        return bool(self.splits.get(split))

    def __getitem__(self, split: str) -> list[Item]:
        if split not in self:
            raise UserError(
                f"{self.source}: has no {split} split; add {split}.json to a folder, or to a CSV "
                f"some rows with {split} in the split column"
            )
        return self.splits[split]

    def content(self, splits: tuple[str, ...]) -> bytes:
        """What `fingerprint` hashes. Saved runs hold that hash, so this must never change."""
        return repr([self.splits[split] for split in splits]).encode()

    def fingerprint(self, *splits: str) -> str:
        return hashlib.sha256(self.content(splits)).hexdigest()[:16]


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
