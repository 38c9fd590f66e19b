"""Backward uploads each offloaded activation on a side stream and frees it
while the default stream still reads it. This is the kind of fault in
meta-pytorch/torchtune 1860.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

side = torch.cuda.Stream()


def pack(activation: torch.Tensor) -> torch.Tensor:
    return activation.cpu().pin_memory()


def unpack(host: torch.Tensor) -> torch.Tensor:
    with torch.cuda.stream(side):
        activation = host.to("cuda", non_blocking=True)
    torch.cuda.current_stream().wait_stream(side)
    if MENDED:
        activation.record_stream(torch.cuda.current_stream())
    return activation


def run(seed: float) -> bool:
    weights = [torch.ones(N, device="cuda", requires_grad=True) for _ in range(3)]
    inputs = [torch.full((N,), seed + i, device="cuda") for i in range(3)]
    with torch.autograd.graph.saved_tensors_hooks(pack, unpack):
        losses = [(w * x).sum() for w, x in zip(weights, inputs, strict=True)]
    loss = losses[0] + losses[1] + losses[2]
    torch.cuda._sleep(DELAY)
    loss.backward()
    return all(bool((w.grad.cpu() == seed + i).all()) for i, w in enumerate(weights))


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
