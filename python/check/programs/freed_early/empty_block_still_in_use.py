"""A side stream writes into a `torch.empty` tensor at once, although the
default stream's earlier work may still be using that block.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

side = torch.cuda.Stream()


def run(seed: float) -> bool:
    host = torch.full((N,), -seed).pin_memory()
    scratch = torch.full((N,), seed, device="cuda")
    torch.cuda.synchronize()
    torch.cuda._sleep(DELAY)
    result = scratch + 1
    del scratch
    landing = torch.empty(N, device="cuda")
    if MENDED:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        landing.copy_(host, non_blocking=True)
    torch.cuda.synchronize()
    return bool((result.cpu() == seed + 1).all()) and bool(
        (landing.cpu() == -seed).all()
    )


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
