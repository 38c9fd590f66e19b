"""A Tracker follows one trial call: its operators, and the Python around them."""

import contextlib
import threading
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch._dynamo
from torch.utils._python_dispatch import _disable_current_modes

from .._errors import (
    NOT_CAPTURABLE,
    READS_ON_HOST,
    Refusal,
    refusal,
    users_line,
)
from .._observer.observer import Observer
from .._observer.operation import Operation
from .._program.constants import find_uploads, showing_uploads
from .._tensors import is_plain, map_leaves
from .draws import Draws, default_generator
from .python_calls import PythonCalls
from .undo import Undo
from .values import is_constant

_MOST_REFUSALS = 32
_MOST_COMPARED_ELEMENTS = 4096
_ZEROING = ("zero_", "_foreach_zero_")
_COLLECTIVES = ("c10d", "symm_mem", "dtensor")  # Their namespaces begin with these.
_SETTING = ("set_", "set")
_COPYING = ("copy_", "_to_copy", "to")


@dataclass(frozen=True)
class TrackerOptions:
    """TrackerOptions say how a Tracker treats what a call does.

    Attributes:
        keeps_one_stream: Whether the call is stopped if it leaves the current stream.
        trusts_host_code: Whether Inductor's code on the host is known to change nothing,
            and to read only what the caller guards.
        on_host_read: Is called before Python gets a tensor's values with no operator.
    """

    keeps_one_stream: bool = True
    trusts_host_code: bool = False
    on_host_read: Callable[[], None] = lambda: None


