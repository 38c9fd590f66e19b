"""Runs a recorded program's operators again, in any order that it allows."""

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
    """Each block is allocated on the stream of the first operator to touch it."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._storages = {
            number: block.external.untyped_storage()
            for number, block in enumerate(program.blocks)
            if block.external is not None
        }

    def run(self, index: int) -> None:
        operator = self._program.operators[index]
        args, kwargs = map_leaves(self.build, (operator.args, operator.kwargs))
        outputs = tensors_in(operator.call(*args, **kwargs))
        for place, view in operator.allocates.items():
            if view.block is None or View.of(outputs[place], view.block) != view:
                raise NotReplayable(f"{operator.name} changes its output's layout")
            self._storages[view.block] = outputs[place].untyped_storage()

    def release(self, block: int) -> None:
        self._storages.pop(block, None)

    def build(self, view: Any) -> Any:
        """The tensor of a View. Anything else is returned as it is."""
        if not isinstance(view, View):
            return view
        device = self._program.device
        if view.block is None:
            return torch.empty_strided(
                view.shape, view.stride, dtype=view.dtype, device=device
            )
        if view.block not in self._storages:
            nbytes = self._program.blocks[view.block].nbytes
            self._storages[view.block] = torch.UntypedStorage(nbytes, device=device)
        return view.on(self._storages[view.block])
