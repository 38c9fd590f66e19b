"""A custom function's backward runs on the side stream of its forward, but
reads a scale that a third stream is still writing. Only the default stream
waits for that scale, and too late.
"""

import sys
from typing import Any

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

branch, scaling = torch.cuda.Stream(), torch.cuda.Stream()


class ScaleGradient(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
        ctx.scale = scale
        return x.clone()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradient * ctx.scale, None


def run(seed: float) -> bool:
    main = torch.cuda.current_stream()
    weight = torch.ones(N, device="cuda", requires_grad=True)
    scale = torch.zeros(N, device="cuda")
    branch.wait_stream(main)
    with torch.cuda.stream(branch):
        hidden = ScaleGradient.apply(weight, scale)
    main.wait_stream(branch)
    loss = hidden.sum()
    scaling.wait_stream(main)
    with torch.cuda.stream(scaling):
        torch.cuda._sleep(DELAY)
        scale.fill_(seed)
    if MENDED:
        # Autograd passes this order on to the branch, and back again at the end.
        main.wait_stream(scaling)
    loss.backward()
    main.wait_stream(scaling)
    return bool((weight.grad.cpu() == seed).all())


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
