"""These hooks watch what reaches a tensor's memory without an operator."""

import ctypes
import functools
import importlib.util
import sys
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from .._patches import Patches
from .._tensors import is_plain, tensors_in
from .instructions import Monitor
from .sites import Callers
from .watcher import FROM_DATA, Use, Watcher, bytes_on

_MOST_COMPARED_BYTES = 64 << 20


class _Exports:
    """_Exports finds writes to pinned memory by code that can't be watched.

    It copies such memory as a stream starts to read it, and compares the two before
    the host next waits or uploads. That ends once any thread has waited for the stream,
    since there is no knowing which thread wrote.
    """

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._copies: weakref.WeakKeyDictionary[Any, bytes] = (
            weakref.WeakKeyDictionary()
        )

    def add(self, tensor: torch.Tensor, callers: Callers) -> None:
        watcher, storage = self._watcher, tensor.untyped_storage()
        buffer = watcher.find(storage) or watcher.allocate(storage, callers, None)
        buffer.is_exported = storage.nbytes() <= _MOST_COMPARED_BYTES

    def on_use(self, storage: Any, writes: bool, stream: int | None) -> None:
        if writes:
            self._copies.pop(storage, None)
        elif stream is not None:
            self.compare()
            self._copies[storage] = _bytes_of(storage)

    def drop_ended(self) -> None:
        for storage in self._storages() if self._copies else ():
            if self._watcher.has_waited_for(storage):
                self._copies.pop(storage, None)

    def _storages(self) -> list[Any]:
        """Lists them in one step, since another thread may add one."""
        alive = [key() for key in self._copies.keyrefs()]
        return [storage for storage in alive if storage is not None]

    def compare(self) -> None:
        for storage in self._storages() if self._copies else ():
            before = self._copies.get(storage)
            if before is None or (now := _bytes_of(storage)) == before:
                continue
            if self._copies.pop(storage, None) is not before:
                continue  # Another thread has just written it, and was seen to.
            with _disable_current_modes():
                old, new = (_as_tensor(data) for data in (before, now))
                first = int((old != new).nonzero()[0])
                tensor = bytes_on(storage)
            callers = self._watcher.callers(sys._getframe())
            self._watcher.work(callers, None, [Use(tensor, True, (1, first, (), ()))])


def _bytes_of(storage: Any) -> bytes:
    return ctypes.string_at(storage.data_ptr(), storage.nbytes())


def _as_tensor(data: bytes) -> torch.Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def _is_pinned(tensor: torch.Tensor) -> bool:
    # A forked child can't ask CUDA, and has no use for pinned memory.
    if not is_plain(tensor) or not tensor.is_cpu or torch.cuda._is_in_bad_fork():
        return False
    with _disable_current_modes():
        return bool(tensor.is_pinned())


def watch_tensors(watcher: Watcher, monitor: Monitor, patches: Patches) -> None:
    exports = _Exports(watcher)
    watcher.before_waiting, watcher.on_exported_use = exports.compare, exports.on_use
    watcher.after_waiting = exports.drop_ended

    def read(original: Any, tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        """The host reads the values, by a blocking copy if they are on the card."""
        if is_plain(tensor) and (
            tensor.is_cuda or watcher.find(tensor.untyped_storage())
        ):
            stream = watcher.card.current_stream() if tensor.is_cuda else None
            callers = watcher.callers(sys._getframe())
            watcher.work(callers, stream, [Use.of(tensor, writes=False)])
            if stream is not None:
                watcher.wait_for_stream(stream)
        return original(tensor, *args, **kwargs)

    def from_data(original: Any, *args: Any, **kwargs: Any) -> Any:
        """PyTorch reads the tensors and arrays in the data, and fills the result, unseen."""
        given = [kwargs.pop(key) for key in ("data", "obj") if key in kwargs]
        args = *given, *args
        data = args[0] if args else None
        if isinstance(data, (list, tuple)):
            for element in tensors_in(data):
                read(lambda _: None, element)
        make = functools.partial(convert, original)
        return watcher.card.from_data(make, *args, **kwargs)

    def ctc_loss(original: Any, *args: Any, **kwargs: Any) -> Any:
        """PyTorch reads the lengths so too, but refuses the host's under a dispatch mode."""
        lengths = (x.flatten().tolist() if torch.is_tensor(x) else x for x in args[2:4])
        return original(*args[:2], *lengths, *args[4:], **kwargs)

    def to_numpy(original: Any, tensor: torch.Tensor, **kwargs: Any) -> Any:
        array = original(tensor, **kwargs)
        if not _is_pinned(tensor):
            return array
        unseen = watcher.report.unseen
        unseen["compiled code that is given a NumPy view of pinned memory"] = 1
        if not monitor.add(arrays.plan_copies):
            unseen["NumPy's own copies from such a view, before Python 3.12"] = 1
        exports.add(tensor, watcher.callers(sys._getframe()))
        return arrays.watched(array, tensor, watcher)

    def to_dlpack(
        original: Any, tensor: torch.Tensor, *args: Any, **kwargs: Any
    ) -> Any:
        if _is_pinned(tensor):
            exports.add(tensor, watcher.callers(sys._getframe()))
        if tensor.is_cuda or _is_pinned(tensor):
            watcher.report.unseen["whatever took a tensor through DLPack"] += 1
        return original(tensor, *args, **kwargs)

    def resize(original: Any, storage: torch.UntypedStorage, size: int) -> Any:
        result = original(storage, size)
        if watcher.card.has(storage):
            storage.__dict__.pop("_streamlab_buffer", None)
            if size:
                callers = watcher.callers(sys._getframe())
                watcher.allocate(storage, callers, watcher.card.current_stream())
        return result

    def backward(original: Any, *args: Any, **kwargs: Any) -> Any:
        outer = watcher.backward
        watcher.backward = watcher.thread(), watcher.callers(sys._getframe())
        try:
            return original(*args, **kwargs)
        finally:
            watcher.backward, watcher.switched = outer, None

    def switch(original: Any, *args: Any, **kwargs: Any) -> Any:
        watcher.before_switching_streams()
        return original(*args, **kwargs)

    # NumPy calls __array__ to copy the values as well as to view them.
    for name in "tolist", "__repr__", "__reduce_ex__", "__array__":
        patches.wrap(torch.Tensor, name, read)
    for name in FROM_DATA:
        patches.wrap(torch, name, from_data)
    patches.wrap(torch, "ctc_loss", ctc_loss)
    convert: Callable[..., Any] = lambda function, *a, **k: function(*a, **k)
    if importlib.util.find_spec("numpy"):
        from . import arrays

        convert = arrays.convert
        patches.wrap(torch.Tensor, "numpy", to_numpy)
        arrays.watch_conversions(patches)
    patches.wrap(torch.Tensor, "__dlpack__", to_dlpack)
    patches.wrap(torch.UntypedStorage, "resize_", resize)
    patches.wrap(torch.autograd, "_engine_run_backward", backward)
    patches.wrap(torch.cuda, "set_stream", switch)
    patches.wrap(torch.accelerator, "set_stream", switch)
    patches.wrap(torch.cuda.Stream, "__enter__", switch)
