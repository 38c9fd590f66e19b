"""This module counts who refers to a tensor, and so could notice a write to it."""

import sys

import torch


def is_only_view(tensor: torch.Tensor) -> bool:
    """Whether no other tensor has its storage."""
    return _storage_users(tensor) == _storage_users(torch.empty(1))


def has_own_gradient(leaf: torch.Tensor) -> bool:
    """Whether nothing but the leaf refers to its gradient."""
    example = torch.zeros(1)
    example.grad = torch.zeros(1)
    return _gradient_users(leaf) == _gradient_users(example)


def _storage_users(tensor: torch.Tensor) -> int:
    return int(torch._C._storage_Use_Count(tensor.untyped_storage()._cdata))


def _gradient_users(leaf: torch.Tensor) -> tuple[int, int, int]:
    gradient = leaf.grad
    return sys.getrefcount(gradient), gradient._use_count(), _storage_users(gradient)
