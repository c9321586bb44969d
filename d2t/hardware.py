"""Choosing the device and the floating-point precision."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from tqdm import tqdm

from d2t.files import UserError

warn_once = cache(logging.getLogger(__name__).warning)


def choose_device(name: str = "auto") -> torch.device:
    # Sharp attention leaves many weights below 1e-38, which some CPUs multiply very slowly.
    torch.set_flush_denormal(True)
    # cuDNN's attention plans anew for every length it meets, and texts come in all lengths.
    torch.backends.cuda.enable_cudnn_sdp(False)
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("--device cuda: this PyTorch sees no GPU; use --device cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def has_bf16(device: torch.device) -> bool:
    """Whether bfloat16 is done in hardware. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """A context in which matrix products run in bf16, if asked. Weights stay in float32."""
    enabled = precision != "fp32" and has_bf16(device)
    if precision == "bf16" and not enabled:
        warn_once(f"this {device.type} has no bf16 in hardware; using fp32")
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


def device_of(model: torch.nn.Module) -> torch.device:
    return next(model.parameters()).device


def write_all(
    model: Any,
    inputs: list[Any],
    sizes: list[int],
    write: Callable[[Any, list[Any]], list[str]],
    precision: str,
) -> list[str]:
    """Call write(model, some inputs) a batch at a time, with a progress bar.

    Batch-mates are within twice each other's size, or one huge input would pad out all the rest.
    bf16 is faster where the hardware has it, but rounds coarsely enough to tip close choices,
    and how it rounds depends on the batch.
    """
    device, texts = device_of(model.eval()), dict[int, str]()
    order = sorted(range(len(inputs)), key=sizes.__getitem__)
    with tqdm(total=len(inputs), desc="writing", unit="text", leave=False, delay=2) as bar:
        while following := order[len(texts) : len(texts) + (256 if device.type == "cuda" else 32)]:
            some = [i for i in following if sizes[i] <= 2 * sizes[following[0]]]
            with autocast(device, precision):
                texts.update(zip(some, write(model, [inputs[i] for i in some]), strict=True))
            bar.update(len(some))
    return [texts[i] for i in range(len(inputs))]
