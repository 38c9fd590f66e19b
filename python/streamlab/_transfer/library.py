"""This module calls the C++ prefetcher through ctypes, which releases the GIL."""

import contextlib
import ctypes
import functools
import itertools
import os
import weakref
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import torch

from .._native import native_path
from .options import Options

# The address and the bytes of the input, and of the output.
Item = tuple[int, int, int, int]

_OVER = -2
_SIGNATURES = {
    "Create": (c_char_p, c_int, c_void_p, c_int64, c_int64, c_int, c_void_p),
    "Destroy": (None, c_void_p),
    "Attach": (c_char_p, c_int),
    "Start": (None, c_void_p, c_void_p, c_size_t, c_void_p),
    "Next": (c_int64, c_void_p, c_void_p),
    "Finish": (c_char_p, c_void_p),
    "Upload": (c_char_p, c_void_p, c_void_p, c_size_t, c_void_p, c_void_p),
    "Release": (c_char_p, c_void_p, c_int64, c_int64, c_void_p),
}


def declare(signatures: Mapping[str, Sequence[Any]]) -> ctypes.CDLL:
    """Loads the library, given the types of some functions' results and arguments."""
    library = ctypes.CDLL(native_path("libprefetcher.so"))
    for name, (result, *arguments) in signatures.items():
        function = getattr(library, f"Streamlab{name}")
        function.restype, function.argtypes = result, arguments
    return library


@functools.cache
def _library() -> ctypes.CDLL:
    return declare(_SIGNATURES)


def raise_if_failed(error: bytes | None) -> None:
    if error is not None:
        raise RuntimeError(f"the prefetcher failed: {error.decode()}")


def _packed(items: Sequence[Item]) -> bytes:
    return array("Q", itertools.chain.from_iterable(items)).tobytes()


def _destroy(handle: c_void_p, memory: torch.UntypedStorage, process: int) -> None:
    # A forked child, such as a DataLoader's worker, has none of its threads.
    if os.getpid() == process:
        with torch.cuda.device(memory.device):
            _library().StreamlabDestroy(handle)


def attach_background_thread(device: torch.device) -> None:
    raise_if_failed(_library().StreamlabAttach(device.index))


class Prefetcher:
    """A Prefetcher serves one thread at a time, on which its device is current."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.memory = torch.empty(
            options.device_bytes, dtype=torch.uint8, device=options.device
        ).untyped_storage()
        # Queued work may still use the memory's last contents.
        # An event does the waiting, since PyTorch refuses a stream's wait on every
        # thread while a function is being captured.
        torch.cuda.current_stream().record_event().synchronize()
        self._handle = c_void_p()
        raise_if_failed(
            _library().StreamlabCreate(
                options.device.index,
                self.memory.data_ptr(),
                options.device_bytes,
                options.pinned_bytes,
                options.host_threads,
                byref(self._handle),
            )
        )
        self.close = weakref.finalize(
            self, _destroy, self._handle, self.memory, os.getpid()
        )
        # At exit another thread may still be using it.
        self.close.atexit = False  # type: ignore[misc]

    def run(self, items: Sequence[Item], work: Callable[[int, int], None]) -> None:
        """Calls `work(index, offset in memory)` on this thread for each item."""
        library, offset = _library(), c_int64()
        stream = torch.cuda.current_stream().cuda_stream
        try:
            library.StreamlabStart(self._handle, _packed(items), len(items), stream)
            while (item := library.StreamlabNext(self._handle, byref(offset))) != _OVER:
                if item >= 0:
                    work(item, offset.value)
        finally:
            error = library.StreamlabFinish(self._handle)
        raise_if_failed(error)

    def upload(self, items: Sequence[Item]) -> tuple[range, list[int]] | None:
        """The numbers and offsets of the items once they are there, if they fit now."""
        first, offsets = c_int64(), (c_int64 * len(items))()
        raise_if_failed(
            _library().StreamlabUpload(
                self._handle, _packed(items), len(items), byref(first), offsets
            )
        )
        if first.value < 0:
            return None
        return range(first.value, first.value + len(items)), list(offsets)

    def release(self, numbers: range, last_use: torch.cuda.Event | None) -> None:
        event = None if last_use is None else last_use.cuda_event
        raise_if_failed(
            _library().StreamlabRelease(
                self._handle, numbers.start, numbers.stop, event
            )
        )


# The last one used, since pinning memory and starting threads take milliseconds.
_idle: list[Prefetcher] = []


@contextlib.contextmanager
def borrow(options: Options) -> Iterator[Prefetcher]:
    """A prefetcher with nothing in flight, which must be left so. An error closes it."""
    prefetcher = None
    with contextlib.suppress(IndexError):
        prefetcher = _idle.pop()
    if prefetcher is None or prefetcher.options != options:
        prefetcher = None  # Frees the old memory first.
        prefetcher = Prefetcher(options)
    try:
        yield prefetcher
    except BaseException:
        prefetcher.close()
        raise
    _idle[:] = [prefetcher]


def empty_cache() -> None:
    """Frees the memory and threads that `pipeline` and `prefetch` keep between calls."""
    _idle.clear()
