"""A Guard checks that all which a graph has built in is still as it was."""

import re

import torch

from .._program.program import Program
from .._state.changes import Change, Comparison
from .._state.checks import Checks
from .._state.holders import Holder, Slot
from .._state.reach import Reach
from .._state.rehearsal import Rehearsal
from .._state.settings import guard_settings, read_settings
from .._state.values import MISSING
from .._tensors import address_range, is_plain, same_bits, storage_key
from .miss import Miss, Remedy
from .owners import is_only_view

# These fail for good, and take CUDA with them, if an index is past the end of its table.
_LOOKS_UP = re.compile(r"embedding|index|gather|scatter|take|nll|assert")
_MOST_SAMPLED = 64


class Guard:
    """The Python objects, host tensors and PyTorch's settings of a function's steady state.

    It is made while they are in that state. `hold` is quick, but also fails for changes
    that make no difference. `explain` settles it.

    Attributes:
        hold: Makes every check.
        is_safe_to_launch: Makes only those checks without which running the graph might
            crash: that its tensors are still there, and its tables the same ones.
        slots: Where each of the rehearsal's carried values is now.
        reach: The objects, as the checks last found them.
    """

    def __init__(self, rehearsal: Rehearsal, program: Program) -> None:
        self._settings = read_settings()
        self._function = rehearsal.call.__wrapped__
        self._code = list(rehearsal.undo.code.values())
        private = set(map(storage_key, rehearsal.inputs()))
        self._externals = [
            t for t in program.externals() if storage_key(t) not in private
        ]
        self._tables = {
            storage_key(table)
            for operator in program.operators
            if _LOOKS_UP.search(operator.name)
            for access in operator.accesses
            if (table := program.regions[access.region].external) is not None
        }
        on_gpu = rehearsal.device.type != "cpu"
        read = {
            id(t): t for t in rehearsal.tracker.host_tensors if on_gpu and t.numel()
        }
        self._host_values = Checks()
        for tensor in read.values():
            span = address_range(tensor)
            self._host_values.add_storage(tensor.untyped_storage())
            self._host_values.add_bytes(tensor, span.start, len(span))
        self._host_copies = [
            (tensor, tensor.detach().clone()) for tensor in read.values()
        ]
        # Tensors that trial calls made, and that the first real call will make again.
        self._unclaimed = (
            rehearsal.reach.storage_keys() - rehearsal.undo.reach.storage_keys()
        )
        self._arm(rehearsal.reach)

    def explain(self) -> Miss | None:
        """Says what differs from the steady state. If nothing does, `hold` passes again."""
        comparison = Comparison(self.reach)
        claims: list[Change] = []
        real: list[Change] = []
        for change in comparison.changes:
            (claims if self._can_claim(change) else real).append(change)
        pairs = {(id(claim.old), id(claim.new)) for claim in claims}
        if any(len(set(side)) < len(pairs) for side in zip(*pairs)):
            return _miss(comparison.changes)  # Slots share tensors in another way.
        if all(type(change.old) is bool for change in real):  # It may yet be launched.
            self._claim(claims)
        if real:
            return _miss(real)
        if not self._memory.hold():
            return Miss("a tensor's memory has been freed or moved", is_lasting=True)
        if not self._host_values.hold():
            return self._host_value_miss()
        slots = list(map(comparison.now, self.slots))
        if absent := [slot for slot in slots if slot.get() is MISSING]:
            return Miss(f"`{absent[0].label}` has been removed", Remedy.MENDING_CALL)
        self._arm(Reach(self._function, slots, self._code))
        return None

    def _can_claim(self, change: Change) -> bool:
        """Whether a tensor of the user's can move into the memory that the graph uses."""
        old, new = change.old, change.new
        return (
            change.replaces_tensor
            and is_plain(old)
            and storage_key(old) in self._unclaimed
            and old.is_inference() == new.is_inference()
            and not (old.requires_grad or new.requires_grad)
            and is_only_view(new)
            and new.untyped_storage().resizable()  # NumPy has no view of it either.
        )

    def _claim(self, changes: list[Change]) -> None:
        for change in changes:
            if change.new.data_ptr() != change.old.data_ptr():
                with torch.inference_mode(change.new.is_inference()), torch.no_grad():
                    change.new.data = change.old.copy_(change.new)
        self._unclaimed -= {storage_key(change.old) for change in changes}

    def _host_value_miss(self) -> Miss:
        changed = (
            t for t, copy in self._host_copies if not same_bits(t.detach(), copy)
        )
        tensor = next(changed, self._host_copies[0][0])
        known = self.reach.tensors.get(id(tensor))
        name = f"`{known.label('').rstrip('.')}`" if known else "a tensor"
        return Miss(
            f"the value of {name} changes on the host",
            is_lasting=True,
            read=lambda: repr(tensor.flatten()[:_MOST_SAMPLED].tolist()),
        )

    def _arm(self, reach: Reach) -> None:
        self.reach, self.slots = reach, reach.skipped_slots()
        everything, early, self._memory = Checks(), Checks(), Checks()
        for holder in reach.holders:
            holder.guard(everything)
        guard_settings(everything, self._settings)
        covered = reach.storage_keys()
        for tensor in self._externals:
            self._memory.add_storage(tensor.untyped_storage())
            early.add_storage(tensor.untyped_storage())
            if storage_key(tensor) not in covered:
                everything.add_storage(tensor.untyped_storage())
        if self._host_copies:
            everything.add_call(self._host_values.hold)
        for holder in self._holders_of_tables(reach):
            holder.guard(early)
        self.hold, self.is_safe_to_launch = everything.hold, early.hold

    def _holders_of_tables(self, reach: Reach) -> list[Holder]:
        """Those on the way from the function to each tensor that an operator indexes."""
        found: dict[int, Holder] = {}
        for properties in reach.tensors.values():
            if properties.storage_key in self._tables:
                holder: Holder = properties
                found[id(holder)] = holder
                while isinstance(holder.origin, Slot):
                    holder = holder.origin.holder
                    found[id(holder)] = holder
        return list(found.values())


def _miss(changes: list[Change]) -> Miss:
    slots = [change.outer for change in changes[:_MOST_SAMPLED]]
    return Miss(
        str(changes[0]),
        is_lasting=any(
            isinstance(c.old, (float, tuple, torch.Tensor)) for c in changes
        ),
        read=lambda: [slot.get() for slot in slots],
        changes=changes,
    )
