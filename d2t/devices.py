"""Where the work is done: the device, the precision, and the processes that `torchrun` starts."""

import contextlib
import logging
import os
import re
import subprocess
import sys
import warnings
from collections.abc import Callable
from datetime import timedelta
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from tqdm import tqdm

from d2t.files import UserError

# ---- Choosing the device and the floating-point precision, and writing within the memory there is.

Text = TypeVar("Text")
warn_once = cache(logging.getLogger(__name__).warning)

INSTALL = (
    "pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/cu130 "
    "(cu126 for a GTX 10 series, a V100 or older, or with a driver below 580)"
)


def has_nvidia_card() -> bool:
    """Ask the driver, because a PyTorch that was built without CUDA cannot tell."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):  # These hide it on purpose.
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            return b"GPU" in subprocess.check_output(
                ["nvidia-smi", "-L"], stderr=subprocess.DEVNULL, timeout=10
            )
    return False


def has_kernels() -> bool:
    """Whether this PyTorch was compiled for the card. If not, it fails at the first operation."""
    major, minor = torch.cuda.get_device_capability()
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # Machine code (sm) runs on later cards of its own generation, and PTX (compute) on all later
    # cards. A build for AMD lists neither.
    return not built or any(
        (int(x), int(y)) <= (major, minor) and (kind == "compute" or int(x) == major)
        for kind, x, y in built
    )


def why_no_gpu() -> str | None:
    """Why the GPU cannot be used and how to mend that: "" if there is none, None if it can."""
    with warnings.catch_warnings(action="ignore"):  # PyTorch says the same in a dozen lines.
        if torch.cuda.is_available():
            if has_kernels():
                return None
            return f"this PyTorch was not built for the {torch.cuda.get_device_name()}; {INSTALL}"
    if not has_nvidia_card():
        return ""
    if torch.version.cuda:
        return f"CUDA {torch.version.cuda} cannot start; update the NVIDIA driver, or {INSTALL}"
    return f"this PyTorch was built without CUDA; {INSTALL}"


def choose_device(name: str = "auto") -> torch.device:
    # Sharp attention leaves many weights below 1e-38, which some CPUs multiply very slowly.
    torch.set_flush_denormal(True)
    # cuDNN's attention plans anew for every length it meets, and texts come in all lengths.
    torch.backends.cuda.enable_cudnn_sdp(False)
    reason = "" if name == "cpu" else why_no_gpu()
    if reason is None:
        return torch.device("cuda")
    if name == "cuda":
        raise UserError(f"--device cuda: {reason or 'this PyTorch sees no GPU; use --device cpu'}")
    if reason:
        warn_once(f"not using the GPU: {reason}")
    return torch.device("cpu")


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


def out_of_memory(error: Exception) -> bool:
    # PyTorch gives its CPU allocator's failure no type of its own, so only the text tells.
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "CPUAllocator" in str(error)


def write_all(
    model: Any,
    inputs: list[Any],
    sizes: list[int],
    write: Callable[[Any, list[Any]], list[Text]],
    precision: str,
    batch_size: int = 32,
) -> list[Text]:
    """Call write(model, some inputs) a batch at a time, with a progress bar.

    Batch-mates are within twice each other's size, or one huge input would pad out all the rest.
    When memory runs out, the batch is halved and tried again.
    bf16 is faster where the hardware has it, but rounds coarsely enough to tip close choices,
    and how it rounds depends on the batch.
    """
    device, texts = device_of(model.eval()), dict[int, Text]()
    order = sorted(range(len(inputs)), key=sizes.__getitem__)
    limit = 256 if device.type == "cuda" else batch_size
    with tqdm(total=len(inputs), desc="writing", unit="text", leave=False, delay=2) as bar:
        while following := order[len(texts) : len(texts) + limit]:
            some = [i for i in following if sizes[i] <= 2 * sizes[following[0]]]
            try:
                with autocast(device, precision):
                    texts.update(zip(some, write(model, [inputs[i] for i in some]), strict=True))
                bar.update(len(some))
            except (MemoryError, RuntimeError) as error:
                if not out_of_memory(error):
                    raise
                limit = len(some) // 2
                if not limit:
                    raise UserError(
                        f"input {some[0] + 1} does not fit in memory even alone; shorten it, "
                        "lower --max-length, or use --device cpu"
                    ) from None
    return [texts[i] for i in range(len(inputs))]


# ---- Training in several processes, on one machine or many, as `torchrun` starts them.
#
# Every process runs the same script, and takes its share of each batch. Only the first, the
# leader, touches the run folder and the cache, so the machines need no disk in common. Started
# without torchrun, a process is its own leader, and nothing here does anything.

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
