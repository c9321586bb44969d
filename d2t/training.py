"""The training loop, for any model.

A model is called on a batch and returns named scalars, each a mean over the batch's examples.
"loss" is minimised, "text" (on validation data) picks the best weights, and all are logged.

Every random choice of an update is drawn from (seed, step). So a run resumed from any
checkpoint repeats exactly what the uninterrupted run did, with no generator state to save.
"""

import json
import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import chain, count, islice
from typing import Any

import torch
from torch import nn
from tqdm import tqdm

from d2t.batching import Example, chunks, collate, shuffled_batches
from d2t.config import TrainConfig
from d2t.files import UserError, write_atomic
from d2t.hardware import autocast, device_of
from d2t.runs import Run

log = logging.getLogger(__name__)

SAVE_EVERY = 60.0  # seconds: the most that a kill can cost
WARM_UP = 0.03  # share of the run in which AdamW's rate climbs to its peak
GRACE = 0.05  # share of a time budget that may pass before the clock starts to hurry the run


@dataclass
class Position:
    """How far a run has come. It is saved with the weights."""

    step: int = 0
    seconds: float = 0.0
    finished: bool = False
    history: list[dict[str, float]] = field(default_factory=list)  # one entry an epoch
    sums: dict[str, float] = field(default_factory=dict)  # of this epoch's loss terms so far

    def progress(self, config: TrainConfig, steps_per_epoch: int) -> float:
        """The share of the run that is done, by the steps or by the clock if that is ahead.

        The schedule follows this number, so a run that meets its time budget early still ends
        on a low learning rate. A machine that keeps ahead of the clock never notices it.
        """
        by_clock = self.seconds / (60 * config.minutes) if config.minutes else 0.0
        by_steps = self.step / config.total_steps(steps_per_epoch)
        return min(1.0, max(by_steps, (by_clock - GRACE) / (1 - GRACE)))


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
    model: nn.Module, batch: Any, optimizer: torch.optim.Optimizer, config: TrainConfig
) -> dict[str, float]:
    """One step of gradient descent. Returns the loss terms."""
    with autocast(device_of(model), config.precision):
        terms = model(batch)
    optimizer.zero_grad()
    terms["loss"].backward()
    norm = nn.utils.clip_grad_norm_(model.parameters(), config.clip)
    values = {name: term.item() for name, term in terms.items()}
    require_finite(values | {"gradient": norm.item()})  # before it can reach the weights
    optimizer.step()
    return values


def fit(
    model: nn.Module, batch_of: Callable[[list[int]], Any], lengths: list[int], config: TrainConfig
) -> None:
    """Train a small helper for config.max_steps updates, with no run folder and no validation."""
    assert config.max_steps is not None
    optimizer, steps = make_optimizer(model.train(), config), config.max_steps
    epochs = (shuffled_batches(lengths, config.batch_size, str(epoch)) for epoch in count())
    batches = islice(chain.from_iterable(epochs), steps)
    for step, indices in enumerate(tqdm(batches, total=steps, leave=False, mininterval=1, delay=2)):
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(config, step / steps, 1)
        update(model, batch_of(indices), optimizer, config)
    model.eval()


def require_finite(values: dict[str, float]) -> None:
    if broken := [f"{name} is {v}" for name, v in values.items() if not math.isfinite(v)]:
        raise UserError(
            f"training diverged ({', '.join(broken)}); the last checkpoint is intact. "
            "Start again with a lower --learning-rate or with --precision fp32"
        )


