"""A list keeps tensors alive for a side stream, but its clean-up drops them
without asking whether their events have completed.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

side = torch.cuda.Stream()
pending: list[tuple[torch.cuda.Event, torch.Tensor]] = []


def reap() -> None:
    if MENDED:
        pending[:] = [entry for entry in pending if not entry[0].query()]
    else:
        pending.clear()


def accumulate(total: torch.Tensor, x: torch.Tensor) -> None:
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        total.add_(x)
    pending.append((side.record_event(), x))


def run(seed: float) -> bool:
    total = torch.zeros(N, device="cuda")
    with torch.cuda.stream(side):
        torch.cuda._sleep(DELAY)
    for step in range(4):
        reap()
        accumulate(total, torch.full((N,), seed + step, device="cuda"))
    side.synchronize()
    reap()
    return bool((total.cpu() == 4 * seed + 6).all())


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
