"""Usage: torch_guard_cost.py

Prints what the guards of streamlab.parallelize add to a whole call. The same graph is
called with its guards and without them, in a shuffled order. It needs a GPU.
"""

import contextlib
import random
import statistics
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import streamlab
import torch
import torch_models

CASES = (
    (torch_models.inference, "googlenet", 1),
    (torch_models.inference, "bert", 1),
    (torch_models.training, "googlenet", 8),
    (torch_models.training, "bert", 8),
)
ROUNDS = 101
CALLS_A_ROUND = 7


def without_guards(fast: streamlab.Parallelized) -> contextlib.ExitStack:
    (launcher,) = fast._launchers()
    stack = contextlib.ExitStack()
    for owner, name, stand_in in (
        (launcher.guard, "is_safe_to_launch", lambda: True),
        (launcher.guard, "hold", lambda: True),
        (launcher, "_overlaps", lambda _: False),
        (launcher._gradients, "prepare", lambda *_: None),
    ):
        stack.enter_context(mock.patch.object(owner, name, stand_in))
    return stack


def call_us(call: Callable[[], Any]) -> float:
    """The median of a few calls, each with its wait. The first ones warm the caches."""
    samples = []
    for _ in range(CALLS_A_ROUND):
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        samples.append(1e6 * (time.perf_counter() - start))
    return statistics.median(samples[2:])


def measure(fn: Callable[..., Any], inputs: tuple[Any, ...]) -> str:
    fast = streamlab.parallelize(fn, *inputs)
    call_us(lambda: fast(*inputs))
    samples: dict[bool, list[float]] = {True: [], False: []}
    order = random.Random(0)
    for _ in range(ROUNDS):
        for is_guarded in order.sample(list(samples), 2):
            with contextlib.nullcontext() if is_guarded else without_guards(fast):
                samples[is_guarded].append(call_us(lambda: fast(*inputs)))
    guarded, bare = samples.values()
    # The host's speed drifts, so each round is compared within itself.
    ratio = statistics.median(a / b for a, b in zip(guarded, bare))
    return f"the guards add {ratio - 1:.1%} to {statistics.median(bare):.0f} us"


def main() -> None:
    torch.backends.cudnn.benchmark = True
    device = torch.device("cuda", torch.cuda.current_device())
    print(torch.cuda.get_device_name(device))
    for study, model, batch in CASES:
        job = study(model, batch, device)(lambda fn: fn)
        print(f"{study.__name__} {model} batch={batch}: {measure(*job)}", flush=True)


if __name__ == "__main__":
    main()
