"""A Recorder turns the operations of one call into a Program that can be replayed."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .._observer.observer import Observer
from .._observer.operation import Operation, TensorAccess
from .._tensors import View, is_plain, map_leaves
from .memory_map import MemoryMap
from .program import GENERATOR, Access, Operator, Program
from .splits import COMPOSITES, find_split

_USES_BLAS = re.compile(
    r".*(mm|mv|dot|linear|matmul|einsum|mm_activation|multi_head_attention|layer_fwd)_?"
)
_LAUNCH_WITHOUT_WRITING = ("_assert_async",)


class Recorder:
    """A Recorder is the observer's handler that prepares a replay.

    It runs some operators as pieces, and replaces each tensor by a View. It leaves out
    views, bare allocations and work on other devices.
    """

    def __init__(
        self,
        device: torch.device,
        split: bool = True,
        count_nodes: Callable[[], int] | None = None,
    ) -> None:
        """In a capture, `count_nodes` gives the size of the graph so far."""
        self._split, self._count_nodes = split, count_nodes
        self._recorded_nodes = 0
        self.other_devices: set[torch.device] = set()
        self._memory = MemoryMap(device, in_capture=count_nodes is not None)
        self._program = Program(device, self._memory.regions, [])

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        self._observer = Observer(self._handle)
        try:
            with self._observer.observing():
                yield
            # A replay without those kernels could index with unset values.
            if (
                unseen := self._count_nodes
                and self._count_nodes() - self._recorded_nodes
            ):
                self._program.obstacle = (
                    f"{unseen} of its kernels are launched outside PyTorch's dispatcher, "
                    "so each is ordered against everything. Wrap them with "
                    "torch.library.custom_op"
                )
        finally:
            del self._observer  # The cycle would keep the program's tensors alive.

    def result(self, value: Any) -> Any:
        """Keeps a tensor's region past the call. Returns what Replay.build takes."""
        view = self._describe(value)
        if isinstance(view, View) and view.region is not None:
            self._program.regions[view.region].is_result = True
        return view

    def add_barrier(self) -> None:
        """Orders all that follows after all that came before, as a host read does."""
        self._program.operators.append(
            Operator("", lambda: None, (), {}, [], opaque=True)
        )

    def finish(self, is_new: Callable[[int], bool] = lambda _: False) -> Program:
        """Returns the program. See MemoryMap.find_externals for `is_new`."""
        program = self._program
        self._memory.find_externals(is_new)
        aliased = self._memory.aliased()
        if self._memory.aliased_temporaries:
            program.obstacle = "it makes an alias of a tensor through DLPack or NumPy"
        for operator in program.operators:
            operator.opaque |= any(a.region in aliased for a in operator.accesses)
            if any(
                v.region in self._memory.resized for v in operator.allocates.values()
            ):
                program.obstacle = f"an output of {operator.name} is resized later"
        program.operators = list(_with_allocations(program))
        return program

    def _handle(self, operation: Operation) -> Any:
        if operation.is_nested or not self._count_nodes:
            return self._record(operation)
        nodes, operators = self._count_nodes(), len(self._program.operators)
        result = self._record(operation)
        if len(self._program.operators) > operators:
            self._recorded_nodes += self._count_nodes() - nodes
        return result

    def _record(self, operation: Operation) -> Any:
        op, args, kwargs = operation.op, operation.args, operation.kwargs
        if not operation.is_nested:
            self._program.dispatched.append(op)
        if operation.is_kernel:
            if not operation.is_nested:  # Otherwise its operator launches it again.
                self._program.operators.append(self._kernel(operation))
            return operation.run()
        if operation.is_higher_order:
            name = operation.name
            self._program.obstacle = f"it calls {name}, which holds other operators"
            self._program.operators.append(Operator(name, op, (), {}, [], opaque=True))
            return operation.run()
        if op in COMPOSITES:
            with self._observer:
                key = torch._C.DispatchKey.CompositeImplicitAutograd
                return op._op_dk(key, *args, **kwargs)
        if self._split and (split := find_split(op)):

            def run_piece(piece: Any, given: tuple[Any, ...]) -> Any:
                return self._run(Operation(piece, piece, given, kwargs))

            return split(run_piece, op, args)
        return self._run(operation)

    def _run(self, operation: Operation) -> Any:
        """Runs an operator, and records it if it launches anything on the device."""
        result = operation.run()
        tensors = operation.tensors + operation.results
        if all(t.device != self._program.device for t in tensors):
            self.other_devices.update(t.device for t in tensors)
            return result
        # Arguments are described after the call, which may resize an `out`.
        operator = self._operator(operation)
        for place, tensor in enumerate(operation.results):
            if self._is_tracked(tensor) and not self._memory.knows(tensor):
                view = self._memory.view(tensor, is_new=True)
                if view.region is not None:
                    operator.allocates[place] = view
        if operation.only_allocates or operation.only_changes_metadata:
            return result

        changed = operation.maybe_written + operation.results
        untracked = [t for t in changed if not self._is_tracked(t)]
        operator.uses_blas = bool(_USES_BLAS.fullmatch(operation.op._opname))
        operator.opaque = (
            operation.is_opaque
            or bool(operation.why_it_waits)
            or not all(map(is_plain, tensors))
            or any(t.numel() and _leaves_device(t) for t in untracked)
        )
        accesses = operation.accesses()
        if operator.opaque:
            # It may return memory that the call met earlier, without writing that.
            made = {id(operation.results[place]) for place in operator.allocates}
            found = set(map(id, operation.new_results())) - made
            accesses = [a for a in accesses if id(a.tensor) not in found]
        operator.accesses = self._locate(accesses)
        if (
            any(access.writes for access in operator.accesses)
            or operator.opaque
            or operation.op._opname in _LAUNCH_WITHOUT_WRITING
        ):
            if operation.is_random:
                operator.accesses.append(Access(GENERATOR, 0, 1, True))
            self._program.operators.append(operator)
        return result

    def _kernel(self, operation: Operation) -> Operator:
        operator = self._operator(operation)
        operator.accesses = self._locate(operation.accesses())
        operator.opaque = operation.is_opaque
        return operator

    def _operator(self, operation: Operation) -> Operator:
        """Describes the call, with no accesses yet."""

        views: dict[int, View] = {}

        def describe(value: Any) -> Any:
            """A fused operator chooses its kernels by which arguments are one tensor, and
            by which require a gradient."""
            view = self._describe(value)
            if not isinstance(view, View):
                return view
            if value.requires_grad:
                view = dataclasses.replace(view, requires_grad=True)
            return views.setdefault(id(value), view)

        args, kwargs = map_leaves(describe, (operation.args, operation.kwargs))
        return Operator(operation.name, operation.function, args, kwargs, accesses=[])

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

    def _locate(self, accesses: list[TensorAccess]) -> list[Access]:
        """Restates the accesses on the device as ranges of the program's regions."""
        return [
            Access(
                self._memory.region_of(one.tensor), *one.view.byte_range(), one.writes
            )
            for one in accesses
            if one.tensor.device == self._program.device
        ]


def _leaves_device(tensor: torch.Tensor) -> bool:
    """Whether it is a copy's target, unlike a seed or a length returned on the host."""
    return bool(tensor.device.type != "cpu" or tensor.is_pinned())


def _with_allocations(program: Program) -> Iterator[Operator]:
    """Yields the operators, with one more to allocate a region that is filled in pieces.

    Allocating writes the whole region, so otherwise the first piece would have to come
    before all the others.
    """
    seen: set[int] = set()
    for operator in program.operators:
        seen.update(v.region for v in operator.allocates.values() if v.region)
        for number, begin, end, _ in operator.accesses:
            region = program.regions[number]
            is_partial = end - begin < region.nbytes
            if number not in seen and region.external is None and is_partial:
                whole = View(number, torch.uint8, (region.nbytes,))
                access = Access(number, 0, region.nbytes, True)
                yield Operator("", lambda _: None, (whole,), {}, [access])
            seen.add(number)
        yield operator
