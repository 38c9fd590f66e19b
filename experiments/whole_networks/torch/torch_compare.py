"""Compares a variant's results with eager PyTorch's, in a way that is known to fail."""

import math

import streamlab_peer as peer
import torch
from streamlab_values import Values

# The results of two inputs must be this many tolerances apart.
MARGIN = 10


def distance(got: torch.Tensor, expected: torch.Tensor) -> float:
    """Returns the norm of the difference, as a share of the norm of `expected`.

    It is infinite if their shapes, types, whole numbers, infinities or NaNs differ.
    """
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return math.inf
    if not (expected.is_floating_point() or expected.is_complex()):
        return 0 if torch.equal(got, expected) else math.inf
    wide = torch.complex128 if expected.is_complex() else torch.float64
    got, expected = got.to(wide), expected.to(wide)
    same = (got == expected) | (got.isnan() & expected.isnan())
    if same.all():
        return 0
    # A mask's fill, such as the type's least value, would swamp the norm.
    size = expected.where(expected.abs() < 1e30, 0).norm()
    share = float((got - expected).where(~same, 0).norm() / size)
    return share if math.isfinite(share) else math.inf


def require_close(got: Values, expected: Values, tolerance: float, what: str) -> float:
    """Returns the largest distance, and fails the case if it is over the tolerance."""
    if len(got) != len(expected):
        raise peer.WrongResult(
            f"{what} gives {len(got)} values, and eager PyTorch {len(expected)}"
        )
    distances = [distance(*pair) for pair in zip(got, expected)]
    for index, share in enumerate(distances):
        if share > tolerance:
            raise peer.WrongResult(
                f"value {index} of {what}, of shape {list(got[index].shape)}, is off by "
                f"{share:.2g} of its norm, and the tolerance is {tolerance:.2g}"
            )
    return max(distances, default=0)


def spread(first: Values, second: Values) -> float:
    """Returns how far apart two inputs' results are, in their first value that is real.

    That is a model's main output. Later values, such as a cache, may differ though it
    doesn't. It is 0 if that value is not finite.
    """
    for one, other in zip(first, second):
        if one.is_floating_point() and one.numel() > 1:
            is_finite = one.isfinite().all() and other.isfinite().all()
            return distance(one, other) if is_finite else 0
    return 0
