"""One function with fixed input tensors: its eager calls, and graphs of it."""

import bisect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .._errors import CaptureError, capture_error
from .._program.handover import Handover
from .._program.planner import StreamPlan
from .._program.program import storage_key
from .._program.recorder import Recorder
from .._program.replay import replaying
from .._program.snapshot import Snapshot
from .._program.state import LiveState
from . import driver
from .capture import Streams, capturing, issue, pool_bytes, pool_segments

# The first call makes an optimiser's state, and the second takes the later path.
_WARMUP_CALLS = 2
_CONSTANTS = (
    type(None),
    bool,
    int,
    float,
    complex,
    str,
    bytes,
    torch.dtype,
    torch.device,
)


@dataclass
class Graph:
    cuda: torch.cuda.CUDAGraph
    outputs: list[Any]
    left: list[torch.Tensor | None]  # For the slots of Handover.left.
    streams: int
    pool_bytes: int


class CapturedFunction:
    """Warms a function up, captures it as it is, and records it.

    It changes the user's state, which `state` puts back.
    """

    def __init__(
        self,
        call: Callable[[], Any],
        streams: Streams,
        state: LiveState,
        inputs: Iterable[torch.Tensor] = (),
        split: bool = True,
    ) -> None:
        self._call, self._streams, self._state = call, streams, state
        for _ in range(_WARMUP_CALLS):
            self._call_eagerly()
        self._before = state.bindings()

        # With no recorder, since one can change which operators autograd picks.
        plain, outputs = self._capture(self._call_eagerly)
        after = state.bindings()
        state.bind(self._before)
        self._record(inputs, split)
        self.plain = Graph(
            plain,
            outputs,
            [after.get(slot) for slot in self.handover.left],
            streams=1,
            pool_bytes=pool_bytes(plain),
        )

        written = self.program.externals(only_written=True)
        state.snapshot.keep_changed(also=written)
        changed = state.snapshot.tensors + written
        self.changed_storages = set(map(storage_key, changed))
        self._start = Snapshot(streams.device, changed + self.handover.tensors_read())

    def reset(self) -> None:
        """Every run starts from one state, so that no index runs past its table."""
        self._start.restore()

    def capture_plan(
        self, plan: StreamPlan, before_task: Callable[[int], None] = lambda _: None
    ) -> Graph:
        for stream in self.workspaces_of(plan):
            self._streams.make_workspace(stream)
        with (
            capturing(self._streams, plan.streams) as graph,
            replaying(self.program) as replay,
        ):

            def run(task: int) -> None:
                before_task(task)
                replay.run(task)

            issue(replay, plan, self._streams, run)
            outputs = list(map(replay.build, self._output_views))
            left = list(map(replay.build, self._left_views))
        return Graph(graph, outputs, left, plan.streams, pool_bytes(graph))

    def workspaces_of(self, plan: StreamPlan) -> set[int]:
        """The streams that call cuBLAS."""
        operators = self.program.operators
        return {step.stream for step in plan.steps if operators[step.task].uses_blas}

    def observe(self, graph: Graph | None = None) -> list[torch.Tensor]:
        """Copies of all that one run of a graph, or of the function, leaves."""
        self.reset()
        if graph is None:
            results = self._call_eagerly() + [s.get() for s in self.handover.left]
            self._state.bind(self._before)
        else:
            graph.cuda.replay()
            results = graph.outputs + graph.left
        torch.cuda.synchronize()
        results += self._start.tensors
        return [r.detach().clone() for r in results if isinstance(r, torch.Tensor)]

    def _call_eagerly(self) -> list[Any]:
        # A cast that the caller's autocast has cached would be fixed in the graph.
        torch.clear_autocast_cache()
        try:
            leaves, self.structure = pytree.tree_flatten(self._call())
        finally:
            torch.clear_autocast_cache()
        for leaf in leaves:
            if not isinstance(leaf, (torch.Tensor, *_CONSTANTS)):
                raise CaptureError(
                    f"The function returns a {type(leaf).__name__}, whose tensors can't "
                    "be found. Return them in tuples, lists or dicts."
                )
        return [x.detach() if isinstance(x, torch.Tensor) else x for x in leaves]

    def _capture(
        self, work: Callable[[], list[Any]]
    ) -> tuple[torch.cuda.CUDAGraph, list[Any]]:
        torch.cuda.empty_cache()  # The graph's pool can't use cached blocks.
        with capturing(self._streams) as graph:
            try:
                outputs = work()
            except (CaptureError, torch.OutOfMemoryError):
                raise
            except Exception as error:
                raise capture_error(error) from error
        return graph, outputs

    def _record(self, inputs: Iterable[torch.Tensor], split: bool) -> None:
        """During a capture that never runs, since a model may behave otherwise there."""
        recorder = Recorder(self._streams.device, split, in_capture=True)

        def work() -> list[Any]:
            with recorder.recording():
                outputs = self._call_eagerly()
            self.recorded_nodes = driver.node_count(self._streams.all[0])
            return outputs

        with self._state.watching_gradients() as gradients_used:
            graph, outputs = self._capture(work)
        after = self._state.bindings()
        self._state.bind(self._before)
        self._output_views = list(map(recorder.result, outputs))
        views = {
            slot: recorder.result(tensor)
            for slot, tensor in after.items()
            if tensor is not self._before.get(slot)
        }
        segments = sorted(pool_segments(graph), key=lambda segment: segment.start)

        def is_new(address: int) -> bool:
            place = bisect.bisect(segments, address, key=lambda segment: segment.start)
            return place > 0 and address in segments[place - 1]

        self.program = recorder.finish(is_new)
        self.handover = Handover(
            self.program, self._state, self._before, after, gradients_used
        )
        self.handover.check_replacements(after, inputs)
        self._left_views = [views.get(slot) for slot in self.handover.left]
