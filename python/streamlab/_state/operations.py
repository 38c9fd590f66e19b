"""This module has a set-up wait for the operations that other threads have begun.

An operator runs without the GIL, and its kernels run later still. So one that began before
a tensor was saved could write after the copy, or read what a trial call then writes.
"""

import traceback
import types
from collections.abc import Hashable, Iterator
from typing import Any

import torch

from .accesses import Hidden
from .threads import Place, is_computing, place_of, wait_for_threads_to_go_on

# These Python functions go on using tensors for a while, and may sleep meanwhile.
LAUNCHES = ("Launcher.launch", "Launcher._launch_after_checks")
_LONG_CALLS = (*LAUNCHES, "_engine_run_backward")
_LONGEST_S = 5  # An operation is given this long to end.


class Operations:
    """Operations has the latest one in each frame of the other threads.

    What one uses is a set of the names that saved.memory_of gives.
    """

    def __init__(self) -> None:
        self._latest: dict[int, tuple[Place, set[Hashable]]] = {}
        # What kernels may still use. None stands for all, since earlier ones weren't seen.
        self._used_on_card: set[Hashable] | None = None

    def begin(self, place: Place, used: set[Hashable]) -> None:
        self._latest[place[0]] = place, used
        if self._used_on_card is not None:
            self._used_on_card |= used

    def end(self, frame: types.FrameType) -> None:
        """Notes that the frame has gone on from its latest operation."""
        self._latest.pop(id(frame), None)

    def wait_for_unseen(self) -> None:
        """Waits for those that began before the threads were watched."""
        for place in wait_for_threads_to_go_on(_busy_places, _LONGEST_S):
            self.begin(place, set(Hidden))

    def wait_for(self, *memory: Hashable) -> bool:
        """Returns false if an operation that uses any of that doesn't end in time."""

        def places(_: int, frames: list[types.FrameType]) -> Iterator[Place]:
            for frame in frames:
                place, used = self._latest.get(id(frame), (None, set()))
                now = place_of(frame, None), place_of(frame, frame.f_lasti)
                if place and place in now and not used.isdisjoint(memory):
                    yield place

        return not wait_for_threads_to_go_on(places, _LONGEST_S)

    def wait_for_kernels(self, *memory: Hashable) -> None:
        if self._used_on_card is None or not self._used_on_card.isdisjoint(memory):
            # An operation that is still going on may launch more of them.
            self._used_on_card = set()
            for _, used in list(self._latest.values()):
                self._used_on_card |= used.difference(memory)
            torch.cuda.synchronize()


def name_of(code: Any) -> str:
    """Returns the function's name after its class's, which Python 3.10 doesn't keep."""
    return str(code.co_qualname)


def is_called_by(frame: types.FrameType, functions: tuple[str, ...]) -> bool:
    callers = traceback.walk_stack(frame.f_back) if frame.f_back else ()
    return any(name_of(caller.f_code) in functions for caller, _ in callers)


def is_in_long_call(frame: types.FrameType) -> bool:
    """Whether this thread, at that frame, is part of a launch or a backward pass."""
    return is_called_by(frame, _LONG_CALLS) or torch._C._current_graph_task_id() != -1


def _busy_places(thread: int, frames: list[types.FrameType]) -> Iterator[Place]:
    yield from (place_of(x, None) for x in frames if name_of(x.f_code) in _LONG_CALLS)
    if frames and is_computing(thread):
        yield place_of(frames[0], frames[0].f_lasti)
