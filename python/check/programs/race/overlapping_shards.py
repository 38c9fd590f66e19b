"""Two streams fill slices of one buffer with no order between them, and the
first slice runs one element into the second.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

first, second = torch.cuda.Stream(), torch.cuda.Stream()


def run(seed: float) -> bool:
    flat = torch.zeros(N, device="cuda")
    middle = N // 2
    end = middle + 1
    if MENDED:
        end = middle
    for stream in (first, second):
        stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(first):
        torch.cuda._sleep(DELAY)
        flat[:end].fill_(seed)
    with torch.cuda.stream(second):
        flat[middle:].fill_(-seed)
    torch.cuda.synchronize()
    return bool(flat.tolist() == [seed] * middle + [-seed] * middle)


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
