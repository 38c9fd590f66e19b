"""This module compares what a graph computes with what the plain function does."""

import math
from collections.abc import Callable

import torch

from .._errors import NotRepeatable
from .._tensors import same_bits

# A Snapshot runs from one fixed state, and returns copies of all that the call leaves.
Snapshot = Callable[[], list[torch.Tensor]]

_FIRST_RUNS = 3
_MOST_RUNS = 12
_EAGER_RUNS = 4
_SPREADS_ALLOWED = 3
# Of a model that runs other operators under capture, against its eager results.
_ROUNDING_ERROR = 0.02


def _distance(a: torch.Tensor, b: torch.Tensor) -> float:
    """The norm of the difference, which is infinite if only one has a NaN."""
    if a.shape != b.shape or a.dtype != b.dtype:
        return math.inf
    if same_bits(a, b):
        return 0
    wide = torch.complex128 if a.is_complex() else torch.float64
    equal = (a == b) | (a.isnan() & b.isnan())
    difference = torch.where(equal, 0, a.to(wide) - b.to(wide))
    return float(difference.norm().nan_to_num(math.inf, math.inf))


class Reference:
    """The results of a graph, and how far each strays from replay to replay.

    A graph has no Python in it, so all that strays is the order of its kernels' sums.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._values = snapshot()
        self._spreads = [0.0] * len(self._values)
        self._runs = 1
        self._run_until(_FIRST_RUNS)

    @property
    def strictness(self) -> str:
        return (
            "within its spread from run to run" if any(self._spreads) else "bit for bit"
        )

    def distances(self, values: list[torch.Tensor]) -> list[float]:
        if len(values) != len(self._values):
            return [math.inf] * max(1, len(self._values))
        return [_distance(a, b) for a, b in zip(self._values, values)]

    def accepts(self, values: list[torch.Tensor]) -> bool:
        return self.allows(self.distances(values))

    def allows(self, distances: list[float]) -> bool:
        """A result that has repeated itself must be the same, bit for bit."""
        if not self._within_spread(distances):
            self._run_until(_MOST_RUNS)  # A few runs may have agreed by chance.
        return self._within_spread(distances)

    def relative_error(self, distances: list[float], outputs: int) -> float:
        """The largest of any of the first `outputs` results, and of the rest together.

        Only floating-point results may differ at all.
        """
        if len(distances) != len(self._values):
            return math.inf
        sizes = [
            float(value.abs().double().nan_to_num(0, 0, 0).norm())
            if value.is_floating_point() or value.is_complex()
            else 0
            for value in self._values
        ]
        pairs = list(zip(distances, sizes))
        exact = [(distance, size) for distance, size in pairs[outputs:] if not size]
        rest = math.hypot(*distances[outputs:]), math.hypot(*sizes[outputs:])
        return max(
            distance / size if size else math.inf if distance else 0
            for distance, size in [*pairs[:outputs], *exact, rest]
        )

    def _within_spread(self, distances: list[float]) -> bool:
        pairs = zip(distances, self._spreads)
        return len(distances) == len(self._spreads) and all(
            distance <= _SPREADS_ALLOWED * spread for distance, spread in pairs
        )

    def _run_until(self, runs: int) -> None:
        while self._runs < runs:
            distances = self.distances(self._snapshot())
            self._spreads = list(map(max, self._spreads, distances))
            self._runs += 1


def verify_plain_graph(
    eager: Snapshot,
    graph: Snapshot,
    outputs: int,
    runs_other_operators: Callable[[], bool],
) -> tuple[Reference, str]:
    """Returns what any other graph must agree with, and that in words.

    The first `outputs` of the results are what the function returns.
    `runs_other_operators` says whether it does so under capture.
    """
    reference = Reference(graph)
    distances = reference.distances(eager())
    for _ in range(_EAGER_RUNS - 1):
        if reference.allows(distances):
            break
        # Among hundreds of results, one may round otherwise by rare chance.
        distances = list(map(min, distances, reference.distances(eager())))
    if reference.allows(distances):
        return reference, f"{reference.strictness}, against the plain function"
    error = reference.relative_error(distances, outputs)
    why = f"differs from eager calls by {error:.1g} of the norm"
    if not (error <= _ROUNDING_ERROR and runs_other_operators()):
        raise NotRepeatable(
            f"Even a plain CUDA graph of it {why}. Keep whatever changes between calls "
            "in tensors on the GPU, and don't ask whether the stream is capturing."
        )
    return reference, (
        f"{reference.strictness}, against its plain graph, which {why}, since the "
        "function runs other operators under capture"
    )
