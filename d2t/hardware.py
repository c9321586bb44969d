"""Choosing the device and the floating-point precision."""

import logging
from functools import cache

import torch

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
