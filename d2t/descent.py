"""Gradient descent: the optimiser, its learning rate, and one update.

A model is called on a batch and returns named scalars, each a mean over the batch's examples.
The one called "loss" is minimised.
"""

import math
from collections.abc import Collection
from itertools import chain
from typing import Any

import torch
from torch import nn

from d2t import distributed
from d2t.config import TrainConfig
from d2t.distributed import add_up
from d2t.files import UserError
from d2t.hardware import autocast, device_of

WARM_UP = 0.03  # share of the run in which AdamW's rate climbs to its peak


def matrices_and_vectors(parameters: Collection[nn.Parameter]) -> list[list[nn.Parameter]]:
    return [[p for p in parameters if p.ndim > 1], [p for p in parameters if p.ndim <= 1]]


def make_optimizer(model: nn.Module, config: TrainConfig) -> torch.optim.Optimizer:
    # Biases and layer-norm gains are too few to overfit, so only matrices decay.
    matrices, vectors = matrices_and_vectors(list(model.parameters()))
    groups: list[dict[str, Any]] = [{"params": matrices}, {"params": vectors, "weight_decay": 0.0}]
    rate, decay = config.learning_rate, config.weight_decay
    if config.optimizer == "adagrad":
        return torch.optim.Adagrad(groups, rate, weight_decay=decay, initial_accumulator_value=0.1)
    return torch.optim.AdamW(groups, rate, betas=(0.9, 0.98), weight_decay=decay, fused=True)


def restore(model: nn.Module, optimizer: torch.optim.Optimizer, saved: dict[str, Any]) -> None:
    """Load a checkpoint, even if the model now declares its parameters in another order.

    An optimiser saves its state by position. The saved weights have names and are in the order
    of that time, so they tell which position each parameter had. A tied weight counts once.
    """
    model.load_state_dict(saved["model"])
    by_name = dict(model.named_parameters(remove_duplicate=False))
    saved_order = dict.fromkeys(by_name[name] for name in saved["model"] if name in by_name)
    position = {p: i for i, p in enumerate(chain(*matrices_and_vectors(saved_order)))}
    for ours, theirs in zip(
        optimizer.param_groups, saved["optimizer"]["param_groups"], strict=True
    ):
        theirs["params"] = [position[parameter] for parameter in ours["params"]]
    optimizer.load_state_dict(saved["optimizer"])


def learning_rate(config: TrainConfig, progress: float, epoch: int, start: float = 0) -> float:
    """The rate at a point of the run. `epoch` counts from 1, and the warm-up begins at `start`."""
    if config.optimizer == "adagrad":
        return config.learning_rate * 0.97 ** max(0, epoch - 3)
    rising = 0.1 + max(0, progress - start) / WARM_UP
    return config.learning_rate * min(1.0, rising) * (1 - progress)


def update(
    model: nn.Module,
    batch: Any,
    optimizer: torch.optim.Optimizer,
    config: TrainConfig,
    share: float = 1,
) -> dict[str, float]:
    """One step of gradient descent. Returns the loss terms.

    share: of the whole batch, when other processes have the rest.
    """
    with autocast(device_of(model), config.precision):
        terms = model(batch)
    optimizer.zero_grad()
    # Their gradients are averaged. Weighted so, that gives the whole batch's, however it was cut.
    (terms["loss"] * (share * distributed.size())).backward()
    norm = nn.utils.clip_grad_norm_(model.parameters(), config.clip)
    values = add_up({name: share * term.item() for name, term in terms.items()}, norm.device)
    require_finite(values | {"gradient": norm.item()})  # before it can reach the weights
    optimizer.step()
    return values


def require_finite(values: dict[str, float]) -> None:
    if broken := [f"{name} is {v}" for name, v in values.items() if not math.isfinite(v)]:
        raise UserError(
            f"training diverged ({', '.join(broken)}); the last checkpoint is intact. "
            "Start again with a lower --learning-rate or with --precision fp32"
        )
