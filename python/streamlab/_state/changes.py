"""This module compares the objects that a function reaches with what they held earlier."""

import reprlib
import types
from dataclasses import dataclass
from typing import Any

import torch

from .._tensors import Layout
from .holders import ArrayBytes, Holder, Items, RandomState, Slot
from .reach import Reach
from .values import MISSING, are_equal, are_equal_data, is_a, is_constant

# One of these never stands in for another, however alike they look.
_UNIQUE = (type, types.ModuleType, torch.Tensor)
_HOOK_TABLES = frozenset(name for name in vars(torch.nn.Module()) if "_hooks" in name)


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
        # Pairs of an old and a new key of one hook, each way round.
        self._handles: dict[tuple[bool, int], int] = {}
        for holder in () if reach.is_intact() else reach.holders:
            self._compare(holder)

    def now(self, slot: Slot) -> Slot:
        """The same slot, in the object that stands for its owner."""
        return slot._replace(owner=self._successor(slot.owner)[0])

    def _successor(self, value: Any) -> tuple[Any, Slot | None]:
        return self._successors.get(id(value), (value, None))

    def _compare(self, holder: Holder) -> None:
        owner, outer = self._successor(holder.owner)
        now = holder.read(owner)
        if _has_hooks(holder) and self._match_handles(holder.saved, now):
            now = dict(zip(holder.saved, now.values()))
        found = len(self.changes)
        for key in holder.changed_keys(now, self._is_untouched):
            slot = Slot(holder, owner, key)
            old, new = holder.saved.get(key, MISSING), now.get(key, MISSING)
            if not self._stands_for(old, new, outer or slot):
                self.changes.append(Change(slot, outer or slot, old, new))
        if found == len(self.changes) and holder.is_reordered(now):
            slot = Slot(holder, owner, next(iter(now)))
            self.changes.append(Change(slot, outer or slot, holder.owner, owner))

    def _match_handles(self, old: dict[Any, Any], new: dict[Any, Any]) -> bool:
        """A hook's key only ties a module's tables together, and is new each time."""
        return len(old) == len(new) and all(
            self._handles.setdefault((False, a), b) == b
            and self._handles.setdefault((True, b), a) == a
            for a, b in zip(old, new)
        )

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
            or self._reach.is_pinned(old)
            or id(new) in self._taken
            or not self._may_be_replaced(old, new)
        ):
            return are_equal(old, new)
        self._successors[id(old)] = new, outer
        self._taken.add(id(new))
        return True

    def _may_be_replaced(self, old: Any, new: Any) -> bool:
        """If so, the old one's holders go on to compare its contents with the new one's."""
        if is_a(old, types.FunctionType):
            return _are_same_function(old, new)
        return not is_a(old, _UNIQUE) and bool(self._reach.holders_of(old))


def _has_hooks(holder: Holder) -> bool:
    slot = holder.origin
    return (
        type(holder) is Items
        and isinstance(slot, Slot)
        and is_a(slot.owner, torch.nn.Module)
        and slot.key in _HOOK_TABLES
    )


def _are_same_function(a: Any, b: Any) -> bool:
    """Whether one `def` made both from the same settings, as a first call makes a hook."""
    if a.__code__ is not b.__code__ or a.__globals__ is not b.__globals__:
        return False
    names = "__name__", "__defaults__", "__kwdefaults__", "__dict__"
    return all(are_equal_data(getattr(a, n), getattr(b, n)) for n in names) and all(
        map(_are_same_cell, a.__closure__ or (), b.__closure__ or ())
    )


def _are_same_cell(a: types.CellType, b: types.CellType) -> bool:
    """Two with tensors never are, since a graph may have to replace those in one of them."""
    try:
        old, new = a.cell_contents, b.cell_contents
    except ValueError:  # One is empty.
        return a is b
    is_setting = is_constant(old) or (callable(old) and not is_a(old, torch.Tensor))
    return a is b or (is_setting and are_equal(old, new))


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
