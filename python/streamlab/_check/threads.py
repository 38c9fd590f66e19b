"""These hooks watch each new Python thread, and the ways in which threads take turns.

A release of a lock is an event that the next acquirer waits for. Queues, futures,
semaphores, barriers and threading's events are all built on locks or conditions.
"""

import asyncio
import contextlib
import queue
import sys
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any

from .patches import Patches
from .watcher import Watcher

# Each thread widens every clock. Past this many, those that ended unjoined are reused.
_MOST_THREADS = 256
# No script relies on their locks, which would order its threads by chance.
_OUTPUT_PACKAGES = "logging", "tqdm"

Watching = Callable[[], contextlib.AbstractContextManager[object]]


class _Handover:
    """A Handover is the event of one lock or thread, and is forgotten along with it."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._key: Hashable = object()

    def __del__(self) -> None:
        self._watcher.forget(self._key)

    def give(self) -> None:
        self._watcher.record(self._key, None)

    def take(self) -> None:
        self._watcher.wait(self._key, None)


class _Lock:
    """A _Lock stands in for a Lock or an RLock."""

    def __init__(self, lock: Any, handover: _Handover) -> None:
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


def _watch_locks(watcher: Watcher, patches: Patches) -> None:
    # A condition's lock may be older than the check, and so be no _Lock.
    older: weakref.WeakKeyDictionary[Any, _Handover] = weakref.WeakKeyDictionary()

    def handover_of(condition: Any) -> _Handover:
        lock = condition._lock
        if isinstance(lock, _Lock):
            return lock.handover
        return older.get(lock) or older.setdefault(lock, _Handover(watcher))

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
        patches.set(threading, name, _lock_class(getattr(threading, name), watcher))
    # This one is made of a semaphore, where the usual one is written in C.
    patches.set(queue, "SimpleQueue", queue._PySimpleQueue)  # type: ignore[attr-defined]


def _lock_class(make: Callable[[], Any], watcher: Watcher) -> type:
    class Lock(_Lock):
        def __new__(cls) -> Any:
            module = sys._getframe(1).f_globals.get("__name__", "")
            return (
                make() if module.startswith(_OUTPUT_PACKAGES) else super().__new__(cls)
            )

        def __init__(self) -> None:
            super().__init__(make(), _Handover(watcher))

    return Lock


def watch_threads(watcher: Watcher, watching: Watching, patches: Patches) -> None:
    """Has each thread that starts from now on run inside `watching`."""
    unjoined: dict[int, None] = {}  # The numbers of threads that have ended, in order.

    def number_for_child() -> int:
        # A thread that this one has joined knew nothing that this one doesn't.
        joined = watcher.local.__dict__.setdefault("joined", [])
        if joined:
            return int(joined.pop())
        if len(unjoined) > _MOST_THREADS:
            return unjoined.popitem()[0]
        return watcher.new_thread()

    def start(original: Any, thread: Any) -> None:
        handover, number = _Handover(watcher), number_for_child()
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

        handover = _Handover(watcher)
        handover.give()
        return original(loop, after_caller, *args, **kwargs)

    _watch_locks(watcher, patches)
    patches.wrap(asyncio.BaseEventLoop, "call_soon_threadsafe", call_soon)
    patches.wrap(threading.Thread, "start", start)
    patches.wrap(threading.Thread, "_bootstrap_inner", bootstrap)
    patches.wrap(threading.Thread, "join", join)
    patches.wrap(threading.Thread, "is_alive", is_alive)
