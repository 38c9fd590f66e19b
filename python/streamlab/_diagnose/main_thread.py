"""This module runs code on the main thread, between two lines of an unchanged script.

PyTorch's profiler records the operators of the thread that starts it, and only that
thread may stop it.
"""

import _thread
import contextlib
import importlib.machinery
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any

_SIGNAL = signal.SIGRTMAX
_WAITING_MODULES = "threading", "selectors"


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def stack_of(frame: FrameType | None) -> Iterator[FrameType]:
    """Yields the frame and its callers."""
    while frame is not None:
        yield frame
        frame = frame.f_back


class MainThread:
    """It has the main thread call `visit` with the frame that it was running."""

    def __init__(self, visit: Callable[[FrameType | None], None]) -> None:
        self._visit = visit
        self._visited = threading.Event()
        self._identity = threading.get_ident()
        signal.signal(_SIGNAL, self._handle)

    def is_current(self) -> bool:
        return threading.get_ident() == self._identity

    def hide_from_dynamo(self) -> None:
        """Keeps Dynamo from compiling a visit that lands in a compiled function.

        It imports PyTorch, so the script must have done that already.
        """
        from .._uncompiled import never_compiled

        never_compiled(MainThread._handle)

    def interrupt(self) -> None:
        """Returns once the visit is over. One other thread calls it."""
        self._visited.clear()
        # This sends no real signal, which would cut a system call short in any library.
        _thread.interrupt_main(_SIGNAL)
        while not self._visited.wait(0.05):
            if self._is_waiting():
                signal.pthread_kill(self._identity, _SIGNAL)

    def _is_waiting(self) -> bool:
        """Whether the main thread is in a wait that Python resumes after a signal."""
        frame = sys._current_frames().get(self._identity)
        return frame is not None and (
            module_of(frame) in _WAITING_MODULES or "sleep" in frame.f_code.co_names
        )

    def _handle(self, _: int, frame: FrameType | None) -> None:
        if any(each.f_code is MainThread._handle.__code__ for each in stack_of(frame)):
            return
        try:
            self._visit(frame)
        finally:
            self._visited.set()


class AfterImport:
    """This entry of sys.meta_path hands some submodules over as soon as they have run."""

    def __init__(self, callbacks: dict[str, Callable[[ModuleType], None]]) -> None:
        self._callbacks = callbacks
        for name, callback in callbacks.items():
            with contextlib.suppress(KeyError):
                callback(sys.modules[name])
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name not in self._callbacks:
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path, target)
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_call(module: ModuleType) -> None:
                execute(module)
                self._callbacks[name](module)

            spec.loader.exec_module = execute_and_call
        return spec
