"""`record_stream` is given the current stream outside the side stream's block,
so it names the tensor's own stream and not its reader.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

side = torch.cuda.Stream()


def square_in_background(x: torch.Tensor) -> torch.Tensor:
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.cuda._sleep(DELAY)
        squared = x * x
    if MENDED:
        x.record_stream(side)
    else:
        x.record_stream(torch.cuda.current_stream())
    return squared


def run(seed: float) -> bool:
    squared = square_in_background(torch.full((N,), seed, device="cuda"))
    mask = torch.full((N,), -1.0, device="cuda")
    torch.cuda.synchronize()
    return bool((squared.cpu() == seed * seed).all()) and bool((mask.cpu() == -1).all())


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
