"""This module times calls against each other, and gives their ratio with its interval."""

import math
import random
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

# The fewest pairs of samples that give an interval, and enough for a narrow one.
FEWEST_ROUNDS = 6
GAIN_ROUNDS = 31
_CONFIDENCE = 0.95


def time_interleaved(
    calls: Sequence[Callable[[], object]],
    rounds: int,
    reset: Callable[[], None],
    wait: Callable[[], None],
    around_round: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> list[list[float]]:
    """Returns the times in ms of each call with its wait. `reset` undoes a call."""
    samples: list[list[float]] = [[] for _ in calls]
    order = random.Random(0)
    for _ in range(rounds):
        with around_round():
            for index in order.sample(range(len(calls)), len(calls)):
                for _ in range(2):  # The first call warms the caches.
                    reset()
                    wait()
                    start = time.perf_counter()
                    calls[index]()
                    wait()
                    elapsed = time.perf_counter() - start
                samples[index].append(1e3 * elapsed)
    return samples


def gain(slow: Sequence[float], fast: Sequence[float]) -> tuple[float, float, float]:
    """Returns the median ratio of the pairs, and the ends of its 95% interval.

    The interval holds whatever the ratios' distribution, since the number of them that
    lie under their median is binomial.
    """
    ratios = sorted(a / b for a, b in zip(slow, fast, strict=True))
    count, left_out = len(ratios), 0
    while sum(math.comb(count, n) for n in range(left_out + 2)) < (
        (1 - _CONFIDENCE) / 2 * 2**count
    ):
        left_out += 1
    return statistics.median(ratios), ratios[left_out], ratios[-1 - left_out]
