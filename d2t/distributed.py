"""Training in several processes, on one machine or many, as `torchrun` starts them.

Every process runs the same script, and takes its share of each batch. Only the first, the
leader, touches the run folder and the cache, so the machines need no disk in common. Started
without torchrun, a process is its own leader, and nothing here does anything.
"""

import logging
import os
import sys
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from d2t.files import UserError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
alone = True  # also while the leader is doing something for all


def rank() -> int:
    return dist.get_rank() if dist.is_available() and dist.is_initialized() else 0


def size() -> int:
    return 1 if alone else dist.get_world_size()


def join(device: torch.device) -> torch.device:
    """Meet the other processes, if there are any. Returns this one's device."""
    global alone
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            if device.index >= torch.cuda.device_count():
                raise UserError("more processes than GPUs; lower torchrun's --nproc-per-node")
            torch.cuda.set_device(device)
        # The others wait while the leader prepares the data, which can be long.
        backend = "nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(backend, timeout=timedelta(hours=2))
        alone = False
        if rank():
            logging.disable(logging.INFO)
    return device


def leave() -> None:
    """Training is over. Only the leader goes on, to write and to score."""
    global alone
    if not alone:
        follower, alone = rank() > 0, True
        dist.barrier()
        dist.destroy_process_group()
        if follower:
            sys.exit(0)


def by_leader(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a function that the leader runs for all: each gets its result, or its error."""

    @wraps(function)
    def shared(*args: Arguments.args, **options: Arguments.kwargs) -> Result:
        global alone
        if alone:
            return function(*args, **options)
        outcome: list[Any] = [None, None]
        if not rank():
            alone = True
            try:
                outcome[0] = function(*args, **options)
            except (UserError, OSError) as error:
                outcome[1] = error
            finally:
                alone = False
        dist.broadcast_object_list(outcome)
        if outcome[1]:
            raise outcome[1]
        return outcome[0]

    return shared


def add_up(values: dict[str, float], device: torch.device) -> dict[str, float]:
    """Each value's sum over the processes."""
    if alone:
        return values
    sums = torch.tensor(list(values.values()), dtype=torch.float64, device=device)
    dist.all_reduce(sums)
    return dict(zip(values, sums.tolist(), strict=True))


def my_share(indices: list[int]) -> tuple[list[int], float]:
    """This process's examples of a batch, and their weight in it. One with none adds 0 of one."""
    mine = indices[rank() :: size()]
    return mine or indices[:1], len(mine) / len(indices)


class AllWeights(nn.Module):
    """DistributedDataParallel waits for every weight's gradient, so give each at least a zero."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Any) -> dict[str, Tensor]:
        terms = self.model(batch)
        nothing = 0 * sum(parameter.flatten()[0] for parameter in self.parameters())
        return {**terms, "loss": terms["loss"] + nothing}


def replicate(model: nn.Module) -> nn.Module:
    """The model, such that a backward pass averages the gradients of all the processes."""
    return model if alone else nn.parallel.DistributedDataParallel(AllWeights(model))
