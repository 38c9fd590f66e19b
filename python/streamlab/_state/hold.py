"""A Hold has other threads wait before they change what a set-up will put back.

Trial calls are undone by restoring objects, tensors and generators, so a change that
another thread made meanwhile would be lost, and numbers that it drew would come again.
Only sys.monitoring, which came with Python 3.12, can stop a running thread.
"""

import contextlib
import os
import sys
import threading
import time
import traceback
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import torch

from .._errors import NotRepeatable, users_line
from .._expressions import UNKNOWN
from .._monitoring import Tool, claim_tool
from .._packages import is_sealed
from .._uncompiled import never_compiled
from .threads import other_threads, wait_for_threads_to_go_on
from .writes import LONG_WRITERS, Callee, Stores, Write, name_may_draw, sets_attribute

# A function that stands still for this long is taken to wait for a thread that is held.
# PyTorch's own code is given longer, since it also waits for compilers and for the card.
_STANDSTILL_S, _STANDSTILL_IN_PYTORCH_S = 1, 120
# A draw, a write or a save that has already begun is given this long to end.
_LONGEST_DRAW_S, _LONGEST_WRITE_S, _LONGEST_SAVE_S = 0.1, 5, 30
_POLL_S, _SAVE_POLL_S = 0.05, 0.001
# The code of these packages changes nothing of the user's, and there is much of it.
_MACHINERY = (
    *("streamlab.", "sympy.", "triton.", "torch._dynamo.", "torch._functorch."),
    *("torch._inductor.", "torch._subclasses.", "torch.fx."),
)
_CALLBACKS = ("_before_call", "_before_instruction")

# Two threads that both held back would wait for each other.
_holding = threading.RLock()
_thread = threading.local()


@contextlib.contextmanager
def never_held_back() -> Iterator[None]:
    """Surrounds the rest of a draw that has begun, if that holds a lock of PyTorch's."""
    _thread.is_exempt = True
    try:
        yield
    finally:
        _thread.is_exempt = False


