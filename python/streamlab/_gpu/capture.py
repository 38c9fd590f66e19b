"""This module captures work on several streams as one CUDA graph.

It launches nothing on those streams. A few eager launches on a second stream would slow
every graph of the process, which the study stream_overlap/graph_slowdown measures.
"""

import collections
import contextlib
import gc
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from .._errors import CaptureError
from .._observer.observer import Observer
from .._observer.operation import Operation
from .._program.planner import MAX_STREAMS, StreamPlan
from .._program.replay import Replay
from .._tensors import tensors_in
from . import driver
from .other_threads import holding_back_device_waits
from .own_generator import OwnGenerator
from .pool import Pool


class Streams:
    """Streams of one kind, which no other live function uses.

    cuBLAS has a workspace for each stream, and a graph keeps its address. So graphs
    that share these streams must not run at once.
    """

    def __init__(self, kind: driver.StreamKind) -> None:
        self.kind, self.device = kind, kind.device
        # Destroying a graph of PyTorch's may free the workspace of the stream that
        # began its capture, so that stream runs nothing.
        self.origin = driver.new_stream(kind)
        self.all = [driver.new_stream(kind) for _ in range(MAX_STREAMS)]
        self.unused = driver.new_stream(kind)  # It has never called cuBLAS.
        # PyTorch frees every workspace at times, as when a function compiled with
        # mode="reduce-overhead" runs. In this pool, that memory goes to no one else.
        self._workspaces = Pool(self.device)
        self.make_workspaces({0})
        self.workspace_bytes = self._workspaces.allocated_bytes()

    def make_workspaces(self, indices: Iterable[int]) -> None:
        """Makes these streams' workspaces before a capture, so that no graph owns one.

        The products that make them are captured, and never run.
        """
        with torch.no_grad(), torch.autocast("cuda", enabled=False):
            a, out = torch.zeros(2, 16, 16, dtype=torch.half, device=self.device)

            def multiply() -> None:
                torch.addmm(a[0], a, a, out=out)  # cuBLASLt may have its own.
                torch.mm(a, a, out=out)

            multiply()  # A capture can't make the thread's handle.
            for index in indices:
                with capturing(
                    self, on=self.all[index], pool=self._workspaces, runs=False
                ):
                    multiply()


# Their workspaces are never freed, so streams are used again.
_idle: dict[driver.StreamKind, list[Streams]] = collections.defaultdict(list)


def take_streams(kind: driver.StreamKind) -> Streams:
    return _idle[kind].pop() if _idle[kind] else Streams(kind)


def return_streams(streams: Iterable[Streams]) -> None:
    for one in streams:
        if not one.kind.green_context:  # Its owner may destroy that.
            _idle[one.kind].append(one)


@dataclass(eq=False)
class Graph:
    """A Graph is a CUDA graph with its memory. Its `replay` is set when the capture ends."""

    pool: Pool
    streams: int
    replay: Callable[[], None] = field(init=False)
    results: list[Any] = field(default_factory=list)  # As Rehearsal.run gives them.


@contextlib.contextmanager
def capturing(
    streams: Streams,
    count: int = 1,
    on: torch.cuda.Stream | None = None,
    pool: Pool | None = None,
    is_random: bool = False,
    runs: bool = True,
) -> Iterator[Graph]:
    """Forks `count` streams, makes the first current, and joins them on exit.

    With `on`, it captures that one stream instead. Random operators need `is_random`.
    Unless it `runs`, the graph gets no replay, which saves instantiating it.
    After an error, CUDA and the random generator work as before.
    """
    origin, forks = (on, []) if on else (streams.origin, streams.all[:count])
    if forks:
        streams.make_workspaces({0})
    graph = Graph(pool or Pool(streams.device), count)
    capture = _capture_by_torch if is_random else _capture_by_driver
    with (
        holding_back_device_waits(),
        _collecting_no_garbage(),
        capture(origin, graph, runs),
    ):
        for stream in forks:
            stream.wait_stream(origin)
        try:
            with torch.cuda.stream(on or forks[0]):
                yield graph
        finally:
            if is_sound := driver.is_capturing(origin):
                for stream in forks:
                    origin.wait_stream(stream)
        if not is_sound:
            raise CaptureError("The function makes a call that CUDA can't capture.")


@contextlib.contextmanager
def _capture_by_driver(
    origin: torch.cuda.Stream, graph: Graph, runs: bool
) -> Iterator[None]:
    """Captures without PyTorch, whose captures break other threads' random operators."""
    with graph.pool.allocating():
        driver.begin_capture(origin)
        try:
            yield
        except BaseException:
            driver.abandon_capture(origin)
            raise
        if runs:
            graph.replay = driver.end_capture(origin)
        else:
            driver.abandon_capture(origin)


@contextlib.contextmanager
def _capture_by_torch(
    origin: torch.cuda.Stream, graph: Graph, runs: bool
) -> Iterator[None]:
    """Captures with PyTorch, whose graphs advance the random generator at each replay."""
    captured = torch.cuda.CUDAGraph(keep_graph=not runs)
    generator = OwnGenerator(captured, origin.device)
    callers = torch.cuda.current_stream()
    graph.pool.first_torch_graph = graph.pool.first_torch_graph or captured

    def on_callers_stream(operation: Operation) -> Any:
        with torch.cuda.stream(callers):
            result = operation.run()
        generator.tensors += (t for t in tensors_in(result) if t.is_cuda)
        return result

    with generator.standing_in(), torch.cuda.stream(origin):
        # This makes and fills the generator's tensors, which every replay writes.
        with torch.inference_mode(False), Observer(on_callers_stream):
            captured.capture_begin(graph.pool.id, capture_error_mode="thread_local")
        try:
            yield
        except BaseException:
            # PyTorch frees its generator and its allocator only by ending a sound one.
            driver.abandon_capture(origin)
            driver.begin_capture(origin)
            raise
        finally:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The CUDA Graph is empty")
                captured.capture_end()
    graph.replay = generator.replay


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


def issue(
    replay: Replay,
    plan: StreamPlan,
    streams: Sequence[torch.cuda.Stream],
    run: Callable[[int], None],
) -> None:
    """Carries out a plan. `run(task)` must call `replay.run`."""
    awaited = {source for step in plan.steps for source in step.waits}
    ends: dict[int, torch.cuda.Event] = {}
    for index, step in enumerate(plan.steps):
        stream = streams[step.stream]
        torch.cuda.set_stream(stream)
        for source in step.waits:
            stream.wait_event(ends[source])
        for region in step.releases:
            replay.release(region)
        run(step.task)
        if index in awaited:
            ends[index] = stream.record_event()
