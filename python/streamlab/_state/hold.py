"""A Hold has other threads wait before they change what a set-up will put back.

Trial calls are undone by restoring objects, tensors and generators, so a change that
another thread made meanwhile would be lost, and numbers that it drew would come again.
Only sys.monitoring, which came with Python 3.12, can stop a running thread.
"""

import collections
import contextlib
import os
import re
import sys
import threading
import time
import traceback
import types
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import torch

from .._errors import NotRepeatable, users_line
from .._monitoring import Tool, claim_tool
from .._packages import is_sealed
from .._uncompiled import never_compiled
from .callee import LONG_WRITERS, Callee, name_may_draw
from .saved import Saved, Write
from .stores import Stores
from .threads import (
    Standstill,
    functions_running_in,
    other_threads,
    wait_for_threads_to_go_on,
)
from .values import is_a

# A function that stands still for this long is taken to wait for a thread that is held.
# So is any other, once a thread has been held for much longer.
_STANDSTILL_S, _LONGEST_WAIT_S = 1, 120
# A draw, a write or a save that has already begun is given this long to end.
_LONGEST_DRAW_S, _LONGEST_WRITE_S, _LONGEST_SAVE_S = 0.1, 5, 30
_POLL_S, _SAVE_POLL_S = 0.05, 0.001
# The code of these packages changes nothing of the user's, and there is much of it.
_MACHINERY = re.compile(
    r"(contextlib|dataclasses|dis|importlib|inspect|logging|posixpath|traceback|typing"
    r"|streamlab(?!.*_test$)|sympy|triton|torch\.(fx|_(?!tensor$)\w+|utils\._\w+))(\.|$)"
)
_CONTAINERS = (dict, list, set, collections.deque)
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
        self._saved: Saved | None = None
        # The attributes and variables that may lead to a trial call's values, by name.
        self._unreadable = {"grad"}
        self._saves_begun = self._saves_ended = self._steps = 0
        self._ended, self._restoring = threading.Event(), threading.Lock()
        self._cause = ""  # Why it was given up.
        self._is_restored = self._has_stopped = False

    def start(self, saved: Saved, restore: Callable[[], None]) -> bool:
        """Is called before the first `saving`. It returns false if no thread can be stopped.

        `restore` must work from any thread.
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
        self._tool, self._saved, self._restore = tool, saved, restore
        self._clock = time.pthread_getcpuclockid(self._thread)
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
            self._saved, self._restore = None, lambda: None

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        """Surrounds the saving of more. No thread decides meanwhile that it needn't wait."""
        self._saves_begun += 1
        try:
            yield
            if self._saved:
                self._hold_back_reads(self._saved.changed_by_reading())
        finally:
            self._saves_ended += 1

    def hold_back_draws(self) -> None:
        if self._tool and not self._holds_draws:
            self._holds_draws = True
            time.sleep(_SAVE_POLL_S)
            wait_for_threads_to_go_on(_place_in_draw, _LONGEST_DRAW_S)

    def release_draws(self) -> None:
        self._holds_draws = False

    def stop_if_given_up(self) -> None:
        """Is called at each step of a trial call, and raises NotRepeatable if it must end."""
        self._steps += 1
        if self._cause:
            with self._restoring:
                raise NotRepeatable(self._cause)

    def take_over_restoring(self) -> bool:
        """Returns true unless another thread has put everything back. Only one may."""
        with self._restoring:
            is_due, self._is_restored = not self._is_restored, True
        return is_due

    # The callbacks

    @never_compiled
    def _before_call(
        self, code: types.CodeType, offset: int, called: Any, first: Any
    ) -> object:
        frame, disable = sys._getframe(1), self._tool and self._tool.disable
        named, stores = Callee.of(called, first), self._stores_in(frame)
        callee, is_own = named.passed_on(), threading.get_ident() == self._thread
        if is_own and self._cause and not self._has_stopped:
            self._stop_function(frame, named)
        draws = callee.may_draw()
        writes = callee.may_write() and bool(stores or callee.is_python)
        if not (draws or writes or (stores and named.has_watched_name())):
            # A place that doesn't name what it calls, as in a pool's worker, may call
            # something else next time. Any other is disabled, and keeps its speed.
            is_done = callee.name in code.co_names or (is_own and not stores)
            return disable if is_done else None

        def find_writes() -> list[Write]:
            return callee.writes(
                code.co_name, lambda: stores.arguments(offset, frame) if stores else []
            )

        def must_wait() -> bool:
            if draws and self._holds_draws and not _is_only_traced(callee):
                return True
            if callee.name in LONG_WRITERS and not self._saves_begun:
                return True  # The set-up is waiting for those that have begun.
            return writes and self._has_any(find_writes())

        if is_own and writes and not (callee.is_python or callee.inputs):
            self._note_changed(callee.first[:1])
        self._wait_if(must_wait)
        return None

    @never_compiled
    def _before_instruction(self, _: types.CodeType, offset: int) -> object:
        frame = sys._getframe(1)
        stores = self._stores_in(frame)
        if stores is None:
            return self._tool and self._tool.disable
        if offset in stores.offsets and threading.get_ident() == self._thread:
            self._note_store(stores, offset, frame)
        if stores.loaded.get(offset) in self._unreadable:
            self._wait_if(lambda: self._has_any(stores.reads(offset, frame)))
        elif offset not in stores.offsets:
            return self._tool and self._tool.disable
        if offset in stores.offsets:
            self._wait_if(lambda: self._has_any(stores.writes(offset, frame)))
        return None

    def _stores_in(self, frame: types.FrameType) -> Stores | None:
        code = frame.f_code
        if (known := self._stores.get(id(code))) is None:
            is_skipped = _MACHINERY.match(str(frame.f_globals.get("__name__")))
            known = self._stores[id(code)] = code, None if is_skipped else Stores(code)
        return known[1]

    def _has_any(self, writes: list[Write]) -> bool:
        saved = self._saved
        with torch._C.DisableTorchFunction():
            return saved is not None and any(saved.covers(*x) for x in writes)

    # What trial calls have changed mustn't be read either

    def _note_store(self, stores: Stores, offset: int, frame: types.FrameType) -> None:
        module = str(frame.f_globals.get("__name__"))
        if is_sealed(module) and module != "torch.nn.modules.module":
            return
        writes = stores.writes(offset, frame)
        self._note_changed([owner for owner, _ in writes])
        name = stores.stored.get(offset)
        if name and name not in self._unreadable and self._has_any(writes):
            self._hold_back_reads({name})

    def _note_changed(self, values: Sequence[Any]) -> None:
        for value in values:
            if self._saved and self._saves_ended and is_a(value, _CONTAINERS):
                self._hold_back_reads(self._saved.names_of(value))

    def _hold_back_reads(self, names: set[str]) -> None:
        if self._tool and not names <= self._unreadable:
            self._unreadable |= names
            self._tool.start()

    # Waiting

    def _wait_if(self, must_wait: Callable[[], bool]) -> None:
        """Python switches threads only at calls and loops, and none follows the last test."""
        if threading.get_ident() == self._thread:
            if self._cause and self._is_restored and must_wait():
                self.stop_if_given_up()
            return
        # A child has its own copy of everything.
        if os.getpid() != self._process or getattr(_thread, "is_exempt", False):
            return
        standstill, since = None, time.monotonic()
        while not self._ended.is_set():
            begun, held_draws = self._saves_begun, self._holds_draws
            waited = time.monotonic() - since
            if begun != self._saves_ended and waited < _LONGEST_SAVE_S:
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
                standstill = standstill or Standstill(self._clock, lambda: self._steps)
                if waited > _LONGEST_WAIT_S:
                    self._give_up(restores=False)
                if standstill.has_lasted(_STANDSTILL_S) and self._may_wait_for_me():
                    self._give_up(restores=True)

    def _may_wait_for_me(self) -> bool:
        """PyTorch's own code also waits for compilers and for the card."""
        stack = functions_running_in(self._thread)
        if not any(function == "call_function" for _, function in stack):
            return False  # Only the function itself can need another thread.
        waiting = next(module for module, _ in stack if not _is_standard(module))
        return not is_sealed(waiting) or _is_compiling() or bool(self._cause)

    def _give_up(self, restores: bool) -> None:
        """Has the function stop. If it stands still, it can't put things back itself."""
        with self._restoring:
            if self._is_restored or (self._cause and not restores):
                return
            self._cause = self._cause or (
                f"The function may wait for the thread {threading.current_thread().name}"
                f", which needs its state at {users_line()}. Take any lock around the "
                "call instead, or set the function up before that thread starts."
            )
            if self._tool:
                self._tool.start()
            if restores:
                self._is_restored = True
                try:
                    self._restore()
                finally:
                    self._ended.set()

    def _stop_function(self, frame: types.FrameType, callee: Callee) -> None:
        """Stops it at its next call, and only once, so that it can still clean up."""
        is_users = not is_sealed(frame.f_globals.get("__name__"))
        if is_users and callee.name not in ("release", "__exit__"):
            self._has_stopped = True
            self.stop_if_given_up()


def _is_standard(module: str) -> bool:
    return is_sealed(module) and module.partition(".")[0] in sys.stdlib_module_names


def _is_compiling() -> bool:
    """Whether this thread is in Dynamo, and so holds a lock that the function may need."""
    return torch._guards.CompileContext.try_get() is not None


def _is_only_traced(callee: Callee) -> bool:
    """Whether it is a compiler's call, which uses up no random numbers."""
    fake_mode = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE)
    saves_state = callee.name in ("get_state", "set_state")
    return _is_compiling() and bool(fake_mode or saves_state or callee.is_opaque)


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
