"""A gathered weight's storage is resized to nothing while the default stream
still reads it, and the next gather takes its block. This is the kind of fault
in meta-pytorch/torchrec 4218.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

gathering = torch.cuda.Stream()


class Shard:
    def __init__(self, value: float) -> None:
        self.host = torch.full((N,), value).pin_memory()
        with torch.cuda.stream(gathering):
            self.full = torch.empty(N, device="cuda")
        self.full.untyped_storage().resize_(0)

    def gather(self) -> None:
        with torch.cuda.stream(gathering):
            self.full.untyped_storage().resize_(N * self.full.element_size())
            self.full.copy_(self.host, non_blocking=True)
        torch.cuda.current_stream().wait_stream(gathering)

    def release(self) -> None:
        if MENDED:
            gathering.wait_stream(torch.cuda.current_stream())
        self.full.untyped_storage().resize_(0)


def run(seed: float) -> bool:
    shards = [Shard(seed), Shard(seed + 1)]
    x = torch.full((N,), 1.0, device="cuda")
    torch.cuda._sleep(DELAY)
    for shard in shards:
        shard.gather()
        x.mul_(shard.full)
        shard.release()
    torch.cuda.synchronize()
    return bool((x.cpu() == seed * (seed + 1)).all())


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
