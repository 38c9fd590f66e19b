"""A pipeline of upload, compute and download allocates afresh at each step and
orders only its streams, so the host runs ahead and the blocks pile up.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 18

upload, download = torch.cuda.Stream(), torch.cuda.Stream()


def run(steps: int) -> bool:
    compute = torch.cuda.default_stream()
    source = torch.arange(N, dtype=torch.float32).pin_memory()
    result = torch.zeros(N, pin_memory=True)
    for step in range(steps):
        with torch.cuda.stream(upload):
            x = source.to("cuda", non_blocking=True)
        x.record_stream(compute)
        x.record_stream(download)
        compute.wait_stream(upload)
        torch.cuda._sleep(DELAY // 10)
        x.mul_(2).add_(step)
        download.wait_stream(compute)
        with torch.cuda.stream(download):
            result.copy_(x, non_blocking=True)
        upload.wait_stream(download)
        if MENDED:
            download.synchronize()
    torch.cuda.synchronize()
    return bool(torch.equal(result, source * 2 + (steps - 1)))


run(2)
torch.cuda.synchronize()
correct = run(64)
reserved = torch.cuda.max_memory_reserved()
print(f"reserved: {reserved >> 20} MiB")
print("right" if correct and reserved < 32 << 20 else "wrong")
