"""A Journal saves tensors just before a function writes them, and puts them back."""

import contextlib
import itertools
import random
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch.nn.parameter import is_lazy
from torch.utils._python_dispatch import _disable_current_modes

from .._tensors import View, is_plain, same_bits, without_repeats

if TYPE_CHECKING:
    from .hold.hold import Hold

_SMALL_BYTES = 1 << 20


@dataclass
class _Entry:
    order: int
    copy: torch.Tensor
    is_certain: bool  # False while the write is only suspected.


class Journal:
    """The first values of all that has been written, and of nothing else.

    It keeps no tensor alive, and forgets one that dies. So a compiled function's own
    buffers, which look like any other tensor, cost memory only while they live.
    """

    def __init__(self, hold: "Hold") -> None:
        """`hold` keeps other threads from what is being saved."""
        self._hold = hold
        self._views: weakref.WeakKeyDictionary[torch.UntypedStorage, dict[View, _Entry]]
        self._views = weakref.WeakKeyDictionary()
        # Sparse and wrapped tensors, which no view describes, by their ids.
        self._others: dict[int, tuple[weakref.ref[torch.Tensor], torch.Tensor]] = {}
        self._versions: dict[int, tuple[weakref.ref[torch.Tensor], int]] = {}
        self._generators: dict[int, tuple[Any, Any]] = {}  # With their states.
        self._order = itertools.count()
        self._seeded_rnn: torch.Generator | None = None

    def save(self, tensor: torch.Tensor, is_certain: bool = True) -> None:
        """A write that is only suspected is undone only if the values have changed."""
        self.save_version(tensor)
        if not is_plain(tensor):
            if is_certain and not _has(self._others, tensor):
                with self._hold.saving_tensor(tensor):
                    self._others[id(tensor)] = weakref.ref(tensor), _copy(tensor)
        elif tensor.numel() and not tensor.is_meta:
            storage = tensor.untyped_storage()
            entries = self._views.setdefault(storage, {})
            view = View.of(without_repeats(tensor.detach()))
            if view in entries:
                entries[view].is_certain |= is_certain
            elif view.byte_range()[1] <= storage.nbytes():
                with self._hold.saving_tensor(tensor):
                    copy = _copy(view.on(storage))
                    entries[view] = _Entry(next(self._order), copy, is_certain)

    def save_version(self, tensor: torch.Tensor) -> None:
        """A write through a view may count before the write itself can be seen."""
        is_counted = not (is_lazy(tensor) or tensor.is_inference())
        if is_counted and not _has(self._versions, tensor):
            self._versions[id(tensor)] = weakref.ref(tensor), tensor._version

    def save_generator(self, generator: Any, state: Any = None) -> int:
        """Saves the state of a generator of Python's or PyTorch's.

        It returns a number for it, since PyTorch may wrap one generator many times.
        """
        is_pythons = isinstance(generator, random.Random)
        key = id(generator) if is_pythons else int(generator._cdata)
        if key not in self._generators and not isinstance(
            generator, random.SystemRandom
        ):
            with self._hold.saving():
                if state is None:
                    state = (_get_state if is_pythons else torch.Generator.get_state)(
                        generator
                    )
                if not is_pythons and generator.device.type == "cuda":
                    # Setting the generator itself would seed cuDNN's dropout again.
                    generator = generator.graphsafe_get_state()
                self._generators[key] = generator, state
        return key

    def has_generator(self, generator: random.Random) -> bool:
        return id(generator) in self._generators

    @contextlib.contextmanager
    def saving_if_drawn(self, generators: list[torch.Generator]) -> Iterator[None]:
        """Saves those that move meanwhile. Other threads may go on using the rest."""
        with _disable_current_modes():
            states = [generator.get_state() for generator in generators]
        try:
            yield
        finally:
            with _disable_current_modes():
                for generator, state in zip(generators, states):
                    if not torch.equal(generator.get_state(), state):
                        self.save_generator(generator, state)

    def forget_generator(self, generator: torch.Generator) -> None:
        """Leaves it as it is from now on."""
        self._generators.pop(int(generator._cdata), None)

    def note_rnn_seeding(self, generator: torch.Generator | None) -> None:
        """Notes that cuDNN's dropout has taken its seed from the generator."""
        self._seeded_rnn = generator

    def restore_rnn_seeding(self) -> None:
        """Has the next recurrent layer take that seed again."""
        if self._seeded_rnn:
            self._seeded_rnn.set_state(self._seeded_rnn.get_state())

    def has(self, tensor: torch.Tensor) -> bool:
        """Whether any byte of its storage has been written."""
        if not is_plain(tensor):
            return _has(self._others, tensor)
        return self.has_storage(tensor.untyped_storage())

    def has_storage(self, storage: torch.UntypedStorage) -> bool:
        return bool(self._views.get(storage))

    def has_tensors(self) -> bool:
        """Another thread may ask, so this takes its list of the storages in one step."""
        storages = [reference() for reference in self._views.keyrefs()]
        return bool(self._others) or any(
            self.has_storage(x) for x in storages if x is not None
        )

    def written(self) -> list[torch.Tensor]:
        """A view of each stretch that has been written, from the first."""
        return [tensor for tensor, _ in self._entries()]

    def generator_states(self) -> list[torch.Tensor]:
        """The present state of each of PyTorch's generators that has been used."""
        generators = (generator for generator, _ in self._generators.values())
        return [g.get_state() for g in generators if isinstance(g, torch.Generator)]

    @property
    def is_empty(self) -> bool:
        return not (self._generators or self.has_tensors())

    def restore(self) -> None:
        """Puts every value back, and goes on holding it for the next time."""
        with torch.inference_mode():  # It may write any tensor.
            for tensor, entry in self._entries():
                entry.is_certain = entry.is_certain or not same_bits(tensor, entry.copy)
            for entries in self._views.values():
                if not any(entry.is_certain for entry in entries.values()):
                    entries.clear()
            for tensor, entry in reversed(self._entries()):
                tensor.copy_(entry.copy)
        for tensor, copy in _living(self._others):
            with torch.inference_mode(tensor.is_inference()), torch.no_grad():
                tensor.copy_(copy)
        for generator, state in self._generators.values():
            if isinstance(generator, random.Random):
                random.Random.setstate(generator, state)
            else:
                generator.set_state(state)

    def restore_versions(self) -> None:
        """So that a backward pass that the user has yet to run still accepts them."""
        saved = [
            (tensor, version)
            for tensor, version in _living(self._versions)
            if self.has(tensor)
        ]
        if saved:  # Views share a counter, so the first to be saved is set last.
            torch._C._autograd._unsafe_set_version_counter(*zip(*reversed(saved)))

    def _entries(self) -> list[tuple[torch.Tensor, _Entry]]:
        found = [
            (view.on(storage), entry)
            for storage, entries in self._views.items()
            for view, entry in entries.items()
            if view.byte_range()[1] <= storage.nbytes()
        ]
        return sorted(found, key=lambda pair: pair[1].order)


def _get_state(generator: random.Random) -> Any:
    """It also works on a generator whose constructor is still running."""
    words = super(random.Random, generator).getstate()
    return generator.VERSION, words, vars(generator).get("gauss_next")


def _has(
    table: dict[int, tuple[weakref.ref[torch.Tensor], Any]], tensor: torch.Tensor
) -> bool:
    return id(tensor) in table and table[id(tensor)][0]() is tensor


def _living(
    table: dict[int, tuple[weakref.ref[torch.Tensor], Any]],
) -> Iterator[tuple[torch.Tensor, Any]]:
    for reference, saved in table.values():
        if (tensor := reference()) is not None:
            yield tensor, saved


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    """Copies a tensor.

    The copy is on the host if the card is getting full, since the function needs room.
    """
    with _disable_current_modes():  # The copy isn't one of the function's operators.
        if tensor.is_cuda and is_plain(tensor) and tensor.nbytes > _SMALL_BYTES:
            free, total = torch.cuda.mem_get_info(tensor.device)
            if free - tensor.nbytes < total // 2:
                return tensor.to("cpu", copy=True)
        return tensor.detach().clone()
