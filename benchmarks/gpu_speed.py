"""One training update and one batch of writing, on a GPU and on one core of the CPU beside it.

python -m benchmarks.gpu_speed
"""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from statistics import median

import torch

from d2t import cli
from d2t.batching import collate
from d2t.config import TABLE_PRESETS
from d2t.devices import choose_device
from d2t.kernels import cuda_graphs
from d2t.table_data import prepare
from d2t.table_model import build_model
from d2t.table_splits import open_splits
from d2t.table_writing import write
from d2t.training import make_optimizer, update

TOKENS = 340  # about the length of a RotoWire summary


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median time, after one call to warm up."""
    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return median(times[1:])


@cli.command
def main() -> None:
    cli.Parser(description=__doc__).parse_args()
    choose_device("cuda")
    splits = open_splits("rotowire")
    torch.set_num_threads(1)
    print(f"| ms, on an {torch.cuda.get_device_name()} | one core | GPU | GPU, replayed |")
    print("| --- | --- | --- | --- |")
    for preset in ("small", "paper"):
        config = replace(TABLE_PRESETS[preset], min_length=TOKENS, max_length=TOKENS)
        vocab, examples = prepare(splits, config)
        some = sorted(examples["train"], key=lambda example: abs(len(example.actions) - TOKENS))
        model, updates, writing = build_model(vocab), [], []
        ways = [("cpu", False), ("cuda", False), ("cuda", True)]
        for device, replayed in ways if config.is_the_papers() else ways[:2]:
            batch = collate(some[: config.batch_size], device)
            optimizer = make_optimizer(model.to(device).train(), config)
            games, repeats = (4, 1) if device == "cpu" else (256, 5)
            with cuda_graphs(model.decoder) if replayed else nullcontext():
                updates.append(seconds(partial(update, model, batch, optimizer, config), repeats))
            if not replayed:
                writing.append(seconds(partial(write, model, splits["valid"][:games]), 1) / games)
        for name, times in (("an update", updates), ("a game's raw text", writing)):
            print(f"| `{preset}`, {name} |", *(f"{1000 * t:.0f} |" for t in times), flush=True)


if __name__ == "__main__":
    main()
