"""Q5: host tensors go to the GPU, through 30 kernels, and back.

The posted way has three streams, and allocates for every upload, so its memory grows once
the host gets ahead. It also has two races, which are mended here. streamlab.pipeline reuses
a fixed buffer. With no GPU: streamlab check q5.py --small
"""

import sys
import time
from collections.abc import Callable

import streamlab
import torch

TENSORS, ELEMENTS = (4, 1000) if "--small" in sys.argv else (10, 100_000_000)

Work = Callable[[torch.Tensor], object]

tensors = [torch.rand(ELEMENTS, device="cuda").cpu() for _ in range(TENSORS)]
upload, download = torch.cuda.Stream(), torch.cuda.Stream()


def posted(work: Work) -> list[torch.Tensor]:
    compute, results = torch.cuda.current_stream(), []
    for tensor in tensors:
        with torch.cuda.stream(upload):
            x = tensor.to("cuda", non_blocking=True)
        download.synchronize()  # Only this keeps the host from getting ahead.
        compute.wait_stream(upload)  # The post didn't wait for the upload.
        x.record_stream(compute)  # Nor did it mark the buffer as in use here.
        work(x)
        download.wait_stream(compute)
        with torch.cuda.stream(download):
            results.append(x.to("cpu", non_blocking=True))
        x.record_stream(download)
    download.synchronize()
    return results


# [key lines]
def ten_rounds(x: torch.Tensor) -> None:
    for _ in range(10):
        x.mul_(1.01).add_(1.01).sqrt_()


outputs = [torch.empty_like(tensor) for tensor in tensors]


def pipelined(work: Work) -> list[torch.Tensor]:
    # Uploads, work and downloads overlap, in 128 MiB of the GPU's memory.
    return streamlab.pipeline(work, tensors, outputs, elementwise=True)
    # [end]


# ten_rounds takes every input to nearly one value, so only neg_ shows a misplaced piece.
for work in torch.neg_, ten_rounds:
    assert all(map(torch.equal, pipelined(work), posted(work)))

for name, way in ("posted, three streams", posted), ("pipeline", pipelined):
    streamlab.empty_cache()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    way(ten_rounds)  # The first pass allocates.
    start = time.perf_counter()
    way(ten_rounds)
    ms, mb = 1e3 * (time.perf_counter() - start), torch.cuda.max_memory_reserved() / 1e6
    print(f"{name:<22}{ms:7.1f} ms, in {mb:.0f} MB of the GPU's memory")
