"""A GpuBackend makes a Parallelized's graphs on a GPU, and keeps its calls in order."""

import contextlib
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch._inductor.config

from .._launch.launcher import Built, Launcher
from .._state.undo import Undo
from .capture import Streams, return_streams, take_streams
from .function import CapturedFunction
from .search import Options, Search


@contextlib.contextmanager
def setting_up(streams: Streams) -> Iterator[Undo]:
    """Prepares the device for trial calls, and undoes those on exit.

    Trial calls and replays run on the caller's stream. Only captures use `streams`.
    """
    torch.cuda.synchronize(streams.device)
    try:
        with (
            torch.cuda.device(streams.device),
            # So that backward runs on this thread, with its handles and its capture.
            torch.autograd.set_multithreading_enabled(False),
            # A buffer that a compiled function uses twice would order its users.
            torch._inductor.config.patch(allow_buffer_reuse=False),
            Undo() as undo,
        ):
            yield undo
    finally:
        torch.cuda.synchronize(streams.device)


class GpuBackend:
    """A Backend whose graphs are CUDA graphs, on the streams that measure fastest."""

    def __init__(self, device: torch.device, options: Options) -> None:
        self.device, self._options = device, options
        self._streams = take_streams(device)
        weakref.finalize(self, return_streams, self._streams)
        self._last_stream = torch.cuda.current_stream(device)
        self._last_handle, self._index = self._last_stream.cuda_stream, device.index
        self._streams_told: weakref.WeakKeyDictionary[Launcher, set[int]]
        self._streams_told = weakref.WeakKeyDictionary()

    def setting_up(self) -> contextlib.AbstractContextManager[Undo]:
        return setting_up(self._streams)

    def build(self, call: Callable[[], Any], undo: Undo) -> Built:
        started, options = time.perf_counter(), self._options
        function = CapturedFunction(call, self._streams, undo, split=not options.greedy)
        graph, report = Search(function, self._streams, options).run(started)
        function.reset()
        built = Built(
            function.rehearsal,
            function.program,
            graph.cuda.replay,
            graph.results,
            report,
        )
        del function
        torch.cuda.empty_cache()  # The graphs that lost.
        return built

    def follow_last_call(self, launchers: Callable[[], list[Launcher]]) -> None:
        if torch._C._cuda_getCurrentRawStream(self._index) == self._last_handle:
            return
        stream = torch.cuda.current_stream(self.device)
        stream.wait_stream(self._last_stream)
        self._last_stream, self._last_handle = stream, stream.cuda_stream
        # Or freeing a launcher would let PyTorch reuse memory that this stream needs.
        for launcher in launchers():
            told = self._streams_told.setdefault(launcher, set())
            if stream.cuda_stream not in told:
                told.add(stream.cuda_stream)
                for tensor in launcher.tensors:
                    if tensor.device == self.device:
                        tensor.record_stream(stream)
