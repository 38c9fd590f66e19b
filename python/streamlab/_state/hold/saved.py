"""This module says whether another thread may make an access while trial calls run.

It mustn't change what an Undo will put back, or read what trial calls have changed.
"""

import ctypes
import gc
import itertools
import operator
import random
import sys
import threading
import types
import weakref
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any

import torch

from ..._tensors import is_plain
from ..holders import (
    ArrayBytes,
    Attributes,
    Elements,
    Fields,
    Holder,
    Items,
    TensorProperties,
)
from ..values import ANY, MISSING, are_equal, is_a, numpy_type
from .accesses import Access, Hidden
from .callee import CONTAINERS

if TYPE_CHECKING:
    from ..undo import Undo

# A proof gives false if an object has changed since the proof was made. It runs only C
# code, so a thread can test it with no risk that Python switches to another.
Proof = Iterator[bool]
# The holders of each saved object, each with the dict that it describes, if any. They are
# also found by the id of that dict.
HoldersById = dict[int, list[tuple[Holder, dict[Any, Any] | None]]]

# These attributes of a tensor change with its `data`.
LAYOUT_NAMES = ("shape", "ndim", "dtype", "device")

# A larger container takes too long to compare at each read, so its readers wait.
_MOST_COMPARED = 1000


class Saved:
    """It is what an Undo has saved so far, as another thread sees it.

    Attributes:
        holders: Those that an Undo restores for every thread.
        holds_draws: Whether PyTorch's generators count as saved.
        being_saved: What `memory_of` gives for the tensor that is about to be saved.
    """

    def __init__(self, undo: "Undo") -> None:
        self.holds_draws = False
        self.being_saved: Hashable = None
        self._undo = undo
        self.holders: HoldersById = {}
        self._holders_seen = 0
        self._arrays: list[Any] = []
        self._written_buffers: list[Any] = []  # Of tensors that may view an array.

    def index_new_holders(self) -> None:
        """Is called by the Undo's own thread, when it has saved more objects."""
        holders = self._undo.reach.holders if hasattr(self._undo, "reach") else []
        for holder in holders[self._holders_seen :]:
            if holder.is_undone and not is_thread_local(holder):
                table = (
                    holder.table(holder.owner) if isinstance(holder, Items) else None
                )
                self.holders.setdefault(id(holder.owner), []).append((holder, table))
                if isinstance(holder, Attributes):
                    self.holders.setdefault(id(table), []).append((holder, table))
                elif isinstance(holder, ArrayBytes):
                    self._arrays.append(holder.owner)
        self._holders_seen = len(holders)

    def begin_saving(self, tensor: torch.Tensor) -> None:
        self.being_saved = memory_of(tensor)
        if is_plain(tensor):
            self._written_buffers += _borrowed_memory(tensor.untyped_storage())

    def is_buffer(self, address: int) -> bool:
        """Whether the object with that id is a saved array, or the like."""
        return any(
            isinstance(x, (ArrayBytes, Elements)) and not is_a(x.owner, CONTAINERS)
            for x, _ in self.holders.get(address, ())
        )

    def allows(self, access: Access, proofs: list[Proof]) -> bool:
        """A read of a saved object is allowed only while what this adds to `proofs` holds."""
        owner, key, may_change = access
        if key is ANY and (verdict := self._allows_contents(owner)) is not None:
            return verdict
        if key == "grad" and is_a(owner, torch.Tensor):
            return owner not in self._undo.gradients
        for each in (
            (owner,) if key is ANY else _places_of_attributes(owner, may_change)
        ):
            for holder, _ in self.holders.get(id(each), ()):
                if may_change:
                    if holder.covers(key):
                        return False
                elif not _is_unchanged(holder, key, proofs):
                    return False
        return True

    def _allows_contents(self, owner: Any) -> bool | None:
        """Returns None if that is up to the object's holders."""
        journal = self._undo.journal
        if owner is Hidden.EVERYTHING:
            return False
        if owner is Hidden.GENERATORS:
            return not self.holds_draws
        if owner is Hidden.TENSORS:
            return self.being_saved is None and not journal.has_tensors()
        if is_a(owner, torch.Tensor):
            holders = self.holders.get(id(owner), ())
            if not all(
                x.is_intact() for x, _ in holders if type(x) is TensorProperties
            ):
                return False
            if not is_plain(owner):
                return self.being_saved != id(owner) and not journal.has(owner)
            owner = owner.untyped_storage()
        if is_a(owner, torch.UntypedStorage):
            if self.being_saved == owner._cdata or journal.has_storage(owner):
                return False
            buffers = _borrowed_memory(owner) if self._arrays else ()
            return not any(_overlaps(x, self._arrays) for x in buffers)
        if is_a(owner, numpy_type("ndarray")):
            return not _overlaps(owner, self._arrays + self._written_buffers)
        return not journal.has_generator(owner) if is_a(owner, random.Random) else None


