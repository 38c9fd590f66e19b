"""This module finds which operators make cuBLAS keep a workspace for their stream.

A fused operator may call cuBLAS whatever its name. Each stream that ran one would then
get a workspace in some graph's pool, outside the budget and for good.
"""

from collections.abc import Hashable

import torch

from .._program.program import Operator, Program
from .._program.replay import Replay, replaying
from .._tensors import View, map_leaves
from . import driver
from .capture import Streams, bytes_in_use, capturing

# The names of the operators that have been seen to call it.
_users: set[str] = set()


def mark_blas_users(program: Program, streams: Streams) -> None:
    """Captures one operator of each kind, on a stream that has no workspace yet."""
    examples = {
        _kind(operator): index
        for index, operator in enumerate(program.operators)
        if isinstance(operator.call, torch._ops.OpOverload)
        and not operator.uses_blas
        and torch.Tag.pointwise not in operator.call.tags
    }
    pending = list(examples.values())
    while pending := [i for i in pending if program.operators[i].name not in _users]:
        if user := _next_user(program, pending, streams):
            _users.add(user)
            streams.unused = driver.new_stream(streams.device)
    for operator in program.operators:
        operator.uses_blas |= operator.name in _users


def _next_user(program: Program, pending: list[int], streams: Streams) -> str:
    """Takes operators from `pending` until one leaves memory behind, and names it."""
    # As the capture's origin, the stream may lose its workspace with the graph.
    pool = torch.cuda.graph_pool_handle()
    with capturing(streams, on=streams.unused, pool=pool), replaying(program):
        while pending:
            index, before = pending.pop(), _allocated(program)
            Replay(program).run(index)
            # Another thread may have allocated, so the pool has the last word.
            if _allocated(program) != before and bytes_in_use(pool):
                return program.operators[index].name
    return ""


def _allocated(program: Program) -> int:
    counters = torch.cuda.memory_stats_as_nested_dict(program.device)
    return int(counters["allocated_bytes"]["all"]["current"])


def _kind(operator: Operator) -> Hashable:
    def describe(value: object) -> object:
        return (
            (value.dtype, value.shape, value.stride)
            if isinstance(value, View)
            else value
        )

    return operator.name, repr(map_leaves(describe, (operator.args, operator.kwargs)))
