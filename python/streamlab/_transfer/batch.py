"""A Batch sets the tensors of a loader's batch aside for upload, and puts them back."""

import copy
import dataclasses
import types
import weakref
from collections import deque
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import torch
from torch.nn.utils.rnn import PackedSequence
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from .._state.values import is_a, is_constant, numpy_type
from .._tensors import is_plain
from .layout import dense

# A loader doesn't refill one of these.
_UNCHANGING = (
    frozenset,
    slice,
    type,
    types.BuiltinFunctionType,
    types.FunctionType,
    weakref.ref,
)


class Place:
    """Stands for a tensor in a batch: first its host copy, and then its upload."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor


class _Movable:
    """A copy of an object that has a `.to`, with Places among its attributes."""

    def __init__(self, value: Any, is_outermost: bool) -> None:
        self.value, self.is_outermost = value, is_outermost


class Batch:
    """A Batch is one item of a loader, on its way to the device.

    It is made on the thread that reads the loader, and finished on the consumer's.

    Attributes:
        places: The tensors to upload, from the largest.
        is_shared: It holds an object that the loader might change in its next read.
        left_on_host: The class of an object that has host tensors and no `.to`, if any.
        made_on_device: Tensors that it has made on the reading thread's stream.
    """

    def __init__(self, value: Any, device: torch.device, copies: bool) -> None:
        """`copies` keeps arrays and device tensors from the loader's next read."""
        self._device, self._copies = device, copies
        self.is_shared = False
        self.left_on_host: type | None = None
        self.made_on_device: list[torch.Tensor] = []
        self._done: dict[
            int, tuple[Any, Any]
        ] = {}  # Each value and its stand-in, by id.
        self._moved: set[int] | None = None  # Inside an object, what its `.to` moves.
        self._value = replace_leaves(self._set_aside, value)
        places = [done for _, done in self._done.values() if isinstance(done, Place)]
        # So that a lack of room shows before much has moved.
        self.places = sorted(places, key=lambda place: -place.tensor.nbytes)
        self._done = {}

    def finish(self) -> Any:
        """Returns it with the tensors that its places now have."""
        return replace_leaves(self._put_back, self._value)

    def _set_aside(self, value: Any) -> Any:
        if is_constant(value) or is_a(value, _UNCHANGING) or type(value) is object:
            return value
        if id(value) not in self._done:
            self._done[id(value)] = value, value  # An object may refer to itself.
            self._done[id(value)] = value, self._stand_in(value)
        return self._done[id(value)][1]

    def _stand_in(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self._for_tensor(value)
        is_array = is_a(value, numpy_type("ndarray")) and not value.dtype.hasobject
        if is_array or is_a(value, (bytearray, set)):
            return copy.copy(value) if self._copies else value
        if callable(getattr(value, "to", None)) and not is_a(value, torch.nn.Module):
            return self._for_movable(value)
        self.is_shared = True
        held = pytree.tree_leaves(list(getattr(value, "__dict__", {}).values()))
        if any(isinstance(x, torch.Tensor) and x.device != self._device for x in held):
            self.left_on_host = type(value)
        return value

    def _for_tensor(self, tensor: torch.Tensor) -> Any:
        if self._moved is None or id(tensor) in self._moved:
            if _is_only_bytes(tensor):
                return Place(dense(tensor))
            result = tensor.to(
                self._device, copy=self._copies and not tensor.requires_grad
            )
        else:
            result = tensor.clone() if self._copies else tensor
        if result.is_cuda and is_plain(result):
            self.made_on_device.append(result)
        return result

    def _for_movable(self, value: Any) -> Any:
        self.is_shared |= not hasattr(value, "__dict__")
        if self._moved is not None:
            return _Movable(_replace_attributes(self._set_aside, value), False)
        self._moved = _find_moved(value, self._device)
        try:
            if self._moved is None:  # Its `.to` is for something else, such as units.
                self.is_shared = True
                return value
            return _Movable(_replace_attributes(self._set_aside, value), True)
        finally:
            self._moved = None

    def _put_back(self, value: Any) -> Any:
        if isinstance(value, Place):
            return value.tensor
        if not isinstance(value, _Movable):
            return value
        result = _replace_attributes(self._put_back, value.value)
        # With its tensors there, `.to` only does whatever else it does.
        moved = result.to(self._device) if value.is_outermost else None
        return result if moved is None else moved


class _NotingMoves(TorchFunctionMode):  # type: ignore[misc]
    """Notes the tensors that would go to a device, and leaves them where they are."""

    def __init__(self) -> None:
        super().__init__()
        self.moved: set[int] = set()

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        given = (*args[1:], *kwargs.values())
        if function is torch.Tensor.cuda or (
            function is torch.Tensor.to
            and any(isinstance(x, (torch.device, str)) for x in given)
        ):
            self.moved.add(id(args[0]))
            return args[0]
        return function(*args, **kwargs)


def _find_moved(value: Any, device: torch.device) -> set[int] | None:
    """The ids of the tensors that its `.to` moves. None if that takes no device."""
    seen = {id(value)}

    def copied(held: Any) -> Any:
        is_movable = not isinstance(held, torch.Tensor) and hasattr(type(held), "to")
        if not is_movable or id(held) in seen:
            return held
        seen.add(id(held))
        return _replace_attributes(copied, held)

    trial = _replace_attributes(copied, value)  # `.to` may work in place.
    moves = _NotingMoves()
    with moves:
        try:
            trial.to(device)
        except Exception:  # noqa: BLE001
            return moves.moved or None
    return moves.moved


def _is_only_bytes(tensor: torch.Tensor) -> bool:
    """Whether a copy of its bytes is all that `.to` would make of it."""
    return (
        type(tensor) is torch.Tensor
        and tensor.is_cpu
        and is_plain(tensor)
        and not tensor.requires_grad
        and tensor.numel() > 0
    )


def replace_leaves(replace: Callable[[Any], Any], value: Any) -> Any:
    """Copies a nested batch with its leaves replaced.

    Containers keep their types, and any other value is a leaf.
    """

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
        instance = _replace_attributes(replace, value)
        for field in dataclasses.fields(value):  # Those in __slots__ remain.
            if hasattr(value, field.name) and field.name not in getattr(
                value, "__dict__", ()
            ):
                object.__setattr__(
                    instance, field.name, visit(getattr(value, field.name))
                )
        return instance
    return replace(value)


def _replace_attributes(replace: Callable[[Any], Any], value: Any) -> Any:
    """A copy of any object, with the leaves in its attributes replaced."""
    instance = copy.copy(value)
    attributes = getattr(instance, "__dict__", {})
    for name, held in list(attributes.items()):
        attributes[name] = replace_leaves(replace, held)
    return instance
