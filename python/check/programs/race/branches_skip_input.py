"""Six dilated convolutions run on streams of their own, and none waits for the
default stream to produce their input.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000


class Branches(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.convs = torch.nn.ModuleList(
            torch.nn.Conv2d(1, 1, 3, padding=d, dilation=d)
            for d in (1, 2, 4, 8, 16, 32)
        )
        for conv in self.convs:
            torch.nn.init.ones_(conv.weight)
            torch.nn.init.ones_(conv.bias)
        self.streams = [torch.cuda.Stream() for _ in self.convs]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        outputs = []
        main = torch.cuda.current_stream()
        for conv, stream in zip(self.convs, self.streams, strict=True):
            if MENDED:
                stream.wait_stream(main)
            with torch.cuda.stream(stream):
                outputs.append(conv(x))
        for stream, output in zip(self.streams, outputs, strict=True):
            main.wait_stream(stream)
            output.record_stream(main)
        return torch.cat(outputs)


torch.set_grad_enabled(False)
reference = Branches()
model = Branches().cuda()


def run(seed: float) -> bool:
    images = torch.full((2, 1, 40, 40), seed)
    expected = torch.cat([conv(images) for conv in reference.convs])
    x = (images * 2).cuda()
    torch.cuda._sleep(DELAY)
    x.div_(2)
    result = model(x).cpu()
    return bool(torch.allclose(result, expected, atol=0.5))


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
