"""What an operator does beyond reading its arguments, whatever its schema says."""

import re
from collections.abc import Mapping
from typing import Any

import torch

Arguments = Mapping[str, Any]  # By their names in the schema.

_ALLOCATIONS = re.compile(r"(new_)?empty(_like|_strided|_permuted)?")
_BLAS = re.compile(r".*(mm|mv|dot|linear|matmul|einsum|mm_activation)_?")
_DATA_DEPENDENT_SHAPES = re.compile(r"nonzero|masked_select|_?unique.*")

# Arguments that are written with no mark in the schema.
_STATISTICS = ("running_mean", "running_var")
_SCRATCH = ("dropout_state", "reserve", "workspace", "noise")


def is_builtin(op: Any) -> bool:
    return op.namespace in ("aten", "prim", "prims")


def _is_training(op: Any, arguments: Arguments) -> bool:
    flags = ("training", "train", "use_input_stats")
    return not op._opname.endswith(("no_training", "no_update")) and all(
        arguments.get(flag) is not False for flag in flags
    )


def written_arguments(op: Any, arguments: Arguments) -> list[Any]:
    if not is_builtin(op):
        return list(arguments.values())
    names = [a.name for a in op._schema.arguments if a.is_write]
    names += _SCRATCH + (_STATISTICS if _is_training(op, arguments) else ())
    return [arguments[name] for name in names if name in arguments]


def is_random(op: Any, arguments: Arguments) -> bool:
    if torch.Tag.nondeterministic_seeded not in op.tags:
        return False
    if "attention" in op._opname:
        # The dispatcher leaves out an argument that has its default.
        return bool(arguments.get("dropout_p", 0))
    return _is_training(op, arguments)


def only_allocates(op: Any) -> bool:
    fills = (
        torch.are_deterministic_algorithms_enabled()
        and torch.utils.deterministic.fill_uninitialized_memory
    )
    return bool(_ALLOCATIONS.fullmatch(op._opname)) and not fills


def only_changes_metadata(op: Any) -> bool:
    return torch.Tag.inplace_view in op.tags or op._opname == "record_stream"


def launches_without_writing(op: Any) -> bool:
    return bool(op._opname == "_assert_async")


def reads_on_host(op: Any) -> bool:
    """On a GPU, these wait for the card."""
    return torch.Tag.data_dependent_output in op.tags or bool(
        _DATA_DEPENDENT_SHAPES.fullmatch(op._opname)
    )


def uses_blas(op: Any) -> bool:
    return bool(_BLAS.fullmatch(op._opname))
