"""A hook copies each gradient into a bucket on a communication stream, which
doesn't wait for backward to produce it. This is the kind of fault in
deepspeedai/DeepSpeed 7898.
"""

import functools
import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

communication = torch.cuda.Stream()


def run(seed: float) -> bool:
    weights = [
        torch.full((N,), 2.0, device="cuda", requires_grad=True) for _ in range(2)
    ]
    bucket = torch.zeros(2, N, device="cuda")
    x = torch.full((N,), seed, device="cuda")
    communication.wait_stream(torch.cuda.current_stream())

    def reduce(row: int, parameter: torch.Tensor) -> None:
        if MENDED:
            communication.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(communication):
            torch.div(parameter.grad, 2, out=bucket[row])

    for row, weight in enumerate(weights):
        weight.register_post_accumulate_grad_hook(functools.partial(reduce, row))
    loss = (weights[0] * x).sum() + (weights[1] * x).sum()
    torch.cuda._sleep(DELAY)
    loss.backward()
    torch.cuda.synchronize()
    return bool((bucket.cpu() == seed / 2).all())


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
