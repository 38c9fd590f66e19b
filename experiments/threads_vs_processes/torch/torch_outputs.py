"""Holds an instance's outputs against those of the job run alone."""

import math
from collections.abc import Sequence

import streamlab_peer as peer
import torch
from streamlab_values import Values

_SPREADS_ALLOWED = 3
# The same kernels give the same bits. These allow for a sum in another order, as with
# fewer host threads, and for another kernel, which cudnn.benchmark may pick.
_ROUNDING_ULPS = 4
_LEAST_ERROR = 1e-4
_BENCHMARK_ERROR = 1e-2


def errors(actual: Values, expected: Values) -> list[float]:
    """Of each, the norm of the difference over that of what is expected."""
    if [(a.shape, a.dtype) for a in actual] != [(e.shape, e.dtype) for e in expected]:
        return [math.inf] * max(1, len(expected))
    return [_error(a, e) for a, e in zip(actual, expected)]


def _error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    wide = torch.complex128 if actual.is_complex() else torch.float64
    a, e = actual.to(wide), expected.to(wide)
    equal = (a == e) | (a.isnan() & e.isnan())
    if equal.all():
        return 0
    error = torch.where(equal, 0, a - e).norm() / e[e.isfinite()].norm()
    return float(error.nan_to_num(math.inf, math.inf))


def tolerances(values: Values, repeats: Sequence[Values]) -> list[float]:
    """What rounding can do, or more if the job strays further from run to run."""
    limits = [_rounding(value.dtype) for value in values]
    for repeat in repeats:
        spreads = errors(repeat, values)
        limits = [max(limit, _SPREADS_ALLOWED * s) for limit, s in zip(limits, spreads)]
    return limits


def _rounding(dtype: torch.dtype) -> float:
    if not (dtype.is_floating_point or dtype.is_complex):
        return 0
    least = _BENCHMARK_ERROR if torch.backends.cudnn.benchmark else _LEAST_ERROR
    return float(max(least, _ROUNDING_ULPS * torch.finfo(dtype).eps))


def verify(number: int, actual: Values, expected: Values, limits: list[float]) -> None:
    # The number of values may depend on the inputs, and the limits are the first instance's.
    if len(limits) != len(expected):
        limits = [max([*limits, _rounding(value.dtype)]) for value in expected] or [0]
    for i, (error, limit) in enumerate(zip(errors(actual, expected), limits)):
        if error > limit:
            size = f"by {error:.2g} of its norm" if error < math.inf else "in kind"
            raise peer.WrongResult(
                f"output {i + 1} of instance {number + 1} differs {size} from the job run alone"
            )


def differ(one: Values, other: Values, limits: list[float]) -> bool:
    return any(error > limit for error, limit in zip(errors(one, other), limits))


def labels(values: Values, limits: list[float], told_apart: bool) -> dict[str, str]:
    """Says how strict the check is, and under `unverified` what it can't see."""
    if not any(value.numel() for value in values):
        why = "The function returns nothing that can be compared"
    elif min(limits) >= 1:
        why = "The job's outputs vary too much from run to run to be compared"
    else:
        strictness = (
            f"within {max(limits):.1g} of the norm" if max(limits) else "exactly"
        )
        if told_apart:
            return {"verified": strictness}
        return {
            "verified": strictness,
            "unverified": "Other inputs gave the same outputs, so an instance that "
            "overwrote another's would go unnoticed.",
        }
    return {"verified": "not at all", "unverified": f"{why}, so nothing was verified."}
