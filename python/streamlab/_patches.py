"""Patches replace attributes of PyTorch and of Python, and put them back afterwards."""

import contextlib
import ctypes
import functools
import gc
from collections.abc import Callable
from typing import Any
from unittest import mock

IMMUTABLE_TYPE = 1 << 8  # It is Py_TPFLAGS_IMMUTABLETYPE.


def _set_in_native_type(owner: type, name: str, value: object) -> None:
    """Replaces an ordinary method of a type that is written in C, which setattr refuses.

    A subclass wouldn't do, since C code makes and demands instances of the type itself.
    """
    (attributes,) = gc.get_referents(vars(owner))
    attributes[name] = value
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


class Patches(contextlib.ExitStack):
    """Patches is a context that puts back on exit what was replaced through it."""

    def set(self, owner: object, name: str, value: object) -> None:
        if isinstance(owner, type) and owner.__flags__ & IMMUTABLE_TYPE:
            self.callback(_set_in_native_type, owner, name, vars(owner)[name])
            _set_in_native_type(owner, name, value)
        else:
            self.enter_context(mock.patch.object(owner, name, value, create=True))

    def wrap(self, owner: object, name: str, wrapper: Callable[..., Any]) -> None:
        """Has `wrapper(original, *args, **kwargs)` called in place of a function."""
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        self.set(owner, name, wrapped)
