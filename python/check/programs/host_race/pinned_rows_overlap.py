"""Requests are staged in slices of one pinned buffer, and each slice overlaps
the previous one, whose upload has not ended.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000

WIDTH = 1 << 15
arena = torch.zeros(4 * WIDTH, pin_memory=True)


def stage(index: int, value: float) -> torch.Tensor:
    stride = WIDTH // 2
    if MENDED:
        stride = WIDTH
    window = arena.narrow(0, index * stride, WIDTH)
    window.fill_(value)
    return window.to("cuda", non_blocking=True)


def run(seed: float) -> bool:
    torch.cuda._sleep(DELAY)
    requests = [stage(i, seed + i) for i in range(4)]
    return all(
        bool((request.cpu() == seed + i).all()) for i, request in enumerate(requests)
    )


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
