"""A loader thread puts batches in a queue as soon as their uploads are issued,
and the consumer's stream doesn't wait for them.
"""

import queue
import sys
import threading

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

STEPS = 3
loading = torch.cuda.Stream()


def load(
    hosts: list[torch.Tensor], ready: queue.Queue[tuple[torch.Tensor, torch.cuda.Event]]
) -> None:
    with torch.cuda.stream(loading):
        torch.cuda._sleep(DELAY)
        for host in hosts:
            batch = host.to("cuda", non_blocking=True)
            ready.put((batch, loading.record_event()))


def run(seed: float) -> bool:
    hosts = [torch.full((N,), seed * i).pin_memory() for i in range(1, STEPS + 1)]
    ready: queue.Queue[tuple[torch.Tensor, torch.cuda.Event]] = queue.Queue(maxsize=2)
    total = torch.zeros(N, device="cuda")
    loader = threading.Thread(target=load, args=(hosts, ready))
    loader.start()
    for _ in range(STEPS):
        batch, uploaded = ready.get()
        if MENDED:
            uploaded.wait()
        batch.record_stream(torch.cuda.current_stream())
        total.add_(batch)
    loader.join()
    torch.cuda.synchronize()
    return bool((total.cpu() == seed * 6).all())


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
