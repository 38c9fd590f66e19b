"""A gradient hook downloads into pinned memory, and an optimizer on the CPU
steps as soon as backward returns.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16


def run(seed: float) -> bool:
    master = torch.nn.Parameter(torch.ones(N))
    landing = torch.zeros(N, pin_memory=True)
    master.grad = landing
    optimizer = torch.optim.SGD([master], lr=0.5)
    weight = master.detach().cuda().requires_grad_()

    def offload(gradient: torch.Tensor) -> None:
        landing.copy_(gradient, non_blocking=True)

    weight.register_hook(offload)
    loss = (weight * seed).sum()
    torch.cuda._sleep(DELAY)
    loss.backward()
    if MENDED:
        # Reading the loss waits for the stream that ran backward.
        print(f"loss: {loss.item()}")
    optimizer.step()
    torch.cuda.synchronize()
    return bool((master == 1 - seed / 2).all())


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
