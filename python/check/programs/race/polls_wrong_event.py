"""The host polls the event from before a stream's work, and not the one from
after it, and then uses the result on another stream.
"""

import sys
import time

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

worker = torch.cuda.Stream()


def run(seed: float) -> bool:
    with torch.cuda.stream(worker):
        started = worker.record_event()
        torch.cuda._sleep(DELAY)
        table = torch.full((N,), seed, device="cuda")
        finished = worker.record_event()
    event = started
    if MENDED:
        event = finished
    while not event.query():
        time.sleep(0.001)
    shifted = table - 1
    torch.cuda.synchronize()
    return bool((shifted.cpu() == seed - 1).all())


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
