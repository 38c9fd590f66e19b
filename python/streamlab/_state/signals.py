"""This module puts off the user's signal handlers until a set-up has been undone.

A handler runs on the main thread, in the middle of whatever that is doing. So a flag that
it set during a trial call would be put back with the call's own changes.
"""

import inspect
import signal
import threading
from typing import Any

from .._packages import is_installed, is_sealed


class DeferredSignals:
    """DeferredSignals notes the signals for the user's own handlers, from when it is made."""

    def __init__(self) -> None:
        self._handlers: dict[int, Any] = {}
        self._received: dict[int, None] = {}  # In the order of their arrival.
        if threading.current_thread() is threading.main_thread():
            for number in signal.valid_signals():
                if _is_users(signal.getsignal(number)):
                    self._handlers[number] = signal.signal(number, self._note)

    def deliver(self) -> None:
        """Puts the handlers back, and then calls those whose signals have come."""
        for number, handler in self._handlers.items():
            if signal.getsignal(number) == self._note:
                signal.signal(number, handler)
        for number in self._received:
            self._handlers[number](number, inspect.currentframe())

    def _note(self, number: int, _: object) -> None:
        self._received[number] = None


def _is_users(handler: Any) -> bool:
    """Python's own handler of Ctrl-C, and those of libraries, still run at once."""
    function = getattr(handler, "func", handler)  # It may be a partial.
    if not callable(function) or is_sealed(getattr(function, "__module__", None)):
        return False
    code = getattr(function, "__code__", None)
    return code is None or not is_installed(code.co_filename)
