"""This module has other threads wait to draw random numbers while a function is set up.

Trial calls rewind the generators, so a thread that drew meanwhile would get its numbers
again later. And while PyTorch captures a random operator, another thread's draw may fail.
"""

import contextlib
import functools
import sys
import threading
import time
import types
from collections.abc import Iterator
from typing import Any

import torch
from torch._dynamo.eval_frame import skip_code

_TOOLS = 4, 3  # The numbers of sys.monitoring's tools that Python hasn't reserved.
# A thread goes on after this long, in case it holds a lock that the function needs.
_LONGEST_WAIT_S = 120
_DRAW_S = 0.002  # A draw that has already begun ends within this time.


@contextlib.contextmanager
def holding_back_draws() -> Iterator[None]:
    """Stops each other thread before it calls a random operator or replays a graph.

    It needs Python 3.12. Otherwise a Tracker still notices the draws during its call.
    """
    api: Any = getattr(sys, "monitoring", None)
    tool = api and next((tool for tool in _TOOLS if not api.get_tool(tool)), None)
    if tool is None or threading.active_count() == 1:
        yield
        return
    thread, ended = threading.get_ident(), threading.Event()

    def before_call(_: types.CodeType, __: int, called: Any, ___: Any) -> Any:
        if not _may_draw(called):
            return (
                api.DISABLE
            )  # That line is no longer watched, and so keeps its speed.
        if threading.get_ident() != thread:
            ended.wait(_LONGEST_WAIT_S)
        return None

    for function in before_call, _may_draw, _is_random.__wrapped__:
        skip_code(function.__code__)
    api.use_tool_id(tool, "streamlab")
    try:
        api.register_callback(tool, api.events.CALL, before_call)
        api.set_events(tool, api.events.CALL)
        api.restart_events()
        time.sleep(_DRAW_S)
        yield
    finally:
        api.set_events(tool, 0)
        api.register_callback(tool, api.events.CALL, None)
        api.free_tool_id(tool)
        ended.set()


def _may_draw(called: Any) -> bool:
    kind = type(called)
    if issubclass(kind, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        return _is_random(called.__name__.partition(".")[0])
    if kind is types.MethodType or kind is types.FunctionType:
        return getattr(called, "__name__", "") == "replay"
    is_builtin = kind is types.BuiltinFunctionType or kind is types.MethodDescriptorType
    return is_builtin and _is_random(called.__name__)


@functools.cache
def _is_random(name: str) -> bool:
    packet = getattr(torch.ops.aten, name, None)
    return isinstance(packet, torch._ops.OpOverloadPacket) and any(
        torch.Tag.nondeterministic_seeded in getattr(packet, overload).tags
        for overload in packet.overloads()
    )
