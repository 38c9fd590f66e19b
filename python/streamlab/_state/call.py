"""A Call is a function with its arguments, ready for trial calls."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._errors import NotRepeatable
from .._structure import flatten
from .._tensors import Layout, is_plain, without_repeats


class Call:
    """A Call calls a function with the same arguments each time.

    Each call gets new containers, so that none sees what another did to them.

    Attributes:
        tensors: The tensors among the arguments that `is_input` accepts, in order and
            with any repeats. The others count as the function's own.
        variation: What a call did to the arguments that a graph couldn't, if anything.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        is_input: Callable[[Any], bool] = torch.is_tensor,
    ) -> None:
        self._fn, self.variation = fn, ""
        self._leaves, self._structure = flatten((tuple(args), kwargs))
        self._are_inputs = list(map(is_input, self._leaves))
        self.tensors = list(itertools.compress(self._leaves, self._are_inputs))
        others = [x for x, given in zip(self._leaves, self._are_inputs) if not given]
        self.__wrapped__ = functools.partial(fn, *others)  # What a Reach follows.

    def shared_tensors(self) -> list[torch.Tensor]:
        """Those of the caller's own tensors that the function gets."""
        return self.tensors

    def trial(self) -> contextlib.AbstractContextManager[None]:
        """The context of each call in a rehearsal."""
        return contextlib.nullcontext()

    def __call__(self) -> Any:
        given = iter(self.tensors)
        leaves = [
            next(given) if new else x for x, new in zip(self._leaves, self._are_inputs)
        ]
        properties = list(map(_properties, self.tensors))
        args, kwargs = self._structure.unflatten(leaves)
        result = call_function(self._fn, args, kwargs)
        after, structure = flatten((args, kwargs))
        if structure != self._structure or any(
            a is not b for a, b in zip(leaves, after)
        ):
            self.variation = (
                "The function changes a list or a dict that it is given. Have it change "
                "a copy."
            )
        elif properties != list(map(_properties, self.tensors)):
            self.variation = (
                "The function changes an input's shape, its .data or its attributes. "
                "Have it change a view, such as x.detach()."
            )
        return result


class CopiedCall(Call):
    """Works on its own copies of the tensors, as a graph must.

    Each trial call gets new ones, so that it shows if the function keeps an input.
    """

    def shared_tensors(self) -> list[torch.Tensor]:
        return []

    def trial(self) -> contextlib.AbstractContextManager[None]:
        self.tensors = private_copies(self.tensors)
        return super().trial()


def call_function(fn: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Calls the user's function.

    Errors look for this frame, which is the last before the user's code.
    """
    # A cast that the caller's autocast has cached would be fixed in a graph.
    torch.clear_autocast_cache()
    try:
        return fn(*args, **kwargs)
    finally:
        torch.clear_autocast_cache()


def private_copies(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Returns a copy of each tensor.

    They have the same strides, and a tensor that is given twice is copied once.
    """
    copies = {}
    with torch.inference_mode(False), torch.no_grad():
        for key, tensor in {id(tensor): tensor for tensor in tensors}.items():
            if not is_plain(tensor) or tensor.is_conj() or tensor.is_neg():
                raise NotRepeatable(
                    "An input is a sparse, nested, conjugated or wrapped tensor. Pass "
                    "ordinary tensors."
                )
            copy = tensor.new_empty_strided(tensor.shape, tensor.stride())
            without_repeats(copy).copy_(without_repeats(tensor))
            copies[key] = copy.requires_grad_(tensor.requires_grad)
    return [copies[id(tensor)] for tensor in tensors]


def is_only_values(tensor: torch.Tensor) -> bool:
    """Whether a copy can stand for it: it has no gradient, hook or attribute."""
    return not (
        isinstance(tensor, torch.nn.Parameter)
        or ((tensor.is_leaf or tensor.retains_grad) and tensor.grad is not None)
        or tensor._backward_hooks
        or _attributes(tensor)
    )


def _attributes(tensor: torch.Tensor) -> list[str]:
    return [name for name in vars(tensor) if "_dynamo" not in name]


def _properties(tensor: torch.Tensor) -> tuple[Any, ...]:
    # Writing into an input may make it part of autograd's graph, which is no matter.
    return (
        Layout.of(tensor),
        tensor.requires_grad and tensor.is_leaf,
        _attributes(tensor),
    )
