"""A pool's worker makes each batch on its own stream, and the main thread
drops the batch while the default stream still has to read it.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

decoding = torch.cuda.Stream()


def decode(value: float) -> torch.Tensor:
    with torch.cuda.stream(decoding):
        batch = torch.full((N,), value, device="cuda")
    decoding.synchronize()
    return batch


def run(seed: float) -> bool:
    total = torch.zeros(N, device="cuda")
    torch.cuda._sleep(DELAY)
    with ThreadPoolExecutor(max_workers=1) as pool:
        for step in range(5):
            batch = pool.submit(decode, seed + step).result()
            total += batch
            if MENDED:
                batch.record_stream(torch.cuda.current_stream())
    return bool((total.cpu() == 5 * seed + 10).all())


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
