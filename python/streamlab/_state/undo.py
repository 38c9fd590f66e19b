"""An Undo puts back all that trial calls of a function changed, and nothing else."""

import contextlib
import functools
import threading
import types
from collections.abc import Iterator
from typing import Any, NoReturn

import torch
from torch.nn.modules.lazy import LazyModuleMixin
from torch.utils.weak import WeakIdKeyDictionary

from .._errors import CaptureError, NotRepeatable, users_line
from .hold.hold import Hold
from .hold.saved import Saved, is_thread_local
from .hold.threads import other_threads
from .holders import Slot, TensorProperties
from .journal import Journal
from .reach import Reach
from .signals import DeferredSignals
from .values import is_a

_thread = threading.local()


def is_in_trial() -> bool:
    """Whether this thread is making trial calls."""
    return getattr(_thread, "trials", 0) > 0


class Undo:
    """A context that puts back, on exit, what a Tracker has had it save.

    Attributes:
        hold: It has other threads wait before they change any of that, or see it changed.
        journal: The values of tensors and of random generators.
        reach: The Python objects, once `begin` has been called.
        gradients: The first gradient of each leaf tensor that is still alive.
        code: The code that has run outside PyTorch, with its global variables, by id.
    """

    reach: Reach

    def __init__(self) -> None:
        self.hold = Hold()
        self.journal = Journal(self.hold)
        self.gradients: WeakIdKeyDictionary = WeakIdKeyDictionary()
        self.code: dict[int, tuple[types.CodeType, dict[str, Any]]] = {}
        self.suspects_everything = False
        self.inputs: list[torch.Tensor] = []
        self._reshaped: dict[int, TensorProperties] = {}
        self._refused: NotRepeatable | None = None
        self._has_begun = False
        self._unheld: list[str] = []  # The threads that may draw, and can't be stopped.

    def __enter__(self) -> "Undo":  # noqa: PYI034
        _thread.trials = getattr(_thread, "trials", 0) + 1
        self._grad_mode = torch.is_grad_enabled()
        self._signals = DeferredSignals()
        return self

    def __exit__(self, *_: object) -> None:
        _thread.trials -= 1
        torch.set_grad_enabled(self._grad_mode)
        try:
            if self.hold.take_over_restoring():
                self._restore_shared()
            if self._has_begun:
                self.reach.restore(is_thread_local)
        finally:
            self.hold.end()
            self._signals.deliver()

    def hold_back_other_draws(self) -> None:
        """Is called before a trial call may draw. Other threads then wait until the exit."""
        if self._unheld:
            self._refuse_beside(self._unheld[0])
        self.hold.hold_back_draws()

    def release_other_draws_if_none_saved(self) -> None:
        """Lets other threads go on, unless some generator is to be put back."""
        if not self.journal.generator_states():
            self.hold.release_draws()

    def _restore_shared(self) -> None:
        """Puts back all that other threads can see."""
        for properties in self._reshaped.values():
            properties.restore()
        if self._has_begun:
            self.reach.restore(lambda holder: not is_thread_local(holder))
        for leaf, gradient in self.gradients.items():
            if leaf.grad is not gradient:
                leaf.grad = gradient
        self.restore_values()
        self.journal.restore_versions()
        self.journal.restore_rnn_seeding()

    def _restore_from_other_thread(self, stream: torch.cuda.Stream | None) -> None:
        """`stream` is the one on which the trial calls have written."""
        with torch.cuda.stream(stream) if stream else contextlib.nullcontext():
            self._restore_shared()
        if stream:
            stream.synchronize()

    def _refuse_beside(self, thread: str) -> NoReturn:
        self.refuse(
            f"Undoing trial calls could also undo what the thread {thread} does "
            "meanwhile. Making it wait needs Python 3.12 to 3.14, and room for a tool in "
            "sys.monitoring. Set the function up before that thread starts."
        )

    def begin(self, function: Any, arguments: list[torch.Tensor]) -> None:
        """Saves the Python objects that the function can reach."""
        stream = torch.cuda.current_stream() if torch.cuda.is_initialized() else None
        restore = functools.partial(self._restore_from_other_thread, stream)
        with self.hold.saving():
            if not self.hold.start(Saved(self), restore, self.refuse):
                self._unheld = other_threads()
                if writers := other_threads(but_for_loaders=True):
                    self._refuse_beside(writers[0])
            self.reach, self._has_begun = Reach(function), True
            self.reach.add(arguments)
            for properties in self.reach.tensors.values():
                self.save_gradient(properties.owner)
                self.journal.save_version(properties.owner)
        self.hold.refuse_buffers_in_use()

    def add_code(self, code: types.CodeType, variables: dict[str, Any]) -> None:
        self.code[id(code)] = code, variables
        with torch.utils._python_dispatch._disable_current_modes(), self.hold.saving():
            self.reach.add_code(code, variables)

    def save_gradient(self, tensor: torch.Tensor) -> None:
        may_have_one = tensor.requires_grad or id(tensor) in self.reach.tensors
        if may_have_one and tensor.is_leaf and tensor not in self.gradients:
            self.gradients[tensor] = tensor.grad

    def save_tensor(self, tensor: torch.Tensor, is_reshaped: bool) -> None:
        if not is_reshaped:
            self.journal.save(tensor)
        elif id(tensor) not in self._reshaped and id(tensor) not in self.reach.tensors:
            self._reshaped[id(tensor)] = TensorProperties(tensor, None)

    def suspect_everything(self) -> None:
        """Saves every tensor that the function reaches, until the next restore."""
        self.suspects_everything = True
        tensors = [properties.owner for properties in self.reach.tensors.values()]
        tensors += [leaf.grad for leaf in self.gradients if leaf.grad is not None]
        for tensor in tensors + self.inputs:
            self.journal.save(tensor, is_certain=False)
        self.hold_back_other_draws()
        self.journal.save_generator(torch.default_generator)
        if torch.cuda.is_initialized():
            index = torch.cuda.current_device()
            self.journal.save_generator(torch.cuda.default_generators[index])

    def restore_values(self) -> None:
        self.journal.restore()
        self.suspects_everything = False

    def refuse(self, message: str) -> NoReturn:
        """Stops the call before it does what can't be undone."""
        self._refused = NotRepeatable(message)
        raise self._refused

    @contextlib.contextmanager
    def refusing_the_irreversible(self) -> Iterator[None]:
        """Stops a call that would advance an iterator, or make a lazy module's weights."""
        with contextlib.ExitStack() as stack:
            for slot in self.reach.iterators:
                stack.enter_context(_standing_in(slot, self))
            for module in self.reach.owners(LazyModuleMixin):
                if module.has_uninitialized_params():
                    hook = module.register_forward_pre_hook(_refuse_lazy, prepend=True)
                    stack.enter_context(hook)
            yield
        self.hold.stop_if_given_up()
        if self._refused:  # The function may have caught it.
            raise self._refused


