"""The study inference: instances of the small CNN serve frames, from PyTorch.

A request uploads a frame from pinned memory, classifies it, and downloads its scores.
"""

import functools
from collections.abc import Callable, Sequence

import streamlab_peer as peer
import torch
import torch_instances as ways
from torch_instances import Instance, Serve
from torch_share import Share
from torch_training import Model, Recipe, as_one_graph, scores_of

# The relative error that the scores may have. TF32 rounds each factor to ten bits.
TOLERANCE = 0.02


class Service:
    """A Service has some instances' weights, and their frames and scores on the host."""

    def __init__(self, numbers: range, side: int, width: int) -> None:
        first_seed = torch.initial_seed() % 2**32 * 100
        self._numbers = numbers
        self._weights = [
            Model(Recipe(first_seed + i, 0, 0, side, width)).initial for i in numbers
        ]
        self._frames = torch.zeros(len(numbers), 1, 3, side, side).pin_memory()
        self._scores = torch.zeros(len(numbers), 1, 10).pin_memory()

    def apart(self) -> list[Instance]:
        """Returns instances whose requests are eager calls."""
        models = [functools.partial(scores_of, weights) for weights in self._weights]
        return list(map(_instance, models, self._frames, self._scores))

    def together(self) -> list[Instance]:
        """Returns one instance, whose request is one CUDA graph of all the models."""
        all_weights = self._weights

        def classify_all(frames: torch.Tensor) -> torch.Tensor:
            return torch.stack([scores_of(p, x) for p, x in zip(all_weights, frames)])

        fast = as_one_graph(classify_all, self._frames.cuda())
        return [_instance(fast, self._frames, self._scores)]

    def verify(self, serve: Serve) -> None:
        """Has new frames served, and holds their scores against the CPU's."""
        self._frames.uniform_(-1, 1)
        self._scores.fill_(torch.nan)
        serve(1)
        for i, number in enumerate(self._numbers):
            expected = scores_of([p.cpu() for p in self._weights[i]], self._frames[i])
            error = float(self._scores[i].dist(expected) / expected.norm())
            if not error <= TOLERANCE:
                raise peer.WrongResult(f"instance {number + 1} is off by {error:.1%}")


def _instance(
    model: Callable[[torch.Tensor], torch.Tensor],
    frame: torch.Tensor,
    scores: torch.Tensor,
) -> Instance:
    def request() -> None:
        scores.copy_(model(frame.to("cuda", non_blocking=True)), non_blocking=True)

    return Instance(lambda: (request, ()), torch.device("cuda"), torch.initial_seed())


def measure(case: peer.Case, samples: int) -> peer.Case:
    variant, job = case["variant"], case["job"]
    share = Share(case, case["params"]["instances"])
    service = Service(share.numbers, job["side"], job["width"])
    way: Callable[[Sequence[Instance]], Serve]
    way = ways.threads if variant == "torch_threads" else ways.serial
    serve = way(service.together() if variant == "torch_parallel" else service.apart())
    metrics = share.end_start_up()
    service.verify(serve)
    taken = peer.take_samples({variant: lambda: serve(job["requests"])}, samples)
    return taken[variant] | {"metrics": metrics}
