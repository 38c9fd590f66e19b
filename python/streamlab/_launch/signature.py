"""Tells apart the kinds of call that can't share a graph."""

import itertools
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .._state.settings import read_settings
from .._tensors import Layout


def signature(
    args: tuple[Any, ...], kwargs: dict[str, Any], is_input: Callable[[Any], bool]
) -> tuple[Hashable, list[torch.Tensor]]:
    """Returns a key for the arguments and PyTorch's modes, and the inputs among those."""
    leaves, structure = pytree.tree_flatten((args, kwargs))
    are_inputs = list(map(is_input, leaves))
    tensors = list(itertools.compress(leaves, are_inputs))
    # Code such as MultiheadAttention's asks whether two arguments are one tensor.
    first: dict[int, int] = {}
    repeats = tuple(first.setdefault(id(t), place) for place, t in enumerate(tensors))
    return (
        read_settings(),
        structure,
        repeats,
        *map(_describe, leaves, are_inputs),
    ), tensors


def _describe(leaf: Any, is_input: bool) -> Hashable:
    if is_input:
        flags = leaf.requires_grad, leaf.is_conj(), leaf.is_neg()
        return type(leaf), Layout.of(leaf)[1:], flags
    if isinstance(leaf, torch.Tensor):
        return id(leaf)  # Its graph keeps it alive.
    if not isinstance(leaf, Hashable):
        raise TypeError(
            f"An input is a {type(leaf).__name__}, which can't be compared between calls. "
            "Pass tensors on the GPU and plain values, in tuples, lists or dicts."
        )
    return type(leaf), repr(leaf) if isinstance(leaf, (float, complex)) else leaf
