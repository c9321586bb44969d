"""The table model at the paper's size, against the authors' code.

    python -m benchmarks.table_speed [--precision bf16] [--device cuda]

Times are CPU seconds on one core, in units of one 2048 x 2048 x 2048 fp32 `linear` timed in the
same run, so that they carry between machines. The weights are untrained, which does not change the
work. On CUDA, the clock on the wall is used instead.

Part of the authors' cost is waste, and not the model's. They encode and rank padding rows, without
which they would train in 9.5 seconds a game and not 14.3. Their search keeps gradients, without
which it would need 0.62 GiB and not 2.8.
"""

import argparse
import multiprocessing
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F

from d2t.batching import collate, shuffled_batches
from d2t.config import TABLE_PAPER
from d2t.devices import choose_device
from d2t.table_data import prepare
from d2t.table_model import build_model
from d2t.table_splits import open_splits
from d2t.table_writing import write
from d2t.training import make_optimizer, update

# The authors' code (ac100a7), in fp32: matmuls a game, and peak memory in GiB.
AUTHORS = {"training": (88.0, 4.4), "beam 5, 32 games": (22.6, 2.8), "beam 5, 1 game": (31, 0.96)}


def seconds(work: Callable[[], object]) -> float:
    clock = time.perf_counter if torch.cuda.is_initialized() else time.process_time
    start = clock()
    work()
    return clock() - start


def matmul_seconds() -> float:
    a = torch.randn(2048, 2048)
    return statistics.median(seconds(lambda: F.linear(a, a)) for _ in range(7))


def peak_gib() -> float:
    """This process's peak resident memory. Only Linux tells."""
    status = Path("/proc/self/status")
    if not status.exists():
        return float("nan")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**20


def measure(job: str, args: argparse.Namespace) -> str:
    torch.set_num_threads(1)
    device = choose_device(args.device)
    config = replace(TABLE_PAPER, precision=args.precision, min_length=340, max_length=340)
    splits = open_splits(args.data)
    vocab, examples = prepare(splits, config)
    model, unit = build_model(vocab).to(device), matmul_seconds()

    if job == "training":
        train, optimizer = examples["train"], make_optimizer(model, config)
        lengths = [len(example.actions) for example in train]
        # Batches from evenly spaced ranks of length, so that they stand for a whole epoch.
        epoch = shuffled_batches(lengths, config.batch_size, "0")
        epoch.sort(key=lambda batch: max(lengths[i] for i in batch))
        sample = [
            epoch[(2 * k + 1) * len(epoch) // (2 * args.batches)] for k in range(args.batches)
        ]

        def step(batch: list[int]) -> None:
            update(model, collate([train[i] for i in batch], device), optimizer, config)

        step(epoch[0])  # warm up
        spent = seconds(lambda: [step(batch) for batch in sample]) / sum(map(len, sample))
        step(epoch[-1])  # the longest batch sets the peak memory
    else:
        games = splits["valid"][: int(job.split()[2])]
        write(model, games[:1], args.precision)  # warm up
        spent = seconds(lambda: write(model, games, args.precision)) / len(games)

    unit = (unit + matmul_seconds()) / 2
    their_matmuls, their_gib = AUTHORS[job]
    return (
        f"| {job} | {spent:.3f} | {unit:.3f} | {spent / unit:.2f} | "
        f"{their_matmuls * unit / spent:.1f}x | {peak_gib():.2f} of {their_gib} |"
    )


def fill_cache(data: str) -> None:
    prepare(open_splits(data), TABLE_PAPER)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="rotowire")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--batches", type=int, default=6)
    parser.add_argument("--only", choices=AUTHORS)
    args = parser.parse_args()

    print("| job | s a game | s a matmul | matmuls a game | against the authors | peak GiB |")
    print("| --- | --- | --- | --- | --- | --- |")
    # A new process for each job, so that each has its own peak memory.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        pool.apply(fill_cache, (args.data,))
        for job in [args.only] if args.only else AUTHORS:
            print(pool.apply(measure, (job, args)), flush=True)


if __name__ == "__main__":
    main()
