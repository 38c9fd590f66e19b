"""A Tool is this package's use of sys.monitoring, which came with Python 3.12."""

import sys
from collections.abc import Callable
from typing import Any

_api: Any = getattr(sys, "monitoring", None)
_NUMBERS = 4, 3  # Python has set the others aside for debuggers and the like.

HAS_MONITORING = _api is not None


class Tool:
    """A Tool has a callback run at one kind of event in every thread, while it is started.

    Attributes:
        disable: What the callback returns so as not to run again at that place. It is
            None once the tool has been freed.
    """

    def __init__(self, number: int, event: str, callback: Callable[..., Any]) -> None:
        self._number, self._event = number, getattr(_api.events, event)
        self.disable: object = _api.DISABLE
        _api.use_tool_id(number, "streamlab")
        _api.register_callback(number, self._event, callback)

    def start(self) -> None:
        """Also brings the callback back to the places where it was disabled."""
        _api.set_events(self._number, self._event)
        _api.restart_events()

    def stop(self) -> None:
        _api.set_events(self._number, 0)

    def free(self) -> None:
        self.disable = None
        self.stop()
        _api.register_callback(self._number, self._event, None)
        _api.free_tool_id(self._number)


def claim_tool(event: str, callback: Callable[..., Any]) -> Tool | None:
    """Returns a stopped tool for the event with that name, or None if there is none free."""
    for number in _NUMBERS if HAS_MONITORING else ():
        if not _api.get_tool(number):
            return Tool(number, event, callback)
    return None
