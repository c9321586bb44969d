"""The training loop, for any model.

All the terms that the model returns (see `update`) are logged. "text" on validation data picks
the best weights; "loss" does, for a model that writes none.

Every random choice of an update is drawn from (seed, step). So a run resumed from any
checkpoint repeats exactly what the uninterrupted run did, with no generator state to save.
"""

import json
import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import chain, count, islice
from typing import Any

import torch
from torch import nn
from tqdm import tqdm

from d2t import devices
from d2t.batching import Example, chunks, collate, shuffled_batches
from d2t.config import TrainConfig
from d2t.devices import add_up, autocast, device_of, my_share
from d2t.files import UserError
from d2t.runs import Run

log = logging.getLogger(__name__)

SAVE_EVERY = 60.0  # seconds: the most that a kill can cost
GRACE = 0.05  # share of a time budget that may pass before the clock starts to hurry the run
TICK = 0.05  # seconds between readings of the clock


@dataclass
class Position:
    """How far a run has come. It is saved with the weights."""

    step: int = 0
    seconds: float = 0.0
    finished: bool = False
    extended_at: float = 0.0  # the progress at which a finished run went on, and warmed up again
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

    def epochs_since_best(self) -> int:
        losses = [entry.get("valid_text", entry["valid_loss"]) for entry in self.history]
        return len(losses) - 1 - losses.index(min(losses)) if losses else 0

    def stalled(self, config: TrainConfig) -> bool:
        return 0 < config.patience <= self.epochs_since_best()

    def why_finished(self, config: TrainConfig, steps_per_epoch: int) -> str:
        if self.step >= config.total_steps(steps_per_epoch):
            reason, remedy = "the last update is done", "more --epochs or --max-steps"
        elif self.stalled(config):
            reason, remedy = (
                f"stopped early: no new best in {config.patience} epochs",
                "--patience 0",
            )
        else:
            reason, remedy = "the clock ended the run", f"more --minutes than {config.minutes}"
        return f"{reason}, at step {self.step}; to go on, give --resume and {remedy}"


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


@torch.no_grad()
def validate(
    model: nn.Module, examples: Sequence[Example], lengths: Sequence[int], config: TrainConfig
) -> dict[str, float]:
    """The mean of each loss term over `examples`, without dropout."""
    model.eval()
    device, means = device_of(model), dict[str, float]()
    for indices in chunks(sorted(range(len(examples)), key=lengths.__getitem__), config.batch_size):
        mine, share = my_share(indices)
        with autocast(device, config.precision):
            terms = model(collate([examples[i] for i in mine], device))
        for name, term in terms.items():
            means[name] = means.get(name, 0.0) + term.item() * share * len(indices) / len(examples)
    means = add_up(means, device)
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


@contextmanager
def working_time(seconds: float) -> Iterator[Callable[[], float]]:
    """A clock that goes on from `seconds`, and stands still during Ctrl-Z and sleep.

    No system clock does so everywhere. But a thread that wakes many times a second is suspended
    with the rest of the process, so a long gap between two of its readings was not work.
    """
    closed = threading.Event()

    def keep_time() -> None:
        nonlocal seconds
        before = time.monotonic()
        while not closed.wait(TICK):
            now = time.monotonic()
            seconds += min(now - before, 10 * TICK)
            before = now

    threading.Thread(target=keep_time, daemon=True).start()
    try:
        yield lambda: seconds
    finally:
        closed.set()


