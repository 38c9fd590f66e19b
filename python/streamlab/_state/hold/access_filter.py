"""An AccessFilter has python/guard/access_filter.cc pass the commonest instructions."""

import collections
import ctypes
import enum
import sys
import threading
import time
import types
import weakref
from collections.abc import Callable
from typing import Any

from ..._native import native_path
from .operands import word_of
from .saved import LAYOUT_NAMES, HoldersById
from .steps import SHORTCUTS, Step

# The kinds of object, as the C++ numbers them.
_KINDS: dict[type, int] = {
    **dict.fromkeys((types.NoneType, bool, int, float, str), 1),
    **dict.fromkeys((dict, collections.OrderedDict), 2),
    list: 3,
    tuple: 4,
    types.FunctionType: 5,
    types.MethodType: 6,
    **dict.fromkeys(weakref.ProxyTypes, 7),
}


class Mode(enum.IntEnum):
    PASSES_NOTHING = 0
    FILTERS = 1  # It also passes every instruction of the thread that made it.
    PASSES_EVERYTHING = 2


class _State(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in ("mode", "own", "in_callback")]


class AccessFilter:
    """An AccessFilter stands before a callback for steps, and passes nothing at first.

    Only one of the other threads is in that callback at a time, unless it has stepped aside.

    Attributes:
        callback: What to give to sys.monitoring.
    """

    def __init__(
        self, callback: Callable[[types.CodeType, int], object], holders: HoldersById
    ) -> None:
        self._state = _State(Mode.PASSES_NOTHING, threading.get_ident(), 0)
        self._steps: dict[int, dict[int, tuple[int, int, Any]]] = {}
        fields = (
            *(callback, ctypes.addressof(self._state), self._steps, holders, _KINDS),
            *("saved", "keys", "__mro__", None, vars(sys)["monitoring"].DISABLE),
            self._state,  # The C++ keeps this tuple alive while it uses the state.
        )
        library = ctypes.PyDLL(native_path("libchecks.so"))
        library.StreamlabAccessFilter.restype = ctypes.c_void_p
        make = ctypes.PYFUNCTYPE(
            ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
        )(("PyCFunction_NewEx", ctypes.pythonapi))
        self.callback: Callable[..., object] = make(
            library.StreamlabAccessFilter(), fields, None
        )

    def switch(self, mode: Mode) -> None:
        """It never leaves PASSES_EVERYTHING."""
        if self._state.mode != Mode.PASSES_EVERYTHING:
            self._state.mode = mode

    def step_aside(self) -> None:
        """Is called by a thread in the callback, before it sleeps."""
        if self._state.in_callback == threading.get_ident():
            self._state.in_callback = 0

    def release_in_child(self) -> None:
        self._state.mode, self._state.in_callback = Mode.PASSES_EVERYTHING, 0

    def wait_until_unused(self) -> None:
        """Returns once no thread is in the callback, or after a second."""
        deadline = time.monotonic() + 1
        while self._state.in_callback and time.monotonic() < deadline:
            time.sleep(0.001)

    def add(self, code: types.CodeType, steps: dict[int, Step]) -> None:
        """The caller keeps the code alive. The C++ may be using what it already has."""
        shortcuts = {
            offset: (_shortcut_of(step), word_of(step.slots.start), step.name)
            for offset, step in steps.items()
        }
        self._steps.setdefault(id(code), shortcuts)


def _shortcut_of(step: Step) -> int:
    """The C++ knows nothing of a tensor's gradient or its layout."""
    has_one = step.rule in SHORTCUTS and step.name not in ("grad", *LAYOUT_NAMES)
    return SHORTCUTS.index(step.rule) + 1 if has_one else 0
