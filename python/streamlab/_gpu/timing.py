"""Times graphs against each other."""

import random
import statistics
import time
from collections.abc import Callable, Sequence

import torch

# Of this many ratios in order, the 10th and the 22nd hold the median between them
# with a probability of 97%, whatever their distribution.
GAIN_ROUNDS = 31
_LOW, _HIGH = 9, 21


def time_interleaved(
    graphs: Sequence[torch.cuda.CUDAGraph], rounds: int, reset: Callable[[], None]
) -> list[list[float]]:
    """Each graph's wall times in ms. `reset` undoes a replay, outside the clock."""
    samples: list[list[float]] = [[] for _ in graphs]
    order = random.Random(0)
    for _ in range(rounds):
        for index in order.sample(range(len(graphs)), len(graphs)):
            for _ in range(2):  # The first replay warms the caches.
                reset()
                torch.cuda.synchronize()
                start = time.perf_counter()
                graphs[index].replay()
                torch.cuda.synchronize()
                elapsed = time.perf_counter() - start
            samples[index].append(1e3 * elapsed)
    return samples


def gain(slow: Sequence[float], fast: Sequence[float]) -> tuple[float, float, float]:
    """The median ratio of GAIN_ROUNDS pairs, and the ends of its interval."""
    ratios = sorted(a / b for a, b in zip(slow, fast, strict=True))
    return statistics.median(ratios), ratios[_LOW], ratios[_HIGH]
