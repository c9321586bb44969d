"""Kills at random moments, and several processes at once."""

import json
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest
import torch
from conftest import CONFIGS, ROOT, build, toy_games
from in_process import script

from d2t import devices, training
from d2t.batching import collate
from d2t.files import UserError
from d2t.runs import Run, cached
from d2t.training import update

FLAGS = "--width 10 --epochs 2 --batch-size 4 --min-length 1 --max-length 3 --device cpu".split()


def train_table(*args):
    """The script itself, saving at every step, so that kills often land in a write."""
    import train_table as script_itself

    training.SAVE_EVERY, sys.argv = -1, ["train_table.py", *FLAGS, *map(str, args)]
    script_itself.main()


@pytest.mark.skipif(sys.platform != "linux", reason="forks, to spare torch's import each time")
def test_twenty_kills_at_random_moments_change_nothing(tmp_path):
    (tmp_path / "games.json").write_text(json.dumps(toy_games(10)))
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "torch._dynamo", "d2t.table_task", "d2t.training"])

    def attempt(name, seconds=None):
        flags = "--data", tmp_path / "games.json", "--preset", "tiny", "--out", tmp_path / name
        child = context.Process(target=train_table, args=(*flags, "--resume"))
        child.start()
        child.join(seconds)
        child.kill()
        child.join()
        return child.exitcode

    assert attempt("warm-up") == 0
    began = time.monotonic()
    assert attempt("whole") == 0
    duration, rng, kills = time.monotonic() - began, random.Random(0), 0
    for n in range(200):
        # A run is killed again and again, so that some kills land in a resume.
        while status := attempt(f"run-{n}", rng.uniform(0, duration) if kills < 20 else None):
            assert status == -signal.SIGKILL
            kills += 1
        for file, pick in (("last.pt", lambda saved: saved["model"]), ("best.pt", dict)):
            ours, theirs = (pick(Run(tmp_path / run).load(file)) for run in (f"run-{n}", "whole"))
            torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
        assert not list((tmp_path / f"run-{n}").glob(".*"))
        if kills == 20:
            break
    assert kills == 20


def test_a_run_killed_before_its_config_was_written_resumes(tmp_path):
    (tmp_path / f".lock.{'0' * 32}.part").touch()
    (tmp_path / f".config.json.{'a' * 32}.part").touch()
    assert not Run.choose(tmp_path, "table", resume=True).resuming and not list(tmp_path.iterdir())
    (tmp_path / "vocab.json").write_text("{}")  # but someone else's file is left alone
    with pytest.raises(UserError, match="already in use"):
        Run.choose(tmp_path, "table", resume=True)


def test_two_commands_can_build_one_cache_entry_at_once(tmp_path, monkeypatch):
    monkeypatch.setenv("D2T_CACHE", str(tmp_path))
    # The second starts and finishes while the first is still building.
    assert cached("entry", lambda: [cached("entry", lambda: [1])[0]]) == [1]
    assert cached("entry", list) == [1] and [path.name for path in tmp_path.iterdir()] == ["entry"]


def gradients(indices):
    """Of one update on these games. Nothing is random: no dropout, and no countdown to jitter."""
    config = replace(CONFIGS["small"], countdown=False, clip=1e9)
    model, examples = build(config)
    mine, share = devices.my_share(indices)
    batch, optimizer = (
        collate([examples["train"][i] for i in mine]),
        torch.optim.SGD(model.parameters(), 0),
    )
    terms = update(devices.replicate(model), batch, optimizer, config, share)
    return terms, [parameter.grad for parameter in model.parameters()]


BATCHES = [[0, 1, 2, 3], [4, 5, 6], [7]]  # even shares, uneven ones, and a process with nothing


def torchrun(*args, cwd, status=0):
    if sys.platform == "win32":
        pytest.skip("the torchrun tests cannot run on Windows")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    environment |= {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    command = [*launcher, *loopback, *map(str, args)]
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == status, done.stderr
    return done


def test_two_processes_have_the_gradients_of_one_on_the_joined_batch(tmp_path):
    torchrun(__file__, cwd=tmp_path)
    for rank in (0, 1):
        theirs = torch.load(tmp_path / f"{rank}.pt")
        torch.testing.assert_close(theirs, list(map(gradients, BATCHES)), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "command",
    [
        "train_table.py --dropout 0 --ranked-games 0 --max-length 9",
        "train_report.py --model trans --max-length 9",
    ],
)
def test_both_scripts_train_under_torchrun_as_they_do_alone(tmp_path, command):
    name, *flags = f"{command} --max-steps 4 --device cpu --precision fp32 --out".split()
    assert torchrun(ROOT / name, *flags, "two", cwd=tmp_path).stdout.count("Saved in") == 1
    script(name, *flags, "one", cwd=tmp_path)
    one, two = (json.loads((tmp_path / run / "log.jsonl").read_text()) for run in ("one", "two"))
    assert two | {"seconds": 0} == pytest.approx(one | {"seconds": 0}, rel=1e-3)


if __name__ == "__main__":  # one of torchrun's two processes
    devices.join(torch.device("cpu"))
    torch.save(list(map(gradients, BATCHES)), f"{devices.rank()}.pt")
    devices.leave()
