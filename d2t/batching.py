"""From examples to batches. An example is a group of named tensors, in which zero is padding."""

import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

Example = TypeVar("Example", bound=Iterable[Tensor])
POOL = 32  # batches that are sorted by length together


class Tensors:
    """The base of a dataclass of tensors. It is like a NamedTuple, but a subclass can add more."""

    def __iter__(self) -> Iterator[Tensor]:
        return iter(vars(self).values())


def pad(tensors: Sequence[Tensor]) -> Tensor:
    """Stack tensors of different shapes, filling every axis out with zeros."""
    shape = [max(sizes) for sizes in zip(*(tensor.shape for tensor in tensors), strict=True)]
    stacked = tensors[0].new_zeros(len(tensors), *shape)
    for slot, tensor in zip(stacked, tensors, strict=True):
        slot[tuple(map(slice, tensor.shape))] = tensor
    return stacked


def rebuild(like: Example, tensors: Any) -> Example:
    """A group of the same class as `like`, holding other tensors."""
    return type(like)(*tensors)


def collate(examples: Sequence[Example], device: torch.device | str = "cpu") -> Example:
    """Join examples field by field, adding a batch axis in front."""
    return rebuild(examples[0], (pad(field).to(device) for field in zip(*examples, strict=True)))


def select(batch: Example, index: Any) -> Example:
    """Index every field of a batch alike."""
    return rebuild(batch, (field[index] for field in batch))


def pack(examples: Sequence[Iterable[Tensor]]) -> list[tuple[Tensor, Tensor]]:
    """Each field as one long tensor and a table of shapes: far quicker to save than many small."""
    return [
        (torch.cat([t.flatten() for t in field]), torch.tensor([t.shape for t in field]))
        for field in zip(*examples, strict=True)
    ]


def unpack(packed: list[tuple[Tensor, Tensor]], kind: type[Example]) -> list[Example]:
    """The examples again."""
    fields = [
        map(Tensor.view, flat.split(shapes.prod(dim=1).tolist()), shapes.tolist())
        for flat, shapes in packed
    ]
    return list(map(kind, *fields))


def chunks(order: Sequence[int], size: int) -> list[list[int]]:
    return [list(order[start : start + size]) for start in range(0, len(order), size)]


def shuffled_batches(lengths: Sequence[int], size: int, seed: str) -> list[list[int]]:
    """One epoch's batches, as indices: in random order, but each of texts of similar length.

    A batch is as long as its longest text, so with random batch-mates a third of the work
    would go on padding. Sorting within pools removes that and still varies who meets whom.
    """
    rng = random.Random(seed)
    order = rng.sample(range(len(lengths)), len(lengths))
    batches = [
        batch
        for pool in chunks(order, POOL * size)
        for batch in chunks(sorted(pool, key=lengths.__getitem__), size)
    ]
    rng.shuffle(batches)
    return batches
