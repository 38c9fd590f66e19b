"""A Search times the best plans beside the plain graph, and verifies the winner."""

import math
import random
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from .._errors import NotReplayable
from .._program.planner import MAX_STREAMS, Plans, StreamPlan, make_plans
from .._program.verify import Reference
from .._report import Report
from .capture import Streams
from .costs import measure_costs
from .function import CapturedFunction, Graph
from .workspaces import mark_blas_users

_EXTRA_BYTES = 128_000_000
_MOST_TIMED = 8
_MOST_CAPTURED = 14
_CHOICE_ROUNDS = 7
# Of this many ratios in order, the 10th and the 22nd hold the median between them
# with a probability of 97%, whatever their distribution.
GAIN_ROUNDS = 31
_LOW, _HIGH = 9, 21


@dataclass(frozen=True)
class Options:
    max_streams: int = MAX_STREAMS
    max_bytes: int | None = None
    # Keeps Opara's plan of whole operators, whatever its speed and memory.
    greedy: bool = False


class Search:
    def __init__(
        self, function: CapturedFunction, streams: Streams, options: Options
    ) -> None:
        self._function, self._streams, self._options = function, streams, options
        self._plain, self._program = function.plain, function.program
        # A workspace is never freed, so those of plans that lose count too.
        self._workspaces = {0}
        self._plain_bytes = self._bytes(self._plain)
        self._budget = 2 * self._plain_bytes + _EXTRA_BYTES
        if options.max_bytes is not None:
            self._budget = options.max_bytes
        self._plans: Plans | None = None

    def run(self, started: float) -> tuple[Graph, Report]:
        """Returns the graph to keep, and its report.

        `started` is when setting up began, by time.perf_counter.
        """
        reference, verified = self._function.verify()
        try:
            best, reason = self._fastest(reference)
        except NotReplayable as obstacle:
            best, reason = self._plain, f"The plain graph is kept: {obstacle}."
        # Fresh samples, since the fastest of several is partly the luckiest.
        graphs = [best] if best is self._plain else [self._plain, best]
        samples = self._time(graphs, GAIN_ROUNDS)
        plain_ms, best_ms = samples[0], samples[-1]
        ratio, low, high = gain(plain_ms, best_ms)

        if best is not self._plain and low <= 1 and not self._options.greedy:
            reason = f"The plain graph is kept: the best plan gave only {ratio:.2f}x."
            best = self._plain
        if best is self._plain:
            best_ms, ratio, low, high = plain_ms, 1, 1, 1
        plans, ms = self._plans, statistics.median(best_ms)
        return best, Report(
            gain=ratio,
            interval=(low, high),
            ms=ms,
            plain_ms=statistics.median(plain_ms),
            bound_ms=max(plans.critical_path_ns, plans.work_ns) / 1e6 if plans else ms,
            streams=best.streams,
            bytes=self._bytes(best),
            plain_bytes=self._plain_bytes,
            budget_bytes=self._budget,
            operators=sum(bool(op.name) for op in self._program.operators),
            setup_s=time.perf_counter() - started,
            verified=verified,
            reason=reason,
        )

    def _fastest(self, reference: Reference) -> tuple[Graph, str]:
        function, options = self._function, self._options
        if options.max_streams == 1:
            return self._plain, "The plain graph is kept: max_streams is 1."
        if self._program.obstacle:
            raise NotReplayable(self._program.obstacle)
        mark_blas_users(self._program, self._streams)
        plain_ns = 1e6 * statistics.median(self._time([self._plain], _CHOICE_ROUNDS)[0])
        costs = measure_costs(
            self._program,
            self._streams,
            function.recorded_nodes,
            plain_ns,
            function.reset,
        )
        self._plans = plans = make_plans(
            self._program,
            costs,
            max_streams=options.max_streams,
            max_bytes=self._budget,
            workspace_bytes=self._streams.workspace_bytes,
            greedy=options.greedy,
        )
        limit = (
            f"The longest chain of operators is {plans.critical_path_ns / plain_ns:.0%} of "
            f"the plain graph's time, and its kernels fill {plans.work_ns / plain_ns:.0%} "
            "of the card."
        )
        best, timed = self._compare(plans.parallel)
        if best is None:
            return self._plain, (
                f"The plain graph is kept: no plan within the limits is faster. {limit}"
            )
        if not reference.accepts(function.snapshot(best)):
            raise NotReplayable(
                "its operators give other results when run again, as they do if it "
                "changes a setting such as TF32 for some of them"
            )
        return best, f"The fastest of {timed} timed plans. {limit}"

    def _compare(self, plans: list[StreamPlan]) -> tuple[Graph | None, int]:
        """Returns the fastest graph within the budget, and how many were timed.

        Each plan is timed against the best so far, and the loser is freed.
        """
        best: Graph | None = None
        captured = timed = 0
        too_large = math.inf  # The least prediction that overran the budget.
        for plan in _each_width_first(plans):
            if timed == _MOST_TIMED or captured == _MOST_CAPTURED:
                break
            workspaces = self._workspaces | self._function.workspaces_of(plan)
            room = self._budget - len(workspaces) * self._streams.workspace_bytes
            if plan.bytes >= too_large or (best and best.pool_bytes > room):
                continue
            self._workspaces = workspaces
            captured += 1
            graph = self._function.capture_plan(plan)
            if graph.pool_bytes > room and not self._options.greedy:
                too_large = plan.bytes
            else:
                timed += 1
                best = graph if best is None else self._faster(best, graph)
            del graph
            torch.cuda.empty_cache()
        return best, timed

    def _faster(self, a: Graph, b: Graph) -> Graph:
        a_ms, b_ms = map(statistics.median, self._time([a, b], _CHOICE_ROUNDS))
        return b if b_ms < a_ms else a

    def _bytes(self, graph: Graph) -> int:
        return graph.pool_bytes + len(self._workspaces) * self._streams.workspace_bytes

    def _time(self, graphs: list[Graph], rounds: int) -> list[list[float]]:
        return _time_interleaved([g.cuda for g in graphs], rounds, self._function.reset)


def _each_width_first(plans: list[StreamPlan]) -> list[StreamPlan]:
    """The best plan for each number of streams, and then the next best."""
    ranks = [
        sum(p.streams == q.streams for q in plans[:i]) for i, p in enumerate(plans)
    ]
    return [plan for _, plan in sorted(zip(ranks, plans), key=lambda pair: pair[0])]


def _time_interleaved(
    graphs: Sequence[torch.cuda.CUDAGraph], rounds: int, reset: Callable[[], None]
) -> list[list[float]]:
    """Each graph's wall times in ms. `reset` undoes a replay, outside the clock."""
    samples: list[list[float]] = [[] for _ in graphs]
    order = random.Random(0)
    for _ in range(rounds):
        for index in order.sample(range(len(graphs)), len(graphs)):
            for _ in range(2):  # The first replay warms the caches.
                reset()
                torch.cuda.synchronize()
                start = time.perf_counter()
                graphs[index].replay()
                torch.cuda.synchronize()
                elapsed = time.perf_counter() - start
            samples[index].append(1e3 * elapsed)
    return samples


def gain(slow: Sequence[float], fast: Sequence[float]) -> tuple[float, float, float]:
    """The median ratio of GAIN_ROUNDS pairs, and the ends of its interval."""
    ratios = sorted(a / b for a, b in zip(slow, fast, strict=True))
    return statistics.median(ratios), ratios[_LOW], ratios[_HIGH]
