"""This module replaces what a function uploads from the host by constants on the device.

CUDA can't capture a copy from pageable memory. The guards make sure that the values are
the same in each call, so one copy that is made while setting up serves them all.
"""

import contextlib
from collections.abc import Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from .._forms import HOST_TENSOR
from .._observer.observer import Observer
from .._observer.operation import Operation
from .._tensors import is_plain, map_leaves

# Other operators read a host tensor where it is, as they do a number or a length.
_CONVERSIONS = ("_to_copy", "to", "type_as")
_INDEXING = ("index", "_unsafe_index", "index_put", "index_put_", "_index_put_impl_")


@contextlib.contextmanager
def showing_uploads() -> Iterator[None]:
    """Has `torch.tensor(data, device=...)` make its copy where an observer sees it."""
    before = torch._C._only_lift_cpu_tensors()
    torch._C._set_only_lift_cpu_tensors(True)
    try:
        yield
    finally:
        torch._C._set_only_lift_cpu_tensors(before)


def find_uploads(
    operation: Operation,
) -> tuple[list[torch.Tensor], torch.device | None]:
    """Returns the host tensors that it uploads in a way that no graph can, and where to."""
    name = getattr(operation.op, "_opname", "")
    if name not in (*_CONVERSIONS, *_INDEXING, "copy_") or operation.is_opaque:
        return [], None
    arguments, first = operation.arguments, operation.tensors[0]
    if name in _CONVERSIONS:
        sources = [first]
        device = arguments.get("device") or arguments.get("other", first).device
    else:
        sources, device = operation.tensors[1:], first.device
    # PyTorch runs `x[mask] = 0` as masked_fill_, which takes the number as it is.
    has_mask = name in _INDEXING and any(t.dtype is torch.bool for t in sources[:1])
    if device.type == "cpu" or has_mask:
        return [], None
    is_async = arguments.get("non_blocking")
    sources = [t for t in sources if t.is_cpu and is_plain(t)]
    return [t for t in sources if not (is_async and t.is_pinned())], device


class HostConstants:
    """HostConstants has the device's copy of each value that a function uploads."""

    def __init__(self, stream: torch.cuda.Stream | None) -> None:
        """The copies are made on `stream`, which must not be capturing."""
        self._stream = stream
        self._copies: dict[Hashable, torch.Tensor] = {}

    @contextlib.contextmanager
    def substituting(self) -> Iterator[None]:
        with showing_uploads(), Observer(self._handle):
            yield

    def _handle(self, operation: Operation) -> Any:
        with _disable_current_modes():
            sources, device = find_uploads(operation)
            copies = {id(source): self._copy_of(source, device) for source in sources}
        if not copies:
            return operation.run()
        arguments = map_leaves(
            lambda x: copies.get(id(x), x), dict(operation.arguments)
        )
        # The function may change what it gets, so it must never get the constant itself.
        if operation.op._opname == "type_as":
            return arguments["self"].to(arguments["other"].dtype, copy=True)
        if operation.op._opname == "to":
            arguments["copy"] = True
        return operation.op(**arguments)

    def _copy_of(
        self, source: torch.Tensor, device: torch.device | None
    ) -> torch.Tensor:
        source = source.detach().resolve_conj().resolve_neg().clone()
        key, _ = HOST_TENSOR.parts(source)

        def upload() -> torch.Tensor:
            with torch.cuda.stream(self._stream):
                return source.to(device)

        if key not in self._copies:
            # The capture and its pool are this thread's, and don't hinder another.
            with ThreadPoolExecutor(1) as thread:
                self._copies[key] = thread.submit(upload).result()
        return self._copies[key]
