"""Choosing a device, and running out of memory. The cards here are mocks."""

import subprocess

import pytest
import torch

from d2t import cli, devices
from d2t.devices import choose_device, write_all
from d2t.files import UserError

BUILT_FOR = "sm_75 sm_80 sm_86 sm_90a sm_100"


@pytest.fixture
def notes(monkeypatch):
    said = []
    monkeypatch.setattr(devices, "warn_once", said.append)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return said


@pytest.mark.parametrize(
    ("card", "built_for", "device"),
    [
        ((6, 1), BUILT_FOR, "cpu"),
        ((7, 0), BUILT_FOR, "cpu"),
        ((8, 9), BUILT_FOR, "cuda"),
        ((9, 0), BUILT_FOR, "cuda"),
        ((12, 0), BUILT_FOR, "cpu"),
        ((12, 0), BUILT_FOR + " compute_100", "cuda"),
        ((9, 4), "gfx90a gfx942", "cuda"),
    ],
)
def test_auto_takes_only_a_card_that_torch_can_run(monkeypatch, notes, card, built_for, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: card)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Some Card")
    monkeypatch.setattr(torch.cuda, "get_arch_list", built_for.split)
    assert choose_device().type == device and len(notes) == (device == "cpu")
    if device == "cpu":
        with pytest.raises(UserError, match="not built for the Some Card; pip install"):
            choose_device("cuda")


@pytest.mark.parametrize(("cuda", "reason"), [(None, "without CUDA"), ("13.0", "NVIDIA driver")])
def test_an_unused_card_gets_a_line_and_no_card_gets_none(monkeypatch, notes, cuda, reason):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setenv("PATH", "")
    assert choose_device().type == "cpu" and not notes
    monkeypatch.setattr(subprocess, "check_output", lambda *_, **__: b"GPU 0: Some Card")
    assert choose_device("cpu").type == "cpu" and not notes
    assert choose_device().type == "cpu" and reason in notes[0] and "--index-url" in notes[0]


def shout(inputs, room=99, error=torch.OutOfMemoryError):
    """What `write_all` returns, and the batches that fitted."""
    batches = []

    def write(_, some):
        if len(some) > room:
            raise error
        batches.append(some)
        return [text.upper() for text in some]

    return write_all(torch.nn.Linear(1, 1), inputs, list(map(len, inputs)), write, "fp32"), batches


def test_one_huge_input_gets_a_batch_to_itself():
    assert shout(["bb", "x" * 99, "a"]) == (["BB", "X" * 99, "A"], [["a", "bb"], ["x" * 99]])


def test_a_batch_is_halved_until_it_fits():
    texts, batches = shout(list("abcdefgh"), room=3)
    assert texts == list("ABCDEFGH") and list(map(len, batches)) == [2] * 4
    with pytest.raises(UserError, match="input 2 does not fit"):
        shout(["bb", "a"], room=0)
    with pytest.raises(RuntimeError, match="a bug"):
        shout(["a"], room=0, error=RuntimeError("a bug"))


def test_a_failed_allocation_is_one_line_and_status_2(capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.run(lambda: torch.empty(2**60, dtype=torch.uint8))
    assert capsys.readouterr().err.startswith("error: out of memory")
