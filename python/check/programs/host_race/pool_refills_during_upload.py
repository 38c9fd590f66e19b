"""A pool's worker loads the next batch into a pinned buffer, and is started
before the last upload from that buffer has ended.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

copier = torch.cuda.Stream()
buffer = torch.zeros(N, pin_memory=True)


def load(value: float) -> None:
    buffer.fill_(value)


def run(seed: float) -> bool:
    batches = []
    with ThreadPoolExecutor(max_workers=1) as pool, torch.cuda.stream(copier):
        torch.cuda._sleep(DELAY)
        for step in range(3):
            if MENDED:
                while not copier.query():
                    time.sleep(0.001)
            pool.submit(load, seed + step).result()
            batches.append(buffer.to("cuda", non_blocking=True))
    copier.synchronize()
    return all(bool((batch.cpu() == seed + i).all()) for i, batch in enumerate(batches))


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
