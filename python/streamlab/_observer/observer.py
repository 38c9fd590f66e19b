"""An Observer hands each operator and Triton kernel that runs to a handler."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from .operation import Operation
from .triton_hooks import watching_triton

# A handler runs the operation, or something with the same effect, and returns the
# result. The observer doesn't see the operators that the handler itself calls.
Handler = Callable[[Operation], Any]


class _ThreadState(threading.local):
    is_in_handler = False


class Observer(TorchDispatchMode):  # type: ignore[misc]
    """An Observer is a dispatch mode that turns what it sees into Operations.

        def handle(operation):
            result = operation.run()
            print(operation.name, operation.accesses())
            return result

        with Observer(handle).observing():
            model(x)

    It sees the thread that entered `observing`, and the operators of that thread's
    backward passes. Observers nest, and the innermost gets each operation first. A
    handler may enter its observer again, as `with observer:`, to see the operators
    that a composite one is made of.

    Attributes:
        is_paused: While this is true, operations run without the handler.
    """

    supports_higher_order_operators = True

    def __init__(self, handler: Handler) -> None:
        super().__init__()
        self.is_paused = False
        self._handler, self._thread = handler, _ThreadState()

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # Otherwise a compiled function would run eagerly.

    @contextlib.contextmanager
    def observing(self, all_kernels: bool = False) -> Iterator[None]:
        """With `all_kernels`, it also gets the Triton kernels of other threads."""
        with watching_triton(self._launch_triton, all_kernels), self:
            yield

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if self.is_paused:
            return op(*args, **(kwargs or {}))
        return self._handle(Operation(op, op, args, kwargs or {}))

    def _launch_triton(
        self,
        name: str,
        function: Callable[..., Any],
        args: Any,
        kwargs: Any,
        written: list[Any] | None,
    ) -> Any:
        if self.is_paused:
            return function(*args, **kwargs)
        with _disable_current_modes():
            return self._handle(Operation(name, function, args, kwargs, written))

    def _handle(self, operation: Operation) -> Any:
        operation.caller = sys._getframe(1).f_back
        operation.is_nested = self._thread.is_in_handler
        self._thread.is_in_handler = True
        try:
            return self._handler(operation)
        finally:
            self._thread.is_in_handler = operation.is_nested
