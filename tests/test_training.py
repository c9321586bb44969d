"""The training loop: schedules, checkpoints, interruptions and failures."""

import json
import math
import signal
import threading
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from conftest import CONFIGS, build

from d2t import training
from d2t.batching import collate, pack, shuffled_batches, unpack
from d2t.config import TrainConfig
from d2t.files import UserError
from d2t.runs import Run
from d2t.training import Position, learning_rate, make_optimizer, restore, train

CONFIG = replace(CONFIGS["small"], epochs=3, minutes=None, batch_size=5, dropout=0.2)  # 9 steps


def run_training(folder, config=CONFIG, at_step=None):
    """Train in `folder`. `at_step` maps a call's number to something to do just before it."""
    model, examples = build(config)
    calls = []

    def hook(module, _):
        if module.training:
            calls.append(None)
            (at_step or {}).get(len(calls), lambda model: None)(model)

    model.register_forward_pre_hook(hook)
    lengths = {split: [len(e.actions) for e in rows] for split, rows in examples.items()}
    train(model, examples, lengths, config, Run(folder))
    return model


def history(folder):
    lines = map(json.loads, (folder / "log.jsonl").read_text().splitlines())
    return [{k: v for k, v in line.items() if k != "seconds"} for line in lines]


def ctrl_c(_):
    signal.raise_signal(signal.SIGINT)


def kill(_):
    raise SystemExit


@pytest.mark.parametrize("optimizer", ["adamw", "adagrad"])
@pytest.mark.parametrize(("stop", "step"), [(ctrl_c, 2), (ctrl_c, 6), (kill, 1), (kill, 8)])
def test_a_resumed_run_is_the_uninterrupted_run(tmp_path, optimizer, stop, step):
    config = replace(CONFIG, optimizer=optimizer)
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    run_training(whole, config)
    with pytest.raises((KeyboardInterrupt, SystemExit)):
        run_training(parts, config, {step: stop})
    if stop is ctrl_c:
        assert Run(parts).load("last.pt")["position"]["step"] == step
    run_training(parts, config)
    ours, theirs = (Run(folder).load("last.pt")["model"] for folder in (parts, whole))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert history(parts) == history(whole) and len(history(whole)) == 3


def test_a_non_finite_loss_stops_and_spares_the_checkpoint(tmp_path):
    def poison(model):
        model.decoder.switch.bias.data[0] = math.nan

    with pytest.raises(UserError, match=r"diverged \(loss is nan"):
        run_training(tmp_path, at_step={5: poison})
    last = Run(tmp_path).load("last.pt")
    assert last["position"]["step"] == 3
    assert all(weights.isfinite().all() for weights in last["model"].values())


def test_the_best_weights_are_kept_when_later_ones_are_worse(tmp_path):
    def spoil(model):
        model.decoder.switch.bias.data[0] = -50

    model = run_training(tmp_path, at_step={8: spoil})
    losses = [entry["valid_text"] for entry in history(tmp_path)]
    assert losses[0] > losses[1] < losses[2]
    valid = collate(build(CONFIG)[1]["valid"])
    assert model(valid)["text"].item() == pytest.approx(losses[1])


def test_a_time_budget_still_finishes_its_schedule(tmp_path, monkeypatch):
    clock, rates = [0.0], []

    def slow_update(model, batch, optimizer, config, share):
        clock[0] += 6
        rates.append(optimizer.param_groups[0]["lr"])
        return {"loss": 1.0}

    monkeypatch.setattr(training, "working_time", lambda _: nullcontext(lambda: clock[0]))
    monkeypatch.setattr(training, "update", slow_update)
    run_training(tmp_path, replace(CONFIG, epochs=1000, minutes=2, learning_rate=1))
    assert len(rates) == 20  # two minutes, at six seconds a step
    assert max(rates) > 0.9 and rates[-1] < 0.06


def test_a_run_ahead_of_the_clock_follows_its_steps():
    config = TrainConfig(max_steps=100, minutes=1, learning_rate=1)
    assert Position(step=1, seconds=2).progress(config, 7) == 0.01
    rates = [learning_rate(config, progress, 1) for progress in (0, 0.25, 1)]
    assert rates == pytest.approx([0.1, 0.75, 0])


