"""Q4: six dilated convs read one input, and their outputs are concatenated.

The posted way gives each a stream, and copies the result to pageable memory, which takes
nearly all of its time. It also has two races, which are mended here. The fast way is fused,
and leaves its result on the GPU. With no GPU: streamlab check q4.py --small
"""

import statistics
import sys
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import nn

BATCH, SIDE, ROUNDS = (2, 40, 1) if "--small" in sys.argv else (1000, 200, 10)
DILATIONS = 1, 2, 4, 8, 16, 32

torch.set_grad_enabled(False)
torch.backends.cudnn.benchmark = True  # This gives the convs their best kernels.
convs = [nn.Conv2d(1, 1, 3, padding=d, dilation=d).cuda() for d in DILATIONS]
streams = [torch.cuda.Stream() for _ in convs]


def posted(x: torch.Tensor) -> torch.Tensor:
    main, parts = torch.cuda.current_stream(), []
    for conv, stream in zip(convs, streams):
        stream.wait_stream(main)  # The post didn't wait for the input.
        with torch.cuda.stream(stream):
            parts.append(conv(x))
    for stream in streams:
        main.wait_stream(stream)  # Nor did it wait for the branches.
    return torch.cat(parts)


# [key lines]
def as_shifts(x: torch.Tensor) -> torch.Tensor:
    """Writes each conv as nine shifted slices, which torch.compile can fuse."""
    padded, parts = F.pad(x, [32] * 4), []
    for conv, d in zip(convs, DILATIONS):
        total, starts = conv.bias, (32 - d, 32, 32 + d)
        for i, top in enumerate(starts):
            for j, left in enumerate(starts):
                shifted = padded[..., top : top + SIDE, left : left + SIDE]
                total = total + conv.weight[0, 0, i, j] * shifted
        parts.append(total)
    return torch.cat(parts)


fused = torch.compile(as_shifts)  # Keep its result on the GPU if you can.
# [end]


def show(way: str, job: Callable[[], object]) -> None:
    times = []
    for _ in range(1 + ROUNDS):  # The first call is a warm-up.
        start = time.perf_counter()
        job()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    print(f"{way:<30}{1e3 * statistics.median(times[1:]):8.2f} ms")


x = torch.rand(BATCH, 1, SIDE, SIDE, device="cuda")
pinned = torch.empty(len(convs) * BATCH, 1, SIDE, SIDE, pin_memory=True)
show("posted, to pageable memory", lambda: posted(x).cpu())
show("fused, to pinned memory", lambda: pinned.copy_(fused(x), non_blocking=True))
show("one stream, left on the GPU", lambda: torch.cat([conv(x) for conv in convs]))
show("posted, left on the GPU", lambda: posted(x))
show("fused, left on the GPU", lambda: fused(x))
# cuDNN may round each factor to the ten bits of TF32.
torch.testing.assert_close(pinned.cuda(), posted(x), rtol=0, atol=5e-3)
