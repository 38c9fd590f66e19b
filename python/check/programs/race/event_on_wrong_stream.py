"""The event that marks the end of an upload is recorded after the stream's
block has closed, and so on the default stream.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16


class Uploader:
    def __init__(self) -> None:
        self.stream = torch.cuda.Stream()
        self.done = torch.cuda.Event()

    def start(self, host: torch.Tensor) -> torch.Tensor:
        with torch.cuda.stream(self.stream):
            torch.cuda._sleep(DELAY)
            tensor = host.cuda(non_blocking=True)
        if MENDED:
            self.done.record(self.stream)
        else:
            self.done.record()
        return tensor


uploader = Uploader()


def run(seed: float) -> bool:
    host = torch.full((N,), seed).pin_memory()
    weights = uploader.start(host)
    torch.cuda.current_stream().wait_event(uploader.done)
    negated = -weights
    torch.cuda.synchronize()
    return bool((negated.cpu() == -seed).all())


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
