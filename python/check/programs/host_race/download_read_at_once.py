"""The host sums a non-blocking download straight after issuing it."""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000


def run(seed: float) -> bool:
    torch.cuda._sleep(DELAY)
    losses = torch.full((256,), seed, device="cuda")
    if MENDED:
        host = losses.to("cpu")
    else:
        host = losses.to("cpu", non_blocking=True)
    return float(host.sum()) == 256 * seed


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
