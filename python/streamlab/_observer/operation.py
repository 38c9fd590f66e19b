"""An Operation describes one call of an operator, or one launch of a Triton kernel."""

import functools
import threading
import types
from collections.abc import Callable
from traceback import FrameSummary
from typing import Any, NamedTuple

import torch

from .._errors import frames_from, users_frame
from .._tensors import View, is_plain, storage_key, tensors_in
from . import effects


class TensorAccess(NamedTuple):
    """A TensorAccess is a read or a write of some bytes of one tensor's storage."""

    tensor: torch.Tensor
    writes: bool
    is_whole: bool  # Whether it is of all the storage, or only the tensor's elements.

    @property
    def view(self) -> View:
        """The bytes within the storage, with their strides."""
        if self.is_whole:
            return View(None, torch.uint8, (self.tensor.untyped_storage().nbytes(),))
        return View.of(self.tensor)


class Operation:
    """An Operation is the record that an Observer hands to its handler.

    Most of it is worked out on demand, so a handler pays only for what it reads. A
    handler must therefore copy what it needs before it returns. Keeping the operation
    would also keep its tensors alive.

    Attributes:
        op: The operator, or the name of the Triton kernel.
        function: What `run` calls with `args` and `kwargs`.
        tensors: The tensors among its arguments.
        results: The tensors that it returned, once it has run.
        thread: The thread that called it, as threading.get_ident numbers them.
        is_kernel: Whether it is a Triton kernel, which bypasses PyTorch's dispatcher.
        is_higher_order: Whether it holds other operators, which no observer sees.
        is_opaque: Whether it may write any argument, and touch memory that none of
            them shows.
        is_nested: Whether it was called from inside another operation, as a custom
            operator's Triton kernel is.
        caller: The Python frame that called it. Autograd's own threads have none.
    """

    def __init__(
        self,
        op: Any,
        function: Callable[..., Any],
        args: Any,
        kwargs: Any,
        kernel_writes: list[Any] | None = None,
    ) -> None:
        """`kernel_writes` has the arguments that a Triton kernel writes, if known."""
        self.op, self.function, self.args, self.kwargs = op, function, args, kwargs
        self.tensors = tensors_in((*args, *kwargs.values()) if kwargs else args)
        self.results: list[torch.Tensor] = []
        self.thread = threading.get_ident()
        self.is_nested = False
        self.caller: types.FrameType | None = None
        self.is_kernel = isinstance(op, str)
        self.is_higher_order = isinstance(op, torch._ops.HigherOrderOperator)
        self._kernel_writes = kernel_writes
        self._schema = (
            None if self.is_kernel or self.is_higher_order else effects.schema_of(op)
        )
        if self._schema:
            self.is_opaque = not self._schema.is_builtin
        else:
            self.is_opaque = kernel_writes is None
        self._plain_tensors: list[torch.Tensor] | None = None
        self._new_results: list[torch.Tensor] | None = None

    def run(self) -> Any:
        result = self.function(*self.args, **self.kwargs)
        self.results, self._new_results = tensors_in(result), None
        return result

    # What it is

    @property
    def name(self) -> str:
        return str(self.op.name() if self.is_higher_order else self.op)

    @functools.cached_property
    def arguments(self) -> effects.Arguments:
        """An operator's arguments, by their names in its schema."""
        assert self._schema
        return {**dict(zip(self._schema.names, self.args)), **self.kwargs}

    # Where it runs

    @property
    def stream(self) -> int | None:
        """The handle of the CUDA stream that it runs on, or None if it uses no GPU."""
        devices = [tensor.device for tensor in self.tensors]
        for device in *devices, self.kwargs.get("device"):
            if isinstance(device, torch.device) and device.type == "cuda":
                return int(torch.cuda.current_stream(device).cuda_stream)
        return None

    @property
    def line(self) -> FrameSummary | None:
        """The user's file and line that called it, as users_frame chooses them."""
        return users_frame(frames_from(self.caller))

    # What it touches

    @property
    def plain_tensors(self) -> list[torch.Tensor]:
        if self._plain_tensors is None:
            self._plain_tensors = list(filter(is_plain, self.tensors))
        return self._plain_tensors

    @property
    def written(self) -> list[torch.Tensor]:
        """The arguments that it is known to change, in their values or their shapes."""
        if self._schema:
            if self._schema.always_written == self._schema.names[:1] == ("self",):
                return tensors_in(self.args[0])
            return self._declared_writes if self._schema.may_write else []
        if self._kernel_writes is None:
            return []
        return tensors_in([self._kernel_writes, list(self.kwargs.values())])

    @functools.cached_property
    def _declared_writes(self) -> list[torch.Tensor]:
        return effects.declared_writes(self.op, self.arguments)

    @property
    def maybe_written(self) -> list[torch.Tensor]:
        """The arguments that it may change, which include `written`."""
        return self.tensors if self.is_opaque else self.written

    @property
    def only_allocates(self) -> bool:
        return (
            bool(self._schema and self._schema.allocates)
            and not effects.fills_new_memory()
        )

    @property
    def only_changes_metadata(self) -> bool:
        return bool(self._schema and self._schema.only_changes_metadata)

    @property
    def is_random(self) -> bool:
        """Whether it draws from a random generator."""
        return bool(self._schema) and effects.is_random(self.op, self.arguments)

    @property
    def why_it_waits(self) -> str:
        """Why the host would wait for a GPU here, with the cure, or else nothing."""
        if self._schema and self._schema.may_wait:
            return effects.why_it_waits(self.op, self.arguments)
        return ""

    def new_results(self) -> list[torch.Tensor]:
        """Returns the plain results that share no argument's storage.

        An opaque operation may have found those elsewhere, and not allocated them.
        """
        if self._new_results is None:
            given = set(map(storage_key, self.plain_tensors))
            self._new_results = [
                t for t in self.results if is_plain(t) and storage_key(t) not in given
            ]
        return self._new_results

    def accesses(self) -> list[TensorAccess]:
        """Returns its reads and then its writes, of the plain tensors on any device.

        Call it after `run`, which may resize an `out`. Every argument counts as read.
        A new result is written whole, and so is a Triton kernel's argument, since a
        tensor's shape doesn't bound a bare pointer.
        """
        if self.only_allocates or self.only_changes_metadata:
            return []
        new, is_whole = self.new_results(), self.is_kernel
        if not new and self._is_view():
            return []
        found = [TensorAccess(t, False, is_whole) for t in self.plain_tensors]
        for tensor in filter(is_plain, self.maybe_written):
            found.append(TensorAccess(tensor, True, is_whole))
        for tensor in new:
            found.append(TensorAccess(tensor, True, True))
        return [access for access in found if access.tensor.numel()]

    def _is_view(self) -> bool:
        """Whether it only made a view, provided that it has no new result."""
        return (
            bool(self._schema)
            and self.op.is_view
            and not (self.is_opaque or self.written)
            and all(map(is_plain, self.tensors + self.results))
        )
