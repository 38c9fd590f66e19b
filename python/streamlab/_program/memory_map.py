"""A MemoryMap numbers the storages that a call touches, without keeping them alive."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from .._errors import NotRepeatable
from .._tensors import View, storage_key, whole_storage
from .program import Region


class _Unclassified(NamedTuple):
    """A storage first seen as an argument: external, or allocated by Inductor."""

    region: int
    reference: StorageWeakRef
    address: int
    dtype: torch.dtype


class MemoryMap:
    """A MemoryMap gives each storage a region of the program."""

    def __init__(self, device: torch.device, in_capture: bool) -> None:
        """Outside a capture, a storage first seen as an argument is external."""
        self.device, self._in_capture = device, in_capture
        self.regions = [Region(1, external=torch.empty(0))]  # GENERATOR
        self.resized: set[int] = set()
        # Regions that the call allocates, and then reaches through another storage.
        self.aliased_temporaries: set[int] = set()
        self._living: weakref.WeakKeyDictionary[torch.UntypedStorage, int]
        self._living = weakref.WeakKeyDictionary()  # The regions that may be such.
        # A weak reference also stops another storage from getting the same key.
        self._known: dict[int, tuple[int, StorageWeakRef]] = {}
        self._unclassified: list[_Unclassified] = []

    def knows(self, tensor: torch.Tensor) -> bool:
        return storage_key(tensor) in self._known

    def view(self, tensor: torch.Tensor, is_new: bool = False) -> View:
        """Describes a tensor by its region. `is_new` is as for `region_of`."""
        region = self.region_of(tensor, is_new)
        return View.of(tensor, region if tensor.numel() else None)

    def region_of(self, tensor: torch.Tensor, is_new: bool = False) -> int:
        """Returns the number of its storage, and adds a region if that has none.

        `is_new` says that an operator has just allocated it.
        """
        storage = tensor.untyped_storage()
        if not self.knows(tensor):
            region, reference = len(self.regions), StorageWeakRef(storage)
            self._known[storage_key(tensor)] = (region, reference)
            self.regions.append(Region(storage.nbytes()))
            self._find_alias(storage, region, is_new or self._in_capture)
            if not is_new and not self._in_capture:
                self.regions[region].external = whole_storage(tensor)
            elif not is_new:
                self._unclassified.append(
                    _Unclassified(region, reference, storage.data_ptr(), tensor.dtype)
                )
        region = self._known[storage_key(tensor)][0]
        if storage.nbytes() > self.regions[region].nbytes:
            self.regions[region].nbytes = storage.nbytes()
            self.resized.add(region)
        return region

    def _find_alias(
        self, storage: torch.UntypedStorage, region: int, may_be_temporary: bool
    ) -> None:
        """A storage over memory that it doesn't own can't be resized."""
        if storage.resizable():
            if may_be_temporary:
                self._living[storage] = region
            return
        for owner, other in self._living.items():
            if 0 <= storage.data_ptr() - owner.data_ptr() < owner.nbytes():
                self.aliased_temporaries |= {region, other}

    def find_externals(self, is_new: Callable[[int], bool]) -> None:
        """Marks the regions that existed before the call.

        `is_new(address)` says whether the call itself allocated that memory.
        """
        for region, reference, address, dtype in self._unclassified:
            if is_new(address) or not self.regions[region].nbytes:
                continue
            storage: Any = torch.UntypedStorage._new_with_weak_ptr(reference.cdata)
            if storage is None:
                raise NotRepeatable(
                    "The function replaces a tensor that its next call reads, as in "
                    "`state = state + x`, and a graph would keep reading the old one. "
                    "Update it in place, as in `state.add_(x)`."
                )
            empty = torch.empty(0, dtype=dtype, device=self.device)
            self.regions[region].external = whole_storage(empty.set_(storage, 0, (0,)))

    def aliased(self) -> set[int]:
        """The regions that share memory with another, as through DLPack or NumPy."""
        spans = sorted(
            (region.external.data_ptr(), region.nbytes, number)
            for number, region in enumerate(self.regions)
            if region.external is not None and region.external.data_ptr()
        )
        found = set(self.aliased_temporaries)
        reach = (0, 0)  # The furthest end so far, and its region.
        for address, nbytes, number in spans:
            if address < reach[0]:
                found |= {number, reach[1]}
            reach = max(reach, (address + nbytes, number))
        return found
