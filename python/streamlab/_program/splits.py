"""A split runs an operator as pieces that need different inputs, with equal results."""

import re
from collections.abc import Callable
from typing import Any

import torch

aten = torch.ops.aten

# Records and runs one piece: an operator, and its positional arguments.
Run = Callable[[Any, tuple[Any, ...]], Any]
Split = Callable[[Run, Any, tuple[Any, ...]], Any]

# In inference mode these arrive whole, and would hide an operator that splits.
COMPOSITES = (aten.batch_norm.default, aten._batch_norm_impl_index.default)

# Each tensor of their lists is updated by itself, element by element.
_OVER_LISTS = re.compile(r"_fused_(sgd|adamw?)_|_foreach_(?!norm|max$|powsum).*")
_LIST_PIECES = 8
_LEAST_TENSORS_A_PIECE = 8


def find_split(op: Any) -> Split | None:
    if op in (
        aten.convolution_backward.default,
        aten.native_layer_norm_backward.default,
    ):
        return _by_gradient
    if op is aten.native_batch_norm.default:
        return _batch_norm
    if op.namespace == "aten" and _OVER_LISTS.fullmatch(op._opname):
        names = [argument.name for argument in op._schema.arguments]
        return None if "out" in names or "scalars" in names else _by_tensors
    return None


def _by_gradient(run: Run, op: Any, args: tuple[Any, ...]) -> Any:
    """Computes the input's gradient apart from the parameters'.

    Only the input's gradient is on the way to the next layer.
    """
    *operands, (for_input, *for_parameters) = args
    if not (for_input and any(for_parameters)):
        return run(op, args)
    first = run(op, (*operands, [True, False, False]))
    rest = run(op, (*operands, [False, *for_parameters]))
    return (first[0], *rest[1:])


def _batch_norm(run: Run, op: Any, args: tuple[Any, ...]) -> Any:
    """Prepares batch norm's statistics apart from using them.

    In inference, two of its three kernels only convert the running statistics.
    """
    x, weight, bias, mean, _, training, _, eps = args
    if training or not x.is_cuda or mean is None or mean.dtype != x.dtype:
        return run(op, args)
    # The means stand in for a batch of one, whose result isn't used.
    _, mean, inverse = run(op, (mean.unsqueeze(0), *args[1:]))
    y = run(aten.batch_norm_elemt.default, (x, weight, bias, mean, inverse, eps))
    return y, mean, inverse


def _by_tensors(run: Run, op: Any, args: tuple[Any, ...]) -> Any:
    """Updates a long list of tensors in groups.

    An optimiser can update the last layers while the first get their gradients.
    """
    count = len(args[0]) if isinstance(args[0], list) else 0
    pieces = min(_LIST_PIECES, count // _LEAST_TENSORS_A_PIECE)
    if pieces < 2:
        return run(op, args)
    results: list[torch.Tensor] = []
    for piece in range(pieces):
        span = slice(count * piece // pieces, count * (piece + 1) // pieces)
        results += (
            run(op, tuple(a[span] if isinstance(a, list) else a for a in args)) or []
        )
    return results or None
