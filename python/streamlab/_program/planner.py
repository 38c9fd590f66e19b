"""This module asks for plans from common/plan/planner.h, which also proves them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._native import run_native
from .program import Program, Region

MAX_STREAMS = 16
UNMEASURED_NS = 1e5

# Of PyTorch's caching allocator.
_SEGMENTS = {
    "small_region_bytes": 1 << 20,
    "small_bytes": 2 << 20,
    "large_bytes": 20 << 20,
}


class Cost(NamedTuple):
    alone_ns: float
    share: float = 0
    scratch_bytes: int = 0  # Allocated and freed inside the operator.


class Step(NamedTuple):
    task: int
    stream: int
    waits: list[int]
    releases: list[int]


@dataclass(frozen=True)
class StreamPlan:
    steps: list[Step]
    streams: int
    predicted_ns: float
    bytes: int


@dataclass(frozen=True)
class Plans:
    serial: StreamPlan
    parallel: list[StreamPlan]
    # Of each task, and then of each join. See common/plan/dependencies.h.
    predecessors: list[list[int]]
    critical_path_ns: float
    work_ns: float


def make_plans(
    program: Program,
    costs: Sequence[Cost] | None = None,
    *,
    max_streams: int = MAX_STREAMS,
    max_bytes: int = 1 << 62,
    workspace_bytes: int = 0,
    greedy: bool = False,
) -> Plans:
    """Returns the serial plan, and the parallel ones within the limits.

    With no costs, every operator takes UNMEASURED_NS and no share of the card.
    """
    if costs is None:
        costs = [Cost(UNMEASURED_NS if op.name else 0) for op in program.operators]
    regions = [_to_json(region) for region in program.regions]
    tasks = []
    for operator, cost in zip(program.operators, costs, strict=True):
        accesses = [
            {"region": region, "begin": begin, "end": end, "writes": writes}
            for region, begin, end, writes in operator.accesses
        ]
        if cost.scratch_bytes:
            accesses.append(
                {"region": len(regions), "begin": 0, "end": 1, "writes": True}
            )
            regions.append(_to_json(Region(cost.scratch_bytes)))
        tasks.append(
            {
                "name": operator.name,
                "accesses": accesses,
                "opaque": operator.opaque,
                "alone_ns": cost.alone_ns,
                "share": cost.share,
                "workspace_bytes": workspace_bytes * operator.uses_blas,
            }
        )
    request = {
        "program": {"regions": regions, "tasks": tasks, "segments": _SEGMENTS},
        "limits": {"streams": max_streams, "bytes": max_bytes},
        "greedy": greedy,
    }
    answer = json.loads(run_native("planner", stdin=json.dumps(request)))
    serial, parallel = answer.pop("serial"), answer.pop("parallel")
    return Plans(_from_json(serial), [_from_json(plan) for plan in parallel], **answer)


def _to_json(region: Region) -> dict[str, int]:
    external, temporary, result = range(3)
    allocated = result if region.is_result else temporary
    lifetime = allocated if region.external is None else external
    return {"bytes": region.nbytes, "lifetime": lifetime}


def _from_json(plan: dict[str, Any]) -> StreamPlan:
    return StreamPlan([Step(**step) for step in plan.pop("steps")], **plan)
