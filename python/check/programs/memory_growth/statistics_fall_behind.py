"""A forward hook hands every activation to a slower stream with
`record_stream`, so the blocks pile up while the host runs ahead.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 18

monitoring = torch.cuda.Stream()


def run(steps: int) -> bool:
    layer = torch.nn.ReLU()
    x = torch.full((N,), 3.0, device="cuda")
    total = torch.zeros(N, device="cuda")

    def monitor(_module: object, _inputs: object, output: torch.Tensor) -> None:
        if MENDED:
            monitoring.synchronize()
        monitoring.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(monitoring):
            torch.cuda._sleep(DELAY // 10)
            total.add_(output)
        output.record_stream(monitoring)

    layer.register_forward_hook(monitor)
    for _ in range(steps):
        layer(x)
    torch.cuda.synchronize()
    return bool((total.cpu() == 3 * steps).all())


run(2)
torch.cuda.synchronize()
correct = run(64)
reserved = torch.cuda.max_memory_reserved()
print(f"reserved: {reserved >> 20} MiB")
print("right" if correct and reserved < 32 << 20 else "wrong")
