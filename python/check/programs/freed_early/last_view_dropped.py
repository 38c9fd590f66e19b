"""A side stream reads a strided view of a fused tensor, and the block is freed
when the last of its views is dropped.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000

side = torch.cuda.Stream()


def project(value: float) -> dict[str, torch.Tensor]:
    fused = torch.full((1024, 3), value, device="cuda")
    return dict(zip(("query", "key", "value"), fused.unbind(1), strict=True))


def run(seed: float) -> bool:
    parts = project(seed)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.cuda._sleep(DELAY)
        cached = parts["key"] + parts["value"]
    if MENDED:
        # Any view keeps the whole block, even one that the side stream doesn't read.
        del parts["key"], parts["value"]
    else:
        parts.clear()
    following = project(0.5)
    torch.cuda.synchronize()
    return bool((cached.cpu() == 2 * seed).all()) and bool(
        (following["key"].cpu() == 0.5).all()
    )


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
