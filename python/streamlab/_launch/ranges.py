"""Ranges is a set of addresses that can be searched for an overlap."""

import bisect
import itertools
from collections.abc import Iterable

import torch

from .._tensors import address_range


class Ranges:
    """The addresses from each tensor's first byte to its last."""

    def __init__(self, tensors: Iterable[torch.Tensor]) -> None:
        spans = sorted((s.start, s.stop) for s in map(address_range, tensors) if s)
        self._starts = [start for start, _ in spans]
        self._ends = list(itertools.accumulate((end for _, end in spans), max))

    def overlap(self, start: int, stop: int) -> bool:
        before = bisect.bisect_left(self._starts, stop)
        return before > 0 and start < stop and self._ends[before - 1] > start
