"""Counts who refers to a tensor, to tell whether overwriting it could be noticed."""

import ctypes
import sys

import torch

from .._state.checks import Checks

_COUNT_BYTES = 4


def is_only_view(tensor: torch.Tensor) -> bool:
    """Whether no other tensor has its storage."""
    return _storage_users(tensor) == _storage_users(torch.empty(1))


def has_own_gradient(leaf: torch.Tensor) -> bool:
    """Whether nothing but the leaf refers to its gradient."""
    example = torch.zeros(1)
    example.grad = torch.zeros(1)
    return _gradient_users(leaf) == _gradient_users(example)


def watch_owners(checks: Checks, tensors: list[torch.Tensor]) -> None:
    """Adds checks that fail while a tensor has other references or views than now.

    They read the counts where CPython and PyTorch keep them, since asking for a few
    hundred would take a twentieth of a training step.
    """
    for place in range(len(tensors)):  # A loop variable would be one more reference.
        storage = tensors[place].untyped_storage()
        for owner in tensors[place]._cdata, storage._cdata:
            checks.add_bytes(storage, _count_address(owner), _COUNT_BYTES)
        checks.add_bytes(tensors, id(tensors[place]), _COUNT_BYTES)


def can_watch_owners() -> bool:
    """Whether the counts are where `watch_owners` reads them, in these builds."""
    tensors, checks = [torch.zeros(2)], Checks()
    watch_owners(checks, tensors)
    example = torch.zeros(2)
    for refer in (
        lambda t: t,
        torch.Tensor.detach,
        lambda t: setattr(example, "grad", t),
    ):
        if not checks.hold():
            return False
        _reference = refer(tensors[0])
        if checks.hold():
            return False
        _reference = example.grad = None
    return True


def _count_address(owner: int) -> int:
    """In a c10::intrusive_ptr_target, the count follows the pointer to the vtable."""
    return owner + ctypes.sizeof(ctypes.c_void_p)


def _storage_users(tensor: torch.Tensor) -> int:
    return int(torch._C._storage_Use_Count(tensor.untyped_storage()._cdata))


def _gradient_users(leaf: torch.Tensor) -> tuple[int, int, int]:
    gradient = leaf.grad
    return sys.getrefcount(gradient), gradient._use_count(), _storage_users(gradient)
