"""What one call of a function did. It mirrors common/plan/program.h."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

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


@dataclass(frozen=True)
class View:
    """A tensor, without a reference to its memory."""

    block: int | None  # None if it has no elements.
    dtype: torch.dtype
    shape: tuple[int, ...]
    stride: tuple[int, ...] = (1,)
    offset: int = 0
    is_conj: bool = False
    is_neg: bool = False

    @classmethod
    def of(cls, tensor: torch.Tensor, block: int | None) -> "View":
        layout = (tuple(tensor.shape), tensor.stride(), tensor.storage_offset())
        return cls(block, tensor.dtype, *layout, tensor.is_conj(), tensor.is_neg())

    def byte_range(self) -> tuple[int, int]:
        span = sum((n - 1) * step for n, step in zip(self.shape, self.stride))
        size = self.dtype.itemsize
        return self.offset * size, (self.offset + span + 1) * size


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

    def externals(self, only_written: bool = False) -> list[torch.Tensor]:
        used = {
            access.block
            for operator in self.operators
            for access in operator.accesses
            if access.writes or not only_written
        }
        tensors = (self.blocks[block].external for block in used - {GENERATOR})
        return [tensor for tensor in tensors if tensor is not None]


def whole_storage(tensor: torch.Tensor) -> torch.Tensor:
    """A flat tensor over every byte of the storage that `tensor` views."""
    storage = tensor.untyped_storage()
    dtype = torch.uint8 if storage.nbytes() % tensor.itemsize else tensor.dtype
    return torch.empty(0, dtype=dtype, device=tensor.device).set_(storage)


def storage_key(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def is_plain(value: object) -> bool:
    """Whether it is a tensor that one storage and its strides describe."""
    if type(value) not in (torch.Tensor, torch.nn.Parameter):
        return False
    tensor: torch.Tensor = value
    return bool(
        tensor.layout == torch.strided
        and not (tensor.is_nested or tensor.is_quantized)
        and torch._C._has_storage(tensor)
        and not torch._is_functional_tensor(tensor)
    )


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Over an operator's arguments. PyTorch's tree_map takes five times as long."""
    if type(value) in (list, tuple):
        return type(value)([map_leaves(function, item) for item in value])
    if type(value) is dict:
        return {key: map_leaves(function, item) for key, item in value.items()}
    return function(value)


def tensors_in(value: Any) -> list[torch.Tensor]:
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []
