"""This module captures work on several streams as one CUDA graph."""

import collections
import contextlib
import gc
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence

import torch

from .._errors import CaptureError
from .._program.planner import MAX_STREAMS, StreamPlan
from .._program.replay import Replay
from . import driver


class Streams:
    """Streams that no other live function uses.

    cuBLAS has a workspace for each stream, and a graph keeps its address. So graphs
    that share these streams must not run at once.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        # Destroying a graph may free the workspace of the stream that began its
        # capture, so that stream runs nothing.
        self.origin = driver.new_stream(device)
        self.all = [driver.new_stream(device) for _ in range(MAX_STREAMS)]
        self.unused = driver.new_stream(device)  # It has never called cuBLAS.
        # PyTorch frees every workspace at times, as when a function compiled with
        # mode="reduce-overhead" runs. In this pool, that memory goes to no one else.
        self._workspaces = torch.cuda.MemPool()
        self.make_workspaces({0})
        self.workspace_bytes = bytes_in_use(self._workspaces.id)

    def make_workspaces(self, indices: Iterable[int]) -> None:
        """Makes these streams' workspaces before a capture, so that no graph owns one."""
        with torch.no_grad(), torch.autocast("cuda", enabled=False):
            for index in indices:
                with torch.cuda.stream(self.all[index]):
                    a, out = torch.empty(
                        2, 16, 16, dtype=torch.half, device=self.device
                    )
                    with torch.cuda.use_mem_pool(self._workspaces, self.device):
                        torch.addmm(a[0], a, a, out=out)  # cuBLASLt may have its own.
                        torch.mm(a, a, out=out)


# Their workspaces are never freed, so streams are used again.
_idle: dict[torch.device, list[Streams]] = collections.defaultdict(list)


def take_streams(device: torch.device) -> Streams:
    with torch.cuda.device(device):
        torch.cuda.synchronize()  # Also makes its context current, for the driver.
        return _idle[device].pop() if _idle[device] else Streams(device)


def return_streams(streams: Streams) -> None:
    _idle[streams.device].append(streams)


@contextlib.contextmanager
def capturing(
    streams: Streams,
    count: int = 1,
    on: torch.cuda.Stream | None = None,
    pool: tuple[int, int] | None = None,
) -> Iterator[torch.cuda.CUDAGraph]:
    """Forks `count` streams, makes the first current, and joins them on exit.

    With `on`, it captures that one stream instead. After an error, CUDA and the random
    generator work as before.
    """
    origin, forks = (on, []) if on else (streams.origin, streams.all[:count])
    if forks:
        streams.make_workspaces({0})
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(origin), _collecting_no_garbage():
        # The generator's tensors that this makes are written by every replay.
        with torch.inference_mode(False):
            graph.capture_begin(pool=pool, capture_error_mode="thread_local")
        try:
            for stream in forks:
                stream.wait_stream(origin)
            with torch.cuda.stream(on or forks[0]), _forbidding_waits():
                yield graph
            if not driver.is_capturing(origin):
                raise CaptureError("The function makes a call that CUDA can't capture.")
            for stream in forks:
                origin.wait_stream(stream)
        except BaseException:
            driver.abandon_capture(origin)
            raise
        finally:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The CUDA Graph is empty")
                graph.capture_end()


@contextlib.contextmanager
def _collecting_no_garbage() -> Iterator[None]:
    """Turns the garbage collector off.

    Destroying some old graph would break the capture.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def _forbidding_waits() -> Iterator[None]:
    """Makes any wait for the GPU an error.

    PyTorch then raises at the user's line, before CUDA sees the call.
    """
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode")
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)


def issue(
    replay: Replay,
    plan: StreamPlan,
    streams: Sequence[torch.cuda.Stream],
    run: Callable[[int], None],
) -> None:
    """Carries out a plan. `run(task)` must call `replay.run`."""
    awaited = {source for step in plan.steps for source in step.waits}
    ends: dict[int, torch.cuda.Event] = {}
    high: list[int] = []
    for index, step in enumerate(plan.steps):
        stream = streams[step.stream]
        torch.cuda.set_stream(stream)
        for source in step.waits:
            stream.wait_event(ends[source])
        for region in step.releases:
            replay.release(region)
        is_high = step.stream == plan.high_priority_stream
        first = driver.node_count(stream) if is_high else 0
        run(step.task)
        if is_high:
            high += range(first, driver.node_count(stream))
        if index in awaited:
            ends[index] = stream.record_event()
    # By node, since a stream of another priority would need its own workspace.
    nodes = driver.nodes(streams[0])
    for place in high:
        driver.raise_priority(nodes[place])


def pool_segments(graph: torch.cuda.CUDAGraph) -> list[range]:
    """The addresses of the memory that the graph reserves."""
    return [
        range(segment["address"], segment["address"] + segment["total_size"])
        for segment in torch.cuda.memory_snapshot()
        if tuple(segment["segment_pool_id"]) == tuple(graph.pool())
    ]


def pool_bytes(graph: torch.cuda.CUDAGraph) -> int:
    return sum(map(len, pool_segments(graph)))


def bytes_in_use(pool: tuple[int, int]) -> int:
    return sum(
        segment["allocated_size"] for segment in torch.cuda.memory_snapshot(pool)
    )
