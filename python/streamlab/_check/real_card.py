"""A RealCard tells a watcher of the waits on a real GPU, by PyTorch's own tracing."""

import ctypes
import sys
import threading
import weakref
from typing import Any

import torch
from torch.cuda import _gpu_trace

from .._observer.operation import Operation
from .patches import Patches
from .watcher import Use, Watcher

_CU_STREAM_NON_BLOCKING = 1


class _ThreadState(threading.local):
    is_peeking = False


class _StandsForBase(type):
    """A class of this type has its base class's instances and subclasses."""

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.__bases__[0])

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, cls.__bases__[0])


class RealCard:
    def __init__(self) -> None:
        self._local = _ThreadState()

    def run(self, operation: Operation) -> Any:
        return operation.run()

    def current_stream(self) -> int:
        return int(torch._C._cuda_getCurrentRawStream(torch._C._cuda_getDevice()))

    def is_between_nodes(self) -> bool:
        return False

    def handle_of(self, value: Any) -> int | None:
        if not issubclass(type(value), torch._C.Stream) or value.device.type != "cuda":
            return None
        fields = "stream_id", "device_index", "device_type"
        stream = torch.cuda.Stream(**{name: getattr(value, name) for name in fields})
        return int(stream.cuda_stream)

    def has(self, storage: torch.UntypedStorage) -> bool:
        return bool(storage.is_cuda)

    def peek(self, tensor: torch.Tensor) -> list[int]:
        self._local.is_peeking = True
        try:
            return list(torch._C.TensorBase.tolist(tensor))
        finally:
            self._local.is_peeking = False

    def is_blocking(self, stream: int) -> bool:
        if torch.cuda.is_current_stream_capturing():
            return False  # To ask the driver now would spoil the capture.
        flags = ctypes.c_uint(_CU_STREAM_NON_BLOCKING)
        ctypes.CDLL("libcuda.so.1").cuStreamGetFlags(
            ctypes.c_void_p(stream), ctypes.byref(flags)
        )
        return not flags.value & _CU_STREAM_NON_BLOCKING

    def connect(self, watcher: Watcher, patches: Patches) -> None:
        def wait_for_stream(stream: int) -> None:
            if not self._local.is_peeking:
                watcher.wait_for_stream(stream)

        real_new, handle_of = torch.cuda.Stream.__new__, self.handle_of

        def new_stream(kind: type, *args: Any, **kwargs: Any) -> Any:
            watcher.has_side_streams |= "stream_id" not in kwargs
            return real_new(kind, *args, **kwargs)

        def query_event(original: Any, event: torch.cuda.Event) -> bool:
            return watcher.poll(event.cuda_event, original(event))

        def query_stream(original: Any, stream: torch.cuda.Stream) -> bool:
            return watcher.poll_stream(stream.cuda_stream, original(stream))

        # The tracing can't be turned off again, but with no callbacks it does nothing.
        torch._C._activate_gpu_trace()
        for registry, callback in (
            (_gpu_trace.EventRecordCallbacks, watcher.record),
            (_gpu_trace.EventWaitCallbacks, watcher.wait),
            (_gpu_trace.EventDeletionCallbacks, watcher.forget),
            (_gpu_trace.EventSynchronizationCallbacks, lambda e: watcher.wait(e, None)),
            (_gpu_trace.StreamSynchronizationCallbacks, wait_for_stream),
            (_gpu_trace.DeviceSynchronizationCallbacks, watcher.wait_for_card),
        ):
            registry.add_callback(callback)
            patches.callback(registry.callback_list.remove, callback)
        patches.set(torch.cuda.Stream, "__new__", staticmethod(new_stream))
        patches.wrap(torch.cuda.Event, "query", query_event)
        patches.wrap(torch.cuda.Stream, "query", query_stream)

        # These types are written in C, so only a subclass can have another `query`.
        class Event(torch.Event, metaclass=_StandsForBase):  # type: ignore[misc]
            def query(self) -> bool:
                return watcher.poll(self.event_id, super().query())

        class Stream(torch.Stream, metaclass=_StandsForBase):  # type: ignore[misc]
            def query(self) -> bool:
                return watcher.poll_stream(handle_of(self) or 0, super().query())

        patches.set(torch, "Event", Event)
        patches.set(torch, "Stream", Stream)
        self._watch_graphs(watcher, patches)

    def _watch_graphs(self, watcher: Watcher, patches: Patches) -> None:
        """A replay is one piece of work, with all the uses of the graph's capture."""

        def unnoted(function: Any, *args: Any, **kwargs: Any) -> None:
            """PyTorch fills a graph's random seed by operators, and orders those itself."""
            watcher.local.is_paused = True
            try:
                function(*args, **kwargs)
            finally:
                watcher.local.is_paused = False

        def begin(original: Any, graph: Any, *args: Any, **kwargs: Any) -> None:
            unnoted(original, graph, *args, **kwargs)
            captured = graph._streamlab_uses = []

            def capture(uses: list[Use]) -> None:
                for tensor, writes, layout in uses:
                    storage = weakref.ref(tensor.untyped_storage())
                    captured.append((storage, writes, layout))

            watcher.on_captured = capture

        def end(original: Any, graph: Any) -> None:
            watcher.on_captured = None
            watcher.report.unseen["the order inside a CUDA graph"] += 1
            original(graph)

        def replay(original: Any, graph: Any) -> None:
            unnoted(original, graph)
            if not hasattr(graph, "_streamlab_uses"):
                watcher.report.unseen["a CUDA graph from before the check"] += 1
                return
            with torch._C._DisableTorchDispatch():
                uses = [
                    Use(_tensor_on(storage), writes, layout)
                    for alive, writes, layout in graph._streamlab_uses
                    if (storage := alive()) is not None
                ]
            watcher.work(watcher.callers(sys._getframe()), self.current_stream(), uses)

        patches.wrap(torch.cuda.CUDAGraph, "capture_begin", begin)
        patches.wrap(torch.cuda.CUDAGraph, "capture_end", end)
        patches.wrap(torch.cuda.CUDAGraph, "replay", replay)


def _tensor_on(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
