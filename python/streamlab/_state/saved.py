"""This module says whether an Undo would put back a change that is about to be made."""

import random
import sys
import threading
import types
from typing import TYPE_CHECKING, Any

import torch

from .._expressions import UNKNOWN
from .holders import MODULE_TABLES, ArrayBytes, Attributes, Holder
from .values import is_a, numpy_type

if TYPE_CHECKING:
    from .undo import Undo


class Saved:
    """It is what an Undo has saved so far, as another thread sees it."""

    def __init__(self, undo: "Undo") -> None:
        self._undo = undo
        # The holders of objects' attributes, by the ids of the dicts that they are in.
        self._tables: dict[int, Holder] = {}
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
        holders = undo.reach.holders_of(owner) + self._holders_of_table(owner)
        return any(_is_shared(holder) and holder.covers(key) for holder in holders)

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

    def _holders_of_table(self, table: Any) -> list[Holder]:
        holders = self._undo.reach.holders
        count = len(holders)
        for holder in holders[self._holders_seen : count]:
            if isinstance(holder, Attributes):
                self._tables[id(holder.table(holder.owner))] = holder
        self._holders_seen = count
        return [self._tables[id(table)]] if id(table) in self._tables else []


def is_thread_local(holder: Holder) -> bool:
    return is_a(holder.owner, threading.local)


def _is_shared(holder: Holder) -> bool:
    return holder.is_undone and not is_thread_local(holder)
