"""A hook offloads a weight by assigning to `.data` while its layer is still
running, and the next layer's upload takes the block. This is the kind of fault
in huggingface/diffusers 12721.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

transfer = torch.cuda.Stream()


class Bias(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, value: float) -> None:
        super().__init__()
        self.host = torch.full((N,), value).pin_memory()
        self.bias = torch.nn.Parameter(self.host, requires_grad=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.bias


def onload(module: Bias, _inputs: object) -> None:
    with torch.cuda.stream(transfer):
        module.bias.data = module.host.to("cuda", non_blocking=True)
    torch.cuda.current_stream().wait_stream(transfer)


def offload(module: Bias, _inputs: object, _output: object) -> None:
    if MENDED:
        torch.cuda.current_stream().synchronize()
    module.bias.data = module.host


def run(seed: float) -> bool:
    model = torch.nn.Sequential(*(Bias(seed + i) for i in range(3)))
    for layer in model:
        layer.register_forward_pre_hook(onload)
        layer.register_forward_hook(offload)
    x = torch.zeros(N, device="cuda")
    torch.cuda._sleep(DELAY)
    return bool((model(x).cpu() == 3 * seed + 3).all())


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
