"""A Program lists the operators and memory of one call, as common/plan/program.h does."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from .._tensors import View

# Random operators all write this region, which stands for their generators.
GENERATOR = 0


@dataclass
class Region:
    """A Region is the memory of one storage."""

    nbytes: int
    # All of a region that exists before the call. The others are allocated by it.
    external: torch.Tensor | None = None
    is_result: bool = False


class Access(NamedTuple):
    """An Access reads or writes the bytes from `begin` up to `end` of a region."""

    region: int
    begin: int
    end: int
    writes: bool


@dataclass
class Operator:
    """An Operator is one recorded operation, with all that a replay needs of it."""

    name: str  # Empty for one that only allocates.
    call: Callable[..., Any]
    args: Any  # With a View for each tensor on the device, as in `kwargs`.
    kwargs: Any
    accesses: list[Access]
    # The outputs that it allocates, by their place among all of its outputs.
    allocates: dict[int, View] = field(default_factory=dict)
    opaque: bool = False
    uses_blas: bool = False


@dataclass
class Program:
    """A Program is the operators of one call in order, and the regions that they use."""

    device: torch.device
    regions: list[Region]
    operators: list[Operator]
    obstacle: str = ""  # Why it can't be replayed, if it can't.
    # All that the function called, with its views, and before any split.
    dispatched: list[Any] = field(default_factory=list)

    def externals(self, only_written: bool = False) -> list[torch.Tensor]:
        used = {
            access.region
            for operator in self.operators
            for access in operator.accesses
            if access.writes or not only_written
        }
        tensors = (self.regions[region].external for region in used - {GENERATOR})
        return [tensor for tensor in tensors if tensor is not None]
