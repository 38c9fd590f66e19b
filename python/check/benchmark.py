"""Usage: benchmark.py

Prints the host's time for one operator: plainly, under `streamlab.check`, and under
PyTorch's own sanitizer. It needs a GPU and the streamlab package.
"""

import contextlib
import multiprocessing
import statistics
import time
from collections.abc import Callable

import streamlab
import torch

TURNS, OPERATORS_PER_TURN, ROUNDS = 500, 5, 7


def sanitizer() -> contextlib.AbstractContextManager[object]:
    from torch.cuda import _sanitizer

    mode: contextlib.AbstractContextManager[object] = (
        _sanitizer.CUDASanitizerDispatchMode()
    )
    return mode


def microseconds(way: str) -> float:
    """Returns the median over rounds of a layer on a side stream and its use."""
    ways: dict[str, Callable[[], contextlib.AbstractContextManager[object]]] = {
        "plain": contextlib.nullcontext,
        "check": streamlab.check,
        "sanitizer": sanitizer,
    }
    rounds = []
    with ways[way]():
        x, weight = torch.ones(2, 8, 8, device="cuda")
        main, side = torch.cuda.current_stream(), torch.cuda.Stream()
        for _ in range(ROUNDS):
            start = time.perf_counter()
            for _ in range(TURNS):
                side.wait_stream(main)
                with torch.cuda.stream(side):
                    y = torch.mm(x, weight).relu_() + x
                main.wait_stream(side)
                x.copy_(y.tanh())
            rounds.append((time.perf_counter() - start) / (TURNS * OPERATORS_PER_TURN))
            torch.cuda.synchronize()
    return 1e6 * statistics.median(rounds)


if __name__ == "__main__":
    for name in "plain", "check", "sanitizer":
        # Each has a process of its own, since the sanitizer's hooks stay for good.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(f"{name:10}{pool.apply(microseconds, (name,)):6.1f} us an operator")