class Tracker:
    """A Tracker is the observer's handler for one trial call.

    It has `undo` save whatever the call is about to change, and notes what the call did.
    It changes nothing about the call. Old memory is what no operator of this call made.

    Attributes:
        trace: Each operator with its scalars, its shapes and its small host tensors.
        addresses: Of each of those operators' tensors.
        refusals: The lines that would wait for a GPU.
        effects: What the call did that a graph wouldn't do again, with the cures.
        host_effects: The same, but only if the function's device isn't the CPU.
        devices: Those of the operators' tensors.
        draws: The random numbers that it took.
        host_tensors: Old tensors on the host, whose values it read there.
        used: The storages of old memory that it read or wrote.
        accumulated: For each of those, whether autograd added a gradient to it before
            anything but zeroing touched it.
        runs_backward: Whether it ran a backward pass.
        uses_gradients: Whether it did that, or ran code that mentions `.grad`.
        mentions_gradients: Whether any such code was the user's own.
        asks_for_gradients: Whether that code may ask if a gradient is None.
        has_unseen_kernels: Whether it may have written tensors outside any operator.
        uploads: Whether it copied from the host in a way that no graph can.
        dropout_state: cuDNN's state for the dropout of recurrent layers, if it used that.
        is_in_custom_operator: Whether an operator that may call Python is running now.
    """

    def __init__(
        self,
        undo: Undo,
        previous: "Tracker | None" = None,
        options: TrackerOptions | None = None,
    ) -> None:
        """Where the call differs from the `previous` one, that is among its effects."""
        self.trace: list[tuple[Any, Any]] = []
        self.addresses: list[int] = []
        self.refusals: list[Refusal] = []
        self.effects: list[str] = []
        self.host_effects: list[str] = []
        self.devices: set[torch.device] = set()
        self.draws = Draws(undo)
        self.host_tensors: list[torch.Tensor] = []
        self.used: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        self.accumulated: weakref.WeakKeyDictionary[torch.UntypedStorage, bool]
        self.accumulated = weakref.WeakKeyDictionary()
        self.runs_backward = self.uses_gradients = self.mentions_gradients = False
        self.asks_for_gradients = self.has_unseen_kernels = False
        self.is_in_custom_operator = self.uploads = False
        self.dropout_state: torch.Tensor | None = None
        # A piece of a compiled backward pass is called inside a node of autograd's.
        self._outer_node = torch._C._current_autograd_node()
        self._stream = _current_stream()
        self._undo, self.options = undo, options or TrackerOptions()
        self._expected = previous.trace if previous else None
        self._made: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        # Tensors on the host that were made from a Python list or number.
        self._literals: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()

    @contextlib.contextmanager
    def tracking(self) -> Iterator[None]:
        self._calls, observer = PythonCalls(self, self._undo), Observer(self._handle)
        try:
            with (
                self._pausing(observer),
                showing_uploads(),
                observer.observing(),
                self._calls,
            ):
                yield
        finally:
            del self._calls  # The cycle would keep the saved tensors alive.
        self.draws.finish()
        if self._expected is not None and len(self.trace) < len(self._expected):
            self.effects.append(_differs("The function"))

    def _handle(self, operation: Operation) -> Any:
        self._undo.hold.stop_if_given_up()
        if operation.is_kernel:
            return self._run_kernel(operation)
        self._calls.pause()  # Watching our own calls would double the time.
        try:
            return self._run_operator(operation)
        finally:
            self._calls.resume()

    # What PythonCalls reports

    def note_export(self, tensor: torch.Tensor, method: str) -> None:
        """Notes that Python gets the tensor's values or its address, with no operator."""
        with _disable_current_modes():
            if is_plain(tensor):
                self.draws.note_reads([tensor])
            if method in ("tolist", "numpy", "cpu", "item"):
                if not (tensor.is_cpu and self._is_literal(tensor)):
                    self._refuse(READS_ON_HOST, [tensor])
                if method in ("tolist", "numpy"):
                    self.options.on_host_read()
            if self._is_old(tensor) and is_plain(tensor):
                if tensor.is_cpu:
                    self.host_tensors.append(tensor)
                if method not in ("tolist", "cpu", "item"):
                    self._undo.journal.save(tensor, is_certain=False)
                    self.used.add(tensor.untyped_storage())
                    self.has_unseen_kernels |= method != "numpy"

    def note_unseen_kernel(self) -> None:
        """Prepares for code that may write any tensor that the function reaches."""
        with _disable_current_modes():
            if not self._undo.suspects_everything:
                self._undo.suspect_everything()
        self.has_unseen_kernels = True

    def note_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        groups = optimizer.param_groups
        if not all(g.get("capturable", True) for g in groups):
            self.refusals.append(Refusal(users_line(), NOT_CAPTURABLE))

    # Operators

    def _run_operator(self, operation: Operation) -> Any:
        op, given = operation.op, operation.tensors
        if any(map(_is_fake, given)):
            return operation.run()
        if op.namespace.lstrip("_").startswith(_COLLECTIVES):
            self._undo.refuse(
                f"{users_line()} communicates with other processes, which trial calls "
                "would put out of step. Do that outside the function."
            )
        name = op.name().rpartition("::")[2].partition(".")[0]
        self._note_use(operation, name)
        self._note_cuda_state(operation, name)
        if operation.is_higher_order:
            self.note_unseen_kernel()
        else:
            self._save_writes(operation)
        if op.namespace != "aten" or not all(map(is_plain, given)):
            return self._run_watched(operation)
        result = operation.run()
        # Other operators may return old memory that isn't among their arguments.
        if name not in _SETTING:
            self._note_new(operation)
        if operation.is_random:
            self.draws.after(operation)
        return result

    def _run_kernel(self, operation: Operation) -> Any:
        if not self.is_in_custom_operator:
            self._note_use(operation, operation.name)
        for tensor in filter(self._is_old, operation.maybe_written):
            self._undo.journal.save(tensor, is_certain=not operation.is_opaque)
        return operation.run()

    def _run_watched(self, operation: Operation) -> Any:
        """Runs an operator that may call Python, whose own operators no mode sees."""
        with self.draws.around_opaque(operation):
            self.is_in_custom_operator = True
            self._calls.resume()
            try:
                return operation.run()
            finally:
                self._calls.pause()
                self.is_in_custom_operator = False

    def _note_use(self, operation: Operation, name: str) -> None:
        given, kwargs = operation.tensors, operation.kwargs
        if name == "lift_fresh" and given[0].untyped_storage().resizable():
            self._made.add(given[0].untyped_storage())  # NumPy's memory can't resize.
            self._literals.add(given[0].untyped_storage())
        self.draws.note_reads(operation.plain_tensors)
        self._extend_trace(operation)
        self.addresses += (t.data_ptr() for t in given if is_plain(t))
        node = torch._C._current_autograd_node()
        node = None if node is self._outer_node else node
        accumulating = getattr(node, "variable", None)
        if node is not None:
            self.uses_gradients = self.runs_backward = True
        if isinstance(accumulating, torch.Tensor):
            self._undo.save_gradient(accumulating)
        # A graph repeats a copy to or from pinned memory, and has any other built in.
        is_copy = name in _COPYING and (
            kwargs.get("non_blocking") or not all(t.is_cpu for t in given)
        )
        uploaded, _ = find_uploads(operation)
        self.uploads |= bool(uploaded)
        for tensor in filter(self._is_old, given):
            self.devices.add(tensor.device)
            self._undo.save_gradient(tensor)
            if is_plain(tensor):
                self.used.add(storage := tensor.untyped_storage())
                if name not in _ZEROING:
                    self.accumulated.setdefault(storage, accumulating is not None)
                if tensor.is_cpu and (uploaded or not is_copy):
                    self.host_tensors.append(tensor)

    def _note_cuda_state(self, operation: Operation, name: str) -> None:
        if (
            self._stream not in (None, _current_stream())
            and self.options.keeps_one_stream
        ):
            self._undo.refuse(
                f"{users_line()} runs on a stream of the function's own. Use "
                "torch.cuda.Stream and torch.cuda.stream for that."
            )
        if name == "_cudnn_init_dropout_state":
            self._undo.journal.note_rnn_seeding(default_generator(torch.device("cuda")))
        elif name == "_cudnn_rnn":
            arguments = operation.arguments
            if arguments["train"] and arguments["dropout"]:
                self.dropout_state = arguments["dropout_state"]

    def _note_new(self, operation: Operation) -> None:
        self.devices.update(t.device for t in filter(is_plain, operation.results))
        for tensor in operation.new_results():
            self._made.add(tensor.untyped_storage())
            if tensor.is_cpu and torch.cuda.is_initialized() and tensor.is_pinned():
                self.host_effects.append(
                    f"{users_line()} makes a tensor in pinned memory, which a graph "
                    "would share between its calls. Move that out of the function."
                )

    def _extend_trace(self, operation: Operation) -> None:
        arguments = operation.args, operation.kwargs
        entry = operation.op, map_leaves(self._describe, arguments)
        place, expected = len(self.trace), self._expected
        self.trace.append(entry)
        if expected is not None and expected[place : place + 1] != [entry]:
            self.effects.append(_differs(users_line()))
            self._expected = None

    def _describe(self, value: Any) -> Any:
        if isinstance(value, (float, complex)):
            return repr(value)
        if not isinstance(value, torch.Tensor):
            return value if is_constant(value) else type(value)
        if not is_plain(value):
            return value.dtype, value.layout
        is_small = value.numel() <= _MOST_COMPARED_ELEMENTS
        shown = is_small and value.is_cpu and self._is_literal(value)
        return value.dtype, value.shape, repr(value.tolist()) if shown else None

    def _save_writes(self, operation: Operation) -> None:
        given, written = operation.tensors, operation.written
        for tensor in filter(self._is_old, written):
            self._undo.save_tensor(tensor, operation.only_changes_metadata)
            if all(t.is_cpu for t in given) and not self.host_effects:
                self.host_effects.append(
                    f"{users_line()} changes a tensor on the host. Keep that tensor on "
                    "the GPU, or change it outside the function."
                )
        for tensor in filter(is_plain, written):
            self._literals.discard(tensor.untyped_storage())
        if operation.is_opaque and given:
            for tensor in filter(self._is_old, given):
                self._undo.journal.save(tensor, is_certain=False)
        if operation.is_random:
            self.draws.before(operation)
        if (cause := operation.why_it_waits) and not all(
            t.is_cpu and self._is_literal(t) for t in given
        ):
            self._refuse(cause, given)

    def _refuse(self, cause: str, given: list[torch.Tensor]) -> None:
        """Notes a line that would wait for a GPU.

        Work on the host is no wait, unless the CPU stands in for the GPU.
        """
        on_gpu = any(device.type != "cpu" for device in self.devices)
        is_on_host = on_gpu and all(t.is_cpu for t in given)
        if not is_on_host and len(self.refusals) < _MOST_REFUSALS:
            self.refusals.append(refusal(cause))

    def _is_old(self, tensor: torch.Tensor) -> bool:
        return not is_plain(tensor) or tensor.untyped_storage() not in self._made

    def _is_literal(self, tensor: torch.Tensor) -> bool:
        return is_plain(tensor) and tensor.untyped_storage() in self._literals

    @contextlib.contextmanager
    def _pausing(self, observer: Observer) -> Iterator[None]:
        """Ignores what torch.compile does while it compiles."""
        thread, handler = threading.get_ident(), torch._dynamo.callback_handler

        def start(_: object) -> None:
            if threading.get_ident() == thread:
                observer.is_paused = True
                self._calls.pause()

        def end(_: object) -> None:
            if threading.get_ident() == thread:
                observer.is_paused = False
                self._calls.resume()

        handler.register_start_callback(start)
        handler.register_end_callback(end)
        try:
            yield
        finally:
            with contextlib.suppress(ValueError):  # torch.compiler.reset removes them.
                handler.remove_start_callback(start)
                handler.remove_end_callback(end)


def _differs(line: str) -> str:
    return (
        f"{line} runs other operators, or has other numbers, in each call. Keep what "
        "changes in a tensor on the GPU, and pass that as an input."
    )


def _current_stream() -> int | None:
    if not torch.cuda.is_initialized():
        return None
    return int(torch._C._cuda_getCurrentRawStream(torch._C._cuda_getDevice()))


def _is_fake(tensor: torch.Tensor) -> bool:
    return isinstance(tensor, torch._subclasses.FakeTensor)