@torch.no_grad()
def validate(
    model: nn.Module, examples: Sequence[Example], lengths: Sequence[int], config: TrainConfig
) -> dict[str, float]:
    """The mean of each loss term over `examples`, without dropout."""
    model.eval()
    device, means = device_of(model), dict[str, float]()
    for indices in chunks(sorted(range(len(examples)), key=lengths.__getitem__), config.batch_size):
        with autocast(device, config.precision):
            terms = model(collate([examples[i] for i in indices], device))
        for name, term in terms.items():
            means[name] = means.get(name, 0.0) + term.item() * len(indices) / len(examples)
    require_finite(means)
    return means


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Make Ctrl-C set a flag, so that it cannot land in the middle of an update."""
    pressed = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # signals never arrive here
        yield pressed
        return
    previous = signal.signal(signal.SIGINT, lambda *_: pressed.set())
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, previous)


def train(
    model: nn.Module,
    examples: dict[str, list[Example]],
    lengths: dict[str, list[int]],
    config: TrainConfig,
    run: Run,
) -> None:
    """Train on examples["train"], from the run's last checkpoint if it has one.

    `lengths` gives each example's text length. The model ends holding its best weights.
    """
    device, optimizer, at = device_of(model), make_optimizer(model, config), Position()
    if run.has("last.pt"):
        last = run.load("last.pt")
        model.load_state_dict(last["model"])
        optimizer.load_state_dict(last["optimizer"])
        at = Position(**last["position"])
    per_epoch = math.ceil(len(examples["train"]) / config.batch_size)
    size = sum(parameter.numel() for parameter in model.parameters())
    log.info("training %s weights on %s, in %s", f"{size:,}", device, run.folder)
    began = time.monotonic() - at.seconds
    saved = time.monotonic()

    def save() -> None:
        write_atomic(run.folder / "log.jsonl", "".join(json.dumps(e) + "\n" for e in at.history))
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
        run.save("last.pt", state | {"position": asdict(at)})

    def end_epoch(epoch: int, steps: int) -> None:
        valid = validate(model, examples["valid"], lengths["valid"], config)
        if all(valid["text"] < entry["valid_text"] for entry in at.history):
            run.save("best.pt", model.state_dict())
        entry = {"epoch": epoch, "step": at.step, "seconds": round(at.seconds, 1)}
        entry |= {f"train_{name}": total / steps for name, total in at.sums.items()}
        at.history.append(entry | {f"valid_{name}": mean for name, mean in valid.items()})
        at.sums = {}
        terms = "  ".join(f"{name} {mean:.2f}" for name, mean in valid.items())
        bar.clear()
        log.info("epoch %d  validation: %s", epoch, terms)

    layout = "{percentage:3.0f}%|{bar}| {elapsed} so far, ETA {remaining}{postfix}"
    done = at.progress(config, per_epoch)
    bar = tqdm(total=1.0, initial=done, bar_format=layout, smoothing=0, mininterval=1, leave=False)
    with bar, deferred_interrupt() as interrupted:
        batches: list[list[int]] = []
        while not at.finished:
            epoch, index = at.step // per_epoch + 1, at.step % per_epoch
            if index == 0 or not batches:
                seed = f"{config.seed} {epoch}"
                batches = shuffled_batches(lengths["train"], config.batch_size, seed)
            torch.manual_seed(config.seed * 1_000_003 + at.step)
            for group in optimizer.param_groups:
                group["lr"] = learning_rate(config, done, epoch)
            batch = collate([examples["train"][i] for i in batches[index]], device)
            terms = update(model.train(), batch, optimizer, config)

            at.sums = {name: at.sums.get(name, 0.0) + value for name, value in terms.items()}
            at.step, at.seconds = at.step + 1, time.monotonic() - began
            done = at.progress(config, per_epoch)
            at.finished = done == 1
            bar.set_postfix_str(f"epoch {epoch}, loss {terms['loss']:.1f}", refresh=False)
            bar.update(min(done - bar.n, 1 - bar.n))

            epoch_over = at.finished or index + 1 == per_epoch
            if epoch_over:
                end_epoch(epoch, index + 1)
            stop = interrupted.is_set()
            if epoch_over or stop or time.monotonic() - saved > SAVE_EVERY:
                save()
                saved = time.monotonic()
            if stop:
                bar.clear()
                log.info("saved at step %d; continue with --out %s --resume", at.step, run.folder)
                raise KeyboardInterrupt
    model.load_state_dict(run.load("best.pt"))
    model.eval()
