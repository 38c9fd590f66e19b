"""Decides whether a loader may be read before its next batch is asked for.

Reading ahead is hidden from the program only if the loader starts afresh for each loop,
and nothing else depends on how far it has got.
"""

import collections
import gc
import pickle
import random
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset

from .._packages import is_sealed
from .._state.values import is_a, is_constant
from .stand_in import Source

# How far to look inside a loader for the iterators and objects that it wraps.
_DEPTH = 4
_MOST_PARTS = 64
_CONTAINERS = (dict, list, tuple, types.CellType, types.FrameType)


class ReadAhead:
    """It watches the first reads of one loop.

    Attributes:
        is_allowed: Whether the next read may start before its batch is asked for.
        has_new_batches: The loader is known never to change a batch that it has given.
        trusts_batches: The same, or the user has asked for reading ahead regardless.
    """

    def __init__(self, source: Source, choice: bool | None) -> None:
        self.is_allowed = bool(choice)
        self.has_new_batches = _has_workers(source.loader)
        self.trusts_batches = self.is_allowed or self.has_new_batches
        self._objects: list[Any] = []  # Whose attributes may hold a position.
        self._is_settled = choice is not None or self._search(source)
        self._after_first: tuple[Any, Any] | None = None

    def read(self, batches: Iterator[Any]) -> Any:
        """Returns the next batch."""
        if self._is_settled:
            return next(batches)
        before = _random_states()
        batch = next(batches)
        after, positions = _random_states(), self._positions()
        if self._after_first is None:
            self._after_first = after, positions
            self._is_settled = self.is_allowed = before == after and not self._objects
            return batch
        last, last_positions = self._after_first
        # If the loop and the loader draw from one generator, they must take turns.
        both_draw = any(a != b != c for a, b, c in zip(last, before, after))
        self.is_allowed = positions == last_positions and not both_draw
        self._is_settled = True
        return batch

    def _positions(self) -> list[list[str]]:
        return [
            [repr(value) for value in vars(held).values() if is_constant(value)]
            for held in self._objects
        ]

    def _search(self, source: Source) -> bool:
        """Fills `_objects`. True if another loop could go on where this one stops."""
        parts = [(vars(source), True)]
        for _ in range(_DEPTH + 1):
            parts = [
                (part, is_private and is_only_here)
                for holder, is_private in parts
                for part, is_only_here in _parts_of(holder)
            ]
            for place, (part, is_private) in enumerate(parts):
                if _tells_its_position(part) or (
                    is_a(part, Iterator) and not is_private
                ):
                    return True
                if _is_object(part) and not is_a(part, Iterator):
                    parts[place] = part, False  # What it holds outlives the loop.
                    if not is_sealed(type(part).__module__):
                        self._objects.append(part)
        return False


def _parts_of(holder: Any) -> list[tuple[Any, bool]]:
    """What it refers to, each with whether nothing else does."""
    if is_a(holder, DataLoader):
        return [(part, False) for part in _parts_read_here(holder)]
    if not (is_a(holder, (*_CONTAINERS, Iterator)) or _is_object(holder)):
        return []
    if is_a(holder, (dict, list, tuple)) and len(holder) > _MOST_PARTS:
        return []
    parts = _count_others(gc.get_referents(holder))
    if is_a(holder, types.GeneratorType) and holder.gi_frame:
        variables = holder.gi_frame.f_globals
        parts = [(part, count) for part, count in parts if part is not variables]
        parts += [(variables.get(name), -1) for name in holder.gi_code.co_names]
    ((_, alone),) = _count_others(gc.get_referents(_example := [object()]))
    return [(part, count == alone) for part, count in parts if not is_constant(part)]


def _count_others(referents: list[Any]) -> list[tuple[Any, int]]:
    """Each one's references, less those of the list and of the object that it is of."""
    times = collections.Counter(map(id, referents))
    counts = [
        sys.getrefcount(referents[place]) - 2 * times[id(referents[place])]
        for place in range(len(referents))
    ]
    return list(zip(referents, counts))


def _parts_read_here(loader: Any) -> list[Any]:
    """What a subclass adds, and what has a position unless workers read ahead anyway."""
    parts = [
        v for k, v in vars(loader).items() if is_a(v, Iterator) and k != "_iterator"
    ]
    if not loader.num_workers:
        parts += [loader.sampler, loader.batch_sampler]
        parts += [loader.dataset] if isinstance(loader.dataset, IterableDataset) else []
    return parts


def _is_object(value: Any) -> bool:
    code = (type, types.FunctionType, types.ModuleType, torch.Tensor, torch.nn.Module)
    return bool(type(value).__dictoffset__) and not is_a(value, code)


def _tells_its_position(value: Any) -> bool:
    """As accelerate's loaders and torchdata's do, for a checkpoint."""
    is_loader = is_a(value, Iterable) and _is_object(value)
    return is_loader and hasattr(type(value), "state_dict")


def _has_workers(loader: Any) -> bool:
    """Each of their batches has been unpickled, so it is new."""
    return is_a(loader, DataLoader) and loader.num_workers > 0


def _random_states() -> list[Any]:
    states = [random.getstate(), hash(tuple(torch.get_rng_state().tolist()))]
    if numpy := sys.modules.get("numpy.random"):
        states.append(pickle.dumps(numpy.get_state(legacy=False)))
    if torch.cuda.is_initialized():
        states.append(torch.cuda.get_rng_state().tolist())
    return states
