"""Compares what a graph computes with what the plain function does."""

import math
from collections.abc import Callable
from unittest import mock

import torch

from .._errors import CaptureError
from .snapshot import same_bits

# Runs from one fixed state, and returns copies of all that the call leaves.
Observe = Callable[[], list[torch.Tensor]]

_FIRST_RUNS = 3
_MOST_RUNS = 12
_SPREADS_ALLOWED = 3
# Of a library that picks other kernels under capture, against its eager results.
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
    """The results of a function, and how far each strays from run to run."""

    def __init__(self, observe: Observe) -> None:
        self._observe = observe
        self._values = observe()
        self._spreads = [0.0] * len(self._values)
        self._runs = 1
        self._run_until(_FIRST_RUNS)

    @property
    def strictness(self) -> str:
        return (
            "within its spread from run to run" if any(self._spreads) else "bit for bit"
        )

    def accepts(self, values: list[torch.Tensor]) -> bool:
        """A result that has repeated itself must be the same, bit for bit."""
        distances = self._distances(values)
        if not self._within_spread(distances):
            self._run_until(_MOST_RUNS)  # A few runs may have agreed by chance.
        return self._within_spread(distances)

    def relative_error(self, values: list[torch.Tensor]) -> float:
        """Over all floating-point results together. Others must be equal."""
        error = size = 0.0
        for value, distance in zip(self._values, self._distances(values)):
            if value.is_floating_point():
                size += float(value.double().nan_to_num(0, 0, 0).square().sum())
            elif distance:
                return math.inf
            error += distance**2
        return float((error / size) ** 0.5) if size else error

    def _distances(self, values: list[torch.Tensor]) -> list[float]:
        if len(values) != len(self._values):
            return [math.inf] * len(self._values)
        return [_distance(a, b) for a, b in zip(self._values, values)]

    def _within_spread(self, distances: list[float]) -> bool:
        pairs = zip(distances, self._spreads)
        return all(distance <= _SPREADS_ALLOWED * spread for distance, spread in pairs)

    def _run_until(self, runs: int) -> None:
        while self._runs < runs:
            distances = self._distances(self._observe())
            self._spreads = list(map(max, self._spreads, distances))
            self._runs += 1


def verify_plain_graph(eager: Observe, graph: Observe) -> tuple[Reference, str]:
    """Returns what any other graph must agree with, and that in words."""
    reference, captured = Reference(eager), graph()
    if reference.accepts(captured):
        return reference, f"{reference.strictness}, against the plain function"
    error = reference.relative_error(captured)
    why = f"differs from eager calls by {error:.1g} of the norm"
    # Libraries such as transformers ask this, and then choose other operators.
    with mock.patch("torch.cuda.is_current_stream_capturing", return_value=True):
        if Reference(eager).accepts(captured):
            why += ", since the function asks whether it is being captured"
        elif not error <= _ROUNDING_ERROR:
            raise CaptureError(
                "Even a plain CUDA graph gives other results than the function. Python's "
                "values, branches and side effects are fixed at capture: keep whatever "
                "changes between calls in tensors on the GPU, and update them in place."
            )
    reference = Reference(graph)
    return reference, f"{reference.strictness}, against its plain graph, which {why}"
