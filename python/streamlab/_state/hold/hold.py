"""A Hold has other threads wait before they would notice a set-up's trial calls.

Those calls are undone by restoring objects, tensors and generators. So another thread's
change could be lost, its random numbers could come again, and it could read values that no
real call made. Only sys.monitoring, which came with Python 3.12, can stop a running thread.
"""

import contextlib
import functools
import itertools
import operator
import os
import sys
import threading
import time
import types
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NoReturn

import torch

from ..._errors import NotRepeatable, users_line
from ..._monitoring import Tool, claim_tool
from ..._packages import is_sealed
from ..._uncompiled import never_compiled
from ..values import ANY
from .access_filter import AccessFilter, Mode
from .accesses import Access, Hidden
from .operands import CAN_READ_OPERANDS, addresses_in, objects_in
from .operations import Operations, is_in_long_call, name_of
from .saved import Proof, Saved, memory_of
from .steps import ENTRY_RULES, Step
from .threads import (
    Place,
    Standstill,
    frames_of_other_threads,
    functions_running_in,
    is_compiling,
    module_of,
    other_threads,
    place_of,
    wait_for_threads_to_go_on,
)
from .turns import Turns
from .watched import WatchedCode, is_watched

# A function that stands still for this long is taken to wait for a thread that is held.
# So is any other, once a thread has been held for much longer.
_STANDSTILL_S, _LONGEST_WAIT_S = 1, 120
# A change or a save that has already begun is given this long to end.
_LONGEST_CHANGE_S, _LONGEST_SAVE_S = 5, 30
_POLL_S, _SAVE_POLL_S = 0.05, 0.001
_CLEANING_UP = (None, "release", "__exit__")
_BEFORE = "Set the function up before that thread starts."

# Two threads that both held back would wait for each other.
_holding = threading.RLock()
_active: list["Hold"] = []  # Those that have started, which are all of one thread.
_thread = threading.local()


