"""The default stream waits for a download, but the host, which is what reads
it, does not.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000

copier = torch.cuda.Stream()
host = torch.zeros(32, pin_memory=True)


def run(seed: float) -> bool:
    metrics = torch.full((32,), seed, device="cuda")
    copier.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(copier):
        torch.cuda._sleep(DELAY)
        host.copy_(metrics, non_blocking=True)
    torch.cuda.current_stream().wait_stream(copier)
    if MENDED:
        torch.cuda.current_stream().synchronize()
    values: list[float] = host.tolist()
    torch.cuda.synchronize()
    return values == [seed] * 32


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
