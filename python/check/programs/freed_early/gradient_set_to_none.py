"""`zero_grad` frees a gradient that a reduction stream is still reading, and
the next allocation takes its block.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

reduction = torch.cuda.Stream()


def run(seed: float) -> bool:
    weight = torch.nn.Parameter(torch.full((N,), 1.0, device="cuda"))
    optimizer = torch.optim.SGD([weight], lr=0.5)
    x = torch.full((N,), seed, device="cuda")
    (weight * x).sum().backward()
    reduction.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(reduction):
        torch.cuda._sleep(DELAY)
        averaged = weight.grad / 4
        reduced = reduction.record_event()
    if MENDED:
        reduced.wait()
    optimizer.zero_grad(set_to_none=True)
    batches = [torch.full((N,), -1.0, device="cuda") for _ in range(8)]
    torch.cuda.synchronize()
    return bool((averaged.cpu() == seed / 4).all()) and bool(
        (batches[-1].cpu() == -1).all()
    )


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
