"""This module runs hooks between the instructions of the script's own code.

Python has no other way to show an assignment, or a call of a built-in container's method.
It needs sys.monitoring, which came with Python 3.12.
"""

import atexit
import collections
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._monitoring import Tool, claim_tool
from .._patches import Patches
from .expressions import Code
from .sites import owner_of

# A hook gets the running frame, and returns true if it need never be called again.
Hook = Callable[[types.FrameType], bool | None]
# A planner gives the hooks for some code, each with the offset that it runs before.
Planner = Callable[[Code], Iterable[tuple[int, Hook]]]

# These call the script's callbacks, which may be built-in methods such as `append`.
_POOLS = "/multiprocessing/pool.py", "/futures/_base.py", "/futures/thread.py"


class PoolCode(Code):
    """It is the code of one of Python's own thread pools, of which only the calls count."""

    def expressions(self) -> Iterator[tuple[int, Any]]:
        for index, node in super().expressions():
            if self.instructions[index].opname.startswith("CALL"):
                yield index, node


class Monitor:
    """A Monitor runs the hooks of its planners. It costs nothing until it has one."""

    def __init__(self, patches: Patches) -> None:
        self._planners: list[Planner] = []
        # By a code object's id, that object and its hooks by their offsets.
        self._plans: dict[int, tuple[types.CodeType, dict[int, list[Hook]]]] = {}
        self._tool: Tool | None = None
        self._has_stopped = False
        patches.callback(self._stop)

    def add(self, planner: Planner) -> bool:
        """Starts to use a planner, if it is new. Returns false if Python can't."""
        if self._has_stopped or planner in self._planners:
            return not self._has_stopped
        if self._tool is None:
            self._tool = claim_tool({"INSTRUCTION": self._before})
            if self._tool is None:
                return False
            atexit.register(self._stop)
        self._planners.append(planner)
        self._plans = {}
        self._tool.start()
        return True

    def clear(self) -> None:
        """Drops the planners, as in a forked child, which has none of the other threads."""
        self._planners, self._plans = [], {}
        if self._tool:
            self._tool.stop()

    def _stop(self) -> None:
        tool, self._tool, self._has_stopped = self._tool, None, True
        if tool:
            tool.free()
            atexit.unregister(self._stop)

    def _before(self, code: types.CodeType, offset: int) -> object:
        plans = self._plans
        if (plan := plans.get(id(code))) is None:
            if not (owner_of(code.co_filename) or code.co_filename.endswith(_POOLS)):
                return self._tool and self._tool.disable
            plan = plans[id(code)] = code, self._plan(code)
        frame, is_done = sys._getframe(1), True
        for hook in plan[1].get(offset, ()):
            if not hook(frame):
                is_done = False
        is_done &= plans is self._plans
        return self._tool and self._tool.disable if is_done else None

    def _plan(self, code: types.CodeType) -> dict[int, list[Hook]]:
        hooks = collections.defaultdict(list)
        parsed = (Code if owner_of(code.co_filename) else PoolCode)(code)
        for planner in self._planners:
            for offset, hook in planner(parsed):
                hooks[offset].append(hook)
        return hooks
