"""This module tells from their stacks what the process's threads are doing."""

import sys
import threading
import time
import traceback
import types
from collections.abc import Callable, Hashable

import torch

_POLL_S = 0.002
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
    return [names.get(thread, str(thread)) for thread in _other_frames(ignored)]


def wait_for_threads_to_go_on(
    place_of: Callable[[types.FrameType], Hashable], longest_s: float
) -> None:
    """Waits until each other thread has left the place where it is now.

    `place_of` takes a thread's innermost frame, and gives None if that needn't be awaited.
    """

    def places() -> set[Hashable]:
        return set(map(place_of, _other_frames(_HELPERS).values())) - {None}

    deadline, awaited = time.monotonic() + longest_s, places()
    while awaited and time.monotonic() < deadline:
        time.sleep(_POLL_S)
        awaited &= places()


def _other_frames(ignored: tuple[str, ...]) -> dict[int, types.FrameType]:
    return {
        thread: frame
        for thread, frame in sys._current_frames().items()
        if thread != threading.get_ident() and not _is_idle(frame, ignored)
    }


def _is_idle(frame: types.FrameType, ignored: tuple[str, ...]) -> bool:
    """Whether the thread with that innermost frame is ignored, or waits for this one."""
    if frame.f_code.co_name == "_engine_run_backward":
        return bool(torch._C._current_graph_task_id() != -1)
    modules = [
        each.f_globals.get("__name__") for each, _ in traceback.walk_stack(frame)
    ]
    outermost = next((x for x in reversed(modules) if x != "threading"), "")
    return f"{outermost}.".startswith(ignored)
