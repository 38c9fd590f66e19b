"""A CapturedFunction makes eager calls and graphs of one function with fixed inputs."""

import contextlib
import functools
import gc
from collections.abc import Callable, Container, Iterator
from typing import Any

import torch

from .._errors import CaptureError, NotRepeatable, capture_error
from .._program.constants import HostConstants
from .._program.planner import StreamPlan
from .._program.program import Program
from .._program.recorder import Recorder
from .._program.replay import replaying
from .._program.verify import Reference, verify_plain_graph
from .._state.rehearsal import Rehearsal
from . import driver
from .capture import Graph, Streams, capturing, issue
from .pool import Pool

# What PyTorch's versions say if a random operator meets a capture that isn't theirs.
_NEEDS_TORCH_CAPTURE = ("generator not in capture mode", "RNG op during graph capture")

Context = contextlib.AbstractContextManager[Any]


class CapturedFunction:
    """A CapturedFunction has a rehearsed function's plain graph, and makes others.

    It changes the user's state, which the rehearsal's Undo puts back.

    Attributes:
        plain: The graph of the function as it is, on one stream.
        constants: What its graphs use in place of the function's uploads.
        is_random: Whether it draws from the device's random generator.

    Raises:
        CaptureError: If CUDA can't capture it.
    """

    def __init__(
        self,
        rehearsal: Rehearsal,
        streams: Streams,
        pool: Pool | None = None,
        split: bool = True,
        unset_results: Container[int] = (),
    ) -> None:
        """The plain graph is made in `pool`, or else in a new one. `unset_results` has
        the places of the results whose values nothing sets or reads."""
        self.rehearsal, self.streams, self._pool = rehearsal, streams, pool
        self._journal, self._split = rehearsal.undo.journal, split
        self._unset_results = unset_results
        self.constants = HostConstants(torch.cuda.current_stream())
        self.is_random, self._uploads = False, rehearsal.tracker.uploads
        if rehearsal.tracker.runs_backward:
            gc.collect()  # A trial's autograd graph would tie gradients to its stream.
        self.plain = self._capture_adapting()

    def reset(self) -> None:
        """Restores the starting state, so that no index runs past its table."""
        self._journal.restore()

    def timing(self) -> contextlib.AbstractContextManager[None]:
        """Surrounds a few timed calls, which other threads then leave undisturbed."""
        return self.rehearsal.undo.hold.turns.timing()

    def verify(self) -> tuple[Reference, str]:
        """Compares the plain graph with the function. See verify_plain_graph."""
        outputs = self.plain.results[: self.rehearsal.structure.num_leaves]
        return verify_plain_graph(
            self.snapshot,
            lambda: self.snapshot(self.plain),
            len(self._compared(outputs)),
            lambda: self.rehearsal.differs_from(self.program.dispatched),
        )

    def capturing(
        self,
        count: int = 1,
        on: torch.cuda.Stream | None = None,
        pool: Pool | None = None,
        runs: bool = True,
    ) -> contextlib.AbstractContextManager[Graph]:
        """Returns a capture that can hold the function's operators."""
        return capturing(self.streams, count, on, pool, self.is_random, runs)

    def capture_plain(self, pool: Pool | None) -> Graph:
        # With no observer if it can be, since one can change autograd's operators.
        substituting = self.constants.substituting() if self._uploads else None
        return self._capture(substituting, pool)

    def capture_plan(
        self,
        plan: StreamPlan,
        pool: Pool | None = None,
        before_task: Callable[[int], None] = lambda _: None,
    ) -> Graph:
        self.streams.make_workspaces(self.workspaces_of(plan))
        program = self.program
        with (
            self.capturing(plan.streams, pool=pool) as graph,
            replaying(program) as replay,
        ):

            def run(task: int) -> None:
                before_task(task)
                replay.run(task)

            issue(replay, plan, self.streams.all, run)
            graph.results = list(map(replay.build, self._result_views))
        return graph

    def with_host_draws(self, replay: Callable[[], None]) -> Callable[[], None]:
        """Returns the replay, followed by the draws that the function makes in vain."""
        draws = self.rehearsal.tracker.draws.unused

        def replay_and_draw() -> None:
            replay()
            for draw in draws:
                draw()

        return replay_and_draw if draws else replay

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
            self.with_host_draws(graph.replay)()
            results = graph.results
        copies = [t.clone() for t in self._compared(results) + self.rehearsal.written]
        copies += self._journal.generator_states()
        return [t.to_dense() if t.layout != torch.strided else t for t in copies]

    @functools.cached_property
    def program(self) -> Program:
        """The function's operators, as a Recorder gives them.

        It is recorded in a capture that never runs, since a model may behave
        otherwise there.
        """
        count_nodes = functools.partial(driver.node_count, self.streams.all[0])
        recorder = Recorder(self.streams.device, self._split, count_nodes)

        @contextlib.contextmanager
        def recording() -> Iterator[None]:
            with recorder.recording(), self.constants.substituting():
                yield

        graph = self._capture(recording(), self._pool, runs=False)
        self._result_views = list(map(recorder.result, graph.results))
        program = recorder.finish(graph.pool.address_test())
        self.rehearsal.save_writes_of(program)
        return program

    def _compared(self, results: list[Any]) -> list[torch.Tensor]:
        return [
            result
            for place, result in enumerate(results)
            if isinstance(result, torch.Tensor) and place not in self._unset_results
        ]

    def _capture_adapting(self) -> Graph:
        """Captures the plain graph, and learns from each failure what that needs."""
        while True:
            try:
                return self.capture_plain(self._pool)
            except CaptureError as error:
                message = str(error.__cause__)
                if not self.is_random and any(
                    x in message for x in _NEEDS_TORCH_CAPTURE
                ):
                    self.is_random = True
                    self.rehearsal.undo.hold_back_other_draws()
                elif not self._uploads:  # It may upload only while it is captured.
                    self._uploads = True
                else:
                    raise

    def _capture(
        self, around: Context | None, pool: Pool | None, runs: bool = True
    ) -> Graph:
        free, total = torch.cuda.mem_get_info()
        if free < total // 2:
            torch.cuda.empty_cache()  # The graph's pool can't use cached memory.
        with self.capturing(pool=pool, runs=runs) as graph:
            try:
                graph.results = self.rehearsal.run(around)
            except (CaptureError, NotRepeatable, torch.OutOfMemoryError):
                raise
            except Exception as error:
                raise capture_error(error, self.rehearsal.tracker.refusals) from error
        return graph
