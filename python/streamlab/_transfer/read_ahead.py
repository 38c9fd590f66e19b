"""ReadAhead decides whether a loader may be read before its next batch is asked for.

Reading ahead is hidden from the program only if the loader starts afresh for each loop,
and shares nothing that changes with the rest of the program.
"""

import collections
import gc
import operator
import pickle
import random
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch
from torch.utils.data import DataLoader

from .._packages import is_installed, is_sealed
from .._state.code import find_uses
from .._state.objects import numpy_generators, read_numpy_random
from .._state.values import is_a, is_constant
from .stand_in import Source, restarts_itself

# How far to look inside a loader for the iterators and objects that it wraps.
_DEPTH = 5
_MOST_MEMBERS = 64
_COLLECTIONS = (dict, list, set, collections.deque)
_CONTAINERS = (*_COLLECTIONS, tuple, types.CellType, types.FrameType)


class _Contents(NamedTuple):
    """Of a collection, or of an object's attributes."""

    size: int
    constants: list[str]  # Empty if there are many.


class ReadAhead:
    """ReadAhead learns from a loader whether reading it early would show.

    It watches the reads of one loop, one at a time and on any thread.

    Attributes:
        is_allowed: Whether the next read may start before its batch is asked for.
        has_new_batches: The loader is known never to change a batch that it has given.
        trusts_batches: The same, or the user has asked for reading ahead regardless.
    """

    def __init__(self, source: Source, choice: bool | None) -> None:
        self.is_allowed = bool(choice)
        self.has_new_batches = _has_workers(source.loader)
        self.trusts_batches = self.is_allowed or self.has_new_batches
        self._shared: list[Any] = []  # What the loader and the program might both use.
        self._is_settled = choice is not None or self._search(source)
        self._reads = 0
        self._has_passed = False
        self._last: list[Any] = []

    def read(self, batches: Iterator[Any]) -> Any:
        """Returns the next batch."""
        if self._is_settled:
            return next(batches)
        # Afterwards the loop runs beside the read, and either may be the one that draws.
        before = None if self._has_passed else _random_states()
        is_changed_by_loop = (
            self._reads == 1 and not self._has_passed and self._state() != self._last
        )
        batch = next(batches)
        draws = before is not None and before != _random_states()
        state, self._reads = self._state(), self._reads + 1
        if self._reads == 1:
            # A loader may shuffle, or count its epochs, as it starts.
            self._has_passed = not (draws or self._shared)
            self._is_settled = _has_other_modes()
        else:
            self._is_settled = (
                draws
                or is_changed_by_loop
                or not all(map(_has_only_grown, self._last, state))
            )
            self._has_passed = True
        self._last = state
        # A list may grow until its end has been found.
        has_more = operator.length_hint(batches, 1) > 0
        self.is_allowed = self._has_passed and has_more and not self._is_settled
        return batch

    def _state(self) -> list[Any]:
        return list(map(_state_of, self._shared))

    def _search(self, source: Source) -> bool:
        """Fills `_shared`. True if it finds that the program could tell."""
        members = [(vars(source), True)]
        for depth in range(_DEPTH + 1):
            found = [
                (
                    member,
                    is_private and is_only_here,
                    is_only_here and not is_a(holder, types.CellType),
                )
                for holder, is_private in members
                for member, is_only_here in _members_of(holder)
                if depth or type(member) not in (list, tuple)  # Those are the batches.
            ]
            members = []
            for member, is_private, is_loaders_own in found:
                is_iterator = is_a(member, Iterator)
                if _is_tied_to_the_loop(member) or (is_iterator and not is_private):
                    return True
                if _is_generator(member):
                    is_private |= is_loaders_own
                elif _is_object(member) and not is_iterator:
                    is_private = False  # What it holds outlives the loop.
                if not is_private and _state_of(member) is not None:
                    self._shared.append(member)
                members.append((member, is_private))
            del found  # Its references would count as others'.
        return False


def _state_of(value: Any) -> Any:
    """What shows whether it has changed, or None if nothing does."""
    if is_a(value, torch.Tensor):
        return None if value.is_inference() else value._version
    if is_a(value, random.Random) and not is_a(value, random.SystemRandom):
        return value.getstate()
    if is_a(value, numpy_generators()):
        return read_numpy_random(value)
    if is_a(value, _COLLECTIONS):
        held = value.values() if is_a(value, dict) else value
    elif _is_object(value) and not is_sealed(type(value).__module__):
        held = vars(value).values()
    else:
        return None
    few = list(held) if len(held) <= _MOST_MEMBERS else []
    return _Contents(len(held), [repr(item) for item in few if is_constant(item)])


