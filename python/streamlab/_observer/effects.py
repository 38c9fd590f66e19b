"""This module knows what an operator does beyond reading, whatever its schema says."""

import functools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from .._errors import READS_ON_HOST
from .._tensors import tensors_in

Arguments = Mapping[str, Any]  # By their names in the schema.

_ALLOCATIONS = re.compile(r"(new_)?empty(_like|_strided|_permuted)?")
# These take nothing from their argument but its shape and its place.
_SHAPE_ONLY = re.compile(r"\w+_like|new_\w+")
# In inference mode these arrive whole, and elsewhere as operators that are known to wait.
_WAITING_COMPOSITES = torch.ops.aten.is_nonzero.default, torch.ops.aten.where.default
_DATA_DEPENDENT_SHAPES = re.compile(
    r"nonzero(_numpy)?|argwhere|masked_select|_?unique.*|bincount"
)
# In inference mode these arrive whole, and elsewhere as _linalg_check_errors.
_CHECKS_ITS_RESULT = re.compile(r"linalg_(solve|inv|cholesky|lu_factor|ldl_factor)")
_CONVERGES_ON_HOST = re.compile(r"_?linalg_(eig\w*|svd\w*|lstsq|pinv|matrix_rank)")

# Arguments that are written with no mark in the schema.
_STATISTICS = ("running_mean", "running_var")
_SCRATCH = ("dropout_state", "reserve", "workspace", "noise")

_SHAPE_FROM_VALUES = (
    "its result's shape depends on the values, so the host waits for them. Keep the "
    "shape fixed: choose with torch.where or masked_fill, or multiply by the mask."
)


class Schema(NamedTuple):
    """A Schema has what holds for every call of one operator."""

    names: tuple[str, ...] = ()  # Of its arguments.
    always_written: tuple[str, ...] = ()
    may_write: bool = False
    may_wait: bool = False
    is_builtin: bool = False
    # Whether that is all that it does, unless new memory is filled.
    allocates: bool = False
    only_changes_metadata: bool = False
    aten_name: str = ""  # It is empty for all but PyTorch's own operators.
    reads_values: bool = True
    is_waiting_composite: bool = False
    may_resize: bool = True


NO_SCHEMA = Schema()  # It is that of a Triton kernel or a higher-order operator.


@functools.cache
def schema_of(op: Any) -> Schema:
    name, arguments = op._opname, op._schema.arguments
    names = tuple(argument.name for argument in arguments)
    written = tuple(a.name for a in arguments if a.is_write or a.name in _SCRATCH)
    aten_name = name if op.namespace == "aten" else ""
    return Schema(
        names,
        written,
        may_write=bool(written) or _STATISTICS[0] in names,
        may_wait=bool(
            re.search(r"linalg|repeat_interleave|normal|one_hot|index", name)
            or _DATA_DEPENDENT_SHAPES.fullmatch(name)
            or torch.Tag.data_dependent_output in op.tags
        ),
        is_builtin=op.namespace in ("aten", "prim", "prims"),
        allocates=bool(_ALLOCATIONS.fullmatch(name)),
        only_changes_metadata=torch.Tag.inplace_view in op.tags
        or name == "record_stream",
        aten_name=aten_name,
        reads_values=not _SHAPE_ONLY.fullmatch(aten_name),
        is_waiting_composite=op in _WAITING_COMPOSITES,
        # An in-place operator keeps its size, where an `out` may be given another.
        may_resize=not aten_name.endswith("_") or "resize" in name or name == "set_",
    )


def _is_training(op: Any, arguments: Arguments) -> bool:
    flags = ("training", "train", "use_input_stats")
    return not op._opname.endswith(("no_training", "no_update")) and all(
        arguments.get(flag) is not False for flag in flags
    )


def declared_writes(op: Any, arguments: Arguments) -> list[torch.Tensor]:
    """Returns the arguments that it is known to write. An extension may write others."""
    names = schema_of(op).always_written
    if _STATISTICS[0] in arguments and _is_training(op, arguments):
        names += _STATISTICS
    return tensors_in([arguments[name] for name in names if name in arguments])


def is_random(op: Any, arguments: Arguments) -> bool:
    if torch.Tag.nondeterministic_seeded not in op.tags:
        return False
    if "attention" in op._opname:
        # The dispatcher leaves out an argument that has its default.
        return bool(arguments.get("dropout_p", 0))
    return _is_training(op, arguments)


def fills_new_memory() -> bool:
    return bool(
        torch.are_deterministic_algorithms_enabled()
        and torch.utils.deterministic.fill_uninitialized_memory
    )


def why_it_waits(op: Any, arguments: Arguments) -> str:
    """Says why it would wait for a GPU, with the cure, or else returns nothing."""
    name = op._opname
    if name == "_linalg_check_errors" or _CHECKS_ITS_RESULT.fullmatch(name):
        function = re.split(r"linalg[._]", arguments.get("api_name", name))[-1]
        if function.endswith("_ex"):
            return f"{function} checks its result on the host. Leave check_errors off."
        return (
            f"{function} checks its result on the host. Call "
            f"torch.linalg.{function}_ex, and check the `info` that it returns after "
            "the call."
        )
    if _CONVERGES_ON_HOST.fullmatch(name):
        return "it checks on the host that it converged. Move it out of the function."
    if name == "repeat_interleave" and isinstance(arguments["repeats"], torch.Tensor):
        is_given = arguments.get("output_size") is not None
        return (
            "" if is_given else "it adds its counts on the host. Give it output_size."
        )
    if name == "normal" and isinstance(arguments.get("std"), torch.Tensor):
        return (
            "it checks the deviations on the host. Call a distribution's rsample, or "
            "write mean + std * torch.randn_like(std)."
        )
    if name == "one_hot" and arguments.get("num_classes", -1) == -1:
        return "it finds the largest class on the host. Give it num_classes."
    if _DATA_DEPENDENT_SHAPES.fullmatch(name) or _indexes_by_mask(name, arguments):
        return _SHAPE_FROM_VALUES
    return READS_ON_HOST if torch.Tag.data_dependent_output in op.tags else ""


def _indexes_by_mask(name: str, arguments: Arguments) -> bool:
    if name not in ("index", "index_put", "index_put_", "_index_put_impl_"):
        return False
    indices, values = tensors_in(arguments["indices"]), arguments.get("values")
    if values is not None and len(indices) == 1 and values.is_cpu and not values.dim():
        return False  # PyTorch runs `x[mask] = 0` as masked_fill_.
    return any(index.dtype in (torch.bool, torch.uint8) for index in indices)
