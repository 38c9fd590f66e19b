"""A writer thread takes downloads from a queue and reads them without waiting
for their events.
"""

import queue
import sys
import threading

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000


def write(
    jobs: queue.SimpleQueue[tuple[torch.Tensor, torch.cuda.Event] | None],
    log: list[float],
) -> None:
    while (job := jobs.get()) is not None:
        host, copied = job
        if MENDED:
            copied.synchronize()
        log.append(host.max().item())


def run(seed: float) -> bool:
    hosts = [torch.zeros(256, pin_memory=True) for _ in range(3)]
    jobs: queue.SimpleQueue[tuple[torch.Tensor, torch.cuda.Event] | None] = (
        queue.SimpleQueue()
    )
    log: list[float] = []
    writer = threading.Thread(target=write, args=(jobs, log))
    writer.start()
    state = torch.full((256,), seed, device="cuda")
    torch.cuda._sleep(DELAY)
    for host in hosts:
        state += 1
        host.copy_(state, non_blocking=True)
        jobs.put((host, torch.cuda.current_stream().record_event()))
    jobs.put(None)
    writer.join()
    torch.cuda.synchronize()
    return log == [seed + 1, seed + 2, seed + 3]


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