def train(
    model: nn.Module,
    examples: Mapping[str, Sequence[Example]],
    lengths: dict[str, list[int]],
    config: TrainConfig,
    run: Run,
) -> None:
    """Train on examples["train"], from the run's last checkpoint if it has one.

    `lengths` gives each example's text length. The model ends holding its best weights.
    """
    device, optimizer, at = device_of(model), make_optimizer(model, config), Position()
    per_epoch = math.ceil(len(examples["train"]) / config.batch_size)
    if run.has_checkpoint():
        last = run.load("last.pt")
        restore(model, optimizer, last)
        at = Position(**last["position"])
    done = at.progress(config, per_epoch)
    if at.finished and done < 1 and not at.stalled(config):  # Its limits have been raised.
        at.finished, at.extended_at = False, done
    size = sum(parameter.numel() for parameter in model.parameters())
    log.info("training %s weights on %s, in %s", f"{size:,}", device, run.folder)

    def save() -> None:
        run.write_lines("log.jsonl", map(json.dumps, at.history))
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
        run.save("last.pt", state | {"position": asdict(at)})

    def end_epoch(epoch: int) -> None:
        valid = validate(model, examples["valid"], lengths["valid"], config)
        steps = at.step - (at.history[-1]["step"] if at.history else 0)
        entry = {"epoch": epoch, "step": at.step, "seconds": round(at.seconds, 1)}
        entry |= {f"train_{name}": total / steps for name, total in at.sums.items()}
        at.history.append(entry | {f"valid_{name}": mean for name, mean in valid.items()})
        at.sums = {}
        if at.epochs_since_best() == 0:
            run.save("best.pt", model.state_dict())
        terms = "  ".join(f"{name} {mean:.2f}" for name, mean in valid.items())
        bar.clear()
        log.info("epoch %d  validation: %s", epoch, terms)

    layout = "{percentage:3.0f}%|{bar}| {elapsed} so far, ETA {remaining}{postfix}"
    bar = tqdm(
        total=1.0,
        initial=done,
        bar_format=layout,
        smoothing=0,
        mininterval=1,
        leave=False,
        disable=devices.rank() > 0,
    )
    replica = devices.replicate(model)
    if at.step == 0:
        save()  # From here on, a folder with best.pt has a last.pt too, unless it was deleted.
    with bar, deferred_interrupt() as interrupted, working_time(at.seconds) as clock:
        saved = at.seconds
        batches: list[list[int]] = []
        while not at.finished:
            epoch, index = at.step // per_epoch + 1, at.step % per_epoch
            if index == 0 or not batches:
                seed = f"{config.seed} {epoch}"
                batches = shuffled_batches(lengths["train"], config.batch_size, seed)
                last_chance = 0 < at.epochs_since_best() == config.patience - 1
            torch.manual_seed(config.seed * 1_000_003 + at.step + 123_456_791 * devices.rank())
            # A high rate can hide progress that its decay would show. So before a run is given up,
            # the rate falls to zero within one epoch. If that sets a new best, the run goes on.
            decay = 1 - index / per_epoch if last_chance else 1
            for group in optimizer.param_groups:
                group["lr"] = decay * learning_rate(config, done, epoch, at.extended_at)
            mine, share = my_share(batches[index])
            batch = collate([examples["train"][i] for i in mine], device)
            terms = update(replica.train(), batch, optimizer, config, share)
            # Processes must agree on the time and on when to stop, or one would wait for ever.
            seconds = clock() / devices.size()
            now = add_up({"seconds": seconds, "stop": interrupted.is_set()}, device)

            at.sums = {name: at.sums.get(name, 0.0) + value for name, value in terms.items()}
            at.step, at.seconds = at.step + 1, now["seconds"]
            done = at.progress(config, per_epoch)
            at.finished = done == 1
            bar.set_postfix_str(f"epoch {epoch}, loss {terms['loss']:.1f}", refresh=False)
            bar.update(min(done - bar.n, 1 - bar.n))

            epoch_over = at.finished or index + 1 == per_epoch
            if epoch_over:
                end_epoch(epoch)
                at.finished |= at.stalled(config)
            if epoch_over or now["stop"] or at.seconds - saved > SAVE_EVERY:
                save()
                saved = at.seconds
            if now["stop"]:
                bar.clear()
                log.info(
                    "saved at step %d; to continue, give --resume and this --out: %s",
                    at.step,
                    run.folder,
                )
                raise KeyboardInterrupt
    log.info(at.why_finished(config, per_epoch))
    model.load_state_dict(run.load("best.pt"))
    model.eval()


# ---- Gradient descent: the optimiser, its learning rate, and one update.
#
# A model is called on a batch and returns named scalars, each a mean over the batch's examples.
# The one called "loss" is minimised.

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
    if config.optimizer == "adam":
        return config.learning_rate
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
    (terms["loss"] * (share * devices.size())).backward()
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
