"""A GpuBackend makes graphs on a GPU, and keeps their launches in order."""

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable, Iterator

import torch
import torch._inductor.config

from .._launch.backend import Built, Wishes
from .._launch.launcher import Launcher
from .._state.rehearsal import Rehearsal
from .._state.undo import Undo
from .._tensors import storage_key
from . import driver
from .capture import Graph, Streams, return_streams, take_streams
from .function import CapturedFunction
from .other_threads import sharing_the_card
from .own_streams import OwnStreams
from .pool import Pool
from .rnn_dropout import RnnDropout
from .search import Options, Search
from .timing import FEWEST_ROUNDS, GAIN_ROUNDS
from .whole_calls import make_report

# The share of the card's memory that graphs may hold apart from their common pool.
_PRIVATE_SHARE = 1 / 16


class GpuBackend:
    """A Backend whose graphs are CUDA graphs, on the streams that measure fastest.

    Its graphs never run at once, so they share streams, workspaces and one pool. Only a
    graph that lends its results has a pool of its own.
    """

    def __init__(self, device: torch.device, options: Options) -> None:
        self.device, self._options = device, options
        self.lock: contextlib.AbstractContextManager[object] = threading.RLock()
        self.copy_bytes: Callable[..., object] = driver.on_current_stream(
            "cuMemcpyDtoDAsync_v2", device
        )
        self._streams: dict[driver.StreamKind, Streams] = {}
        weakref.finalize(self, return_streams, self._streams.values())
        self._common_pool: Callable[[], Pool | None] = lambda: None
        self._private_bytes = weakref.WeakKeyDictionary[Graph, int]()
        self._last_stream = torch.cuda.current_stream(device)
        self._last_handle, self._index = self._last_stream.cuda_stream, device.index
        self._streams_told: weakref.WeakKeyDictionary[Launcher, set[int]]
        self._streams_told = weakref.WeakKeyDictionary()

    @contextlib.contextmanager
    def setting_up(self) -> Iterator[Undo]:
        """Trial calls and replays run on the caller's stream. Only captures use others."""
        with sharing_the_card(), torch.cuda.device(self.device):
            torch.cuda.synchronize()  # Also makes its context current, for the driver.
            self._has_dropped_pools = False
            try:
                with (
                    # Backward then runs on this thread, with its handles and capture.
                    torch.autograd.set_multithreading_enabled(False),
                    # A buffer that a compiled function uses twice would order its users.
                    torch._inductor.config.patch(allow_buffer_reuse=False),
                    Undo() as undo,
                ):
                    self._own_streams = OwnStreams(undo)
                    with self._own_streams.intercepting():
                        yield undo
            finally:
                vars(self).pop("_own_streams", None)  # It holds what the Undo saved.
                torch.cuda.current_stream().synchronize()
                if self._has_dropped_pools:
                    torch.cuda.empty_cache()

    def streams(self) -> Streams:
        """Returns streams with the priority and the SMs of the current one."""
        kind = driver.kind_of(torch.cuda.current_stream(self.device))
        if kind not in self._streams:
            self._streams[kind] = take_streams(kind)
        return self._streams[kind]

    def build(self, rehearsal: Rehearsal, wishes: Wishes, started: float) -> Built:
        rehearsal.check_repeatable()
        options = self._options
        common = None if wishes.lends else self._common_pool()
        # A search needs a pool for each graph, to compare their sizes and free them.
        first_pool = None if wishes.searches else common
        self._has_dropped_pools = first_pool is None
        function = CapturedFunction(
            rehearsal,
            self.streams(),
            first_pool,
            not options.greedy,
            wishes.unset_results,
        )
        search = Search(function, options)
        if wishes.searches:
            search.run()
        if common:
            search.move_to(common)
        graph = search.best
        if not wishes.lends:
            graph.results = graph.pool.disown(graph.results)
        if self._common_pool() is None:
            self._common_pool = weakref.ref(graph.pool)
        self._private_bytes[graph] = _private_bytes(function) + (
            0 if graph.pool is self._common_pool() else graph.pool.reserved_bytes()
        )

        replay = function.with_host_draws(self._own_streams.around(graph.replay))
        is_ready = None
        if (state := rehearsal.tracker.dropout_state) is not None:
            dropout = RnnDropout(state, replay)
            replay, is_ready = dropout.replay, dropout.is_ready
        rounds = GAIN_ROUNDS if wishes.searches else FEWEST_ROUNDS
        return Built(
            function.program,
            replay,
            graph.results,
            functools.partial(make_report, function, search, rounds, started),
            is_ready,
            kept_alive=(graph, function.constants),
        )

    def has_room(self) -> bool:
        total = torch.cuda.get_device_properties(self.device).total_memory
        return bool(sum(self._private_bytes.values()) < _PRIVATE_SHARE * total)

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


def _private_bytes(function: CapturedFunction) -> int:
    """Adds up the copies of inputs and gradients, and the constants, that a graph keeps."""
    users = function.rehearsal.reach.storage_keys()
    return sum(
        t.nbytes for t in function.program.externals() if storage_key(t) not in users
    )
