"""One stream scales a matrix's even columns while another should read the odd
ones, but a misplaced transpose makes it read the odd rows.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000

side = torch.cuda.Stream()


def run(seed: float) -> bool:
    matrix = torch.full((64, 64), seed, device="cuda")
    odd = matrix[1::2].t()
    if MENDED:
        odd = matrix[:, 1::2]
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.cuda._sleep(DELAY)
        shifted = odd + 1
    matrix[:, ::2].mul_(2)
    torch.cuda.synchronize()
    return bool((shifted.cpu() == seed + 1).all())


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
