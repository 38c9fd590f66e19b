"""Q1: several instances of a model serve frames on one GPU.

The posted way gives each a process and a stream. That shares out Python's work, but the
card runs one process at a time. One CUDA graph runs the models side by side.
With no GPU: streamlab check q1.py --small
"""

import sys
import time
from typing import Any

import streamlab
import torch
from torch import nn

INSTANCES, SIDE, REQUESTS = (2, 16, 3) if "--small" in sys.argv else (8, 224, 300)


def make(seed: int) -> tuple[nn.Module, torch.Tensor]:
    """Returns an instance's model on the GPU, and its frame on the host."""
    torch.manual_seed(seed)
    model = nn.Sequential(
        *(nn.Conv2d(3, 6, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 1, 3, padding=1), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear((SIDE // 8) ** 2, 10)),
    )
    return model.cuda().requires_grad_(False), torch.randn(1, 3, SIDE, SIDE)


def worker(seed: int, ready: Any, results: Any) -> None:
    with torch.cuda.stream(torch.cuda.Stream()):  # A parent's stream can't be passed.
        model, frame = make(seed)
        frame = frame.pin_memory()
        model(frame.cuda()).cpu()
        ready.wait()
        start = time.monotonic()
        for _ in range(REQUESTS):
            scores = model(frame.to("cuda", non_blocking=True)).cpu()
    results.put((seed, start, time.monotonic(), scores.tolist()))


def show(way: str, begun: float, start: float, end: float) -> None:
    rate, latency = INSTANCES * REQUESTS / (end - start), (end - start) / REQUESTS
    print(f"{way:<18}{rate:7.0f} frames/s, {1e3 * latency:.2f} ms each,", end=" ")
    print(f"after {start - begun:.1f} s of start-up")


if __name__ == "__main__":
    begun, spawn = time.monotonic(), torch.multiprocessing.get_context("spawn")
    ready, results = spawn.Barrier(INSTANCES), spawn.SimpleQueue()
    torch.multiprocessing.spawn(worker, (ready, results), INSTANCES)
    rows = sorted(results.get() for _ in range(INSTANCES))
    starts, ends, posted = zip(*(row[1:] for row in rows))
    show("posted, processes", begun, min(starts), max(ends))

    begun = time.monotonic()
    models, each = zip(*map(make, range(INSTANCES)))
    frames = torch.stack(each).pin_memory()

    # [key lines]
    def classify_all(frames: torch.Tensor) -> torch.Tensor:
        return torch.stack([model(x) for model, x in zip(models, frames)])

    # One process and one CUDA graph, in which the models run side by side.
    fast = streamlab.parallelize(classify_all, frames.cuda())
    start = time.monotonic()
    for _ in range(REQUESTS):
        scores = fast(frames.to("cuda", non_blocking=True)).cpu()
    # [end]
    show("parallelize", begun, start, time.monotonic())
    torch.testing.assert_close(scores, torch.tensor(posted), rtol=0, atol=1e-3)