def memory_of(owner: Any) -> Hashable:
    """Returns what names the values that an access uses, or None for a Python object."""
    if is_a(owner, torch.Tensor):
        return owner.untyped_storage()._cdata if is_plain(owner) else id(owner)
    if is_a(owner, torch.UntypedStorage):
        return int(owner._cdata)
    return owner if type(owner) is Hidden else None


def is_thread_local(holder: Holder) -> bool:
    return is_a(holder.owner, threading.local)


def _places_of_attributes(owner: Any, may_change: bool) -> tuple[Any, ...]:
    kind = type(owner)
    if kind in weakref.ProxyTypes:
        return _places_of_attributes(owner.__getattribute__.__self__, may_change)
    if issubclass(kind, types.ModuleType):
        return (object.__getattribute__(owner, "__dict__"),)
    if may_change:
        return (owner,)
    return owner.__mro__ if issubclass(kind, type) else (owner, *kind.__mro__)


def _is_unchanged(holder: Holder, key: Any, proofs: list[Proof]) -> bool:
    """Each proof is made before its comparison, so that no change comes in between."""
    owner = holder.owner
    if type(holder) is TensorProperties and key in LAYOUT_NAMES:
        key = "data"
    if key is ANY:
        if not isinstance(holder, (Items, Fields)) and not is_a(owner, CONTAINERS):
            return False  # No proof would show a change to its bytes.
        table = holder.table(owner) if isinstance(holder, Items) else owner
        if len(holder.saved) > _MOST_COMPARED:
            return False
        proofs.append(_proof_of_contents(table))
        return holder.is_intact()
    if isinstance(holder, Items):
        if key in holder.saved or key in holder.keys:
            saved = holder.saved.get(key, MISSING)
            later = map(dict.get, [holder.table(owner)], [key], [MISSING])
            proofs.append(map(operator.is_, later, [saved]))
            return holder.get(owner, key) is saved
    elif isinstance(holder, (Fields, TensorProperties)) and key in holder.saved:
        proofs.append(_proof_of_contents(owner))
        return are_equal(holder.saved[key], holder.get(owner, key))
    return True


def _proof_of_contents(owner: Any) -> Proof:
    later = itertools.chain.from_iterable(map(gc.get_referents, [owner]))
    pairs = itertools.zip_longest(gc.get_referents(owner), later, fillvalue=MISSING)
    return itertools.starmap(operator.is_, pairs)


def _borrowed_memory(storage: torch.UntypedStorage) -> list[Any]:
    """Returns a buffer over the storage, if that may be an array's memory."""
    if storage.device.type != "cpu" or storage.resizable():
        return []
    return [(ctypes.c_ubyte * storage.nbytes()).from_address(storage.data_ptr())]


def _overlaps(buffer: Any, others: list[Any]) -> bool:
    return any(sys.modules["numpy"].may_share_memory(buffer, x) for x in others)
