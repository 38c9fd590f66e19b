"""Keeps gradients, optimiser state and replaced buffers right around a graph.

A graph reads and writes fixed addresses, while Python may put another tensor, or
None, in a slot between calls.
"""

import torch

from .program import Program, is_plain, storage_key
from .state import Attribute, Bindings, Gradient, LiveState, Slot


class Handover:
    """`left` has the slots in which a call puts another tensor."""

    def __init__(
        self,
        program: Program,
        ran_backward: bool,
        state: LiveState,
        before: Bindings,
        after: Bindings,
    ) -> None:
        """The bindings are from around the recorded call."""
        used = set(map(storage_key, program.externals()))
        written = set(map(storage_key, program.externals(only_written=True)))
        self._read: list[tuple[Slot, torch.Tensor]] = []
        self._empty: list[Slot] = []
        self.left: list[Slot] = []
        self._rates = [
            (group, group["lr"])
            for group in state.groups
            if isinstance(group.get("lr"), (int, float))
            and any(is_plain(p) and storage_key(p) in written for p in group["params"])
        ]
        for slot in {**before, **after}:
            tensor = before.get(slot)
            key = None if tensor is None else storage_key(tensor)
            is_replaced = after.get(slot) is not tensor
            is_new = state.original.get(slot) is not tensor
            if isinstance(slot, Attribute) and not is_replaced:
                if is_new and key in written:
                    self._read.append((slot, tensor))
                continue
            may_get_gradient = (
                ran_backward
                and isinstance(slot, Gradient)
                and storage_key(slot.owner) in used
            )
            if tensor is not None and (key in used or is_new and not is_replaced):
                self._read.append((slot, tensor))
            elif tensor is None and may_get_gradient:
                self._empty.append(slot)
            if is_replaced:
                self.left.append(slot)

    @property
    def has_checks(self) -> bool:
        return bool(self._read or self._empty or self._rates)

    def tensors_read(self) -> list[torch.Tensor]:
        return [tensor for _, tensor in self._read]

    def prepare(self) -> bool:
        """Moves the slots' values to where the graph reads them.

        False if only the plain function can make this call: an optimiser has yet to
        make its state, or a gradient is left that the graph wouldn't add to.
        """
        if any(group["lr"] != rate for group, rate in self._rates):
            raise RuntimeError(
                "The learning rate has changed, but the graph has the old one. Give the "
                "optimiser a tensor, as in lr=torch.tensor(1e-3, device='cuda')."
            )
        if any(slot.get() is not None for slot in self._empty):
            return False
        moved = [(s, t, now) for s, t in self._read if (now := s.get()) is not t]
        if not moved:
            return True
        if any(now is None and type(slot) is not Gradient for slot, _, now in moved):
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
