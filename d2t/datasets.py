"""Data sets: fetching a public one, splitting one in three, and caching what is derived from it."""

import ast
import hashlib
import http.client
import io
import logging
import os
import random
import urllib.request
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch

from d2t.devices import by_leader
from d2t.files import UserError, write_atomic

# ---- Fetching a public data set: pinned to one version, verified, and saved whole or not at all.

log = logging.getLogger(__name__)


def data_folder() -> Path:
    """Where named data sets live."""
    return Path(os.environ.get("D2T_DATA") or "data")


def blob_id(data: bytes) -> str:
    """The checksum that git, and so GitHub, publishes for a file."""
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def fetch_bytes(url: str, advice: str, optional: bool = False) -> bytes:
    """The whole of what `url` serves. If it is `optional` and the server lacks it, nothing."""
    log.info("downloading %s", url)
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            return response.read()
    except (OSError, http.client.HTTPException) as error:
        if optional and getattr(error, "code", None) in (403, 404):
            return b""
        raise UserError(f"the download failed ({error!r}); {advice}") from None


@dataclass(frozen=True)
class Download:
    """A published file, and the hash by which git knows it."""

    url: str
    blob_id: str

    def fetch(self) -> Path:
        """Return the verified file in the data folder, downloading it first if it is absent."""
        path = data_folder() / self.url.rsplit("/", 1)[-1]
        if path.exists():
            if blob_id(path.read_bytes()) != self.blob_id:
                raise UserError(f"{path}: not the published file; delete it and try again")
            return path

        by_hand = f"download {self.url} yourself and put it at {path}"
        data = fetch_bytes(self.url, by_hand)
        if blob_id(data) != self.blob_id:
            raise UserError(f"the download was cut short or altered; try again, or {by_hand}")
        write_atomic(path, data)
        return path


# ---- The three splits of a data set: how they are held, and made when a file has none.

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


# ---- A cache for what is slow to derive from data: prepared tensors and trained helpers.
#
# An entry's name is a hash of its inputs and of the code that made it, so it is never stale.
# Its content starts with a checksum, so a damaged entry is rebuilt rather than believed.

PACKAGE = Path(__file__).parent


def cache_folder() -> Path:
    return Path(os.environ.get("D2T_CACHE") or Path.home() / ".cache" / "d2t")


@cache
def imported_by(source: str) -> list[str]:
    """The d2t modules that some source code imports."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names += [prefix + alias.name for alias in node.names]
    return [name.split(".")[1] for name in names if name.startswith("d2t.")]


def fingerprint(inputs: Iterable[object], modules: Iterable[str] = ()) -> str:
    """A short hash of some values, the named d2t modules, and every d2t module that they need."""
    sources, waiting = dict[str, str](), list(modules)
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name] = (PACKAGE / f"{name}.py").read_text("utf-8")
            waiting += imported_by(sources[name])
    return hashlib.sha256(repr([*inputs, *sorted(sources.values())]).encode()).hexdigest()[:16]


def to_bytes(value: Any) -> bytes:
    buffer = io.BytesIO()
    torch.save(value, buffer)
    return buffer.getvalue()


def from_bytes(data: bytes) -> Any:
    """With `weights_only`, a file can hold tensors and plain values but cannot run code."""
    return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)


@by_leader
def cached(name: str, build: Callable[[], Any]) -> Any:
    """Return the entry called `name`, from `build()` the first time."""
    path = cache_folder() / name
    if path.is_file():
        stored = path.read_bytes()
        checksum, data = stored[:32], stored[32:]
        if hashlib.sha256(data).digest() == checksum:
            return from_bytes(data)
        log.warning("%s is damaged; making it again", path)

    value = build()
    data = to_bytes(value)
    try:
        write_atomic(path, hashlib.sha256(data).digest() + data)
    except UserError as error:  # the result is in hand, so the command can still finish
        log.warning("%s; set D2T_CACHE to a writable folder to keep it for next time", error)
    return value
