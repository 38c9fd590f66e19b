"""A tensor is dropped while a side stream is still downloading it, and the
next step's tensor takes its block.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16


class Offloader:
    def __init__(self) -> None:
        self.stream = torch.cuda.Stream()
        self.in_flight: list[torch.Tensor] = []

    def save(self, tensor: torch.Tensor, host: torch.Tensor) -> None:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            torch.cuda._sleep(DELAY)
            host.copy_(tensor, non_blocking=True)
        if MENDED:
            self.in_flight.append(tensor)

    def finish(self) -> None:
        self.stream.synchronize()
        self.in_flight.clear()


offloader = Offloader()


def run(seed: float) -> bool:
    hosts = [torch.zeros(N, pin_memory=True) for _ in range(2)]
    for step, host in enumerate(hosts):
        offloader.save(torch.full((N,), seed + step, device="cuda"), host)
    offloader.finish()
    return all(bool((host == seed + step).all()) for step, host in enumerate(hosts))


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
