"""These helpers describe where a tensor's elements are, and find tensors in arguments."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch


@dataclass(frozen=True)
class View:
    """A View describes a tensor within its storage, and holds no reference to that."""

    region: int | None  # Its number in a Program, if it is in one and has elements.
    dtype: torch.dtype
    shape: tuple[int, ...]
    stride: tuple[int, ...] = (1,)
    offset: int = 0
    is_conj: bool = False
    is_neg: bool = False
    requires_grad: bool = False  # Only a recorded argument has this.

    @classmethod
    def of(cls, tensor: torch.Tensor, region: int | None = None) -> "View":
        layout = (tuple(tensor.shape), tensor.stride(), tensor.storage_offset())
        return cls(region, tensor.dtype, *layout, tensor.is_conj(), tensor.is_neg())

    def on(self, storage: torch.UntypedStorage) -> torch.Tensor:
        tensor = torch.empty(0, dtype=self.dtype, device=storage.device).set_(
            storage, self.offset, self.shape, self.stride
        )
        tensor = tensor.conj() if self.is_conj else tensor
        tensor = tensor._neg_view() if self.is_neg else tensor
        return tensor.requires_grad_() if self.requires_grad else tensor

    def within(self, base: torch.Tensor) -> torch.Tensor:
        """Returns the view of `base`'s storage, with the offset counted from its start."""
        start = base.storage_offset() * base.itemsize // self.dtype.itemsize
        view = replace(self, offset=self.offset + start) if start else self
        return view.on(base.untyped_storage())

    def byte_range(self) -> tuple[int, int]:
        span = sum((n - 1) * step for n, step in zip(self.shape, self.stride))
        size = self.dtype.itemsize
        return self.offset * size, (self.offset + span + 1) * size


class Layout(NamedTuple):
    """A Layout says where a tensor's elements are. A graph has all of it built in."""

    address: int
    device: torch.device
    dtype: torch.dtype
    shape: tuple[int, ...]
    stride: tuple[int, ...]

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "Layout":
        address, shape, stride = 0, (), ()
        if is_plain(tensor):
            address, stride = tensor.data_ptr(), tensor.stride()
        elif tensor.layout != torch.strided and not tensor.is_mkldnn:
            values = tensor._values() if tensor.is_sparse else tensor.values()
            address = values.data_ptr()
        if not (tensor.is_nested or torch.nn.parameter.is_lazy(tensor)):
            shape = tuple(tensor.shape)
        return cls(address, tensor.device, tensor.dtype, shape, stride)


def whole_storage(tensor: torch.Tensor) -> torch.Tensor:
    """A flat tensor over every byte of the storage that `tensor` views."""
    storage = tensor.untyped_storage()
    dtype = torch.uint8 if storage.nbytes() % tensor.itemsize else tensor.dtype
    return torch.empty(0, dtype=dtype, device=tensor.device).set_(storage)


def storage_key(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def unowned(
    storage: torch.UntypedStorage, made: dict[int, torch.UntypedStorage]
) -> torch.UntypedStorage:
    """Returns a storage over the same memory, which doesn't keep that memory allocated.

    `made` has the earlier results, so that each storage gets only one.
    """
    if storage._cdata not in made:
        made[storage._cdata] = torch._C._construct_storage_from_data_pointer(
            storage.data_ptr(), storage.device, storage.nbytes()
        )
    return made[storage._cdata]


def address_range(tensor: torch.Tensor) -> range:
    """Returns the addresses from a plain tensor's first byte to its last."""
    if not tensor.numel():
        return range(0)
    begin, end = View.of(tensor).byte_range()
    return range(tensor.data_ptr(), tensor.data_ptr() + end - begin)


def without_repeats(tensor: torch.Tensor) -> torch.Tensor:
    """A view of the same memory that can be written, even if `tensor` is expanded."""
    reach = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):
        if size > 1 and stride < reach and tensor.numel():
            count = len(address_range(tensor)) // tensor.itemsize
            return tensor.as_strided((count,), (1,))
        reach += stride * (size - 1)
    return tensor


def strided_copy(tensor: torch.Tensor) -> torch.Tensor:
    """Returns a copy with the same strides, even if it has gaps or is expanded."""
    copy = tensor.new_empty_strided(tensor.shape, tensor.stride())
    without_repeats(copy).copy_(without_repeats(tensor))
    return copy


def is_plain(value: object) -> bool:
    """Whether it is a tensor that one storage and its strides describe."""
    if not issubclass(type(value), torch.Tensor):
        return False
    tensor: torch.Tensor = value
    return bool(
        (type(tensor) is torch.Tensor or _only_adds_python(tensor))
        and tensor.layout == torch.strided
        and not (tensor.is_nested or tensor.is_quantized)
        and torch._C._has_storage(tensor)
        and not torch._is_functional_tensor(tensor)
    )


def _only_adds_python(tensor: torch.Tensor) -> bool:
    """Whether a subclass leaves the tensor's memory and operators as they are."""
    is_ordinary = type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
    return is_ordinary and not torch.nn.parameter.is_lazy(tensor)


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Maps an operator's arguments. PyTorch's tree_map takes five times as long."""
    if type(value) in (list, tuple):
        return type(value)([map_leaves(function, item) for item in value])
    if type(value) is dict:
        return {key: map_leaves(function, item) for key, item in value.items()}
    return function(value)


def tensors_in(value: Any) -> list[torch.Tensor]:
    if not isinstance(value, (list, tuple)):
        return [value] if isinstance(value, torch.Tensor) else []
    tensors = []
    for item in value:
        if isinstance(item, torch.Tensor):
            tensors.append(item)
        elif isinstance(item, (list, tuple)):
            tensors += tensors_in(item)
    return tensors


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    a, b = (
        t.resolve_conj().resolve_neg().flatten().contiguous().view(torch.uint8)
        for t in (a, b)
    )
    return bool(torch.equal(a, b.to(a.device)))


def autograd_nodes(outputs: Any) -> Iterator[Any]:
    """Yields each node that a backward pass from those tensors or edges would reach."""
    waiting = [getattr(x, "grad_fn", None) or getattr(x, "node", None) for x in outputs]
    seen = set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            yield node
            seen.add(node)
            waiting += (following for following, _ in node.next_functions)
