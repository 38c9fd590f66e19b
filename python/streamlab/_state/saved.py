"""This module says whether an Undo would put back a change that is about to be made."""

import collections
import random
import sys
import threading
import types
from typing import TYPE_CHECKING, Any

import torch

from .._expressions import UNKNOWN
from .holders import (
    MODULE_TABLES,
    ArrayBytes,
    Attributes,
    CachedResults,
    Elements,
    Holder,
    Items,
    Slot,
)
from .values import is_a, numpy_type

if TYPE_CHECKING:
    from .undo import Undo

# An owner and a key, as Saved.covers takes them.
Write = tuple[Any, Any]


class Saved:
    """It is what an Undo has saved so far, as another thread sees it."""

    def __init__(self, undo: "Undo") -> None:
        self._undo = undo
        # The holders of objects' attributes, by the ids of the dicts that they are in.
        self._tables: dict[int, Holder] = {}
        self._changed_by_reading: set[str] = set()
        self._holders_seen = 0

    def covers(self, owner: Any, key: Any) -> bool:
        """Whether a change to that attribute, item or variable would be undone.

        With an UNKNOWN key, it is a change to the owner's contents. With an UNKNOWN owner,
        it is a change to any attribute or variable of that name.
        """
        undo = self._undo
        if not hasattr(undo, "reach"):
            return False
        if owner is UNKNOWN:
            return key is UNKNOWN or self._has_name(key)
        if is_a(owner, torch.Tensor):
            if key is UNKNOWN:
                return undo.journal.has(owner)
            if key == "grad":
                return owner in undo.gradients
        elif is_a(owner, random.Random):
            return undo.journal.has_generator(owner)
        elif is_a(owner, numpy_type("ndarray")):
            overlap = sys.modules["numpy"].may_share_memory
            arrays = undo.reach.holders_of_kind(ArrayBytes)
            return any(overlap(owner, array.owner) for array in arrays)
        elif is_a(owner, types.ModuleType):
            owner = vars(owner)
        elif is_a(owner, torch.nn.Module) and key is not UNKNOWN:
            for table in map(vars(owner).get, MODULE_TABLES):
                if type(table) is dict and key in table:
                    return self.covers(table, key)
        return any(holder.covers(key) for holder in self._holders_of(owner))

    def names_of(self, container: Any) -> set[str]:
        """Returns the attributes or the variables through which it was found."""
        return set(map(_name_of, self._holders_of(container))) - {""}

    def changed_by_reading(self) -> set[str]:
        """Returns the same for each defaultdict and each cached function."""
        self._index_new_holders()
        return self._changed_by_reading

    def _has_name(self, name: str) -> bool:
        """The holder of a closure's cell has the variable's name as its origin."""
        return (name == "grad" and bool(self._undo.gradients)) or any(
            _is_shared(holder)
            and (
                name in holder.saved
                or (isinstance(holder, Attributes) and name in holder.keys)
                or (type(holder.owner) is types.CellType and holder.origin == name)
            )
            for holder in self._undo.reach.holders
        )

    def _holders_of(self, owner: Any) -> list[Holder]:
        self._index_new_holders()
        table = [self._tables[id(owner)]] if id(owner) in self._tables else []
        return list(filter(_is_shared, self._undo.reach.holders_of(owner) + table))

    def _index_new_holders(self) -> None:
        holders = self._undo.reach.holders
        count = len(holders)
        for holder in holders[self._holders_seen : count]:
            if isinstance(holder, Attributes):
                self._tables[id(holder.table(holder.owner))] = holder
            elif holder.is_undone and (
                type(holder) is CachedResults
                or is_a(holder.owner, collections.defaultdict)
            ):
                self._changed_by_reading.add(_name_of(holder))
        self._holders_seen = count


def _name_of(holder: Holder) -> str:
    """Returns the nearest attribute or variable on the way to its owner, or nothing."""
    origin = holder.origin
    while isinstance(origin, Slot):
        is_item = type(origin.holder) in (Items, Elements)
        if not (is_item or type(origin.owner) is types.CellType):
            return str(origin.key)
        origin = origin.holder.origin
    return origin or ""


def is_thread_local(holder: Holder) -> bool:
    return is_a(holder.owner, threading.local)


def _is_shared(holder: Holder) -> bool:
    return holder.is_undone and not is_thread_local(holder)
