"""A generator refills its one pinned buffer while the previous batch is still
being uploaded from it.
"""

import sys
from collections.abc import Iterator

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

staging = torch.zeros(N, pin_memory=True)


def upload_all(batches: list[torch.Tensor]) -> Iterator[torch.Tensor]:
    for batch in batches:
        staging.copy_(batch)
        if MENDED:
            yield staging.cuda()
        else:
            yield staging.cuda(non_blocking=True)


def run(seed: float) -> bool:
    batches = [torch.full((N,), seed + i) for i in range(3)]
    total = torch.zeros(N, device="cuda")
    torch.cuda._sleep(DELAY)
    for batch in upload_all(batches):
        total += batch
    return bool((total.cpu() == 3 * seed + 3).all())


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
