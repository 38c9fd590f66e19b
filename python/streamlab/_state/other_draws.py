"""This module has other threads wait to draw random numbers while a function is set up.

Trial calls rewind the generators, so a thread that drew meanwhile would get its numbers
again later. They can't use a generator of their own, since operators such as dropout
take none. Only sys.monitoring, which came with Python 3.12, can stop a running thread.
"""

import contextlib
import functools
import os
import random
import sys
import threading
import time
import traceback
import types
from collections.abc import Iterator
from typing import Any

import torch
from torch._dynamo.eval_frame import skip_code

from .._monitoring import claim_tool
from .uncompiled import call_uncompiled

# A thread goes on after this long, in case it holds a lock that the function needs.
_LONGEST_WAIT_S = 120
# A draw that has already begun is given this long to end, and is looked at this often.
_LONGEST_DRAW_S, _POLL_S = 0.1, 0.002
# These modules start threads for their own chores, which draw nothing.
_HELPERS = (
    *("IPython.", "ipykernel.", "multiprocessing.queues.", "tqdm."),
    *("streamlab_worker.", "torch._inductor.", "torch.utils.data._utils.pin_memory."),
)

# Two threads that both held back would wait for each other.
_holding = threading.RLock()


def other_threads() -> list[str]:
    """Returns the names of the other threads, apart from those that only do chores."""
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    return [
        names.get(thread, str(thread))
        for thread, frame in sys._current_frames().items()
        if thread != threading.get_ident() and not _draws_nothing(frame)
    ]


def may_rewind(generator: object) -> bool:
    """Whether a generator of Python's or of NumPy's may be put back.

    No thread is made to wait for these, so a global one stays where it is if other
    threads may be using it.
    """
    is_global = generator is vars(random)["_inst"] or generator is getattr(
        sys.modules.get("numpy.random.mtrand"), "_rand", None
    )
    return not (is_global and other_threads())


@contextlib.contextmanager
def holding_back_draws() -> Iterator[list[str]]:
    """Stops each other thread before it calls a random operator or replays a graph.

    It gives the names of the threads that may draw and that it can't stop.
    """
    thread, process, ended = threading.get_ident(), os.getpid(), threading.Event()

    def is_done_with_place(code: types.CodeType, called: Any) -> bool:
        name, is_python = _describe(called)
        is_own = threading.get_ident() == thread
        if not _may_draw(name, is_python):
            # A place that doesn't name what it calls, as in a pool's worker, may call
            # something else next time. Any other is disabled, and keeps its speed.
            return is_own or name in code.co_names
        if not is_own and os.getpid() == process:  # A child has its own generators.
            ended.wait(_LONGEST_WAIT_S)
        return False

    def before_call(code: types.CodeType, _: int, called: Any, __: Any) -> object:
        is_done = call_uncompiled(is_done_with_place, code, called)
        return tool and tool.disable if is_done else None

    skip_code(before_call.__code__)
    with _holding:
        is_alone = len(sys._current_frames()) == 1
        if (tool := None if is_alone else claim_tool("CALL", before_call)) is None:
            yield other_threads()
            return
        try:
            tool.start()
            _wait_for_begun_draws()
            yield []
        finally:
            tool.free()
            ended.set()


def _draws_nothing(frame: types.FrameType) -> bool:
    """Whether the thread with that innermost frame is a helper, or waits for this one."""
    if frame.f_code.co_name == "_engine_run_backward":
        return bool(torch._C._current_graph_task_id() != -1)
    modules = [f.f_globals.get("__name__") for f, _ in traceback.walk_stack(frame)]
    outermost = next((x for x in reversed(modules) if x != "threading"), "")
    return f"{outermost}.".startswith(_HELPERS)


def _wait_for_begun_draws() -> None:
    """Waits until each thread that may be inside a draw has gone on."""
    deadline, begun = time.monotonic() + _LONGEST_DRAW_S, _places_that_may_draw()
    time.sleep(_POLL_S)
    while (begun := begun & _places_that_may_draw()) and time.monotonic() < deadline:
        time.sleep(_POLL_S)


def _places_that_may_draw() -> set[tuple[int, int, int]]:
    """Returns where each thread is whose innermost function names a random one."""
    return {
        (thread, id(frame.f_code), frame.f_lasti)
        for thread, frame in sys._current_frames().items()
        if any(_may_draw(x, True) or _may_draw(x, False) for x in frame.f_code.co_names)
    }


def _describe(called: Any) -> tuple[str, bool]:
    """Returns its name, and whether it is written in Python. It runs no user's code."""
    kind = type(called)
    if kind is functools.partial:
        return _describe(called.func)
    if kind is types.MethodType:
        return _describe(called.__func__)
    if issubclass(kind, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        return called.__name__.partition(".")[0], False
    if issubclass(kind, (types.BuiltinFunctionType, types.MethodDescriptorType)):
        return called.__name__, False
    is_named = kind is types.FunctionType or kind is type
    return called.__name__ if is_named else "", True


@functools.cache
def _may_draw(name: str, is_python: bool) -> bool:
    if is_python:
        return name == "replay"
    # The function with this name is Python's, which a compiler's threads call too.
    packet = None if name == "random" else getattr(torch.ops.aten, name, None)
    return isinstance(packet, torch._ops.OpOverloadPacket) and any(
        torch.Tag.nondeterministic_seeded in getattr(packet, overload).tags
        for overload in packet.overloads()
    )
