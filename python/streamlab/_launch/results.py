"""This module turns the tensors that a graph wrote into what the function returns."""

import collections
import functools
import itertools
import math
from collections.abc import Callable, Container, Sequence
from typing import Any

import torch
from torch._C._dynamo.guards import _reinterpret_tensor

from .._errors import CaptureError
from .._flatten import leaves_of, map_nested
from .._state.reach import Reach
from .._tensors import View, is_plain, storage_key, strided_copy
from .backend import Backend

_MOST_PACKED_BYTES = 1 << 20
_ALIGNMENT_BYTES = 256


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


def cut_from_autograd(value: Any, spared: Any = None) -> Any:
    """Applies `without_backward` to each nested tensor that autograd has a graph for."""

    def has_graph(leaf: Any) -> bool:
        return isinstance(leaf, torch.Tensor) and leaf.grad_fn is not None

    if not any(map(has_graph, leaves_of(value))):
        return value
    return map_nested(
        lambda x: without_backward(x) if has_graph(x) else x, value, spared
    )


class _Batch:
    """A Batch copies tensors that have one type and no gaps, with a few kernels."""

    def __init__(self, sources: list[torch.Tensor], is_packed: bool) -> None:
        self._sources, self._is_packed = sources, is_packed
        step = _ALIGNMENT_BYTES // sources[0].itemsize
        sizes = (math.ceil(source.numel() / step) * step for source in sources)
        *self._offsets, self._length = itertools.accumulate(sizes, initial=0)
        self._shapes = [tuple(source.shape) for source in sources]
        self._strides = [source.stride() for source in sources]

    def copy(self) -> list[torch.Tensor]:
        if self._is_packed:
            whole = itertools.repeat(self._sources[0].new_empty(self._length))
            layouts = self._shapes, self._strides, self._offsets
            copies = list(map(_reinterpret_tensor, whole, *layouts))
        else:
            copies = list(map(torch.empty_like, self._sources))
        torch._foreach_copy_(copies, self._sources)
        return copies


class Results:
    """Results makes the tensors that a call returns from a graph's own.

    They share memory with the inputs, the state and each other as the function's do.

    Attributes:
        copied: The places of the values that each call copies.
        lent: The places of those in the graph's memory that it returns as they are.
    """

    def __init__(
        self,
        values: Sequence[Any],
        requires_grad: Sequence[bool],
        identities: Sequence[int],
        inputs: Sequence[torch.Tensor],
        reach: Reach,
        uncopied: Container[int],
        backend: Backend,
        packs: bool = False,
    ) -> None:
        """`inputs` are the graph's own, and `reach` has the function's tensors. The
        values at the places in `uncopied` stay in the graph's memory, unless they share
        a storage with one that is copied. If it `packs`, small copies share one storage,
        which is much quicker to make than one for each."""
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
                if id(value) not in reach.tensors and index not in uncopied:
                    self._of_state.append(index)
            else:
                groups[key].append(index)
        needed = {firsts[i] for i in range(len(values)) if i not in uncopied}
        copied = [group for group in groups.values() if not needed.isdisjoint(group)]
        self.copied = sorted(index for group in copied for index in group)
        self.lent = sorted(
            {i for group in groups.values() for i in group} - {*self.copied}
        )
        self._together = [group for group in copied if len(group) > 1]
        batches: dict[Any, list[int]] = collections.defaultdict(list)
        for index in (group[0] for group in copied if len(group) == 1):
            batches[_batch_key(values[index], packs) or (index, False)].append(index)
        self._alone = [
            (batch[0], _copier(values[batch[0]], backend))
            for batch in batches.values()
            if len(batch) == 1
        ]
        self._batches = [
            (batch, _Batch([values[index] for index in batch], is_packed))
            for (_, is_packed), batch in batches.items()
            if len(batch) > 1
        ]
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
        for index, copier in self._alone:
            values[index] = copier()
        for batch, sources in self._batches:
            for index, copy in zip(batch, sources.copy()):
                values[index] = copy
        for group in self._together:
            storage = values[group[0]].untyped_storage().clone()
            for index in group:
                values[index] = View.of(values[index]).on(storage)
        for index, place, view in self._of_inputs:
            values[index] = given[place] if view is None else view.within(given[place])
        for index in self._differentiable:
            if not values[index].requires_grad:
                values[index] = without_backward(values[index])
        for index, first in self._repeated.items():
            values[index] = values[first]
        return values


def _is_cloned_alike(tensor: torch.Tensor) -> bool:
    return bool(torch.empty_like(tensor, device="meta").stride() == tensor.stride())


def _copier(tensor: torch.Tensor, backend: Backend) -> Callable[[], torch.Tensor]:
    """Returns what copies it with its strides, which compiled code has built in."""
    if _is_dense(tensor) and tensor.device == backend.device:
        copy_bytes, address, size = backend.copy_bytes, tensor.data_ptr(), tensor.nbytes

        def copy() -> torch.Tensor:
            """It takes the host less time than a clone, which shows in a short call."""
            result = torch.empty_like(tensor)
            copy_bytes(result.data_ptr(), address, size)
            return result

        return copy
    is_special = not is_plain(tensor) or tensor.is_conj() or tensor.is_neg()
    if is_special or _is_cloned_alike(tensor):
        return tensor.clone  # type: ignore[no-any-return]
    return functools.partial(strided_copy, tensor)


def _batch_key(tensor: torch.Tensor, packs: bool) -> tuple[torch.dtype, bool] | None:
    """Returns its type and whether it is packed, or None if it must be copied alone."""
    if not _is_dense(tensor):
        return None
    return tensor.dtype, packs and tensor.nbytes <= _MOST_PACKED_BYTES


def _is_dense(tensor: torch.Tensor) -> bool:
    return (
        type(tensor) is torch.Tensor
        and is_plain(tensor)
        and tensor.is_floating_point()
        and not tensor.is_neg()
        and tensor.numel() > 0
        and _is_cloned_alike(tensor)
    )
