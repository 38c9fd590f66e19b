"""A Miss says why a graph didn't make a call, and what to do about it."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .._state.changes import Change


class Remedy(enum.Enum):
    SET_UP = enum.auto()  # Another graph can make the call.
    SET_UP_WITHOUT_LOANS = enum.auto()  # The same, if it copies its gradients out.
    FIRST_CALL = enum.auto()  # The function has state to make, as an optimiser has.
    MENDING_CALL = (
        enum.auto()
    )  # Its own call brings back the state that the graph needs.
    PLAIN_CALL = enum.auto()  # No graph can make the call, or none would last.


@dataclass(frozen=True)
class Miss:
    """A Miss is what a launch returns when its graph can't make the call.

    Nothing that the caller can see has changed.

    Attributes:
        cause: A clause that says what differs.
        is_lasting: The old state is unlikely to return, unlike a mode that is toggled.
        read: Gives the present value of what differs.
        changes: The slots that differ, if it is those.
    """

    cause: str
    remedy: Remedy = Remedy.SET_UP
    is_lasting: bool = False
    read: Callable[[], Any] | None = None
    changes: Sequence[Change] = ()


# The quick checks have failed. Guard.explain says why.
STALE = Miss("something that the graph has built in has changed")
