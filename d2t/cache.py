"""A cache for what is slow to derive from data: prepared tensors and trained helpers.

An entry's name is a hash of its inputs and of the code that made it, so it is never stale.
Its content starts with a checksum, so a damaged entry is rebuilt rather than believed.
"""

import ast
import hashlib
import io
import logging
import os
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import torch

from d2t.distributed import by_leader
from d2t.files import UserError, write_atomic

log = logging.getLogger(__name__)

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
