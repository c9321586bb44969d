"""Gradient descent: the optimiser, its learning rate, and one update.

A model is called on a batch and returns named scalars, each a mean over the batch's examples.
The one called "loss" is minimised.
"""

import math
from typing import Any

import torch
from torch import nn

from d2t import distributed
from d2t.config import TrainConfig
from d2t.distributed import add_up
from d2t.files import UserError
from d2t.hardware import autocast, device_of

WARM_UP = 0.03  # share of the run in which AdamW's rate climbs to its peak


def make_optimizer(model: nn.Module, config: TrainConfig) -> torch.optim.Optimizer:
    # Biases and layer-norm gains are too few to overfit, so only matrices decay.
    groups: list[dict[str, Any]] = [
        {"params": [p for p in model.parameters() if p.ndim > 1]},
        {"params": [p for p in model.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    rate, decay = config.learning_rate, config.weight_decay
    if config.optimizer == "adagrad":
        return torch.optim.Adagrad(groups, rate, weight_decay=decay, initial_accumulator_value=0.1)
    return torch.optim.AdamW(groups, rate, betas=(0.9, 0.98), weight_decay=decay, fused=True)


def learning_rate(config: TrainConfig, progress: float, epoch: int) -> float:
    """The rate at a point of the run. `epoch` counts from 1."""
    if config.optimizer == "adagrad":
        return config.learning_rate * 0.97 ** max(0, epoch - 3)
    rising = 0.1 + progress / WARM_UP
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
