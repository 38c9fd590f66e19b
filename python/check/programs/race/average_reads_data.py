"""A side stream updates a moving average from a parameter's `.data`, and the
next update of the parameter doesn't wait for it.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16


class MovingAverage:
    def __init__(self, parameter: torch.nn.Parameter) -> None:
        self.parameter = parameter
        self.value = torch.zeros_like(parameter.data)

    def update(self) -> None:
        averaging.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(averaging):
            torch.cuda._sleep(DELAY)
            self.value.lerp_(self.parameter.data, 0.5)


averaging = torch.cuda.Stream()


def run(seed: float) -> bool:
    weight = torch.nn.Parameter(torch.full((N,), seed, device="cuda"))
    average = MovingAverage(weight)
    average.update()
    if MENDED:
        averaging.synchronize()
    with torch.no_grad():
        weight.sub_(1)
    torch.cuda.synchronize()
    return bool((average.value.cpu() == seed / 2).all())


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
