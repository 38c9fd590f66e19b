"""Finds the values inside the inputs and outputs of a user's --job. Internal."""

import copy
import enum
import numbers
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import streamlab_peer as peer
import torch

Values = list[torch.Tensor]

# These are code, and their attributes are no part of a request or of its answer.
_CODE = (type, types.ModuleType, types.FunctionType, types.MethodType, torch.nn.Module)
_SCALARS = (str, bytes, numbers.Number, enum.Enum)


def is_array(value: object) -> bool:
    """Whether it is a tensor, or something that NumPy can read, such as an image."""
    return not isinstance(value, (*_SCALARS, *_CODE)) and any(
        hasattr(type(value), name) for name in ("__array__", "__array_interface__")
    )


def _attributes(value: object) -> dict[str, object]:
    found = dict(getattr(value, "__dict__", {}))
    for kind in type(value).__mro__:
        for name, member in vars(kind).items():
            is_slot = isinstance(member, types.MemberDescriptorType)
            if is_slot and "__slots__" in vars(kind) and hasattr(value, name):
                found[name] = getattr(value, name)
    return found


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Returns `value` with `function` applied to each array, number and text in it.

    A container or an object is copied if anything inside it is replaced, so `value`
    itself stays as it was. What occurs twice is replaced by one and the same thing.
    """
    done: dict[int, Any] = {}

    def visit(item: Any) -> Any:
        if isinstance(item, _SCALARS):
            return function(item)
        if id(item) not in done:
            done[id(item)] = item  # This ends a cycle.
            done[id(item)] = function(item) if is_array(item) else rebuild(item)
        return done[id(item)]

    def rebuild(item: Any) -> Any:
        if isinstance(item, _CODE):
            return item
        members: dict[Any, Any]
        if isinstance(item, (list, tuple)):
            members = dict(enumerate(item))
        else:
            members = dict(item) if isinstance(item, dict) else _attributes(item)
        new = {key: visit(member) for key, member in members.items()}
        changed: dict[Any, Any] = {
            key: member for key, member in new.items() if member is not members[key]
        }
        if not changed:
            return item
        if isinstance(item, tuple):
            return getattr(type(item), "_make", type(item))(new.values())
        twin = copy.copy(item)
        for key, member in changed.items():
            if isinstance(twin, (list, dict)):
                twin[key] = member
            else:
                object.__setattr__(twin, key, member)
        return twin

    return visit(value)


def _leaves(value: Any, enclosing: tuple[int, ...] = ()) -> Iterator[Any]:
    if isinstance(value, _SCALARS) or is_array(value):
        yield value
        return
    if isinstance(value, _CODE) or id(value) in enclosing:
        return
    is_collection = isinstance(value, (Mapping, Sequence, set, frozenset))
    members = value if is_collection else _attributes(value)
    found = [
        leaf
        for member in (members.values() if isinstance(members, Mapping) else members)
        for leaf in _leaves(member, (*enclosing, id(value)))
    ]
    # Beside its arrays, an object often has notes that vary, such as how long it took.
    if is_collection or hasattr(value, "__dataclass_fields__"):
        yield from found
    else:
        yield from list(filter(is_array, found)) or found


def _as_tensor(leaf: Any) -> torch.Tensor:
    if isinstance(leaf, torch.Tensor):
        if leaf.is_nested:
            return torch.cat([_as_tensor(row).flatten() for row in leaf.unbind()])
        dense = leaf.dequantize() if leaf.is_quantized else leaf.detach().to_dense()
        return dense.to("cpu", copy=True)
    if is_array(leaf):
        import numpy  # Whatever made the array has loaded it.

        array = numpy.asarray(leaf)
        if array.dtype.kind in "biufc":
            return torch.tensor(array.copy())
        leaf = array.tolist()
    if isinstance(leaf, numbers.Complex) and not isinstance(leaf, numbers.Integral):
        members = [float(leaf.real), float(leaf.imag)]
        return torch.tensor(members if members[1] else members[0], dtype=torch.float64)
    return torch.tensor(list(ascii(leaf).encode()))


def values_of(output: object) -> Values:
    """Returns host copies of the tensors, arrays, numbers and texts in `output`."""
    return [_as_tensor(leaf) for leaf in _leaves(output)]


def is_all_nan(values: Values) -> bool:
    """Whether there are values, and none of them is a finite number."""
    filled = [value for value in values if value.numel()]
    return bool(filled) and not any(
        value.to(torch.complex128).isfinite().any() for value in filled
    )


def require_numbers(values: Values) -> None:
    """Fails a job whose output would equal that of any other broken run."""
    if is_all_nan(values):
        raise peer.WrongResult(
            "the job returns only NaN or infinity, even when it runs alone"
        )
