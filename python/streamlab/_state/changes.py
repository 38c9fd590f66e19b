"""This module compares the objects that a function reaches with what they held earlier."""

import reprlib
import types
from dataclasses import dataclass
from typing import Any

import torch

from .._tensors import Layout
from .holders import ArrayBytes, Holder, RandomState, Slot
from .reach import Reach
from .values import MISSING, are_equal, is_a, is_constant

# One of these never stands in for another, however alike they look.
_UNIQUE = (type, types.FunctionType, types.ModuleType, torch.Tensor)


@dataclass(frozen=True, eq=False)
class Change:
    """A slot that holds something else than it did.

    Attributes:
        outer: The same slot, unless its owner has itself been replaced by one like
            it. Then it is the slot of an object that is still the same.
    """

    slot: Slot
    outer: Slot
    old: Any
    new: Any

    @property
    def replaces_tensor(self) -> bool:
        """Whether it puts a tensor in the place of one with the same shape and type."""
        return are_alike(self.old, self.new)

    def __str__(self) -> str:
        name = f"`{self.slot.label}`"
        if isinstance(self.slot.holder, RandomState):
            return f"the random generator behind {name} is drawn from"
        if isinstance(self.slot.holder, ArrayBytes):
            return f"the values in {name} change"
        if self.old is MISSING or self.new is MISSING:
            return f"{name} is {'added' if self.old is MISSING else 'removed'}"
        if is_a(self.old, Layout) or not (
            is_constant(self.old) or is_constant(self.new)
        ):
            return f"{name} is replaced"
        return f"{name} goes from {_show(self.old)} to {_show(self.new)}"


class Comparison:
    """How the objects differ from a Reach of them.

    An object that was replaced by one with equal contents has not changed, as when an
    optimiser loads its own settings again.
    """

    def __init__(self, reach: Reach) -> None:
        self.changes: list[Change] = []
        self._reach = reach
        # By an object's id, what stands in its place now, and the outer slot if that
        # is another object.
        self._successors: dict[int, tuple[Any, Slot | None]] = {}
        self._taken: set[int] = set()
        for holder in reach.holders:
            self._compare(holder)

    def now(self, slot: Slot) -> Slot:
        """The same slot, in the object that stands for its owner."""
        return slot._replace(owner=self._successor(slot.owner)[0])

    def _successor(self, value: Any) -> tuple[Any, Slot | None]:
        return self._successors.get(id(value), (value, None))

    def _compare(self, holder: Holder) -> None:
        owner, outer = self._successor(holder.owner)
        now = holder.read(owner)
        found = len(self.changes)
        for key in holder.changed_keys(now, self._is_untouched):
            slot = Slot(holder, owner, key)
            old, new = holder.saved.get(key, MISSING), now.get(key, MISSING)
            if not self._stands_for(old, new, outer or slot):
                self.changes.append(Change(slot, outer or slot, old, new))
        if found == len(self.changes) and holder.is_reordered(now):
            slot = Slot(holder, owner, next(iter(now)))
            self.changes.append(Change(slot, outer or slot, holder.owner, owner))

    def _is_untouched(self, old: Any, new: Any) -> bool:
        if old is not new or is_constant(old):
            return False
        return self._successors.setdefault(id(old), (old, None))[0] is old

    def _stands_for(self, old: Any, new: Any, outer: Slot) -> bool:
        if is_a(old, torch.Tensor) and is_a(new, torch.Tensor):
            return _are_one_view(old, new)
        if id(old) in self._successors:  # Two slots that shared an object still must.
            return self._successors[id(old)][0] is new or (
                is_a(old, tuple) and are_equal(old, new)
            )
        if not is_a(old, tuple) and are_equal(old, new):
            return True
        if (
            type(old) is not type(new)
            or is_a(old, _UNIQUE)
            or id(old) in self._reach.pinned
            or not self._reach.holders_of(old)
            or id(new) in self._taken
        ):
            return are_equal(old, new)
        self._successors[id(old)] = new, outer
        self._taken.add(id(new))
        return True


def are_alike(a: Any, b: Any) -> bool:
    """Whether both are tensors, which differ at most in their addresses and values."""
    return (
        is_a(a, torch.Tensor)
        and type(a) is type(b)
        and Layout.of(a)[1:] == Layout.of(b)[1:]
    )


def _are_one_view(a: torch.Tensor, b: torch.Tensor) -> bool:
    if a is b:
        return True
    layout = Layout.of(a)
    is_same_memory = layout.address != 0 and layout == Layout.of(b)
    return is_same_memory and not (a.requires_grad or b.requires_grad)


def _show(value: Any) -> str:
    return reprlib.repr(value) if is_constant(value) else f"a {type(value).__name__}"
