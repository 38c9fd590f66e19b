"""A Replay runs a recorded program's operators again, in any order that it allows."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from .._errors import NotReplayable
from .._tensors import View, map_leaves, tensors_in
from .program import Program


@contextlib.contextmanager
def replaying(program: Program) -> Iterator["Replay"]:
    # The operators were recorded below autograd and autocast.
    with torch.no_grad(), torch.autocast(program.device.type, enabled=False):
        yield Replay(program)


class Replay:
    """A Replay holds the memory of one run of a program's operators.

    Each region is allocated on the stream of the first operator to touch it.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._storages = {
            number: region.external.untyped_storage()
            for number, region in enumerate(program.regions)
            if region.external is not None
        }

    def run(self, index: int) -> None:
        operator = self._program.operators[index]
        built: dict[int, Any] = {}  # A View that is given twice stands for one tensor.

        def build(view: Any) -> Any:
            if id(view) not in built:
                built[id(view)] = self.build(view)
            return built[id(view)]

        args, kwargs = map_leaves(build, (operator.args, operator.kwargs))
        outputs = tensors_in(operator.call(*args, **kwargs))
        for place, view in operator.allocates.items():
            if view.region is None or View.of(outputs[place], view.region) != view:
                raise NotReplayable(f"{operator.name} changes its output's layout")
            self._storages[view.region] = outputs[place].untyped_storage()

    def release(self, region: int) -> None:
        self._storages.pop(region, None)

    def build(self, view: Any) -> Any:
        """The tensor of a View. Anything else is returned as it is."""
        if not isinstance(view, View):
            return view
        device = self._program.device
        if view.region is None:
            return torch.empty_strided(
                view.shape, view.stride, dtype=view.dtype, device=device
            )
        if view.region not in self._storages:
            nbytes = self._program.regions[view.region].nbytes
            self._storages[view.region] = torch.UntypedStorage(nbytes, device=device)
        return view.on(self._storages[view.region])
