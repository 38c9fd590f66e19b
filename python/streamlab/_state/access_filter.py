"""An AccessFilter has python/guard/access_filter.cc pass the commonest instructions."""

import collections
import ctypes
import threading
import types
import weakref
from collections.abc import Callable
from typing import Any

from .._native import native_path
from .operands import word_of
from .saved import HoldersById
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


class AccessFilter:
    """An AccessFilter stands before a callback for instructions, and starts switched off.

    It also passes every instruction of the thread that makes it.

    Attributes:
        callback: What to give to sys.monitoring.
    """

    def __init__(
        self, callback: Callable[[types.CodeType, int], object], holders: HoldersById
    ) -> None:
        self._is_on: list[None] = []
        self._steps: dict[int, dict[int, tuple[int, int, Any]]] = {}
        fields = callback, self._is_on, threading.get_ident(), self._steps, holders
        library = ctypes.PyDLL(native_path("libchecks.so"))
        library.StreamlabAccessFilter.restype = ctypes.c_void_p
        make = ctypes.PYFUNCTYPE(
            ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
        )(("PyCFunction_NewEx", ctypes.pythonapi))
        self.callback: Callable[..., object] = make(
            library.StreamlabAccessFilter(),
            (*fields, _KINDS, "saved", "keys", "__mro__", None),
            None,
        )

    def switch(self, is_on: bool) -> None:
        self._is_on[:] = [None] * is_on

    def add(self, code: types.CodeType, steps: dict[int, Step]) -> None:
        """The caller keeps the code alive."""
        self._steps[id(code)] = {
            offset: (_shortcut_of(step), word_of(step.slots.start), step.name)
            for offset, step in steps.items()
        }


def _shortcut_of(step: Step) -> int:
    """Gradients are saved apart from the holders, which are all that the C++ knows."""
    has_one = step.rule in SHORTCUTS and step.name != "grad"
    return SHORTCUTS.index(step.rule) + 1 if has_one else 0
