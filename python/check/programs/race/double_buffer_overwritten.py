"""A generator uploads into two buffers in turn, and refills each without
waiting for the step that reads it.
"""

import sys
from collections.abc import Iterator

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

copier = torch.cuda.Stream()


def batches(
    hosts: list[torch.Tensor], slots: list[torch.Tensor]
) -> Iterator[torch.Tensor]:
    main = torch.cuda.current_stream()
    consumed = [main.record_event() for _ in slots]
    for i, host in enumerate(hosts):
        slot = i % len(slots)
        copier.wait_event(consumed[slot])
        with torch.cuda.stream(copier):
            slots[slot].copy_(host, non_blocking=True)
        main.wait_stream(copier)
        yield slots[slot]
        if MENDED:
            consumed[slot].record(main)


def run(seed: float) -> bool:
    hosts = [torch.full((N,), seed + i).pin_memory() for i in range(4)]
    slots = list(torch.zeros(2, N, device="cuda").unbind())
    total = torch.zeros(N, device="cuda")
    for step, batch in enumerate(batches(hosts, slots)):
        if step == 0:
            torch.cuda._sleep(DELAY)
        total += batch
    torch.cuda.synchronize()
    return bool((total.cpu() == 4 * seed + 6).all())


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
