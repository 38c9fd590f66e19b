"""A pool's workers compute on their own streams, and the caller takes a
finished future to mean that the kernels have finished.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

streams = [torch.cuda.Stream(), torch.cuda.Stream()]


def expert(stream: torch.cuda.Stream, value: float) -> torch.Tensor:
    with torch.cuda.stream(stream):
        torch.cuda._sleep(DELAY)
        output = torch.full((N,), value, device="cuda")
        if MENDED:
            # Reading the value waits for this stream.
            print(f"largest: {output.max().item()}")
    return output


def run(seed: float) -> bool:
    with ThreadPoolExecutor(max_workers=2) as pool:
        futures = [
            pool.submit(expert, stream, seed + i) for i, stream in enumerate(streams)
        ]
        outputs = [future.result() for future in futures]
        mixed = outputs[0] + outputs[1]
    torch.cuda.synchronize()
    return bool((mixed.cpu() == 2 * seed + 1).all())


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
