"""A Link moves host copies into the budget's memory, through the C++ prefetcher."""

import os
import weakref
from ctypes import byref, c_void_p

import torch

from .._transfer.library import raise_if_failed
from .host import HostCopy
from .native import library


def current_handle(device: torch.device) -> int:
    """Returns the current stream's handle, in a tenth of torch.cuda's time."""
    return int(torch._C._cuda_getCurrentRawStream(device.index))


def _close(handle: c_void_p, memory: torch.Tensor, _: object, process: int) -> None:
    if os.getpid() == process:  # A forked child has none of its threads.
        with torch.cuda.device(memory.device):
            library().StreamlabCloseLink(handle)


class Link:
    """A Link has at most one slot for each weight. Its device must be current.

    Offsets count from the start of `memory`, and slots lie from `first` onwards. No work
    may still be using those bytes when it is made.
    """

    def __init__(
        self, memory: torch.Tensor, first: int, copies: list[HostCopy]
    ) -> None:
        self._library, self._copies = library(), copies
        self._base = memory.data_ptr()
        self._handle, self._address = c_void_p(), c_void_p()
        raise_if_failed(
            library().StreamlabOpenLink(
                self._base + first, len(memory) - first, byref(self._handle)
            )
        )
        # Closing waits for the uploads, so both their ends live until then.
        self.close = weakref.finalize(
            self, _close, self._handle, memory, copies, os.getpid()
        )
        self.close.atexit = False  # type: ignore[misc]
        self._items: dict[int, int] = {}  # By weight.
        self._submitted = 0

    def upload(self, weight: int, offset: int, size: int) -> None:
        """Starts an upload. The prefetcher finds the offset itself, and `wait` checks it."""
        data = self._copies[weight].data
        raise_if_failed(self._library.StreamlabSubmit(self._handle, data, size))
        self._items[weight] = self._submitted
        self._submitted += 1

    def synchronize(self) -> None:
        """Makes the host wait for every upload so far."""
        if self._submitted:
            last = self._submitted - 1
            raise_if_failed(self._library.StreamlabAwait(self._handle, last))

    def wait(self, weight: int, offset: int, stream: int) -> None:
        """Makes a stream wait for an upload. The host goes on."""
        item, address = self._items[weight], self._address
        raise_if_failed(
            self._library.StreamlabBorrowSlot(
                self._handle, item, stream, byref(address)
            )
        )
        if address.value != self._base + offset:
            raise RuntimeError("the prefetcher left the plan that was proved")

    def release(self, weight: int, stream: int) -> None:
        """Lets later uploads overwrite the slot once the stream's work so far has ended."""
        item = self._items.pop(weight)
        raise_if_failed(self._library.StreamlabReturnSlot(self._handle, item, stream))

    def unpack(self, weight: int, source: int, target: int, stream: int) -> None:
        copy, base = byref(self._copies[weight]), self._base
        raise_if_failed(
            self._library.StreamlabLaunchUnpack(
                copy, base + source, base + target, stream
            )
        )
