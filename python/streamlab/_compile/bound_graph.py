"""A BoundGraph is a graph of Inductor's code, with some arguments held in place."""

import dataclasses
import functools
import gc
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._launch.backend import Backend, Wishes
from .._launch.launcher import make_launcher
from .._launch.miss import STALE, Miss
from .._state.call import CopiedCall
from .._state.checks import Checks
from .._state.tracker import TrackerOptions
from .._tensors import View, is_plain, storage_key, unowned

_LENT = Miss("its last results are still saved for a backward pass")


class BoundGraph:
    """A BoundGraph may be launched only with its held tensors at the same addresses.

    It keeps none of those alive, so a model that is deleted or moved frees its weights.
    A forward pass may lend the results that are only saved for its backward pass. They stay
    in the graph's memory, and it isn't launched again while anything refers to one.

    Attributes:
        launcher: What launches it.
        resident: The addresses of what it holds in place or lends.
        is_due_a_search: Is for its owner to set.
    """

    def __init__(
        self,
        backend: Backend,
        code: Callable[[list[Any]], Any],
        args: list[Any],
        held: Sequence[int],
        wishes: Wishes,
        on_death: Callable[[], None],
    ) -> None:
        """`held` has places in `args`. `on_death` is called when such memory is freed."""
        self.is_due_a_search = False
        on_device = {
            place
            for place, x in enumerate(args)
            if torch.is_tensor(x) and x.device == backend.device
        }
        self._places = sorted(on_device.difference(held))
        fixed = _fixed_arguments(args, held, self._places)
        function = functools.partial(_call_with, code, fixed, self._places)
        call = CopiedCall(
            function, [args[place].detach() for place in self._places], {}
        )
        # A kind of call has its host tensors' values.
        options = TrackerOptions(trusts_host_code=True)
        with backend.setting_up() as undo:
            self.launcher = make_launcher(backend, call, wishes, undo, options)
        del call, undo

        results, lent = self.launcher.results, self.launcher.lent_outputs()
        self._of_held = _views_of_held(results, fixed, held)
        viewed = [results[index] for index, _, _ in self._of_held]
        self.resident = _addresses([fixed[place] for place in held] + viewed + lent)
        storages = {args[place].untyped_storage() for place in held}
        self._watches = [weakref.ref(s, lambda _: on_death()) for s in storages]
        self._unused: Checks | None = None
        if lent:
            gc.collect()  # What the trials left behind would count among their users.
            self._unused = Checks()
            self._unused.add_users(lent)

    def launch(self, args: list[Any]) -> Any:
        """Returns the code's results, or a Miss."""
        if self._unused and not self._unused.hold():
            return _LENT
        tensors = [args[place] for place in self._places]
        results = self.launcher.launch(tensors, True)
        if results is STALE and self.launcher.guard.explain() is None:
            results = self.launcher.launch(tensors, False)
        if type(results) is not Miss:
            for index, place, view in self._of_held:
                results[index] = (
                    args[place] if view is None else view.within(args[place])
                )
        return results


def _fixed_arguments(
    args: list[Any], held: Sequence[int], copied: Sequence[int]
) -> list[Any]:
    """Returns the arguments as the graph keeps them, with None for each that is copied in."""
    fixed, storages = list(args), dict[int, torch.UntypedStorage]()
    for place in copied:
        fixed[place] = None
    for place in held:
        storage = unowned(args[place].untyped_storage(), storages)
        fixed[place] = View.of(args[place]).on(storage)
    for place, value in enumerate(fixed):
        if value is args[place] and torch.is_tensor(value):
            fixed[place] = value.detach().clone()  # It is on the host.
    return fixed


def _call_with(
    code: Callable[[list[Any]], Any],
    fixed: list[Any],
    places: list[int],
    *tensors: torch.Tensor,
) -> list[Any]:
    args = fixed.copy()
    for place, tensor in zip(places, tensors):
        args[place] = tensor
    return list(code(args))


def _views_of_held(
    results: list[Any], fixed: list[Any], held: Sequence[int]
) -> list[tuple[int, int, View | None]]:
    """Finds each result that views a held tensor, with that tensor's place and the view.

    Such a result must view the caller's tensor instead, and so keep that alive.
    """
    owners = {storage_key(fixed[place]): place for place in held}
    return [
        (index, place, _relative(result, fixed[place]))
        for index, result in enumerate(results)
        if is_plain(result) and (place := owners.get(storage_key(result))) is not None
    ]


def _addresses(tensors: list[torch.Tensor]) -> set[int]:
    return {tensor.data_ptr() for tensor in tensors if tensor.numel()}


def _relative(tensor: torch.Tensor, base: torch.Tensor) -> View | None:
    """Describes a view from the start of `base`, or returns None if it is the same one."""
    view = View.of(tensor)
    if view == View.of(base):
        return None
    return dataclasses.replace(
        view, offset=(tensor.data_ptr() - base.data_ptr()) // tensor.itemsize
    )
