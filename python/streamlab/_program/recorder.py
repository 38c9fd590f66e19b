"""Records the operators of one call, and the bytes that each reads and writes."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from . import effects
from .memory_map import MemoryMap
from .program import (
    GENERATOR,
    Access,
    Operator,
    Program,
    View,
    is_plain,
    map_leaves,
    tensors_in,
)
from .splits import COMPOSITES, find_split
from .triton_hooks import watching_triton


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    """Views, bare allocations and work on other devices aren't operators."""

    supports_higher_order_operators = True

    def __init__(
        self, device: torch.device, split: bool = True, in_capture: bool = False
    ) -> None:
        super().__init__()
        self._split = split
        self.other_devices: set[torch.device] = set()
        self._in_operator = self._in_composite = False
        self._memory = MemoryMap(device, in_capture)
        self._program = Program(device, self._memory.blocks, [])

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # Or a compiled function would run eagerly.

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        with watching_triton(self._launch_triton), self:
            yield

    def result(self, value: Any) -> Any:
        """Keeps a tensor's block past the call. Returns what Replay.build takes."""
        view = self._describe(value)
        if isinstance(view, View) and view.block is not None:
            self._program.blocks[view.block].is_result = True
        return view

    def add_barrier(self) -> None:
        """Orders all that follows after all that came before, as a host read does."""
        self._program.operators.append(
            Operator("", lambda: None, (), {}, [], opaque=True)
        )

    def finish(self, is_new: Callable[[int], bool] = lambda _: False) -> Program:
        """See MemoryMap.find_externals for `is_new`."""
        program = self._program
        self._memory.find_externals(is_new)
        aliased = self._memory.aliased()
        if self._memory.aliased_temporaries:
            program.obstacle = "it makes an alias of a tensor through DLPack or NumPy"
        for operator in program.operators:
            operator.opaque |= any(a.block in aliased for a in operator.accesses)
            if any(
                v.block in self._memory.resized for v in operator.allocates.values()
            ):
                program.obstacle = f"an output of {operator.name} is resized later"
        program.operators = list(_with_allocations(program))
        return program

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if not self._in_composite:
            self._program.dispatched.append(op)
        if isinstance(op, torch._ops.HigherOrderOperator):
            self._program.obstacle = (
                f"it calls {op.name()}, which holds other operators"
            )
            self._program.operators.append(
                Operator(op.name(), op, (), {}, [], opaque=True)
            )
            return self._call(op, args, kwargs or {})
        if op in COMPOSITES:
            outer, self._in_composite = self._in_composite, True
            try:
                with self:
                    key = torch._C.DispatchKey.CompositeImplicitAutograd
                    return op._op_dk(key, *args, **(kwargs or {}))
            finally:
                self._in_composite = outer
        if self._split and (split := find_split(op)):
            return split(
                lambda part, given: self._run(part, given, kwargs or {}), op, args
            )
        return self._run(op, args, kwargs or {})

    def _run(self, op: Any, args: Any, kwargs: Any) -> Any:
        result = self._call(op, args, kwargs)
        given, returned = tensors_in([args, list(kwargs.values())]), tensors_in(result)
        if all(t.device != self._program.device for t in given + returned):
            self.other_devices.update(t.device for t in given + returned)
            return result
        # Arguments are described after the call, which may resize an `out`.
        views, keyword_views = map_leaves(self._describe, (args, kwargs))
        operator = Operator(str(op), op, views, keyword_views, accesses=[])
        for place, tensor in enumerate(returned):
            if self._is_tracked(tensor) and not self._memory.knows(tensor):
                view = self._memory.view(tensor, is_new=True)
                if view.block is not None:
                    operator.allocates[place] = view
        if effects.only_allocates(op) or effects.only_changes_metadata(op):
            return result

        arguments = effects.name_arguments(op, args, kwargs)
        is_builtin = effects.is_builtin(op)
        written = effects.declared_writes(op, arguments) if is_builtin else given
        made = [returned[place] for place in operator.allocates]
        untracked = [t for t in written + returned if not self._is_tracked(t)]
        operator.uses_blas = effects.is_known_to_use_blas(op)
        operator.opaque = (
            not is_builtin
            or bool(effects.why_it_waits(op, arguments))
            or not all(map(is_plain, given + returned))
            or any(t.numel() and _leaves_device(t) for t in untracked)
        )
        operator.accesses = [
            *self._accesses(given, writes=False),
            *self._accesses(written, writes=True),
            *self._accesses(made, writes=True, whole=True),
        ]
        writes = any(access.writes for access in operator.accesses)
        if writes or operator.opaque or effects.launches_without_writing(op):
            if effects.is_random(op, arguments):
                operator.accesses.append(Access(GENERATOR, 0, 1, True))
            self._program.operators.append(operator)
        return result

    def _launch_triton(
        self,
        name: str,
        call: Callable[..., Any],
        args: Any,
        kwargs: Any,
        written: list[Any] | None,
    ) -> Any:
        if self._in_operator:
            return call(*args, **kwargs)
        with _disable_current_modes():
            self._program.dispatched.append(name)
            # A kernel gets bare pointers, so a tensor's shape doesn't bound it.
            given = tensors_in([args, list(kwargs.values())])
            changed = given
            if written is not None:
                changed = tensors_in([written, list(kwargs.values())])
            accesses = [
                *self._accesses(given, writes=False, whole=True),
                *self._accesses(changed, writes=True, whole=True),
            ]
            views, keyword_views = map_leaves(self._describe, (args, kwargs))
            self._program.operators.append(
                Operator(
                    name, call, views, keyword_views, accesses, opaque=written is None
                )
            )
            return self._call(call, args, kwargs)

    def _call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Triton kernels that an operator launches are part of that operator."""
        self._in_operator = True
        try:
            return function(*args, **kwargs)
        finally:
            self._in_operator = False

    def _is_tracked(self, value: Any) -> bool:
        return is_plain(value) and value.device == self._program.device

    def _describe(self, value: Any) -> Any:
        if self._is_tracked(value):
            return self._memory.view(value)
        if isinstance(value, torch.Tensor) and not is_plain(value):
            self._program.obstacle = "it uses a sparse, nested or subclassed tensor"
        elif isinstance(value, torch.Tensor) and not value.is_pinned():
            return value.clone()  # A scalar, which the host may change later.
        return value

    def _accesses(
        self, tensors: list[torch.Tensor], writes: bool, whole: bool = False
    ) -> Iterator[Access]:
        for view in map(self._memory.view, filter(self._is_tracked, tensors)):
            if view.block is not None:
                nbytes = self._program.blocks[view.block].nbytes
                begin, end = (0, nbytes) if whole else view.byte_range()
                yield Access(view.block, begin, end, writes)


def _leaves_device(tensor: torch.Tensor) -> bool:
    """As against a seed or a length that an operator returns on the host."""
    return bool(tensor.device.type != "cpu" or tensor.is_pinned())


def _with_allocations(program: Program) -> Iterator[Operator]:
    """Allocating writes a whole block. So one that is filled in parts gets an
    operator for that alone, and the parts stay independent."""
    seen: set[int] = set()
    for operator in program.operators:
        seen.update(v.block for v in operator.allocates.values() if v.block)
        for number, begin, end, _ in operator.accesses:
            block = program.blocks[number]
            is_part = end - begin < block.nbytes
            if number not in seen and block.external is None and is_part:
                whole = View(number, torch.uint8, (block.nbytes,))
                access = Access(number, 0, block.nbytes, True)
                yield Operator("", lambda _: None, (whole,), {}, [access])
            seen.add(number)
        yield operator