def _has_only_grown(old: Any, new: Any) -> bool:
    """A loader may add to a log or a cache, since no later batch depends on that."""
    if not isinstance(old, _Contents):
        return bool(old == new)
    is_kept = all(a == b for a, b in zip(old.constants, new.constants))
    return is_kept and old.size <= new.size


def _members_of(holder: Any) -> list[tuple[Any, bool]]:
    """What it refers to, each with whether nothing else does."""
    if is_a(holder, DataLoader):
        return [(member, False) for member in _members_read_here(holder)]
    if is_a(holder, types.FunctionType):
        cells = [(cell, False) for cell in holder.__closure__ or ()]
        return cells + _variables(holder.__code__, holder.__globals__)
    if not (is_a(holder, (*_CONTAINERS, Iterator)) or _is_object(holder)):
        return []
    if is_a(holder, (*_COLLECTIONS, tuple)) and len(holder) > _MOST_MEMBERS:
        return []
    members = _count_others(gc.get_referents(holder))
    ((_, alone),) = _count_others(gc.get_referents(_example := [object()]))
    found = [
        (member, count == alone) for member, count in members if not is_constant(member)
    ]
    if is_a(holder, types.GeneratorType) and holder.gi_frame:
        variables = holder.gi_frame.f_globals
        found = [x for x in found if x[0] is not variables]
        found += _variables(holder.gi_code, variables)
    return found


def _variables(
    code: types.CodeType, variables: dict[str, Any]
) -> list[tuple[Any, bool]]:
    """The global variables that the user's own code names."""
    names = () if is_installed(code.co_filename) else find_uses(code).globals
    return [(variables.get(name), False) for name in names]


def _count_others(referents: list[Any]) -> list[tuple[Any, int]]:
    """Each one's references, less those of the list and of the object that it is of."""
    times = collections.Counter(map(id, referents))
    counts = [
        sys.getrefcount(referents[place]) - 2 * times[id(referents[place])]
        for place in range(len(referents))
    ]
    return list(zip(referents, counts))


def _members_read_here(loader: Any) -> list[Any]:
    """What a subclass adds, and what has a position unless workers read ahead anyway."""
    members = [
        v for k, v in vars(loader).items() if is_a(v, Iterator) and k != "_iterator"
    ]
    if not loader.num_workers:
        members += [loader.sampler, loader.batch_sampler, loader.dataset]
    return members


def _is_generator(value: Any) -> bool:
    """Of random numbers."""
    return is_a(value, (random.Random, *numpy_generators()))


def _is_object(value: Any) -> bool:
    code = (type, types.FunctionType, types.ModuleType, torch.Tensor, torch.nn.Module)
    return bool(type(value).__dictoffset__) and not is_a(value, code)


def _is_tied_to_the_loop(value: Any) -> bool:
    """It has weights that the loop may train, a position that it may ask for, or its thread."""
    if is_a(value, torch.nn.Module):
        return next(value.parameters(), None) is not None
    if is_a(value, torch.Tensor):
        return bool(value.requires_grad)
    if type(value).__module__ == "sqlite3":  # It works only on the thread that made it.
        return True
    is_loader = is_a(value, Iterable) and _is_object(value)
    return restarts_itself(value) or (is_loader and hasattr(type(value), "state_dict"))


def _has_workers(loader: Any) -> bool:
    """Each of their batches has been unpickled, so it is new."""
    return is_a(loader, DataLoader) and loader.num_workers > 0


def _has_other_modes() -> bool:
    """Whether the caller has modes that another thread would lack."""
    is_casting = torch.is_autocast_enabled("cuda") or torch.is_autocast_enabled("cpu")
    return bool(is_casting or torch._C._len_torch_function_stack())


def _random_states() -> list[Any]:
    states = [random.getstate(), torch.get_rng_state().tolist()]
    if numpy := sys.modules.get("numpy.random"):
        states.append(pickle.dumps(numpy.get_state(legacy=False)))
    if torch.cuda.is_initialized():
        states.append(torch.cuda.get_rng_state().tolist())
    return states
