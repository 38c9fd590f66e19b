"""The host polls an event that was recorded just before a download, and reads
the download when the event completes.
"""

import sys
import time

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

host = torch.zeros(N, pin_memory=True)


def run(seed: float) -> bool:
    output = torch.full((N,), seed, device="cuda")
    ready = torch.cuda.Event()
    ready.record()
    torch.cuda._sleep(DELAY)
    host.copy_(output, non_blocking=True)
    if MENDED:
        ready.record()
    while not ready.query():
        time.sleep(0.001)
    return bool(host.numpy().min() == seed)


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
