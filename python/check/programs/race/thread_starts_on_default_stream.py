"""A thread started inside a stream's block is assumed to inherit that stream,
but it runs on the default one.
"""

import sys
import threading

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

side = torch.cuda.Stream()


def run(seed: float) -> bool:
    results = []

    def normalise(x: torch.Tensor) -> None:
        if MENDED:
            torch.cuda.set_stream(side)
        results.append(x / 2)

    with torch.cuda.stream(side):
        torch.cuda._sleep(DELAY)
        samples = torch.full((N,), seed, device="cuda")
        thread = threading.Thread(target=normalise, args=(samples,))
        thread.start()
        thread.join()
    torch.cuda.synchronize()
    return bool((results[0].cpu() == seed / 2).all())


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
