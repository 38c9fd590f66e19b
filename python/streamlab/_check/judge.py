"""This module calls the C++ ScriptChecker. python/check/script_checker.h explains it."""

import ctypes
import enum
import functools
from array import array
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .._native import native_path

HOST = -1  # It stands for a stream where the thread itself does the work.


class Kind(enum.IntEnum):
    RACE = 0
    UNORDERED_THREADS = 1
    HOST_RACE = 2
    FREED_EARLY = 3
    USED_EARLY = 4
    MEMORY_GROWTH = 5


class Finding(NamedTuple):
    kind: int
    earlier: int
    later: int
    earlier_writes: int
    later_writes: int
    buffer: int
    origin: int


_FindingFields = ctypes.c_int * len(Finding._fields)


@functools.cache
def _library() -> ctypes.PyDLL:
    # PyDLL keeps the GIL, so threads and finalisers can't interrupt a call.
    library = ctypes.PyDLL(native_path("libscript_checker.so"))
    library.StreamlabNewChecker.restype = ctypes.c_void_p
    return library


class Judge:
    """A Judge is one ScriptChecker. Its methods have the same names and arguments."""

    def __init__(self) -> None:
        self._delete: Callable[[], object] = lambda: None  # In case loading fails.
        library = _library()
        handle = ctypes.c_void_p(library.StreamlabNewChecker())

        def method(name: str) -> Callable[..., Any]:
            return functools.partial(getattr(library, f"Streamlab{name}"), handle)

        self.free, self.record_stream = method("Free"), method("RecordStream")
        self.record, self.wait = method("Record"), method("Wait")
        self.wait_for_stream = method("WaitForStream")
        self.wait_for_card = method("WaitForCard")
        self.has_seen, self.make_blocking = method("HasSeen"), method("MakeBlocking")
        self._allocate, self._work = method("Allocate"), method("Work")
        self._take, self._delete = method("TakeFinding"), method("DeleteChecker")

    def __del__(self) -> None:
        # Storages that die in one collection with it may still free their buffers.
        self.free = lambda *_: None
        self._delete()

    def allocate(self, site: int, thread: int, stream: int, size: int) -> int:
        return int(self._allocate(site, thread, stream, ctypes.c_int64(size)))

    def work(self, site: int, thread: int, stream: int, words: list[int]) -> bool:
        """Returns whether there are findings. binding.cc has the words of a use."""
        packed = array("q", words).tobytes()
        return bool(self._work(site, thread, stream, packed, len(words)))

    def findings(self) -> Iterator[Finding]:
        fields = _FindingFields()
        while self._take(fields):
            yield Finding(*fields)