class _IteratorStandIn:
    """Takes an iterator's place during a trial call. Other threads use it as before."""

    def __init__(self, slot: Slot, undo: Undo) -> None:
        self._iterator, self._label, self._undo = slot.get(), slot.label, undo

    def __iter__(self) -> "_IteratorStandIn":
        return self

    def __next__(self) -> Any:
        if is_in_trial():
            self._undo.refuse(
                f"{users_line()} takes the next item of `{self._label}`. Take it outside "
                "the function, and pass it as an input."
            )
        return next(self._iterator)

    def __getattr__(self, name: str) -> Any:
        if name == "send" and is_in_trial():
            next(self)
        return getattr(self._iterator, name)


@contextlib.contextmanager
def _standing_in(slot: Slot, undo: Undo) -> Iterator[None]:
    iterator, stand_in = slot.get(), _IteratorStandIn(slot, undo)
    if not is_a(iterator, Iterator):  # An earlier call has replaced it.
        yield
        return
    slot.set(stand_in)
    try:
        yield
    finally:
        if slot.get() is stand_in:
            slot.set(iterator)


def _refuse_lazy(module: torch.nn.Module, _: object) -> None:
    raise CaptureError(
        f"A {type(module).__name__} has no weights yet, and making them can't be undone. "
        "Call the function once first."
    )
