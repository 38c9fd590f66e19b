"""A Tool is this package's use of sys.monitoring, which came with Python 3.12."""

import sys
import threading
import types
from collections.abc import Callable
from typing import Any

_api: Any = getattr(sys, "monitoring", None)
_NUMBERS = 4, 3  # Python has set the others aside for debuggers and the like.
# CPython 3.12 and 3.13 forget some code's INSTRUCTION events when two tools first share
# any event, as they do when sys.setprofile is called. So each of our tools shares a rare
# event from its start, with the tool whose number is set aside for optimizers.
_PARTNER, _SHARED_EVENT = 5, "STOP_ITERATION"


class Tool:
    """A Tool has callbacks run at events in every thread, while it is started.

    Attributes:
        disable: What a callback returns so as not to run again at that place. It is
            None once the tool has been freed.
    """

    def __init__(self, number: int, callbacks: dict[str, Callable[..., Any]]) -> None:
        self._number = number
        self._events = [getattr(_api.events, event) for event in callbacks]
        self._watched: dict[int, types.CodeType] = {}  # By id.
        self._changing = threading.RLock()  # Any thread may call `watch`.
        self.disable: object = _api.DISABLE
        _api.use_tool_id(number, "streamlab")
        for event, callback in zip(self._events, callbacks.values()):
            _api.register_callback(number, event, callback)

    def start(self, only_where_watched: bool = False) -> None:
        """Also brings the callbacks back to the places where they were disabled.

        With `only_where_watched`, INSTRUCTION comes only in the code that `watch` is given.
        """
        left_out = _api.events.INSTRUCTION if only_where_watched else 0
        shared = getattr(_api.events, _SHARED_EVENT)
        if not _api.get_tool(_PARTNER):
            _api.use_tool_id(_PARTNER, "streamlab")
            _api.set_events(_PARTNER, shared)
        _api.set_events(self._number, sum(self._events) & ~left_out | shared)
        _api.restart_events()

    def watch(self, code: types.CodeType) -> None:
        """It takes effect at once, also in the frames that are running that code."""
        with self._changing:
            if self.disable and id(code) not in self._watched:
                self._watched[id(code)] = code
                _api.set_local_events(self._number, code, _api.events.INSTRUCTION)

    def stop(self) -> None:
        _api.set_events(self._number, 0)

    def free(self) -> None:
        with self._changing:
            self.disable = None
        self.stop()
        for code in self._watched.values():
            _api.set_local_events(self._number, code, 0)
        for event in self._events:
            _api.register_callback(self._number, event, None)
        _api.free_tool_id(self._number)
        ours = [x for x in (*_NUMBERS, _PARTNER) if _api.get_tool(x) == "streamlab"]
        if ours == [_PARTNER]:
            _api.set_events(_PARTNER, 0)
            _api.free_tool_id(_PARTNER)


def claim_tool(callbacks: dict[str, Callable[..., Any]]) -> Tool | None:
    """Returns a stopped tool with a callback for each event's name, or None if there is none free."""
    for number in _NUMBERS if _api else ():
        if not _api.get_tool(number):
            return Tool(number, callbacks)
    return None
