"""A prefetcher allocates batches on its own stream and never marks them as
used by the default stream, so a later upload reuses one that is still to be
read.
"""

import sys
from collections.abc import Iterator

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

stream = torch.cuda.Stream()


class Prefetcher:
    def __init__(self, hosts: list[torch.Tensor]) -> None:
        self.hosts = hosts

    def __iter__(self) -> Iterator[torch.Tensor]:
        for host in self.hosts:
            with torch.cuda.stream(stream):
                batch = host.cuda(non_blocking=True)
            torch.cuda.current_stream().wait_stream(stream)
            if MENDED:
                batch.record_stream(torch.cuda.current_stream())
            yield batch


def run(seed: float) -> bool:
    hosts = [torch.full((N,), seed + i).pin_memory() for i in range(5)]
    total = torch.zeros(N, device="cuda")
    torch.cuda._sleep(DELAY)
    for batch in Prefetcher(hosts):
        total += batch
    torch.cuda.synchronize()
    return bool((total.cpu() == 5 * seed + 10).all())


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
