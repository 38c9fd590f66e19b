"""A Search times the best plans beside the plain graph, and verifies the winner."""

import functools
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass

import torch

from .._errors import NotReplayable
from .._program.planner import MAX_STREAMS, StreamPlan, make_plans
from .capture import Graph
from .costs import measure_costs
from .function import CapturedFunction
from .pool import Pool
from .timing import GAIN_ROUNDS, gain, time_interleaved
from .workspaces import mark_blas_users

_EXTRA_BYTES = 128_000_000
_MOST_TIMED = 8
_MOST_CAPTURED = 14
_CHOICE_ROUNDS = 7
# A call's copy of its result and its checks take the host about as long as these.
_CLONES_AFTER_A_LAUNCH = 2


@dataclass(frozen=True)
class Options:
    max_streams: int = MAX_STREAMS
    max_bytes: int | None = None
    # Keeps Opara's plan of whole operators, whatever its speed and memory.
    greedy: bool = False


class Search:
    """A Search starts with a verified plain graph as its best, and `run` seeks a better.

    Attributes:
        best: The graph to keep.
        reason: Why that is.
        verified: How it compares with the function.
        bound_ms: The planner's predicted least time, if it was asked.
        bytes: The memory of the best graph in a pool of its own, with the workspaces.
    """

    def __init__(self, function: CapturedFunction, options: Options) -> None:
        self._function, self._options = function, options
        self._plain, self._program = function.plain, function.program
        self._workspace_bytes = function.streams.workspace_bytes
        # A workspace is never freed, so those of plans that lose count too.
        self._workspaces = {0}
        self.bytes = self.plain_bytes = self._bytes(self._plain)
        self.budget_bytes = 2 * self.plain_bytes + _EXTRA_BYTES
        if options.max_bytes is not None:
            self.budget_bytes = options.max_bytes
        self._reference, self.verified = function.verify()
        self.best = self._plain
        self._best_plan: StreamPlan | None = None
        self.reason = "The plain graph is kept until such calls prove to be frequent."
        self.bound_ms: float | None = None

    def run(self) -> None:
        try:
            self._search()
        except NotReplayable as obstacle:
            self.reason = f"The plain graph is kept: {obstacle}."
        self.bytes = self._bytes(self.best)

    def move_to(self, pool: Pool) -> None:
        """Captures the best graph again in that pool, and keeps that if it is the same."""
        function, plan = self._function, self._best_plan
        if self.best.pool is not pool:
            moved = (
                function.capture_plan(plan, pool)
                if plan
                else function.capture_plain(pool)
            )
            if self._reference.accepts(function.snapshot(moved)):
                self.best = moved

    def _search(self) -> None:
        function, options = self._function, self._options
        if options.max_streams == 1:
            raise NotReplayable("max_streams is 1")
        if self._program.obstacle:
            raise NotReplayable(self._program.obstacle)
        mark_blas_users(function)
        (plain_ms,) = self._time([self._plain.replay], _CHOICE_ROUNDS)
        plain_ns = 1e6 * statistics.median(plain_ms)
        plans = make_plans(
            self._program,
            measure_costs(function, plain_ns),
            max_streams=options.max_streams,
            max_bytes=self.budget_bytes,
            workspace_bytes=self._workspace_bytes,
            greedy=options.greedy,
        )
        self.bound_ms = max(plans.critical_path_ns, plans.work_ns) / 1e6
        limit = (
            f"The longest chain of operators is {plans.critical_path_ns / plain_ns:.0%} of "
            f"the plain graph's time, and its kernels fill {plans.work_ns / plain_ns:.0%} "
            "of the card"
        )
        winner, timed = self._compare(plans.parallel)
        if winner is None:
            raise NotReplayable(f"no plan within the limits is faster. {limit}")
        graph, plan = winner
        if not self._reference.accepts(function.snapshot(graph)):
            raise NotReplayable(
                "its operators give other results when run again, as they do if it "
                "changes a setting such as TF32 for some of them"
            )
        # Fresh samples, since the fastest of several is partly the luckiest.
        ratio, low, high = gain(*self._time_as_calls([self._plain, graph], GAIN_ROUNDS))
        if low <= 1 and not options.greedy:
            raise NotReplayable(
                f"the best plan was not clearly faster, at {ratio:.2f}x "
                f"(95% interval {low:.2f} to {high:.2f})"
            )
        self.best, self._best_plan = graph, plan
        self.reason = f"The fastest of {timed} timed plans. {limit}."

    def _compare(
        self, plans: list[StreamPlan]
    ) -> tuple[tuple[Graph, StreamPlan] | None, int]:
        """Returns the fastest graph within the budget, and how many were timed.

        Each plan is timed against the best so far, and the loser is freed.
        """
        best: tuple[Graph, StreamPlan] | None = None
        captured = timed = best_bytes = 0
        too_large = math.inf  # The least prediction that overran the budget.
        for plan in _each_width_first(plans):
            if timed == _MOST_TIMED or captured == _MOST_CAPTURED:
                break
            workspaces = self._workspaces | self._function.workspaces_of(plan)
            room = self.budget_bytes - len(workspaces) * self._workspace_bytes
            if plan.bytes >= too_large or (best and best_bytes > room):
                continue
            self._workspaces = workspaces
            captured += 1
            graph = self._function.capture_plan(plan)
            pool_bytes = graph.pool.reserved_bytes()
            if pool_bytes > room and not self._options.greedy:
                too_large = plan.bytes
            else:
                timed += 1
                if best is None or self._is_faster(graph, best[0]):
                    best, best_bytes = (graph, plan), pool_bytes
            del graph
            torch.cuda.empty_cache()
        return best, timed

    def _is_faster(self, a: Graph, b: Graph) -> bool:
        a_ms, b_ms = map(statistics.median, self._time_as_calls([a, b], _CHOICE_ROUNDS))
        return a_ms < b_ms

    def _bytes(self, graph: Graph) -> int:
        return (
            graph.pool.reserved_bytes() + len(self._workspaces) * self._workspace_bytes
        )

    def _time_as_calls(self, graphs: list[Graph], rounds: int) -> list[list[float]]:
        """Follows each replay with about as much of the host's work as a call has.

        The host takes longer to launch more streams. A short graph ends before that
        work does, so the graph that is fastest alone may make the slowest call.
        """
        scalar = torch.empty((), device=self._function.streams.device)

        def call(graph: Graph) -> None:
            graph.replay()
            for _ in range(_CLONES_AFTER_A_LAUNCH):
                scalar.clone()

        return self._time([functools.partial(call, x) for x in graphs], rounds)

    def _time(self, calls: list[Callable[[], None]], rounds: int) -> list[list[float]]:
        wait = torch.cuda.current_stream().synchronize
        function = self._function
        return time_interleaved(calls, rounds, function.reset, wait, function.timing)


def _each_width_first(plans: list[StreamPlan]) -> list[StreamPlan]:
    """The best plan for each number of streams, and then the next best."""
    ranks = [
        sum(p.streams == q.streams for q in plans[:i]) for i, p in enumerate(plans)
    ]
    return [plan for _, plan in sorted(zip(ranks, plans), key=lambda pair: pair[0])]
