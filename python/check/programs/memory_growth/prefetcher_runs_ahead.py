"""A prefetcher allocates each batch on a side stream and nothing holds the
host back, so no block is free in time to be reused. This is the kind of fault
in huggingface/pytorch-image-models 2784.
"""

import sys
from collections.abc import Iterator

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 18

stream = torch.cuda.Stream()


def prefetch(host: torch.Tensor, steps: int) -> Iterator[torch.Tensor]:
    main = torch.cuda.current_stream()
    consumed: list[torch.cuda.Event] = []
    for _ in range(steps):
        if MENDED and len(consumed) >= 2:
            consumed[-2].synchronize()
        with torch.cuda.stream(stream):
            batch = host.to("cuda", non_blocking=True)
        main.wait_stream(stream)
        batch.record_stream(main)
        yield batch
        consumed.append(main.record_event())


def run(steps: int) -> bool:
    host = torch.full((N,), 2.0).pin_memory()
    total = torch.zeros(N, device="cuda")
    for batch in prefetch(host, steps):
        torch.cuda._sleep(DELAY // 10)
        total += batch
    return bool((total.cpu() == 2 * steps).all())


run(2)
torch.cuda.synchronize()
correct = run(64)
reserved = torch.cuda.max_memory_reserved()
print(f"reserved: {reserved >> 20} MiB")
print("right" if correct and reserved < 32 << 20 else "wrong")