class Hold:
    """A Hold belongs to the thread that makes it. Other threads wait until its end.

    If the function turns out to wait for such a thread, as for its lock, that thread
    puts everything back itself and goes on. The set-up has then been given up.
    """

    def __init__(self) -> None:
        self._thread, self._process = threading.get_ident(), os.getpid()
        self._tool: Tool | None = None
        self._stores: dict[int, tuple[types.CodeType, Stores | None]] = {}
        self._holds_draws = False
        # The saved attributes and variables to which trial calls assign, by name.
        self._assigned = {"grad"}
        self._asked: set[tuple[str, int]] = set()  # Names that weren't saved, and when.
        self._saves_begun = self._saves_ended = 0
        self._ended, self._giving_up = threading.Event(), threading.Lock()
        self._cause = ""

    def start(
        self, is_saved: Callable[[Any, Any], bool], restore: Callable[[], None]
    ) -> bool:
        """Is called before the first `saving`. It returns false if no thread can be stopped.

        `is_saved` takes a Write. `restore` must work from any thread.
        """
        if not other_threads():
            return True
        _holding.acquire()
        # A thread that an earlier hold has let go must first make its change.
        wait_for_threads_to_go_on(_place_in(_CALLBACKS), _LONGEST_WRITE_S)
        tool = claim_tool(
            {"CALL": self._before_call, "INSTRUCTION": self._before_instruction}
        )
        if tool is None:
            _holding.release()
            return False
        self._tool, self._is_saved, self._restore = tool, is_saved, restore
        tool.start()
        wait_for_threads_to_go_on(_place_in(LONG_WRITERS), _LONGEST_WRITE_S)
        return True

    def end(self) -> None:
        tool, self._tool = self._tool, None
        self._ended.set()
        if tool:
            tool.free()
            _holding.release()
            # They refer to the Undo, and the cycle would keep its saved tensors alive.
            self._is_saved, self._restore = lambda *_: False, lambda: None

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        """Surrounds the saving of more. No thread decides meanwhile that it needn't wait."""
        self._saves_begun += 1
        try:
            yield
        finally:
            self._saves_ended += 1

    def hold_back_draws(self) -> None:
        if self._tool and not self._holds_draws:
            self._holds_draws = True
            time.sleep(_SAVE_POLL_S)
            wait_for_threads_to_go_on(_place_in_draw, _LONGEST_DRAW_S)

    def release_draws(self) -> None:
        self._holds_draws = False

    def given_up(self) -> str:
        """Returns why the set-up was given up, once all has been put back, or nothing."""
        with self._giving_up:
            return self._cause

    @never_compiled
    def _before_call(
        self, code: types.CodeType, offset: int, called: Any, first: Any
    ) -> object:
        frame, disable = sys._getframe(1), self._tool and self._tool.disable
        callee, stores = Callee.of(called, first), self._stores_in(frame)
        draws = callee.may_draw()
        writes = callee.may_write() and bool(stores or callee.is_python)
        if not (draws or writes):
            # A place that doesn't name what it calls, as in a pool's worker, may call
            # something else next time. Any other is disabled, and keeps its speed.
            is_own = threading.get_ident() == self._thread
            is_done = callee.name in code.co_names or (is_own and not stores)
            return disable if is_done else None

        def must_wait() -> bool:
            if draws and self._holds_draws and not _is_compilers_own(callee):
                return True
            if callee.name in LONG_WRITERS and not self._saves_begun:
                return True  # The set-up is waiting for those that have begun.
            if writes and stores and sets_attribute(callee):
                name = stores.name_given(offset, callee.name, frame)
                return self._is_saved(callee.first[0], name)
            return writes and self._has_any(callee.writes())

        self._wait_if(must_wait)
        return None

    @never_compiled
    def _before_instruction(self, _: types.CodeType, offset: int) -> object:
        frame = sys._getframe(1)
        stores = self._stores_in(frame)
        if stores is None:
            return self._tool and self._tool.disable
        if offset in stores.stored and threading.get_ident() == self._thread:
            self._note_assigned(stores.stored[offset])
        if stores.loaded.get(offset) in self._assigned:
            self._wait_if(lambda: self._has_any(stores.reads(offset, frame)))
        elif offset not in stores.offsets:
            return self._tool and self._tool.disable
        if offset in stores.offsets:
            self._wait_if(lambda: self._has_any(stores.writes(offset, frame)))
        return None

    def _note_assigned(self, name: str) -> None:
        """Has threads wait to read it too, or they would change the trial call's object."""
        if (name, self._saves_begun) in self._asked or name in self._assigned:
            return
        self._asked.add((name, self._saves_begun))
        if self._tool and self._is_saved(UNKNOWN, name):
            self._assigned.add(name)
            self._tool.start()

    def _stores_in(self, frame: types.FrameType) -> Stores | None:
        code = frame.f_code
        if (known := self._stores.get(id(code))) is None:
            module = f"{frame.f_globals.get('__name__')}."
            is_skipped = module.startswith(_MACHINERY) and not module.endswith("_test.")
            known = self._stores[id(code)] = code, None if is_skipped else Stores(code)
        return known[1]

    def _has_any(self, writes: list[Write]) -> bool:
        with torch._C.DisableTorchFunction():
            return any(self._is_saved(*write) for write in writes)

    def _wait_if(self, must_wait: Callable[[], bool]) -> None:
        """Python switches threads only at calls and loops, and none follows the last test."""
        if threading.get_ident() == self._thread:
            if self._cause and self.given_up() and must_wait():
                raise NotRepeatable(self._cause)
            return
        # A child has its own copy of everything.
        if os.getpid() != self._process or getattr(_thread, "is_exempt", False):
            return
        place, since = None, time.monotonic()
        deadline = since + _LONGEST_SAVE_S
        while not self._ended.is_set():
            begun, held_draws = self._saves_begun, self._holds_draws
            if begun != self._saves_ended and time.monotonic() < deadline:
                time.sleep(_SAVE_POLL_S)
                continue
            try:
                is_held = must_wait()
            except RuntimeError:  # A table has grown while it was read.
                if begun == self._saves_begun:
                    raise
                continue
            if not is_held:
                if begun == self._saves_begun and held_draws == self._holds_draws:
                    return
            elif not self._ended.wait(_POLL_S):
                now = sys._current_frames().get(self._thread)
                if now is not place:
                    place, since = now, time.monotonic()
                elif now and time.monotonic() - since > _patience_at(now):
                    self._give_up()

    def _give_up(self) -> None:
        with self._giving_up:
            if not self._ended.is_set():
                self._cause = (
                    f"The function waits for the thread {threading.current_thread().name}"
                    f", which changes its state at {users_line()}. Take any lock around "
                    "the call instead, or set the function up before that thread starts."
                )
                try:
                    self._restore()
                finally:
                    self._ended.set()


def _patience_at(frame: types.FrameType) -> float:
    """Returns how long the set-up's thread may stand in that frame while others wait."""
    stack = [each for each, _ in traceback.walk_stack(frame)]
    if not any(each.f_code.co_name == "call_function" for each in stack):
        return float("inf")  # Only the function itself can need another thread.
    modules = (str(each.f_globals.get("__name__")) for each in stack)
    waiting = next(
        x
        for x in modules
        if not (is_sealed(x) and x.partition(".")[0] in sys.stdlib_module_names)
    )
    return _STANDSTILL_IN_PYTORCH_S if is_sealed(waiting) else _STANDSTILL_S


def _is_compilers_own(callee: Callee) -> bool:
    """Dynamo draws nothing with these, and holds a lock that the function may need."""
    is_compiling = torch._guards.CompileContext.try_get() is not None
    saves_state = callee.name in ("get_state", "set_state")
    return is_compiling and (saves_state or callee.is_opaque)


def _place_in(names: tuple[str, ...]) -> Callable[[types.FrameType], Hashable]:
    """A thread stays in this kind of place until it returns from one of those functions."""
    return lambda frame: next(
        (x for x, _ in traceback.walk_stack(frame) if x.f_code.co_name in names), None
    )


def _place_in_draw(frame: types.FrameType) -> Hashable:
    """A thread may be in a draw if its innermost function names one, or runs a module."""
    names = frame.f_code.co_names
    may_draw = any(name_may_draw(x, True) or name_may_draw(x, False) for x in names)
    return (frame, frame.f_lasti) if may_draw or "forward" in names else None
