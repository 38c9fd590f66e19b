"""The names of the attributes that some code may use."""

import functools
import inspect
import types
from collections.abc import Container
from typing import Any

from .._packages import is_sealed
from .code import names_in
from .holders import EVERYTHING
from .values import is_a

_CALLED_BY_PYTORCH = ("forward", "backward", "setup_context", "step", "get_lr")


class Names:
    """The attributes that the code found so far may use."""

    def __init__(self) -> None:
        self.mentioned: set[str] = set(_CALLED_BY_PYTORCH)
        self.any_may_be_used = False


class UsedAttributes:
    """Those of one class's objects, as a container of names."""

    def __init__(self, names: Names, kind: type) -> None:
        self._names, self._of_sealed_code = names, _names_in_sealed_bases(kind)

    def __contains__(self, name: object) -> bool:
        names = self._names
        return (
            names.any_may_be_used
            or name in names.mentioned
            or name in self._of_sealed_code
        )


@functools.lru_cache(maxsize=1024)
def _names_in_sealed_bases(kind: type) -> Container[Any]:
    """The attributes that unread code may use."""
    if kind is types.SimpleNamespace or kind.__module__ in ("argparse", "collections"):
        return EVERYTHING
    names: set[str] = set()
    for base in filter(lambda base: is_sealed(base.__module__), kind.__mro__):
        for member in vars(base).values():
            function: Any = member.fget if type(member) is property else member
            function = inspect.unwrap(function)
            if is_a(function, types.FunctionType):
                names.update(names_in(function.__code__))
    return names
