"""This module measures the cost of each operator inside a serial graph.

It uses events and not the profiler, which would stay attached to the process and
slow its launches.
"""

import itertools
import statistics

import torch

from .._program.planner import Cost, make_plans
from .._program.program import Program
from .._program.replay import replaying
from . import driver
from .capture import issue
from .function import CapturedFunction

_REPLAYS = 5
_SHORTEST_NODE_NS = 800
# While a kernel starts and drains, it leaves the SMs to others.
_RAMP_NS = 2000


def measure_costs(function: CapturedFunction, serial_ns: float) -> list[Cost]:
    """Returns the cost of each operator. `serial_ns` is the plain graph's time."""
    program, streams = function.program, function.streams
    sm_count = driver.sm_count(streams.kind)
    plan = make_plans(program, max_streams=1).serial
    stream = streams.all[0]
    events: list[torch.cuda.Event] = []
    spans: list[range] = []  # Of each operator's nodes.
    scratch: list[int] = []

    def stamp() -> None:
        events.append(torch.cuda.Event(enable_timing=True, external=True))
        events[-1].record()

    with function.capturing() as graph, replaying(program) as replay:

        def run(task: int) -> None:
            first, before = driver.node_count(stream), _freed_bytes(program)
            replay.run(task)
            spans.append(range(first, driver.node_count(stream)))
            scratch.append(_freed_bytes(program) - before)
            stamp()

        stamp()
        issue(replay, plan, streams.all, run)
        nodes = driver.nodes(stream)
        shares = [
            statistics.fmean(
                [driver.share_of_card(nodes[i], sm_count) for i in span] or [0]
            )
            for span in spans
        ]

    samples = []
    for _ in range(_REPLAYS):
        function.reset()
        graph.replay()
        torch.cuda.current_stream().synchronize()
        samples.append([1e6 * a.elapsed_time(b) for a, b in itertools.pairwise(events)])
    stamped = [statistics.median(times) for times in zip(*samples)]
    # The events' own cost is what this graph takes beyond the plain one.
    event_ns = max(0, sum(stamped) - serial_ns) / max(1, len(stamped))
    alone = [
        max(ns - event_ns, _SHORTEST_NODE_NS * len(span)) if span else 0
        for ns, span in zip(stamped, spans)
    ]
    filled = [
        share * max(0, 1 - _RAMP_NS * len(span) / max(1, ns))
        for share, span, ns in zip(shares, spans, alone)
    ]
    return list(map(Cost, alone, filled, scratch))


def _freed_bytes(program: Program) -> int:
    counters = torch.cuda.memory_stats_as_nested_dict(program.device)
    return int(counters["requested_bytes"]["all"]["freed"])
