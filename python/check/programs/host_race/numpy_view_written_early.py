"""The next step's positions are written through a NumPy view of a pinned
buffer that is still being uploaded. This is the kind of fault in
vllm-project/vllm 31841.
"""

import sys

import numpy as np
import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 14

staging = torch.zeros(N, dtype=torch.int64, pin_memory=True)
positions = staging.numpy()


def run(seed: float) -> bool:
    uploaded = torch.cuda.Event()
    steps = []
    torch.cuda._sleep(DELAY)
    for step in range(3):
        if MENDED:
            uploaded.synchronize()
        positions[:] = np.arange(N) + int(seed) + step
        steps.append(staging.to("cuda", non_blocking=True))
        uploaded.record()
    return all(
        tensor.tolist() == [i + int(seed) + step for i in range(N)]
        for step, tensor in enumerate(steps)
    )


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
