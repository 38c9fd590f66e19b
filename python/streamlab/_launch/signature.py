"""This module gives each call a key, which says which graphs could make it."""

import itertools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch

from .._flatten import Own, flatten
from .._state.settings import Settings, read_settings
from .._tensors import Layout


class Key(NamedTuple):
    """Calls with different keys can't share a graph."""

    settings: Settings
    arguments: Hashable


def why_misplaced(tensors: list[torch.Tensor], device: torch.device) -> str:
    """Says why no graph on the device can take these inputs, if none can."""
    for tensor in tensors:
        if tensor.device != device:
            return f"An input is on {tensor.device}. Move every input to {device}."
    return ""


def signature(
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    is_input: Callable[[Any], bool],
    own: Own,
) -> tuple[Key, list[torch.Tensor]]:
    """Returns a key for the arguments and PyTorch's modes, and the inputs among those."""
    leaves, structure = flatten((args, kwargs), own)
    are_inputs = list(map(is_input, leaves))
    tensors = list(itertools.compress(leaves, are_inputs))
    # Code such as MultiheadAttention's asks whether two arguments are one tensor.
    first: dict[int, int] = {}
    repeats = tuple(first.setdefault(id(t), place) for place, t in enumerate(tensors))
    arguments = structure, repeats, *map(_describe_argument, leaves, are_inputs)
    return Key(read_settings(), arguments), tensors


def _describe_argument(leaf: Any, is_input: bool) -> Hashable:
    if is_input:
        flags = leaf.requires_grad, leaf.is_conj(), leaf.is_neg()
        return type(leaf), Layout.of(leaf)[1:], flags
    if isinstance(leaf, torch.Tensor):
        return id(leaf)  # Its graph keeps it alive.
    if not isinstance(leaf, Hashable):
        raise TypeError(
            f"An input is a {type(leaf).__name__}, which can't be compared between calls. "
            "Pass tensors on the GPU and plain values, in containers or objects."
        )
    return type(leaf), repr(leaf) if isinstance(leaf, (float, complex)) else leaf
