"""This module turns the tensors that a graph wrote into what the function returns."""

import collections
from collections.abc import Sequence
from typing import Any

import torch

from .._errors import CaptureError
from .._state.reach import Reach
from .._structure import leaves_of, map_nested
from .._tensors import View, is_plain, storage_key


class _NoBackward(torch.autograd.Function):  # type: ignore[misc]
    """Makes a tensor require a gradient, and raises if it is ever asked for one."""

    @staticmethod
    def forward(_: Any, anchor: torch.Tensor, held: list[torch.Tensor]) -> torch.Tensor:
        return held[0].detach()

    @staticmethod
    def backward(*_: Any) -> None:
        raise CaptureError(
            "backward() has reached a result of streamlab.parallelize, and can't go on "
            "through its graph. Put the whole step in the function, with the loss and "
            "backward(). If those weights need no gradient, detach the result."
        )


def without_backward(tensor: torch.Tensor) -> torch.Tensor:
    """A view that requires a gradient, and raises CaptureError if it is to get one."""
    with torch.inference_mode(False), torch.enable_grad():
        return _NoBackward.apply(torch.empty(0, requires_grad=True), [tensor])


def cut_from_autograd(value: Any) -> Any:
    """Applies `without_backward` to each nested tensor that autograd has a graph for."""

    def has_graph(leaf: Any) -> bool:
        return isinstance(leaf, torch.Tensor) and leaf.grad_fn is not None

    if not any(map(has_graph, leaves_of(value))):
        return value
    return map_nested(lambda x: without_backward(x) if has_graph(x) else x, value)


class Results:
    """Results makes the tensors that a call returns from a graph's own.

    They share memory with the inputs, the state and each other as the function's do.
    """

    def __init__(
        self,
        values: Sequence[Any],
        requires_grad: Sequence[bool],
        identities: Sequence[int],
        inputs: Sequence[torch.Tensor],
        reach: Reach,
        uncopied: int,
    ) -> None:
        """`inputs` are the graph's own, and `reach` has the function's tensors. The
        first `uncopied` values stay in the graph's memory."""
        self._values, state = list(values), reach.storage_keys()
        self._of_state: list[int] = []
        # Each place that has the same object as an earlier one, with that place.
        first: dict[int, int] = {}
        firsts = [first.setdefault(x, index) for index, x in enumerate(identities)]
        self._repeated = {i: earlier for i, earlier in enumerate(firsts) if earlier < i}
        places = {storage_key(tensor): place for place, tensor in enumerate(inputs)}
        self._of_inputs: list[tuple[int, int, View | None]] = []
        groups: dict[int, list[int]] = collections.defaultdict(list)
        for index, value in enumerate(values):
            if not isinstance(value, torch.Tensor) or index in self._repeated:
                continue
            key = storage_key(value) if is_plain(value) else id(value)
            if key in places:
                view = View.of(value)
                given = inputs[places[key]]
                is_whole = (
                    view == View.of(given)
                    and requires_grad[index] == given.requires_grad
                )
                self._of_inputs.append((index, places[key], None if is_whole else view))
            elif key in state:
                self._of_state += [index] * (id(value) not in reach.tensors)
            elif index >= uncopied:
                groups[key].append(index)
        self._alone = [group[0] for group in groups.values() if len(group) == 1]
        self._together = [group for group in groups.values() if len(group) > 1]
        self._differentiable = [
            i
            for i, needs in enumerate(requires_grad)
            if needs and i not in self._repeated
        ]

    def take(self, given: Sequence[torch.Tensor]) -> list[Any]:
        """`given` has the caller's tensor for each of the graph's inputs."""
        values = self._values.copy()
        for index in self._of_state:
            values[index] = values[index].detach()
        for index in self._alone:
            values[index] = values[index].clone()
        for group in self._together:
            storage = values[group[0]].untyped_storage().clone()
            for index in group:
                values[index] = View.of(values[index]).on(storage)
        for index, place, view in self._of_inputs:
            values[index] = (
                given[place] if view is None else _view_of(given[place], view)
            )
        for index in self._differentiable:
            if not values[index].requires_grad:
                values[index] = without_backward(values[index])
        for index, first in self._repeated.items():
            values[index] = values[first]
        return values


def _view_of(tensor: torch.Tensor, view: View) -> torch.Tensor:
    """`view` is of a copy that starts at the start of its storage."""
    start = tensor.storage_offset() * tensor.itemsize // view.dtype.itemsize
    moved = View(**{**vars(view), "offset": view.offset + start})
    return moved.on(tensor.untyped_storage())
