"""A CapturedFunction makes eager calls and graphs of one function with fixed inputs."""

import bisect
import functools
import gc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from .._errors import CaptureError, NotRepeatable, capture_error
from .._program.planner import StreamPlan
from .._program.program import Program
from .._program.recorder import Recorder
from .._program.replay import replaying
from .._program.verify import Reference, verify_plain_graph
from .._state.rehearsal import Rehearsal
from .._state.undo import Undo
from . import driver
from .capture import Streams, capturing, issue, pool_bytes, pool_segments


@dataclass
class Graph:
    cuda: torch.cuda.CUDAGraph
    results: list[Any]  # As Rehearsal.run gives them.
    streams: int
    pool_bytes: int


class CapturedFunction:
    """Rehearses a function, and captures it as it is.

    It changes the user's state, which `undo` puts back.

    Raises:
        CaptureError: If CUDA can't capture it.
        NotRepeatable: If its graph wouldn't do what it does.
    """

    def __init__(
        self, call: Callable[[], Any], streams: Streams, undo: Undo, split: bool = True
    ) -> None:
        self._streams, self._journal, self._split = streams, undo.journal, split
        self.rehearsal = rehearsal = Rehearsal(call, undo, streams.device)
        rehearsal.check_interface()
        rehearsal.check_repeatable()
        if rehearsal.tracker.runs_backward:
            gc.collect()  # A trial's autograd graph would tie gradients to its stream.
        # With no recorder, since one can change which operators autograd picks.
        plain, results = self._capture(rehearsal.run)
        self.plain = Graph(plain, results, streams=1, pool_bytes=pool_bytes(plain))

    def reset(self) -> None:
        """Restores the starting state, so that no index runs past its table."""
        self._journal.restore()

    def verify(self) -> tuple[Reference, str]:
        """Compares the plain graph with the function. See verify_plain_graph."""
        outputs = self.plain.results[: self.rehearsal.structure.num_leaves]
        return verify_plain_graph(
            self.snapshot,
            lambda: self.snapshot(self.plain),
            sum(isinstance(output, torch.Tensor) for output in outputs),
            lambda: self.rehearsal.differs_from(self.program.dispatched),
        )

    def capture_plan(
        self, plan: StreamPlan, before_task: Callable[[int], None] = lambda _: None
    ) -> Graph:
        self._streams.make_workspaces(self.workspaces_of(plan))
        with (
            capturing(self._streams, plan.streams) as graph,
            replaying(self.program) as replay,
        ):

            def run(task: int) -> None:
                before_task(task)
                replay.run(task)

            issue(replay, plan, self._streams.all, run)
            results = list(map(replay.build, self._result_views))
        return Graph(graph, results, plan.streams, pool_bytes(graph))

    def workspaces_of(self, plan: StreamPlan) -> set[int]:
        """The streams that call cuBLAS."""
        operators = self.program.operators
        return {step.stream for step in plan.steps if operators[step.task].uses_blas}

    def snapshot(self, graph: Graph | None = None) -> list[torch.Tensor]:
        """Returns copies of all that one run of a graph, or of the function, leaves."""
        self.reset()
        if graph is None:
            results = self.rehearsal.run()
        else:
            graph.cuda.replay()
            results = graph.results
        tensors = [r for r in results if isinstance(r, torch.Tensor)]
        copies = [tensor.clone() for tensor in tensors + self.rehearsal.written]
        copies += self._journal.generator_states()
        return [t.to_dense() if t.layout != torch.strided else t for t in copies]

    def _capture(
        self, work: Callable[[], list[Any]]
    ) -> tuple[torch.cuda.CUDAGraph, list[Any]]:
        torch.cuda.empty_cache()  # The graph's pool can't use cached memory.
        with capturing(self._streams) as graph:
            try:
                results = work()
            except (CaptureError, NotRepeatable, torch.OutOfMemoryError):
                raise
            except Exception as error:
                raise capture_error(error, self.rehearsal.tracker.refusals) from error
        return graph, results

    @functools.cached_property
    def program(self) -> Program:
        """The function's operators, as a Recorder gives them.

        It is recorded in a capture that never runs, since a model may behave
        otherwise there.
        """
        recorder = Recorder(self._streams.device, self._split, in_capture=True)

        def work() -> list[Any]:
            results = self.rehearsal.run(recorder.recording())
            self.recorded_nodes = driver.node_count(self._streams.all[0])
            return results

        graph, results = self._capture(work)
        self._result_views = list(map(recorder.result, results))
        segments = sorted(pool_segments(graph), key=lambda segment: segment.start)

        def is_new(address: int) -> bool:
            place = bisect.bisect(segments, address, key=lambda segment: segment.start)
            return place > 0 and address in segments[place - 1]

        program = recorder.finish(is_new)
        self.rehearsal.save_writes_of(program)
        return program
