"""A HostCopy holds one weight in pinned memory, packed or as it is."""

import ctypes
import os
import weakref
from collections.abc import Iterator, Sequence
from ctypes import byref, c_bool, c_int, c_int64, c_void_p

import torch

from .._transfer.library import raise_if_failed
from .._transfer.options import aligned
from .native import library


class _Packing(ctypes.Structure):
    _fields_ = (("count", c_int64), ("exceptions", c_int64), ("base_exponent", c_int))


class HostCopy(ctypes.Structure):
    """Its fields are those of the struct in python/offload/host_binding.cc."""

    _fields_ = (
        ("data", c_void_p),
        ("bytes", c_int64),
        ("packing", _Packing),
        ("is_packed", c_bool),
    )

    def __init__(self, memory: torch.Tensor, meta: torch.Tensor) -> None:
        """`memory` is of bytes, and `meta` has the weight's type, shape and strides."""
        super().__init__(memory.data_ptr(), meta.nbytes)
        self.memory, self.meta = memory, meta

    def values(self, view: torch.Tensor) -> torch.Tensor:
        """Unpacks the copy, and returns the part that a view of `meta` stands for.

        No upload of it may be in flight.
        """
        self.set_packed(False)
        whole = self.memory.view(view.dtype)
        start = whole.storage_offset() + view.storage_offset()
        return whole.as_strided(view.shape, view.stride(), start)

    def packed_bytes(self) -> int:
        """Returns the size when packed, or 0 if packing would save nothing."""
        if self.meta.dtype != torch.bfloat16:
            return 0
        size = int(library().StreamlabPackedBytes(byref(self)))
        return size if aligned(size) < aligned(self.bytes) else 0

    def set_packed(self, is_packed: bool) -> None:
        raise_if_failed(library().StreamlabSetPacked(byref(self), is_packed))

    def stored_bytes(self) -> int:
        return self.packed_bytes() if self.is_packed else int(self.bytes)

    def overwrite(self, memory: torch.Tensor) -> None:
        """Downloads new bytes into a copy that isn't packed, and waits for them."""
        self.packing.count = 0
        self.memory.copy_(memory)


def _unpin(handle: c_void_p, process: int) -> None:
    if os.getpid() == process:  # A forked child doesn't have the memory.
        library().StreamlabUnpin(handle)


def pinned(size: int) -> torch.Tensor:
    """Returns pinned bytes. PyTorch's own allocator would round up to a power of two."""
    handle, data = c_void_p(), c_void_p()
    raise_if_failed(library().StreamlabPin(size, byref(handle), byref(data)))
    owner = (ctypes.c_char * size).from_address(data.value or 0)
    weakref.finalize(owner, _unpin, handle, os.getpid()).atexit = False  # type: ignore[misc]
    return torch.frombuffer(owner, dtype=torch.uint8)


def empty_copies(metas: Sequence[torch.Tensor]) -> Iterator[HostCopy]:
    """Yields a copy for each weight, and pins a slab for a few of them at a time.

    The caller frees each original once it is copied, so only one slab is ever extra.
    """
    slab_bytes = min(max(sum(meta.nbytes for meta in metas) // 32, 4 << 20), 256 << 20)
    first = size = 0
    for end, meta in enumerate(metas, 1):
        size += aligned(meta.nbytes)
        if size < slab_bytes and end < len(metas):
            continue
        ctypes.CDLL(None).malloc_trim(0)  # It gives the freed originals back.
        slab, offset = pinned(size), 0
        for member in metas[first:end]:
            yield HostCopy(slab[offset : offset + member.nbytes], member)
            offset += aligned(member.nbytes)
        first, size = end, 0
