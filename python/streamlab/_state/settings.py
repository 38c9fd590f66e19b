"""This module reads PyTorch's modes and global settings, which choose the kernels."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from .checks import Checks

Settings = tuple[Any, ...]

_C = torch._C
_precision = functools.partial(functools.partial, _C._get_fp32_precision_getter)

_forward_level = functools.partial(getattr, torch.autograd.forward_ad, "_current_level")

_READERS: dict[str, Callable[[], Any]] = {
    "the gradient mode": torch.is_grad_enabled,
    "inference mode": torch.is_inference_mode_enabled,
    "autocast": functools.partial(torch.is_autocast_enabled, "cuda"),
    "autocast's dtype": functools.partial(torch.get_autocast_dtype, "cuda"),
    "autocast on the CPU": functools.partial(torch.is_autocast_enabled, "cpu"),
    "the default dtype": torch.get_default_dtype,
    "the function modes": _C._len_torch_function_stack,
    "the use of deterministic algorithms": _C._get_deterministic_algorithms,
    "the precision of matrix products": _precision("cuda", "matmul"),
    "the precision of convolutions": _precision("cuda", "conv"),
    "the precision of recurrent layers": _precision("cuda", "rnn"),
    "the precision of float16 sums": _C._get_cublas_allow_fp16_reduced_precision_reduction,
    "the precision of bfloat16 sums": _C._get_cublas_allow_bf16_reduced_precision_reduction,
    "accumulation in float16": _C._get_cublas_allow_fp16_accumulation,
    "the use of cuDNN": _C._get_cudnn_enabled,
    "cuDNN's benchmark mode": _C._get_cudnn_benchmark,
    "cuDNN's deterministic mode": _C._get_cudnn_deterministic,
    "flash attention": _C._get_flash_sdp_enabled,
    "memory-efficient attention": _C._get_mem_efficient_sdp_enabled,
    "cuDNN's attention": _C._get_cudnn_sdp_enabled,
    "attention in plain operators": _C._get_math_sdp_enabled,
    "the fast path of MultiheadAttention": torch.backends.mha.get_fastpath_enabled,
    "forward-mode differentiation": _forward_level,
    "anomaly detection": torch.is_anomaly_enabled,
}
_ALL_READERS = tuple(_READERS.values())


def read_settings() -> Settings:
    return tuple([read() for read in _ALL_READERS])


def guard_settings(checks: Checks, settings: Settings) -> None:
    for read, value in zip(_ALL_READERS, settings):
        checks.add_call(read, value)


def name_difference(old: Settings, new: Settings) -> str:
    return next(name for name, a, b in zip(_READERS, old, new) if a != b)


def is_intercepted() -> bool:
    """Whether something must see each operator, as a FLOP counter or vmap must."""
    return bool(
        _C._len_torch_dispatch_stack()
        or _C._are_functorch_transforms_active()
        or _forward_level() >= 0
    )
