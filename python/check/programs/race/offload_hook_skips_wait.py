"""A forward hook uploads a layer's weight on a side stream, and the layer runs
without waiting for it. This is the kind of fault in huggingface/diffusers
12077.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

transfer = torch.cuda.Stream()


class Scale(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, value: float) -> None:
        super().__init__()
        self.host = torch.full((N,), value).pin_memory()
        self.weight = torch.nn.Parameter(
            torch.empty(0, device="cuda"), requires_grad=False
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * self.weight


def onload(module: Scale, _inputs: object) -> None:
    with torch.cuda.stream(transfer):
        torch.cuda._sleep(DELAY)
        module.weight.data = module.host.to("cuda", non_blocking=True)
    if MENDED:
        transfer.synchronize()


def run(seed: float) -> bool:
    model = torch.nn.Sequential(Scale(seed), Scale(seed + 1))
    for layer in model:
        layer.register_forward_pre_hook(onload)
    output = model(torch.full((N,), 1.0, device="cuda"))
    torch.cuda.synchronize()
    return bool((output.cpu() == seed * (seed + 1)).all())


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
