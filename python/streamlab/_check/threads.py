"""These hooks watch each new Python thread, and the ways in which threads take turns.

A release of a lock is an event that the next acquirer waits for. Queues, futures,
semaphores, barriers and threading's events are all built on locks or conditions. variables.py
has the hand-offs that take no lock.
"""

import _thread
import asyncio
import contextlib
import copyreg
import multiprocessing.connection
import multiprocessing.synchronize
import pkgutil
import queue
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

from .._packages import is_sealed
from .._patches import Patches
from .instructions import Monitor
from .variables import Variables
from .watcher import Handover, Watcher

# Each thread widens every clock. Past this many, those that ended unjoined are reused.
_MOST_THREADS = 256
# No script relies on their locks, which would order its threads by chance.
_OUTPUT_PACKAGES = "logging", "tqdm"
# Their own threads take nothing from a script's variables.
_SERVING_PACKAGES = "multiprocessing.queues", "streamlab._", "torch.", "tqdm."

Watching = Callable[[], contextlib.AbstractContextManager[object]]


class _Lock:
    """A _Lock stands in for a Lock or an RLock."""

    def __init__(self, lock: Any, handover: "Handover | _Channel") -> None:
        self.wrapped, self.handover = lock, handover

    def acquire(self, *args: Any, **kwargs: Any) -> bool:
        if acquired := bool(self.wrapped.acquire(*args, **kwargs)):
            self.handover.take()
        return acquired

    def release(self) -> None:
        self.handover.give()
        self.wrapped.release()

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        self.release()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.wrapped, name)

    def __reduce__(self) -> Any:
        return self.wrapped.__reduce__()


class _OlderLocks:
    """_OlderLocks has the events of the locks that were made before the check began."""

    def __init__(self, watcher: Watcher, patches: Patches) -> None:
        self._watcher, self._patches = watcher, patches
        self._handovers = weakref.WeakKeyDictionary[Any, Handover]()
        self._is_watching = False
        # Locks are still taken while Python exits, when this module's names are gone.
        self._is_exiting = sys.is_finalizing

    def handover_of(self, lock: Any) -> Handover:
        known = self._handovers
        return known.get(lock) or known.setdefault(lock, Handover(self._watcher))

    def watch(self) -> None:
        """Follows the script's own uses of them. It slows every lock, so it is only
        called once the script starts a thread."""
        if self._is_watching:
            return
        self._is_watching = True
        for kind in _thread.LockType, _thread.RLock:
            for name in "acquire", "__enter__":
                self._patches.wrap(kind, name, self._acquire)
            for name in "release", "__exit__":
                self._patches.wrap(kind, name, self._release)

    def _acquire(self, original: Any, lock: Any, *args: Any, **kwargs: Any) -> Any:
        acquired = original(lock, *args, **kwargs)
        if acquired and not self._is_exiting() and _is_scripts_call():
            self.handover_of(lock).take()
        return acquired

    def _release(self, original: Any, lock: Any, *args: Any) -> Any:
        if not self._is_exiting() and _is_scripts_call():
            self.handover_of(lock).give()
        return original(lock, *args)


def _is_scripts_call() -> bool:
    """Whether the script, or a library of its own choosing, called the wrapped method."""
    module = str(sys._getframe(3).f_globals.get("__name__"))
    is_plumbing = is_sealed(module) or module.startswith(_OUTPUT_PACKAGES)
    return module == "contextlib" or not is_plumbing


def _watch_locks(watcher: Watcher, older: _OlderLocks, patches: Patches) -> None:
    def handover_of(condition: Any) -> Handover | _Channel:
        lock = condition._lock
        return lock.handover if isinstance(lock, _Lock) else older.handover_of(lock)

    def enter(original: Any, condition: Any) -> Any:
        entered = original(condition)
        handover_of(condition).take()
        return entered

    def leave(original: Any, condition: Any, *args: object) -> Any:
        handover_of(condition).give()
        return original(condition, *args)

    def wait(original: Any, condition: Any, *args: Any, **kwargs: Any) -> Any:
        handover_of(condition).give()
        try:
            return original(condition, *args, **kwargs)
        finally:
            handover_of(condition).take()

    def is_set(original: Any, event: Any) -> bool:
        if answer := bool(original(event)):
            handover_of(event._cond).take()
        return answer

    def set_event(original: Any, event: Any) -> None:
        with (
            event._cond
        ):  # Another thread may see the flag before the lock is released.
            pass
        original(event)

    patches.wrap(threading.Condition, "__enter__", enter)
    patches.wrap(threading.Condition, "__exit__", leave)
    patches.wrap(threading.Condition, "wait", wait)
    patches.wrap(threading.Event, "is_set", is_set)
    patches.wrap(threading.Event, "set", set_event)
    for name in "Lock", "RLock":
        patches.set(threading, name, _lock_class(name, watcher))
    # This one is made of a semaphore, where the usual one is written in C.
    patches.set(queue, "SimpleQueue", queue._PySimpleQueue)  # type: ignore[attr-defined]


