"""Keeps gradients, optimiser state and replaced buffers right around a graph.

A graph reads and writes fixed addresses, while Python may put another tensor, or
None, in a slot between calls.
"""

from collections.abc import Iterable
from typing import Any

import torch

from .._errors import CaptureError
from .program import Program, is_plain, storage_key
from .slots import Attribute, Bindings, Gradient, Slot
from .state import LiveState


def _key(tensor: Any) -> int | None:
    return storage_key(tensor) if is_plain(tensor) else None


class Handover:
    """`left` has the slots in which a call puts another tensor."""

    def __init__(
        self,
        program: Program,
        state: LiveState,
        before: Bindings,
        after: Bindings,
        gradients_used: set[int],
    ) -> None:
        """The last three are of the recorded call. See LiveState.watching_gradients."""
        used = set(map(storage_key, program.externals()))
        written = set(map(storage_key, program.externals(only_written=True)))
        self._read: list[tuple[Slot, torch.Tensor]] = []
        self._empty: list[Slot] = []
        self.left: list[Slot] = []
        for slot in {**before, **after}:
            tensor = before.get(slot)
            is_replaced = after.get(slot) is not tensor
            is_new = state.original.get(slot) is not tensor
            if isinstance(slot, Attribute) and not is_replaced:
                is_read = is_new and _key(tensor) in written
            else:
                is_read = _key(tensor) in used or (is_new and not is_replaced)
            if is_read and is_plain(tensor):
                self._read.append((slot, tensor))
            elif tensor is None and id(slot.owner) in gradients_used:
                self._empty.append(slot)
            if is_replaced:
                self.left.append(slot)
        self._rates = [
            (optimizer, index, _rate(group["lr"]))
            for optimizer in state.optimizers
            for index, group in enumerate(optimizer.param_groups)
            if "lr" in group and any(_key(p) in written for p in group["params"])
        ]

    @property
    def has_checks(self) -> bool:
        return bool(self._read or self._empty or self._rates)

    def tensors_read(self) -> list[torch.Tensor]:
        return [tensor for _, tensor in self._read]

    def check_replacements(
        self, after: Bindings, inputs: Iterable[torch.Tensor]
    ) -> None:
        """Raises unless `prepare` can copy each new tensor over the old one."""
        input_keys = set(map(storage_key, inputs))
        old_keys = set(map(storage_key, self.tensors_read()))
        for slot, old in self._read:
            new = after.get(slot)
            if new is None or new is old:
                continue
            if (new.shape, new.dtype) != (old.shape, old.dtype):
                problem = (
                    "a tensor of another shape or type. Allocate it at its full size"
                )
            elif _key(new) in input_keys | (old_keys - {_key(old)}):
                problem = "an input, or with other state. Keep one tensor for it"
            else:
                continue
            raise CaptureError(
                f"Each call replaces `{slot.identity[2] or 'grad'}` with {problem}, and "
                "update that in place."
            )

    def prepare(self) -> bool:
        """Moves the slots' values to where the graph reads them.

        False if only the plain function can make this call: an optimiser has yet to
        make its state, or there is a gradient that the graph wouldn't use.
        """
        self._follow_rates()
        if any(slot.get() is not None for slot in self._empty):
            return False
        moved = [(s, t, now) for s, t in self._read if (now := s.get()) is not t]
        if not moved:
            return True
        if any(
            type(slot) is not Gradient if now is None else now.shape != tensor.shape
            for slot, tensor, now in moved
        ):
            return False
        with torch.no_grad():
            if zeroed := [tensor for _, tensor, now in moved if now is None]:
                torch._foreach_zero_(zeroed)
            for slot, tensor, now in moved:
                if now is not None:
                    tensor.copy_(now)
                slot.set(tensor)
        return True

    def finish(self, tensors: list[torch.Tensor | None]) -> None:
        """Puts a graph's own tensors in the slots of `left`."""
        for slot, tensor in zip(self.left, tensors):
            if slot.get() is not tensor:
                slot.set(tensor)

    def _follow_rates(self) -> None:
        for optimizer, index, captured in self._rates:
            group = optimizer.param_groups[index]  # load_state_dict makes new groups.
            if group["lr"] is captured:
                continue
            if isinstance(captured, torch.Tensor):
                group["lr"] = captured.copy_(torch.as_tensor(group["lr"]))
            elif group["lr"] != captured:
                raise RuntimeError(
                    "The learning rate has changed, but the graph has the old one. Give "
                    "the optimiser a tensor, as in lr=torch.tensor(1e-3, device='cuda')."
                )


def _rate(value: Any) -> Any:
    """A graph reads a tensor on the GPU at each replay, and anything else once."""
    return value.item() if isinstance(value, torch.Tensor) and value.is_cpu else value
