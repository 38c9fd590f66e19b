"""The host relies on `.item()` to wait for a download, but calls it on a
stream that has no order with the download's.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

copier = torch.cuda.Stream()
predictions = torch.zeros(N, pin_memory=True)


def run(seed: float) -> bool:
    logits = torch.full((N,), seed, device="cuda")
    copier.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(copier):
        torch.cuda._sleep(DELAY)
        predictions.copy_(logits, non_blocking=True)
    if MENDED:
        torch.cuda.current_stream().wait_stream(copier)
    largest = logits.max().item()
    last = predictions[-1].item()
    torch.cuda.synchronize()
    return bool(largest == seed and last == seed)


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
