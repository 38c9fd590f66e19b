"""This module has a set-up wait for the operations that other threads have begun.

An operator runs without the GIL, and its kernels run later still. So one that began before
a tensor was saved could write after the copy, or read what a trial call then writes.
"""

import contextlib
import itertools
import threading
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
_CALLBACKS = ("_before_function", "_before_instruction")
_LONGEST_S, _LONGEST_AT_START_S = 5, 0.25  # An operation is given this long to end.


class Operations:
    """Operations has the latest one in each frame of the other threads.

    What one uses is a set of the names that saved.memory_of gives.
    """

    def __init__(self) -> None:
        self._latest: dict[int, tuple[Place, set[Hashable]]] = {}
        self._waiting: set[int] = set()
        # What kernels may still use. None stands for all, since earlier ones weren't seen.
        self._used_on_card: set[Hashable] | None = None

    def begin(self, place: Place, used: set[Hashable]) -> None:
        self._latest[place[0]] = place, used
        if self._used_on_card is not None:
            self._used_on_card |= used

    def end(self, frame: types.FrameType) -> None:
        """Notes that the frame has gone on from its latest operation."""
        self._latest.pop(id(frame), None)

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """Surrounds this thread's wait for the set-up, during which its operations rest."""
        self._waiting.add(threading.get_ident())
        try:
            yield
        finally:
            self._waiting.discard(threading.get_ident())

    def wait_for_unseen(self, native_ids: dict[int | None, int | None]) -> None:
        """Waits for those that began before the threads were watched.

        Every other thread stands still meanwhile, so a long one is awaited later instead.
        One of them may hold the lock of threading.enumerate, hence `native_ids`.
        """

        def busy_place(thread: int, frames: list[types.FrameType]) -> Iterator[Place]:
            if is_computing(native_ids.get(thread)):
                yield place_of(frames[0], frames[0].f_lasti)

        left = wait_for_threads_to_go_on(_long_calls, _LONGEST_S)
        for place in left | wait_for_threads_to_go_on(busy_place, _LONGEST_AT_START_S):
            self.begin(place, set(Hidden))

    def wait_for(self, *memory: Hashable) -> bool:
        """Returns false if an operation that uses any of that doesn't end in time."""

        def places(thread: int, frames: list[types.FrameType]) -> Iterator[Place]:
            for frame in frames if thread not in self._waiting else ():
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


def is_in_long_call(frame: types.FrameType) -> bool:
    """Whether this thread, at that frame, is part of a launch or a backward pass."""
    callers = traceback.walk_stack(frame.f_back) if frame.f_back else ()
    is_called = any(name_of(caller.f_code) in _LONG_CALLS for caller, _ in callers)
    return is_called or torch._C._current_graph_task_id() != -1


def _long_calls(_: int, frames: list[types.FrameType]) -> Iterator[Place]:
    """One that has paused in its own frame has yet to begin its work, or has ended it."""
    for inner, frame in itertools.pairwise([None, *frames]):
        is_paused = inner is not None and inner.f_code.co_name in _CALLBACKS
        if frame and name_of(frame.f_code) in _LONG_CALLS and not is_paused:
            yield place_of(frame, None)
