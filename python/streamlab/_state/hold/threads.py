"""This module tells from their stacks what the process's threads are doing."""

import contextlib
import sys
import threading
import time
import traceback
import types
from collections.abc import Callable, Iterable
from pathlib import Path

import torch

# The ids of a frame and its code, with the offset that it is at or None for any. A frame
# that was kept would keep its tensors alive, and its id alone may pass to another.
Place = tuple[int, int, int | None]

_POLL_S = 0.002
_IDLE_SHARE = 0.1  # Of its time, a thread that polls uses the CPU for less than this.
# These modules start threads for their own chores, which use nothing of the user's.
_HELPERS = (
    *("IPython.", "ipykernel.", "multiprocessing.queues.", "tensorboard.", "tqdm."),
    *("streamlab_worker.", "torch._inductor.", "torch.utils.data._utils.pin_memory."),
)
# prefetch reads a loader on this module's thread only if they share nothing that changes.
_LOADERS = ("streamlab._transfer.",)


def other_threads(but_for_loaders: bool = False) -> list[str]:
    """Returns the names of the other threads, apart from those that only do chores."""
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    ignored = _HELPERS + _LOADERS if but_for_loaders else _HELPERS
    return [names.get(thread, str(thread)) for thread in _active_threads(ignored)]


def functions_running_in(thread: int) -> list[tuple[str, str]]:
    """Returns the module and the function of another thread's frames, from the innermost.

    A frame that was kept would keep that thread's tensors alive.
    """
    frames = frames_of_other_threads().get(thread, [])
    return [(module_of(frame), frame.f_code.co_name) for frame in frames]


def module_of(frame: types.FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def place_of(frame: types.FrameType, offset: int | None) -> Place:
    return id(frame), id(frame.f_code), offset


def frames_of_other_threads() -> dict[int, list[types.FrameType]]:
    """Returns each thread's frames, from the innermost."""
    return {
        thread: [each for each, _ in traceback.walk_stack(frame)]
        for thread, frame in sys._current_frames().items()
        if thread != threading.get_ident()
    }


def wait_for_threads_to_go_on(
    places_of: Callable[[int, list[types.FrameType]], Iterable[Place]], longest_s: float
) -> set[Place]:
    """Waits until each other thread has left where it is, and returns the places that stay.

    `places_of` takes a thread and its frames, and gives the places that must be awaited.
    """

    def places() -> set[Place]:
        threads = _active_threads(_HELPERS).items()
        return {x for thread, frames in threads for x in places_of(thread, frames)}

    deadline, awaited = time.monotonic() + longest_s, places()
    while awaited and time.monotonic() < deadline:
        time.sleep(_POLL_S)
        awaited &= places()
    return awaited


def is_computing(native_id: int | None) -> bool:
    """Whether that thread wants a CPU, and isn't waiting for the GIL, input or a time."""
    with contextlib.suppress(OSError):  # It has ended, or Python didn't start it.
        status = Path(f"/proc/self/task/{native_id}/stat").read_bytes()
        return status.rpartition(b")")[2].split()[0] in (b"R", b"D")
    return False


def is_compiling() -> bool:
    """Whether this thread is in Dynamo, and so holds a lock that the function may need."""
    return torch._guards.CompileContext.try_get() is not None


def _active_threads(ignored: tuple[str, ...]) -> dict[int, list[types.FrameType]]:
    return {
        thread: frames
        for thread, frames in frames_of_other_threads().items()
        if not _is_idle(frames, ignored)
    }


def _is_idle(frames: list[types.FrameType], ignored: tuple[str, ...]) -> bool:
    """Whether the thread with those frames is ignored, or waits for this one."""
    if frames[0].f_code.co_name == "_engine_run_backward":
        return bool(torch._C._current_graph_task_id() != -1)
    modules = map(module_of, reversed(frames))
    outermost = next((x for x in modules if x != "threading"), "")
    return f"{outermost}.".startswith(ignored)


class Standstill:
    """A Standstill is used by a thread to see whether another one waits for something."""

    def __init__(self, clock: int, progress: Callable[[], int]) -> None:
        """It takes that thread's CPU clock, and a count of its steps.

        The clock alone would mistake a thread that is only short of the GIL.
        """
        self._clock, self._progress = clock, progress
        self._last = self._measure()

    def has_lasted(self, seconds: float) -> bool:
        """Whether it has made no step for so long, and has hardly used the CPU."""
        now = self._measure()
        elapsed, busy, steps = (a - b for a, b in zip(now, self._last))
        if steps or busy > _IDLE_SHARE * seconds:
            self._last = now
            return False
        return elapsed >= seconds

    def _measure(self) -> tuple[float, float, float]:
        return time.monotonic(), time.clock_gettime(self._clock), self._progress()