class _Channel:
    """A _Channel has the events of a pipe or a semaphore, which any thread may give to."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._handovers: dict[int, Handover] = {}

    def give(self) -> None:
        watcher = self._watcher
        self._handovers.setdefault(watcher.thread(), Handover(watcher)).give()

    def take(self) -> None:
        for handover in list(self._handovers.values()):
            handover.take()


def _watch_multiprocessing(watcher: Watcher, patches: Patches) -> None:
    """Threads may use the pipes and locks that are meant for processes."""

    def pipe(original: Any, *args: Any, **kwargs: Any) -> Any:
        one, other = original(*args, **kwargs)
        one._streamlab = _Channel(watcher), _Channel(watcher)
        other._streamlab = one._streamlab[::-1]
        return one, other

    def send(original: Any, end: Any, *args: Any) -> Any:
        if hasattr(end, "_streamlab"):
            end._streamlab[0].give()
        return original(end, *args)

    def receive(original: Any, end: Any, *args: Any) -> Any:
        message = original(end, *args)
        if hasattr(end, "_streamlab"):
            end._streamlab[1].take()
        return message

    def make_methods(lock: Any) -> None:
        watched = _Lock(lock._semlock, _Channel(watcher))
        lock.acquire, lock.release = watched.acquire, watched.release

    connection, lock = multiprocessing.connection, multiprocessing.synchronize.SemLock
    patches.wrap(connection, "Pipe", pipe)
    patches.wrap(connection.Connection, "_send_bytes", send)
    patches.wrap(connection.Connection, "_recv_bytes", receive)
    patches.set(lock, "_make_methods", make_methods)
    patches.set(lock, "__enter__", lambda self: self.acquire())
    patches.set(lock, "__exit__", lambda self, *_: self.release())


class _LockClass(type):
    """Such a class is pickled as its name in threading. A Manager sends it to a child."""


copyreg.pickle(
    _LockClass, lambda kind: (pkgutil.resolve_name, (f"threading:{kind.__name__}",))
)


def _lock_class(name: str, watcher: Watcher) -> type:
    make = getattr(threading, name)

    class Lock(_Lock, metaclass=_LockClass):
        def __new__(cls) -> Any:
            module = sys._getframe(1).f_globals.get("__name__", "")
            return (
                make() if module.startswith(_OUTPUT_PACKAGES) else super().__new__(cls)
            )

        def __init__(self) -> None:
            super().__init__(make(), Handover(watcher))

    Lock.__name__ = name
    return Lock


def _only_serves(thread: threading.Thread) -> bool:
    body = vars(thread).get("_target") or vars(thread).get("function") or type(thread)
    return str(getattr(body, "__module__", "")).startswith(_SERVING_PACKAGES)


def watch_threads(
    watcher: Watcher, watching: Watching, monitor: Monitor, patches: Patches
) -> None:
    """Has each thread that starts from now on run inside `watching`."""
    unjoined: dict[int, None] = {}  # The numbers of threads that have ended, in order.
    variables, older_locks = Variables(watcher), _OlderLocks(watcher, patches)

    def number_for_child() -> int:
        # A thread that this one has joined knew nothing that this one doesn't.
        joined = watcher.local.__dict__.setdefault("joined", [])
        if joined:
            return int(joined.pop())
        if len(unjoined) > _MOST_THREADS:
            return unjoined.popitem()[0]
        return watcher.new_thread()

    def start(original: Any, thread: Any) -> None:
        if not _only_serves(thread):
            older_locks.watch()
            watcher.misses_hand_offs |= not monitor.add(variables.plan)
        handover, number = Handover(watcher), number_for_child()
        handover.give()
        thread._streamlab = handover, number
        original(thread)

    def bootstrap(original: Any, thread: Any) -> None:
        if "_streamlab" not in vars(thread):
            return original(thread)  # type: ignore[no-any-return]
        handover, watcher.local.number = thread._streamlab
        handover.take()
        body = thread.run

        def run() -> None:
            try:
                with watching():
                    body()
            finally:
                del thread.run
                handover.give()
                unjoined[thread._streamlab[1]] = None

        thread.run = run
        original(thread)

    def note_end(thread: Any) -> None:
        if "_streamlab" in vars(thread) and "run" not in vars(thread):
            handover, number = thread._streamlab
            handover.take()
            if not vars(thread).get("_streamlab_joined") and number in unjoined:
                thread._streamlab_joined = True
                del unjoined[number]
                watcher.local.__dict__.setdefault("joined", []).append(number)

    def join(original: Any, thread: Any, *args: Any, **kwargs: Any) -> None:
        original(thread, *args, **kwargs)
        thread.is_alive()

    def is_alive(original: Any, thread: Any) -> bool:
        if not (alive := bool(original(thread))):
            note_end(thread)
        return alive

    def call_soon(
        original: Any, loop: Any, callback: Any, *args: Any, **kwargs: Any
    ) -> Any:
        def after_caller(*given: Any) -> None:
            handover.take()
            callback(*given)

        handover = Handover(watcher)
        handover.give()
        return original(loop, after_caller, *args, **kwargs)

    _watch_locks(watcher, older_locks, patches)
    _watch_multiprocessing(watcher, patches)
    patches.wrap(asyncio.BaseEventLoop, "call_soon_threadsafe", call_soon)
    patches.wrap(threading.Thread, "start", start)
    patches.wrap(threading.Thread, "_bootstrap_inner", bootstrap)
    patches.wrap(threading.Thread, "join", join)
    patches.wrap(threading.Thread, "is_alive", is_alive)
