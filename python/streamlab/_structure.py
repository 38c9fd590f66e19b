"""This module takes nested arguments and results apart, and puts them together again."""

from collections.abc import Callable
from typing import Any

from torch.utils import _pytree as pytree

# All of a value but its leaves. It can be hashed and compared, and has `num_leaves`
# and `unflatten(leaves)`.
Structure = pytree.TreeSpec


def flatten(value: Any) -> tuple[list[Any], Structure]:
    leaves, structure = pytree.tree_flatten(value)
    return leaves, structure


def leaves_of(value: Any) -> list[Any]:
    return flatten(value)[0]


def map_nested(function: Callable[[Any], Any], value: Any) -> Any:
    """Returns a value like this one, with the function's result for each leaf."""
    leaves, structure = flatten(value)
    return structure.unflatten(list(map(function, leaves)))
