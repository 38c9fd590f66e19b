"""These helpers treat a tensor as a single stretch of bytes."""

import torch


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether its values are just the `nbytes` from `data_ptr()`, in any order."""
    if tensor.is_conj() or tensor.is_neg():
        return False
    if tensor.is_contiguous():
        return True
    order = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
    return bool(tensor.permute(order).is_contiguous())


def is_strided(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not (
        tensor.is_quantized or tensor.is_nested
    )


def dense(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if is_dense(tensor) else torch.empty_like(tensor).copy_(tensor)


def view_of(
    memory: torch.UntypedStorage,
    offset: int,
    dtype: torch.dtype,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
) -> torch.Tensor:
    """`offset` is in bytes."""
    tensor = torch.empty(0, dtype=dtype, device=memory.device)
    return tensor.set_(memory, offset // dtype.itemsize, shape, strides)
