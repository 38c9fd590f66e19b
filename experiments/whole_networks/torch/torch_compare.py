"""Compares a variant's results with eager PyTorch's, in a way that is known to fail."""

import math
from collections.abc import Callable
from typing import Any

import streamlab_peer as peer
import torch
from streamlab_values import Values, values_of
from torch_models import Job

# In 16 bits and with random weights, rounding alone moves some results by several percent.
# So a job's tolerance is a share of the distance between two inputs' results, which is
# what a stale or a missing result is off by. Compiled code rounds differently throughout.
SHARE, COMPILED_SHARE = 0.25, 0.5
LEAST_TOLERANCE = 2e-3  # That of TF32.
RESULTS = "the first input's result", "the second input's result"


def distance(got: torch.Tensor, expected: torch.Tensor) -> float:
    """Returns the norm of the difference, as a share of the norm of `expected`.

    For whole numbers it is the share that differ. It is infinite if the shapes, types,
    infinities or NaNs differ.
    """
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return math.inf
    if not (expected.is_floating_point() or expected.is_complex()):
        return int((got != expected).sum()) / max(1, int(got.numel()))
    wide = torch.complex128 if expected.is_complex() else torch.float64
    got, expected = got.to(wide), expected.to(wide)
    same = (got == expected) | (got.isnan() & expected.isnan())
    if same.all():
        return 0
    # A mask's fill, such as the type's least value, would swamp the norm.
    size = expected.where(expected.abs() < 1e30, 0).norm()
    share = float((got - expected).where(~same, 0).norm() / size)
    return share if math.isfinite(share) else math.inf


def require_close(
    got: Values, expected: Values, tolerances: list[float], what: str
) -> float:
    """Returns the largest distance, and fails the case if any is over its tolerance."""
    if len(got) != len(expected):
        raise peer.WrongResult(
            f"{what} has {len(got)} values, and eager PyTorch's has {len(expected)}"
        )
    distances = [distance(*pair) for pair in zip(got, expected)]
    for index, (share, tolerance) in enumerate(zip(distances, tolerances)):
        if share > tolerance:
            raise peer.WrongResult(
                f"value {index} of {what}, of shape {list(got[index].shape)}, is off by "
                f"{share:.2g} of its norm, and the tolerance is {tolerance:.2g}"
            )
    return max(distances, default=0)


def _rounding(value: torch.Tensor) -> float:
    eps = torch.finfo(value.dtype).eps if value.is_floating_point() else 0
    return max(4 * eps, LEAST_TOLERANCE)


def _outcome(fn: Callable[..., Any], job: Job, inputs: tuple[Any, ...]) -> Values:
    job.reset()
    torch.manual_seed(torch.initial_seed())
    return values_of([fn(*inputs), job.effects()])


def verify(fn: Callable[..., Any], job: Job, is_compiled: bool) -> tuple[float, str]:
    """Compares `fn` with the job's eager function on both of its inputs.

    Returns the largest error, and a sentence on how much the comparison shows.
    """
    both, eager = (job.inputs, job.other_inputs), job.eager()
    # Eager steps replace the gradients that a graph writes, so they come last.
    got = [_outcome(fn, job, inputs) for inputs in both]
    expected = [_outcome(eager, job, inputs) for inputs in both]
    again = [_outcome(eager, job, inputs) for inputs in both]
    job.reset()
    share = COMPILED_SHARE if is_compiled else SHARE
    tolerances, tells_apart = [], []
    for one, other, one_again, other_again in zip(*expected, *again):
        apart = min(1, distance(one, other), distance(other, one))
        # A user's training step can't be reset, so its own eager calls differ.
        drift = max(distance(one_again, one), distance(other_again, other))
        tolerances.append(max(share * apart, 3 * drift, _rounding(one)))
        tells_apart.append(tolerances[-1] < apart)
    if not (any(tells_apart) or job.is_users):
        raise ValueError("the job's two inputs give results that can't be told apart")
    error = max(
        require_close(values, right, tolerances, what)
        for values, right, what in zip(got, expected, RESULTS)
    )
    if any(tells_apart):
        return error, "against eager calls, on two inputs"
    return error, "against eager calls, which don't tell two inputs apart"
