"""Backward is called on a side stream, and the default stream applies the
gradient without waiting for that stream.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

training = torch.cuda.Stream()


def run(seed: float) -> bool:
    weight = torch.full((N,), 2.0, device="cuda", requires_grad=True)
    x = torch.full((N,), seed, device="cuda")
    training.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(training):
        loss = (weight * x).sum()
        torch.cuda._sleep(DELAY)
        loss.backward()
    if MENDED:
        torch.cuda.current_stream().wait_stream(training)
    updated = weight.detach() - weight.grad
    torch.cuda.synchronize()
    return bool((updated.cpu() == 2 - seed).all())


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
