"""Patches replace attributes of PyTorch and of Python, and put them back afterwards."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any
from unittest import mock


class Patches(contextlib.ExitStack):
    def set(self, owner: object, name: str, value: object) -> None:
        self.enter_context(mock.patch.object(owner, name, value, create=True))

    def wrap(self, owner: object, name: str, wrapper: Callable[..., Any]) -> None:
        """Has `wrapper(original, *args, **kwargs)` called in place of a function."""
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        self.set(owner, name, wrapped)
