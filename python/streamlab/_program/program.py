"""What one call of a function did. It mirrors common/plan/program.h."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from .._tensors import View

# Random operators all write this block, which stands for their generators.
GENERATOR = 0


@dataclass
class Block:
    nbytes: int
    # All of a block that exists before the call. The others are allocated by it.
    external: torch.Tensor | None = None
    is_result: bool = False


class Access(NamedTuple):
    block: int
    begin: int
    end: int
    writes: bool


@dataclass
class Operator:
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
    device: torch.device
    blocks: list[Block]
    operators: list[Operator]
    obstacle: str = ""  # Why it can't be replayed, if it can't.
    # All that the function called, with its views, and before any split.
    dispatched: list[Any] = field(default_factory=list)

    def externals(self, only_written: bool = False) -> list[torch.Tensor]:
        used = {
            access.block
            for operator in self.operators
            for access in operator.accesses
            if access.writes or not only_written
        }
        tensors = (self.blocks[block].external for block in used - {GENERATOR})
        return [tensor for tensor in tensors if tensor is not None]
