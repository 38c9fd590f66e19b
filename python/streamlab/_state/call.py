"""A function with its arguments, for trial calls."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .._errors import NotRepeatable
from .._program.program import Layout, is_plain, without_repeats


class Call:
    """Each call gets new containers, so that none sees what another did to them.

    Attributes:
        tensors: The tensors among the arguments, in order and with any repeats.
        variation: What a call did to the arguments that a graph couldn't, if anything.
    """

    def __init__(
        self, fn: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> None:
        self._fn, self.variation = fn, ""
        self._leaves, self._structure = pytree.tree_flatten((tuple(args), kwargs))
        self.tensors = [x for x in self._leaves if isinstance(x, torch.Tensor)]
        others = [x for x in self._leaves if not isinstance(x, torch.Tensor)]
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
            next(given) if isinstance(x, torch.Tensor) else x for x in self._leaves
        ]
        properties = list(map(_properties, self.tensors))
        args, kwargs = self._structure.unflatten(leaves)
        result = call_function(self._fn, args, kwargs)
        after, structure = pytree.tree_flatten((args, kwargs))
        if structure != self._structure or any(
            a is not b for a, b in zip(leaves, after)
        ):
            self.variation = (
                "The function changes a list or a dict that it is given. Have it change "
                "a copy."
            )
        elif properties != list(map(_properties, self.tensors)):
            self.variation = (
                "The function changes an input's shape, its .data or its requires_grad. "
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
    """Errors look for this frame, which is the last before the user's code."""
    return fn(*args, **kwargs)


def private_copies(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """They have the same strides, and a tensor that is given twice is copied once."""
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


def _properties(tensor: torch.Tensor) -> tuple[Layout, bool]:
    # Writing into an input may make it part of autograd's graph, which is no matter.
    return Layout.of(tensor), tensor.requires_grad and tensor.is_leaf
