"""A RealCard tells a watcher of the waits on a real GPU, by PyTorch's own tracing."""

import ctypes
import sys
import threading
import weakref
from typing import Any

import torch
from torch.cuda import _gpu_trace

from .._native import native_path
from .._observer.operation import Operation
from .._patches import Patches
from .watcher import Use, Watcher, bytes_on

_CU_STREAM_NON_BLOCKING = 1
_TRACER = "_ZN3c104impl8GPUTrace13gpuTraceStateE"  # c10::impl::GPUTrace::gpuTraceState


def _turn_tracing_on() -> None:
    """It can't be turned off again, but with no callbacks it does nothing.

    python/check/trace_guard.cc says why it needs a guard.
    """
    torch._C._activate_gpu_trace()
    state = ctypes.c_void_p.in_dll(ctypes.CDLL(torch._C.__file__), _TRACER)
    library = ctypes.PyDLL(native_path("libscript_checker.so"))
    library.StreamlabGuardTracing(ctypes.byref(state))


class _ThreadState(threading.local):
    is_peeking = False


class RealCard:
    def __init__(self) -> None:
        self._local = _ThreadState()

    def run(self, operation: Operation) -> Any:
        return operation.run()

    def from_data(self, make: Any, *args: Any, **kwargs: Any) -> Any:
        return make(*args, **kwargs)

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

        real_new = torch.cuda.Stream.__new__

        def new_stream(kind: type, *args: Any, **kwargs: Any) -> Any:
            watcher.has_side_streams |= "stream_id" not in kwargs
            return real_new(kind, *args, **kwargs)

        _turn_tracing_on()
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
        self.watch_queries(watcher, patches)
        self._watch_graphs(watcher, patches)

    def watch_queries(self, watcher: Watcher, patches: Patches) -> None:
        """The tracing leaves out `query`, which four of PyTorch's classes have."""

        def query_cuda_event(original: Any, event: torch.cuda.Event) -> bool:
            return watcher.poll(event.cuda_event, original(event))

        def query_event(original: Any, event: torch.Event) -> bool:
            return watcher.poll(event.event_id, original(event))

        def query_stream(original: Any, stream: torch.Stream) -> bool:
            handle, has_ended = self.handle_of(stream), bool(original(stream))
            if handle is None:
                return has_ended
            return watcher.poll_stream(handle, has_ended)

        patches.wrap(torch.cuda.Event, "query", query_cuda_event)
        patches.wrap(torch.Event, "query", query_event)
        patches.wrap(torch.cuda.Stream, "query", query_stream)
        patches.wrap(torch.Stream, "query", query_stream)

    def _watch_graphs(self, watcher: Watcher, patches: Patches) -> None:
        """A replay is one piece of work, with all the uses of the graph's capture."""

        def begin(original: Any, graph: Any, *args: Any, **kwargs: Any) -> None:
            # PyTorch fills a graph's random seed by operators, and orders those itself.
            with watcher.paused():
                original(graph, *args, **kwargs)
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
            with watcher.paused():
                original(graph)
            if not hasattr(graph, "_streamlab_uses"):
                watcher.report.unseen["a CUDA graph from before the check"] += 1
                return
            with torch._C._DisableTorchDispatch():
                uses = [
                    Use(bytes_on(storage), writes, layout)
                    for alive, writes, layout in graph._streamlab_uses
                    if (storage := alive()) is not None
                ]
            watcher.work(watcher.callers(sys._getframe()), self.current_stream(), uses)

        patches.wrap(torch.cuda.CUDAGraph, "capture_begin", begin)
        patches.wrap(torch.cuda.CUDAGraph, "capture_end", end)
        patches.wrap(torch.cuda.CUDAGraph, "replay", replay)
