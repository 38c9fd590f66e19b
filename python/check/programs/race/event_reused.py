"""Two producers record the same event, so the consumer waits only for the one
that recorded last.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

slow, fast = torch.cuda.Stream(), torch.cuda.Stream()


def run(seed: float) -> bool:
    keys_ready = values_ready = torch.cuda.Event()
    if MENDED:
        values_ready = torch.cuda.Event()
    with torch.cuda.stream(slow):
        torch.cuda._sleep(DELAY)
        keys = torch.full((N,), seed, device="cuda")
        keys_ready.record()
    with torch.cuda.stream(fast):
        values = torch.full((N,), 2.0, device="cuda")
        values_ready.record()
    for event in (keys_ready, values_ready):
        event.wait()
    product = keys * values
    torch.cuda.synchronize()
    return bool((product.cpu() == seed * 2).all())


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
