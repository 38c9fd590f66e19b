"""Six dilated convolutions run on streams of their own, and the concatenation
doesn't wait for them.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000

DILATIONS = (1, 2, 4, 8, 16, 32)
streams = [torch.cuda.Stream() for _ in DILATIONS]


def branch(x: torch.Tensor, weight: torch.Tensor, dilation: int) -> torch.Tensor:
    return torch.nn.functional.conv2d(x, weight, padding=dilation, dilation=dilation)


def run(seed: float) -> bool:
    images = torch.full((2, 1, 40, 40), seed)
    kernel = torch.ones(1, 1, 3, 3)
    expected = torch.cat([branch(images, kernel, d) for d in DILATIONS])
    x, weight = images.cuda(), kernel.cuda()
    outputs = []
    for stream, dilation in zip(streams, DILATIONS, strict=True):
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            torch.cuda._sleep(DELAY)
            outputs.append(branch(x, weight, dilation))
    if MENDED:
        torch.cuda.synchronize()
    result = torch.cat(outputs).cpu()
    torch.cuda.synchronize()
    return bool(torch.allclose(result, expected, atol=0.5))


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