def test_an_epoch_has_every_example_once_and_little_padding():
    lengths = torch.randint(100, 600, (1003,)).tolist()
    batches = shuffled_batches(lengths, 8, "seed")
    assert sorted(i for batch in batches for i in batch) == list(range(1003))
    assert len(batches) == 126 and batches != shuffled_batches(lengths, 8, "another")
    assert sum(len(b) * max(lengths[i] for i in b) for b in batches) < 1.05 * sum(lengths)


def test_packing_loses_nothing():
    examples = build(CONFIG)[1]["train"]
    again = unpack(pack(examples), type(examples[0]))
    torch.testing.assert_close(list(map(vars, again)), list(map(vars, examples)))


def test_time_spent_suspended_is_not_counted(monkeypatch):
    readings, exhausted = [0, 0.25, 3600.25, 3600.5], threading.Event()  # an hour with the lid shut

    def monotonic():
        if readings:
            return readings.pop(0)
        exhausted.set()
        return 3600.5

    monkeypatch.setattr(training, "time", SimpleNamespace(monotonic=monotonic))
    with training.working_time(100) as clock:
        exhausted.wait()
        assert clock() == 101


def scripted(monkeypatch, losses):
    """Make these the validation losses. Returns a list that will hold each update's rate."""
    rates, losses = [], iter(losses)

    def update(model, batch, optimizer, config, share):
        rates.append(optimizer.param_groups[0]["lr"])
        return {"loss": 1.0}

    monkeypatch.setattr(training, "update", update)
    monkeypatch.setattr(training, "validate", lambda *_: {"loss": next(losses)})
    return rates


def test_a_run_stops_early_only_if_a_decayed_rate_does_not_help_either(tmp_path, monkeypatch):
    rates = scripted(monkeypatch, [5, 6, 6, 4, 4, 5, 5, 3, 3])
    config = replace(CONFIG, epochs=9, patience=3, learning_rate=1)
    for _ in range(2):  # Resuming alone does not undo the stop.
        run_training(tmp_path, config)
        assert len(history(tmp_path)) == 7
    decays = [rate / (1 - step / 27) for step, rate in enumerate(rates)]
    assert decays[3:] == pytest.approx(([1] * 6 + [1, 2 / 3, 1 / 3]) * 2)
    run_training(tmp_path, replace(config, patience=0))
    assert len(history(tmp_path)) == 9


def test_a_finished_run_warms_up_again_and_decays_to_its_new_end(tmp_path, monkeypatch):
    rates = scripted(monkeypatch, range(99, 0, -1))
    for steps in (4, 8):
        run_training(tmp_path, replace(CONFIG, epochs=None, max_steps=steps, learning_rate=1))
    assert rates[4:] == pytest.approx([0.1 * 4 / 8, 3 / 8, 2 / 8, 1 / 8])
    logged = [(entry["step"], entry["train_loss"]) for entry in history(tmp_path)]
    assert logged == [(3, 1), (4, 1), (6, 1), (8, 1)]


@pytest.mark.parametrize("optimizer", ["adamw", "adagrad"])
def test_the_optimisers_state_follows_a_parameter_that_has_moved(optimizer):
    def make(order):
        model = torch.nn.ModuleDict({name: torch.nn.Linear(2, 2) for name in order})
        model["c"].weight = model["a"].weight
        model.register_buffer("not_trained", torch.ones(2, 2))
        return model, make_optimizer(model, TrainConfig(optimizer=optimizer))

    (old, old_optimizer), (new, new_optimizer) = make("abcd"), make("dcba")
    for parameter in old.parameters():
        parameter.grad = torch.randn_like(parameter)
    old_optimizer.step()
    restore(
        new, new_optimizer, {"model": old.state_dict(), "optimizer": old_optimizer.state_dict()}
    )
    for name, parameter in old.named_parameters():
        ours = new_optimizer.state[new.get_parameter(name)]
        torch.testing.assert_close(ours, old_optimizer.state[parameter], rtol=0, atol=0)
