"""This module decides which code has its instructions checked, and keeps that code's steps."""

import functools
import re
import types

from ..._monitoring import Tool
from ..._packages import is_sealed
from .access_filter import AccessFilter
from .steps import Step, steps_of
from .threads import module_of

# This package and the compilers aren't watched, though the code that they generate is.
_UNWATCHED = re.compile(
    r"(streamlab(?!.*_test$)|importlib|sympy|triton\.compiler|torch\.fx(?!\.graph_module)"
    r"|torch\._(dynamo|guards|logging|subclasses|inductor(?!\.runtime\.compile_tasks)))(\.|$)"
)


class WatchedCode:
    """WatchedCode has the code that other threads have run during a set-up."""

    def __init__(self, tool: Tool, access_filter: AccessFilter) -> None:
        self._tool, self._filter = tool, access_filter
        # By its id, each code object with its steps by their offsets.
        self._known: dict[int, tuple[types.CodeType, dict[int, Step]]] = {}

    def add(self, frames: list[types.FrameType]) -> None:
        """Watches their code from now on, if it is of a kind that is watched."""
        for frame in frames:
            code, module = frame.f_code, module_of(frame)
            if is_watched(module):
                if id(code) not in self._known:
                    steps = steps_of(code, with_globals=not is_sealed(module))
                    self._filter.add(code, steps)  # Another thread may watch it next.
                    self._known[id(code)] = code, steps
                self._tool.watch(code)

    def steps_in(self, code: types.CodeType) -> dict[int, Step]:
        """Returns them by their offsets. Code that isn't watched has none."""
        known = self._known.get(id(code))
        return known[1] if known else {}


@functools.cache
def is_watched(module: str) -> bool:
    return not _UNWATCHED.match(module)
