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


def weights(model: nn.Module) -> torch.Tensor:
    return nn.utils.parameters_to_vector(model.parameters()).detach()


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


def worker(seed: int, models: list[nn.Module], ready: Any, results: Any) -> None:
    model = models[seed]
    step(model, *next(batches(seed)), rate=0)  # The first step loads the kernels.
    ready.wait()
    start = clock()
    for x, y in batches(seed):
        step(model, x, y)  # The parent sees these weights, with no share_memory().
    results.put((start, clock()))
    models.clear()  # This gives the shared weights back to the parent.


if __name__ == "__main__":
    posted, models = [make(0), make(1)], [make(0), make(1)]
    begun, spawn = clock(), torch.multiprocessing.get_context("spawn")
    ready, results = spawn.Barrier(2), spawn.SimpleQueue()
    torch.multiprocessing.spawn(worker, (posted, ready, results), 2)
    starts, ends = zip(results.get(), results.get())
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
    for seed in 0, 1:
        ours, theirs, old = map(weights, (models[seed], posted[seed], make(seed)))
        assert ours.dist(theirs) < 0.25 * theirs.dist(old)
    posted.clear()  # PyTorch warns of shared weights that outlive the program.
