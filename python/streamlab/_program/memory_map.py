"""Numbers the storages that a function touches, without keeping them alive."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from .._errors import NotRepeatable
from .._tensors import View, storage_key, whole_storage
from .program import Block


class _Unclassified(NamedTuple):
    """A storage first seen as an argument: external, or allocated by Inductor."""

    block: int
    reference: StorageWeakRef
    address: int
    dtype: torch.dtype


class MemoryMap:
    def __init__(self, device: torch.device, in_capture: bool) -> None:
        """Outside a capture, a storage first seen as an argument is external."""
        self.device, self._in_capture = device, in_capture
        self.blocks = [Block(1, external=torch.empty(0))]  # GENERATOR
        self.resized: set[int] = set()
        # Blocks that the call allocates, and then reaches through another storage.
        self.aliased_temporaries: set[int] = set()
        self._living: weakref.WeakKeyDictionary[torch.UntypedStorage, int]
        self._living = weakref.WeakKeyDictionary()  # The blocks that may be such.
        # A weak reference also stops another storage from getting the same key.
        self._known: dict[int, tuple[int, StorageWeakRef]] = {}
        self._unclassified: list[_Unclassified] = []

    def knows(self, tensor: torch.Tensor) -> bool:
        return storage_key(tensor) in self._known

    def number(self, tensor: torch.Tensor) -> int:
        """Returns the block of a tensor that it knows."""
        return self._known[storage_key(tensor)][0]

    def view(self, tensor: torch.Tensor, is_new: bool = False) -> View:
        """`is_new` says that an operator has just allocated it."""
        storage = tensor.untyped_storage()
        if not self.knows(tensor):
            block, reference = len(self.blocks), StorageWeakRef(storage)
            self._known[storage_key(tensor)] = (block, reference)
            self.blocks.append(Block(storage.nbytes()))
            self._find_alias(storage, block, is_new or self._in_capture)
            if not is_new and not self._in_capture:
                self.blocks[block].external = whole_storage(tensor)
            elif not is_new:
                self._unclassified.append(
                    _Unclassified(block, reference, storage.data_ptr(), tensor.dtype)
                )
        block = self.number(tensor)
        if storage.nbytes() > self.blocks[block].nbytes:
            self.blocks[block].nbytes = storage.nbytes()
            self.resized.add(block)
        return View.of(tensor, block if tensor.numel() else None)

    def _find_alias(
        self, storage: torch.UntypedStorage, block: int, may_be_temporary: bool
    ) -> None:
        """A storage over memory that it doesn't own can't be resized."""
        if storage.resizable():
            if may_be_temporary:
                self._living[storage] = block
            return
        for owner, other in self._living.items():
            if 0 <= storage.data_ptr() - owner.data_ptr() < owner.nbytes():
                self.aliased_temporaries |= {block, other}

    def find_externals(self, is_new: Callable[[int], bool]) -> None:
        """`is_new(address)` says whether the call itself allocated that memory."""
        for block, reference, address, dtype in self._unclassified:
            if is_new(address) or not self.blocks[block].nbytes:
                continue
            storage: Any = torch.UntypedStorage._new_with_weak_ptr(reference.cdata)
            if storage is None:
                raise NotRepeatable(
                    "The function replaces a tensor that its next call reads, as in "
                    "`state = state + x`, and a graph would keep reading the old one. "
                    "Update it in place, as in `state.add_(x)`."
                )
            empty = torch.empty(0, dtype=dtype, device=self.device)
            self.blocks[block].external = whole_storage(empty.set_(storage, 0, (0,)))

    def aliased(self) -> set[int]:
        """The blocks that share memory with another, as through DLPack or NumPy."""
        spans = sorted(
            (block.external.data_ptr(), block.nbytes, number)
            for number, block in enumerate(self.blocks)
            if block.external is not None and block.external.data_ptr()
        )
        found = set(self.aliased_temporaries)
        reach = (0, 0)  # The furthest end so far, and its block.
        for address, nbytes, number in spans:
            if address < reach[0]:
                found |= {number, reach[1]}
            reach = max(reach, (address + nbytes, number))
        return found
