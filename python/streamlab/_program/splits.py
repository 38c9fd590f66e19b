"""Runs an operator as parts that need different inputs, with the same results."""

from collections.abc import Callable
from typing import Any

import torch

aten = torch.ops.aten

# Records and runs one part: an operator, and its arguments.
Run = Callable[[Any, tuple[Any, ...]], Any]


def _convolution_backward(run: Run, *args: Any) -> Any:
    """Only the input's gradient is on the way to the next layer."""
    op = aten.convolution_backward.default
    *operands, (for_input, *for_parameters) = args
    if not (for_input and any(for_parameters)):
        return run(op, args)
    first = run(op, (*operands, [True, False, False]))
    rest = run(op, (*operands, [False, *for_parameters]))
    return (first[0], *rest[1:])


def _batch_norm(run: Run, *args: Any) -> Any:
    """In inference, two of its three kernels only convert the running statistics."""
    op = aten.native_batch_norm.default
    x, weight, bias, mean, variance, training, momentum, eps = args
    if training or not x.is_cuda or mean is None or mean.dtype != x.dtype:
        return run(op, args)
    # The means stand in for a batch of one, whose result isn't used.
    row = mean.unsqueeze(0)
    _, mean, inverse = run(
        op, (row, weight, bias, mean, variance, False, momentum, eps)
    )
    y = run(aten.batch_norm_elemt.default, (x, weight, bias, mean, inverse, eps))
    return y, mean, inverse


SPLITS: dict[Any, Callable[..., Any]] = {
    aten.convolution_backward.default: _convolution_backward,
    aten.native_batch_norm.default: _batch_norm,
}

# In inference mode these arrive whole, and would hide an operator of SPLITS.
COMPOSITES = (aten.batch_norm.default, aten._batch_norm_impl_index.default)
