"""Q3: two small CNNs train on batches that the CPU makes as they are needed.

The posted way hands each model to a process. Here one process makes the batches on two
threads, and takes both steps in one CUDA graph. With no GPU: streamlab check q3.py --small
"""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import streamlab
import torch
import torch.nn.functional as F
from torch import nn

SIDE, STEPS = (16, 3) if "--small" in sys.argv else (224, 500)


def make(seed: int) -> nn.Module:
    torch.manual_seed(seed)
    return nn.Sequential(
        *(nn.Conv2d(3, 6, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 1, 3, padding=1), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear((SIDE // 8) ** 2, 10)),
    ).cuda()


def batches(seed: int) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    own = torch.Generator().manual_seed(seed)
    for _ in range(STEPS):
        images = torch.rand(2, 3, SIDE, SIDE, generator=own)
        yield images, torch.randint(10, (2,), generator=own)


def clock() -> float:
    torch.cuda.synchronize()  # Or it would time only the launches.
    return time.monotonic()


def step(
    model: nn.Module, x: torch.Tensor, y: torch.Tensor, rate: float = 1e-3
) -> None:
    weights = list(model.parameters())
    gradients = torch.autograd.grad(F.cross_entropy(model(x.cuda()), y.cuda()), weights)
    with torch.no_grad():
        torch._foreach_sub_(weights, gradients, alpha=rate)


def worker(model: nn.Module, seed: int, ready: Any) -> tuple[float, float]:
    step(model, *next(batches(seed)), rate=0)  # The first step loads the kernels.
    ready.wait()
    start = clock()
    for x, y in batches(seed):
        step(model, x, y)  # The parent sees these weights, with no share_memory().
    return start, clock()


if __name__ == "__main__":
    first, posted, models = ([make(0), make(1)] for _ in range(3))
    begun, spawn = clock(), torch.multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, spawn.Pool(2) as pool:
        ready = manager.Barrier(2, timeout=120)
        jobs = [(model, seed, ready) for seed, model in enumerate(posted)]
        starts, ends = zip(*pool.starmap(worker, jobs, chunksize=1))
        pool.close()
        pool.join()  # The children give the shared weights back as they end.
    times = {"posted, processes": (begun, min(starts), max(ends))}

    begun = clock()

    # [key lines]
    def step_both(*pair: Sequence[torch.Tensor]) -> None:
        for model, (x, y) in zip(models, pair):
            step(model, x, y)

    example = [tuple(x.cuda() for x in next(batches(seed))) for seed in (0, 1)]
    fast = streamlab.parallelize(step_both, *example)
    start = clock()
    # Each loader makes and uploads its batches on a thread of its own.
    for pair in zip(streamlab.prefetch(batches(0)), streamlab.prefetch(batches(1))):
        fast(*pair)
    # [end]
    times["parallelize"] = begun, start, clock()
    for way, (begun, start, end) in times.items():
        print(f"{way:<18}{end - start:6.2f} s, or {end - begun:.2f} s with start-up")

    # Rounding makes a pool pick another value now and then, so the weights drift a little.
    for three in zip(models, posted, first):
        ours, theirs, old = (
            nn.utils.parameters_to_vector(m.parameters()) for m in three
        )
        assert ours.dist(theirs) < 0.25 * theirs.dist(old)
