"""The default stream waits for an event before the event is recorded, so the
wait does nothing.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

side = torch.cuda.Stream()


def run(seed: float) -> bool:
    host = torch.full((N,), seed).pin_memory()
    arrived = torch.cuda.Event()
    if not MENDED:
        arrived.wait()
    with torch.cuda.stream(side):
        torch.cuda._sleep(DELAY)
        batch = host.to("cuda", non_blocking=True)
        arrived.record()
    if MENDED:
        arrived.wait()
    doubled = batch * 2
    torch.cuda.synchronize()
    return bool((doubled.cpu() == seed * 2).all())


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
