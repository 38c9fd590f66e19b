"""Two threads update a tensor under a lock, each on its own stream, and
release the lock before their kernels have run.
"""

import sys
import threading

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

streams = [torch.cuda.Stream(), torch.cuda.Stream()]


def run(seed: float) -> bool:
    state = torch.full((N,), seed, device="cuda")
    torch.cuda.synchronize()
    lock = threading.Lock()
    terms: list[int] = []

    def update(stream: torch.cuda.Stream, term: int) -> None:
        with lock, torch.cuda.stream(stream):
            if not terms:
                torch.cuda._sleep(DELAY)
            state.mul_(2).add_(term)
            terms.append(term)
            if MENDED:
                stream.synchronize()

    threads = [
        threading.Thread(target=update, args=(stream, i + 1))
        for i, stream in enumerate(streams)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    torch.cuda.synchronize()
    return bool((state.cpu() == (seed * 2 + terms[0]) * 2 + terms[1]).all())


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
