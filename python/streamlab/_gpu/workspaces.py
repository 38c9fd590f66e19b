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
from .function import CapturedFunction

# The names of the operators that have been seen to call it.
_users: set[str] = set()


def mark_blas_users(function: CapturedFunction) -> None:
    """Captures one operator of each kind, on a stream that has no workspace yet."""
    program, streams = function.program, function.streams
    examples = {
        _kind(operator): index
        for index, operator in enumerate(program.operators)
        if isinstance(operator.call, torch._ops.OpOverload)
        and not operator.uses_blas
        and torch.Tag.pointwise not in operator.call.tags
    }
    pending = list(examples.values())
    while pending := [i for i in pending if program.operators[i].name not in _users]:
        if user := _next_user(function, pending):
            _users.add(user)
            streams.unused = driver.new_stream(streams.kind)
    for operator in program.operators:
        operator.uses_blas |= operator.name in _users


def _next_user(function: CapturedFunction, pending: list[int]) -> str:
    """Takes operators from `pending` until one leaves memory behind, and names it."""
    program = function.program
    with (
        function.capturing(on=function.streams.unused, runs=False) as graph,
        replaying(program),
    ):
        while pending:
            index, before = pending.pop(), _allocated(program)
            Replay(program).run(index)
            # Another thread may have allocated, so the pool has the last word.
            if _allocated(program) != before and graph.pool.allocated_bytes():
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