def wait_for_other_set_ups(lock: "threading.RLock") -> None:
    """Acquires a lock that only one set-up may hold.

    Raises:
        NotRepeatable: If the function of the one that holds it may wait for this thread.
    """
    standstills: dict[Hold, Standstill] = {}
    while not lock.acquire(timeout=_POLL_S):
        for hold in _active[:1]:
            if hold.may_be_stuck(standstills.setdefault(hold, hold.watch_progress())):
                raise NotRepeatable(
                    "A function that another thread is setting up may wait for this "
                    "thread. Set up only one function at a time."
                )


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

    Attributes:
        turns: It shares the time between the set-up and the threads that needn't wait.
    """

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._tool: Tool | None = None
        self._saved: Saved | None = None
        self._operations, self.turns = Operations(), Turns()
        self._is_starting = False
        self._arguments_at_start: set[int] = set()  # Of calls that are blocked, by id.
        self._saves = 0  # How many saves of objects are under way.
        self._additions = 0  # It grows whenever more is saved, or is about to be.
        self._progress = 0
        self._ended, self._restoring = threading.Event(), threading.Lock()
        self._cause = ""  # Why it was given up.
        self._is_restored = self._has_stopped = False

    def start(
        self,
        saved: Saved,
        restore: Callable[[], None],
        refuse: Callable[[str], NoReturn],
    ) -> bool:
        """Is called inside the first `saving`. It returns false if no thread can be stopped.

        `restore` must work from any thread.
        """
        if not other_threads():
            return True
        if not CAN_READ_OPERANDS:
            return False
        wait_for_other_set_ups(_holding)
        # A thread that an earlier hold has let go must first make its change.
        wait_for_threads_to_go_on(_held_places, _LONGEST_CHANGE_S)
        self._filter = AccessFilter(self._before_instruction, saved.holders)
        tool = claim_tool(
            {
                "PY_START": self._before_function,
                "PY_RESUME": self._before_function,
                "PY_THROW": self._before_throw,
                "INSTRUCTION": self._filter.callback,
            }
        )
        if tool is None:
            _holding.release()
            return False
        self._tool, self._saved, self._is_starting = tool, saved, True
        self._watched = WatchedCode(tool, self._filter)
        self._restore, self._refuse = restore, refuse
        self._clock = time.pthread_getcpuclockid(self._thread)
        native_ids = {x.ident: x.native_id for x in threading.enumerate()}
        _active.append(self)
        tool.start(only_where_watched=True)
        for frames in frames_of_other_threads().values():
            self._watched.add(frames)
        self._operations.wait_for_unseen(native_ids)
        for frame, *_ in frames_of_other_threads().values():
            step = self._watched.steps_in(frame.f_code).get(frame.f_lasti)
            if step and step.is_call:
                self._arguments_at_start.update(addresses_in(frame, step.slots))
        self._is_starting = False
        self._filter.switch(Mode.FILTERS)
        return True

    def end(self) -> None:
        tool, self._tool, saved = self._tool, None, self._saved
        try:
            if tool and torch.cuda.is_initialized():
                torch.cuda.current_stream().synchronize()  # Threads have other streams.
        finally:
            self._ended.set()
            if tool and saved:
                self._filter.switch(Mode.PASSES_EVERYTHING)
                self._filter.wait_until_unused()
                tool.free()
                _active.remove(self)
                _holding.release()
                # They refer to the Undo, and the cycle would keep its saved tensors alive.
                self._saved, self._restore = None, lambda: None
                del self._refuse
                saved.holders.clear()  # The filter has them too.

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        """Surrounds the saving of more objects. No thread changes any object meanwhile."""
        self._saves += 1
        self._additions += 1
        try:
            yield
            if self._saved:
                self._saved.index_new_holders()
        finally:
            self._additions += 1
            self._saves -= 1

    @contextlib.contextmanager
    def saving_tensor(self, tensor: torch.Tensor) -> Iterator[None]:
        """Surrounds its copy, once other threads' operations on its memory have ended."""
        if not (saved := self._saved):
            yield
            return
        saved.begin_saving(tensor)
        self._additions += 1
        try:
            self._wait_for(saved.being_saved, Hidden.TENSORS)
            if tensor.is_cuda:
                self._operations.wait_for_kernels(saved.being_saved, Hidden.TENSORS)
            yield
        finally:
            saved.being_saved = None

    def refuse_buffers_in_use(self) -> None:
        """A call such as `recv_into` may be waiting to fill one that has been saved."""
        if self._saved and any(map(self._saved.is_buffer, self._arguments_at_start)):
            self._refuse(
                "Another thread is in a call that may fill a buffer of the function's. "
                + _BEFORE
            )

    def hold_back_draws(self) -> None:
        if self._saved and not self._saved.holds_draws:
            self._saved.holds_draws = True
            self._additions += 1
            self._wait_for(Hidden.GENERATORS)

    def release_draws(self) -> None:
        if self._saved:
            self._saved.holds_draws = False

    def stop_if_given_up(self) -> None:
        """Is called at each step of a trial call, and raises NotRepeatable if it must end."""
        self._progress += 1
        if self._cause:
            with self._restoring:
                raise NotRepeatable(self._cause)

    def watch_progress(self) -> Standstill:
        return Standstill(self._clock, lambda: self._progress)

    def may_be_stuck(self, standstill: Standstill) -> bool:
        """Whether the function seems to wait for the thread that asks."""
        return standstill.has_lasted(_STANDSTILL_S) and self._may_wait_for_me()

    def release_in_child(self) -> None:
        """Is called in a child that the function forks, where no thread need wait."""
        self._ended = threading.Event()
        self._ended.set()
        self._filter.release_in_child()

    def take_over_restoring(self) -> bool:
        """Returns true unless another thread has put everything back. Only one may."""
        with self._restoring:
            is_due, self._is_restored = not self._is_restored, True
        return is_due

    def _wait_for(self, *memory: Hashable) -> None:
        if not self._operations.wait_for(*memory):
            self._refuse(
                "Another thread is in a long call that may use what the function changes. "
                + _BEFORE
            )

    # The callbacks. The hold's own thread is watched only once it must stop.

    @never_compiled
    def _before_function(self, code: types.CodeType, _: int) -> object:
        frame = sys._getframe(1)
        is_own = threading.get_ident() == self._thread
        if not is_own or self._cause:
            self._watched.add([frame])
        if (rule := ENTRY_RULES.get(name_of(code))) and is_sealed(module_of(frame)):
            find_accesses = functools.partial(rule, *objects_in(frame, range(2)))
            while not is_own and False in self._wait(frame, None, find_accesses):
                pass
            return None
        if is_own and is_watched(module_of(frame)):
            return None  # Another thread may yet run it.
        return self._tool and self._tool.disable

    @never_compiled
    def _before_throw(self, *_: object) -> None:
        if threading.get_ident() != self._thread:
            self._watched.add([sys._getframe(1)])

    @never_compiled
    def _before_instruction(self, code: types.CodeType, offset: int) -> None:
        frame, step = sys._getframe(1), self._watched.steps_in(code)[offset]
        if threading.get_ident() != self._thread:
            if step.may_switch_threads:
                self.turns.wait_for_turn(self._filter.step_aside)
            find_accesses = functools.partial(step.accesses, frame)
            # Python switches threads only at calls and loops, and none follows this test.
            while False in self._wait(frame, offset, find_accesses):
                pass
        elif self._cause:
            self._stop_function(frame, step)

    # Waiting

    def _wait(
        self,
        frame: types.FrameType,
        offset: int | None,
        find_accesses: Callable[[], list[Access]],
    ) -> Iterable[bool]:
        """Returns once the accesses are allowed, with a proof that they still are."""
        if getattr(_thread, "is_exempt", False):
            return ()
        standstill, since = None, time.monotonic()
        self._operations.end(frame)
        while not self._ended.is_set():
            additions, waited = self._additions, time.monotonic() - since
            # Only a fault could make a start or a save need this thread, hence the limit.
            may_pause = waited < _LONGEST_SAVE_S
            if may_pause and self._is_starting and not is_in_long_call(frame):
                self._filter.step_aside()
                time.sleep(_SAVE_POLL_S)
                continue
            is_saving = may_pause and self._saves and not self._is_starting
            # What can't be made out, such as a dead proxy, waits like any other doubt.
            with contextlib.suppress(Exception), torch._C.DisableTorchFunction():
                accesses = find_accesses()
                if is_saving and any(x.may_change for x in accesses):
                    time.sleep(_SAVE_POLL_S)
                    continue
                if proof := self._admit(accesses, place_of(frame, offset), additions):
                    return proof
            self._filter.step_aside()
            with self._operations.waiting():
                if self._ended.wait(_POLL_S):
                    break
            standstill = standstill or self.watch_progress()
            if waited > _LONGEST_WAIT_S:
                self._give_up(restores=False)
            if self.may_be_stuck(standstill):
                self._give_up(restores=True)
        return ()

    def _admit(
        self, accesses: list[Access], place: Place, additions: int
    ) -> Proof | None:
        """Notes the operation and returns its proof, or returns None if it must wait."""
        saved, proofs = self._saved, list[Proof]()
        if saved and accesses:
            if not all(saved.allows(x, proofs) for x in accesses):
                return None
            if used := {memory_of(x.owner) for x in accesses if x.key is ANY} - {None}:
                self._operations.begin(place, used)
        later = map(getattr, [self], ["_additions"])
        return itertools.chain(map(operator.eq, later, [additions]), *proofs)

    def _may_wait_for_me(self) -> bool:
        """PyTorch's own code also waits for compilers and for the card."""
        stack = functions_running_in(self._thread)
        if not any(function == "call_function" for _, function in stack):
            return False  # Only the function itself can need another thread.
        waiting = next(module for module, _ in stack if not _is_standard(module))
        logs = stack[0][0] == "logging"  # It needs a handler's lock.
        return not is_sealed(waiting) or logs or is_compiling() or bool(self._cause)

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
            self._filter.switch(Mode.PASSES_NOTHING)
            self._watched.add(frames_of_other_threads().get(self._thread, []))
            if restores:
                self._is_restored = True
                try:
                    self._restore()
                finally:
                    self._ended.set()

    def _stop_function(self, frame: types.FrameType, step: Step) -> None:
        """Stops it at its next call, and only once, so that it can still clean up.

        Once another thread has put everything back, it is also kept from changing that.
        """
        is_users = not is_sealed(module_of(frame))
        if (
            is_users
            and not self._has_stopped
            and step.called(frame) not in _CLEANING_UP
        ):
            self._has_stopped = True
            self.stop_if_given_up()
        if self._is_restored and self._saved:
            changes = [x for x in step.accesses(frame) if x.may_change]
            if not all(self._saved.allows(x, []) for x in changes):
                self.stop_if_given_up()


def _release_in_child() -> None:
    for hold in _active:
        hold.release_in_child()


os.register_at_fork(after_in_child=_release_in_child)


def _is_standard(module: str) -> bool:
    return is_sealed(module) and module.partition(".")[0] in sys.stdlib_module_names


def _held_places(_: int, frames: list[types.FrameType]) -> Iterator[Place]:
    return (place_of(x, None) for x in frames if x.f_code is Hold._wait.__code__)
