"""A tensor that a side stream reads is freed, and the default stream allocates
again before it waits for that stream.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

side = torch.cuda.Stream()


def run(seed: float) -> bool:
    main = torch.cuda.current_stream()
    hidden = torch.full((N,), seed, device="cuda")
    side.wait_stream(main)
    with torch.cuda.stream(side):
        torch.cuda._sleep(DELAY)
        gate = hidden * 3
    del hidden
    if MENDED:
        main.wait_stream(side)
    output = torch.full((N,), 100.0, device="cuda")
    main.wait_stream(side)
    output += gate
    return bool((output.cpu() == 100 + seed * 3).all())


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
