"""An Operation describes one call of an operator, or one launch of a Triton kernel."""

import functools
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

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
        schema: What holds for every call of its operator.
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
        self.is_nested = False
        self.caller: types.FrameType | None = None
        self.is_kernel = isinstance(op, str)
        self.is_higher_order = isinstance(op, torch._ops.HigherOrderOperator)
        self._kernel_writes = kernel_writes
        if self.is_kernel or self.is_higher_order:
            self.schema, self.is_opaque = effects.NO_SCHEMA, kernel_writes is None
        else:
            self.schema = effects.schema_of(op)
            self.is_opaque = not self.schema.is_builtin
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

    @property
    def _has_schema(self) -> bool:
        return self.schema is not effects.NO_SCHEMA

    @functools.cached_property
    def arguments(self) -> effects.Arguments:
        """An operator's arguments, by their names in its schema."""
        assert self._has_schema
        return {**dict(zip(self.schema.names, self.args)), **self.kwargs}

    # What it touches

    @property
    def plain_tensors(self) -> list[torch.Tensor]:
        if self._plain_tensors is None:
            self._plain_tensors = list(filter(is_plain, self.tensors))
        return self._plain_tensors

    @property
    def written(self) -> list[torch.Tensor]:
        """The arguments that it is known to change, in their values or their shapes."""
        if self.schema is not effects.NO_SCHEMA:
            if self.schema.always_written == self.schema.names[:1] == ("self",):
                return tensors_in(self.args[0])
            return self._declared_writes if self.schema.may_write else []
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
        return self.schema.allocates and not effects.fills_new_memory()

    @property
    def only_changes_metadata(self) -> bool:
        return self.schema.only_changes_metadata

    @property
    def is_random(self) -> bool:
        """Whether it draws from a random generator."""
        return self._has_schema and effects.is_random(self.op, self.arguments)

    @property
    def why_it_waits(self) -> str:
        """Why the host would wait for a GPU here, with the cure, or else nothing."""
        if self.schema.may_wait:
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
        found = [(t, False, is_whole) for t in self.plain_tensors]
        for tensor in filter(is_plain, self.maybe_written):
            found.append((tensor, True, is_whole))
        for tensor in new:
            found.append((tensor, True, True))
        # This is twice as quick as the constructor.
        return [tuple.__new__(TensorAccess, x) for x in found if x[0].numel()]

    def _is_view(self) -> bool:
        """Whether it only made a view, provided that it has no new result."""
        return (
            self._has_schema
            and self.op.is_view
            and not (self.is_opaque or self.written)
            and all(map(is_plain, self.tensors + self.results))
        )
