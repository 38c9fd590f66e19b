"""These stand in for what `streamlab.offload` does in C++ and CUDA.

Its uploads become copies on a stream of PyTorch's, with the same waits as the
prefetcher's. So the check sees each use of a slot, and would find a race on one.
"""

import inspect
from ctypes import byref, memmove, sizeof
from typing import Any

import torch

from ... import _patches
from ..._offload import host, link, tensor
from ..._offload.host import HostCopy
from ..._patches import Patches
from . import places, streams


class Link:
    def __init__(
        self, memory: torch.Tensor, first: int, copies: list[HostCopy]
    ) -> None:
        self._memory, self._copies = memory, copies
        self._stream = torch.cuda.Stream()
        self._uploads: dict[int, torch.cuda.Event] = {}
        memory.record_stream(self._stream)

    def upload(self, weight: int, offset: int, size: int) -> None:
        with torch.cuda.stream(self._stream):
            source = self._copies[weight].memory[:size]
            self._memory[offset : offset + size].copy_(source, non_blocking=True)
        self._uploads[weight] = self._stream.record_event()

    def synchronize(self) -> None:
        self._stream.synchronize()

    close = synchronize

    def wait(self, weight: int, offset: int, stream: int) -> None:
        self._uploads[weight].wait(streams.Stream(stream_id=stream))

    def release(self, weight: int, stream: int) -> None:
        del self._uploads[weight]
        self._stream.wait_stream(streams.Stream(stream_id=stream))

    def unpack(self, weight: int, source: int, target: int, stream: int) -> None:
        original = self._copies[weight]
        values = self._memory[target : target + original.bytes]
        size = original.stored_bytes()
        values.zero_()[:size].copy_(self._memory[source : source + size])
        copy = HostCopy(values, original.meta)
        memmove(byref(copy), byref(original), sizeof(HostCopy))
        copy.data = values.data_ptr()
        copy.set_packed(False)


def install(patches: Patches) -> None:
    def pinned(size: int) -> torch.Tensor:
        return torch.empty(size, dtype=torch.uint8, pin_memory=True)

    def shell(
        original: Any, kind: type, meta: torch.Tensor, _: torch.device
    ) -> torch.Tensor:
        return places.mark(original(kind, meta, torch.device("cpu")), places.Place.CARD)

    on_function = tensor.LinearWeight.__torch_function__

    def on_own_function(_: type, function: Any, *args: Any) -> Any:
        # PyTorch names the stand-in that has just called it, which must not run twice.
        is_stand_in = getattr(function, "__globals__", None) is vars(_patches)
        return on_function(inspect.unwrap(function) if is_stand_in else function, *args)

    patches.set(tensor.LinearWeight, "__torch_function__", classmethod(on_own_function))
    patches.set(host, "pinned", pinned)
    patches.set(link, "Link", Link)
    patches.set(link, "current_handle", lambda _: streams.current_handle())
    patches.wrap(tensor, "shell", shell)
