"""Copies a nested batch with its leaves replaced."""

import copy
import dataclasses
from collections import deque
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

from torch.nn.utils.rnn import PackedSequence


def replace_leaves(replace: Callable[[Any], Any], value: Any) -> Any:
    """Containers keep their types, and any other value is a leaf."""

    def visit(inner: Any) -> Any:
        return replace_leaves(replace, inner)

    if isinstance(value, PackedSequence):  # Its batch_sizes must stay on the host.
        names = "data", "sorted_indices", "unsorted_indices"
        return value._replace(**{name: visit(getattr(value, name)) for name in names})
    if isinstance(value, tuple):
        return getattr(value, "_make", type(value))([visit(item) for item in value])
    if isinstance(value, (list, deque, MutableMapping)):
        result = copy.copy(value)
        # A wrapper's shallow copy would share the container that it wraps.
        for name, held in list(getattr(result, "__dict__", {}).items()):
            if isinstance(held, (dict, list)) and held is not result:
                vars(result)[name] = copy.copy(held)
        for key, item in (
            value.items() if isinstance(value, Mapping) else enumerate(value)
        ):
            result[key] = visit(item)
        return result
    if isinstance(value, Mapping):
        rebuild: Callable[[dict[Any, Any]], Any] = type(value)
        return rebuild({key: visit(item) for key, item in value.items()})
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        instance = replace_attributes(replace, value)
        for field in dataclasses.fields(value):  # Those in __slots__ remain.
            if hasattr(value, field.name) and field.name not in getattr(
                value, "__dict__", ()
            ):
                object.__setattr__(
                    instance, field.name, visit(getattr(value, field.name))
                )
        return instance
    return replace(value)


def replace_attributes(replace: Callable[[Any], Any], value: Any) -> Any:
    """A copy of any object, with the leaves in its attributes replaced."""
    instance = copy.copy(value)
    attributes = getattr(instance, "__dict__", {})
    for name, held in list(attributes.items()):
        attributes[name] = replace_leaves(replace, held)
    return instance
