"""Draws follows the random numbers that one trial call takes."""

import contextlib
import functools
import random
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from .._errors import users_line
from .._observer.operation import Operation
from .undo import Undo


class Draws:
    """Draws has `undo` save each generator before the call draws from it.

    Attributes:
        on_host: The generators on the host whose numbers it used, each with the first line.
        unused: Its draws on the host whose values nothing read or kept. A launch on a GPU
            makes these too, so that the generator moves as it would have.
    """

    def __init__(self, undo: Undo) -> None:
        self.on_host: dict[int, tuple[Any, str]] = {}
        self.unused: list[Callable[[], Any]] = []
        self._undo = undo
        # The generator and the line of each such draw, by the storage that it filled.
        self._unread = weakref.WeakKeyDictionary[torch.UntypedStorage, Any]()
        # The generators that it has drawn from, each with the state that it left.
        self._left: dict[int, tuple[torch.Generator, torch.Tensor]] = {}

    def before(self, operation: Operation) -> None:
        """Is called before a random operator runs."""
        if (generator := _generator_of(operation)) is None:
            return
        self._undo.hold_back_other_draws()
        self._refuse_shared_generators()
        if generator.device.type == "cpu" and operation.tensors:
            self.note_use(generator)
        else:
            self._undo.journal.save_generator(generator)

    def after(self, operation: Operation) -> None:
        """Is called after a random operator of PyTorch's own has run."""
        if (generator := _generator_of(operation)) is None:
            return
        self._left[generator._cdata] = generator, generator.get_state()
        if generator.device.type == "cpu" and not operation.tensors:
            draw = functools.partial(operation.op, *operation.args, **operation.kwargs)
            self.unused.append(draw)
            for tensor in operation.results:
                self._unread[tensor.untyped_storage()] = generator, users_line()

    @contextlib.contextmanager
    def around_opaque(self, operation: Operation) -> Iterator[None]:
        """Surrounds an operator that may draw without saying so."""
        devices = {tensor.device for tensor in operation.tensors}
        generators = list(filter(None, map(default_generator, devices)))
        if generators:  # Or another thread's draw would be taken for this operator's.
            self._undo.hold_back_other_draws()
        with self._undo.journal.saving_if_drawn(generators):
            yield
        self.forget_states()

    def note_use(self, generator: random.Random | torch.Generator) -> None:
        """Notes that the call is about to use numbers from a generator on the host."""
        if isinstance(generator, torch.Generator):
            self._undo.hold_back_other_draws()
        with _disable_current_modes():
            key = self._undo.journal.save_generator(generator)
        if key not in self.on_host:
            self.on_host[key] = generator, users_line()

    def note_reads(self, tensors: list[torch.Tensor]) -> None:
        for tensor in tensors if self._unread else ():
            self._note_read(tensor.untyped_storage())

    def forget_states(self) -> None:
        """Notes that the call itself may have moved a generator outside any operator."""
        self._left.clear()

    def finish(self) -> None:
        """Is called while the call's result is alive. A draw that it kept counts as used."""
        self._refuse_shared_generators()
        for storage in list(self._unread):
            self._note_read(storage)
        self._undo.release_other_draws_if_none_saved()

    def _note_read(self, storage: torch.UntypedStorage) -> None:
        if source := self._unread.pop(storage, None):
            self.on_host.setdefault(
                self._undo.journal.save_generator(source[0]), source
            )

    def _refuse_shared_generators(self) -> None:
        """Notices a draw that couldn't be held back, as one from a thread without Python.

        Undoing the call's draws would have that thread draw its numbers again.
        """
        for generator, state in self._left.values():
            with _disable_current_modes():
                is_shared = not torch.equal(generator.get_state(), state)
            if is_shared and threading.active_count() > 1:
                self._undo.journal.forget_generator(generator)
                self._undo.refuse(
                    "Another thread draws from the same random generator. Set the "
                    "function up before that thread starts."
                )


def _generator_of(operation: Operation) -> torch.Generator | None:
    given, arguments = operation.tensors, operation.arguments
    device = arguments.get("device") or (given[0].device if given else "cpu")
    return arguments.get("generator") or default_generator(torch.device(device))


def default_generator(device: torch.device) -> torch.Generator | None:
    if device.type != "cuda":
        return torch.default_generator if device.type == "cpu" else None
    index = torch.cuda.current_device()  # Also makes the generators.
    return torch.cuda.default_generators[
        index if device.index is None else device.index
    ]
