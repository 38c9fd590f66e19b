"""This module keeps each leaf tensor's .grad right around a graph.

A graph writes gradients at fixed addresses, and copying them out would slow a training
step. So it lends them: .grad is a view of the graph's memory, which is safe for as long
as nobody keeps a gradient past the next call.
"""

import dataclasses
import itertools
from collections.abc import Callable, Sequence

import torch

from .._state.checks import Checks
from .._state.rehearsal import Rehearsal
from .._state.tensor_fields import tensor_fields
from .._tensors import View, address_range, is_plain, storage_key
from .miss import Miss, Remedy
from .owners import has_own_gradient
from .ranges import Ranges

_KEPT = Miss(
    "a gradient from an earlier call is still in use",
    Remedy.SET_UP_WITHOUT_LOANS,
    is_lasting=True,
)
_SHARED = Miss(
    "a gradient shares memory with an input, with another gradient, or with the "
    "function's own tensors. Give each parameter a gradient of its own",
    Remedy.PLAIN_CALL,
)
_CLEARED = Miss(
    "gradients have been set to None, and the function's own code could tell. Clear them "
    "inside the function, or with zero_grad(set_to_none=False)",
    Remedy.MENDING_CALL,
)
_OTHER = Miss("other tensors have gradients than when the graph was made")


@dataclasses.dataclass
class _Read:
    """A gradient that the graph reads, from memory of its own."""

    leaf: torch.Tensor
    memory: torch.Tensor
    is_written: bool
    stays: bool  # The call leaves it in .grad.
    may_be_none: bool  # Starting from zeros gives what starting from None would.


class Gradients:
    """Gradients lends a graph's gradients to their leaves.

    It is made in the steady state, from the gradients that a graph leaves.

    Attributes:
        copied: The places in `left` of those that it doesn't lend. Each call gives
            `finish` new tensors for them.
        changed: The leaves whose gradients a launch writes or replaces.
    """

    def __init__(
        self,
        rehearsal: Rehearsal,
        used: set[int],
        left: Sequence[torch.Tensor | None],
        is_own: Callable[[torch.Tensor], bool],
        lends: bool,
    ) -> None:
        """`used` has the keys of the storages that the graph reads or writes. `is_own`
        says whether only the graph has a tensor's memory."""
        tracker, reached = rehearsal.tracker, rehearsal.reach.storage_keys()
        lends = lends and tensor_fields() is not None
        self._fixed = Checks()  # What must be exactly as it was.
        self._present: list[torch.Tensor] = []
        self._asked_about: list[torch.Tensor] = []
        self._read: list[_Read] = []
        replaced = dict(zip(rehearsal.replaced, left))
        for leaf, start in rehearsal.starts.items() if tracker.uses_gradients else ():
            if start is None:
                if leaf.requires_grad or isinstance(leaf, torch.nn.Parameter):
                    self._fixed.add_gradient(leaf)
            elif not is_plain(start) or storage_key(start) in reached:
                self._fixed.add_gradient(leaf)
            elif storage_key(start) in used:
                stays = leaf not in replaced
                is_written = (
                    rehearsal.undo.journal.has(start) or tracker.has_unseen_kernels
                )
                may_be_none = leaf in rehearsal.accumulating
                self._read.append(_Read(leaf, start, is_written, stays, may_be_none))
                if tracker.asks_for_gradients:  # It could tell zeros from None.
                    self._asked_about.append(leaf)
            elif leaf not in replaced:
                self._present.append(leaf)
            elif tracker.mentions_gradients:  # It may ask whether there is one.
                self._asked_about.append(leaf)
        self.changed = [*replaced, *(r.leaf for r in self._read if r.is_written)]
        self._cleared = [leaf for leaf, new in replaced.items() if new is None]
        self.copied = [
            place
            for place, new in enumerate(left)
            if new is not None and not (lends and is_own(new))
        ]
        self._copied_leaves = [rehearsal.replaced[place] for place in self.copied]
        lent = {
            r.leaf: r.memory for r in self._read if lends and r.stays and r.is_written
        }
        lent |= {
            x: g for x, g in replaced.items() if lends and g is not None and is_own(g)
        }
        self._lenders, self._loans = list(lent), _new_views(list(lent.values()))
        self._is_lent = set(map(id, lent))
        self._unshared: Checks | None = None  # Is made when they are first lent.
        # Holds while every gradient is as the last launch left it, with no other user.
        self._unchanged: Checks | None = None
        # Whether `_unchanged` alone shows that all is in place.
        self._is_ready_made = (
            not self._present
            and all(id(leaf) in self._is_lent for leaf in self._asked_about)
            and all(id(r.leaf) in self._is_lent and r.stays for r in self._read)
        )
        self._copy_back: list[tuple[_Read, torch.Tensor | None]] = []
        self._has_moved = True

    def fit(self) -> bool:
        """Whether the leaves have and lack gradients as the graph needs."""
        return (
            self._fixed.hold()
            and all(leaf.grad is not None for leaf in self._present)
            and all(map(_fits, self._read))
        )

    def prepare(self, state: Ranges, inputs: Sequence[torch.Tensor]) -> Miss | None:
        """Moves the gradients to where the graph reads them.

        If it can't, it changes nothing, and returns the reason.
        """
        self._has_moved = not (self._unchanged and self._unchanged.hold())
        self._copy_back = []
        if not self._has_moved and self._is_ready_made:
            return None
        if not self.fit():
            return _OTHER
        if any(leaf.grad is None for leaf in self._asked_about):
            return _CLEARED
        loans = dict(zip(map(id, self._lenders), map(id, self._loans)))
        moved = [
            r
            for r in self._read
            if not r.stays or id(r.leaf.grad) != loans.get(id(r.leaf))
        ]
        if moved and _are_shared(moved, state, Ranges(inputs)):
            return _SHARED
        if self._has_moved and self._is_a_loan_kept():
            return _KEPT
        self._move_in(moved, loans)
        return None

    def finish(self, copies: Sequence[torch.Tensor]) -> None:
        """Is called after the launch."""
        for leaf in self._cleared:
            leaf.grad = None
        for leaf, copy in zip(self._copied_leaves, copies):
            leaf.grad = copy
        if self._has_moved:
            self._lend()
            if self._unshared is None:
                self._unshared, self._unchanged = Checks(), Checks()
                for leaf in self._lenders:
                    self._unchanged.add_gradient(leaf)
                if not self._fixed.is_empty:
                    self._unchanged.add_call(self._fixed.hold)
                for checks in self._unshared, self._unchanged:
                    checks.add_users(self._loans)
        if self._copy_back:
            self._move_out()

    def _lend(self) -> None:
        for leaf, loan in zip(self._lenders, self._loans):
            leaf.grad = loan

    def _is_a_loan_kept(self) -> bool:
        """The counts can be compared only while each loan is in its .grad."""
        if self._unshared is None:
            return False
        displaced = [
            (leaf, leaf.grad)
            for leaf, loan in zip(self._lenders, self._loans)
            if leaf.grad is not loan
        ]
        self._lend()
        is_kept = not self._unshared.hold()
        for leaf, gradient in displaced:
            leaf.grad = gradient
        return is_kept

    def _move_in(self, moved: list[_Read], loans: dict[int, int]) -> None:
        """`loans` has the id of each lender's loan, by the lender's id."""
        for read in moved:
            is_lent = read.stays and id(read.leaf) in self._is_lent
            if read.leaf.grad is None:
                if read.stays and not is_lent:
                    self._copy_back.append((read, None))
            elif id(read.leaf.grad) == loans.get(id(read.leaf)):
                continue  # No one has kept it, and the launch gives it new values.
            elif read.is_written and not (
                (is_lent or not read.stays) and has_own_gradient(read.leaf)
            ):
                self._copy_back.append((read, read.leaf.grad))
        given = [read for read in moved if read.leaf.grad is not None]
        with torch.no_grad():
            if zeroed := [read.memory for read in moved if read.leaf.grad is None]:
                torch._foreach_zero_(zeroed)
            if given:
                torch._foreach_copy_(
                    [r.memory for r in given], [r.leaf.grad for r in given]
                )

    def _move_out(self) -> None:
        """The caller's own tensors get the results, and stay in .grad."""
        reads = [read for read, _ in self._copy_back]
        targets = [
            torch.empty_like(read.memory) if given is None else given
            for read, given in self._copy_back
        ]
        with torch.no_grad():
            torch._foreach_copy_(targets, [read.memory for read in reads])
        for read, target in zip(reads, targets):
            if read.stays:
                read.leaf.grad = target
        self._copy_back = []


def _fits(read: _Read) -> bool:
    gradient = read.leaf.grad
    if gradient is None:
        return read.may_be_none
    return is_plain(gradient) and not gradient.requires_grad


def _are_shared(reads: list[_Read], *others: Ranges) -> bool:
    """The graph's copies of such gradients wouldn't see the others' changes."""
    gradients = (read.leaf.grad for read in reads if read.leaf.grad is not None)
    spans = sorted((s.start, s.stop) for s in map(address_range, gradients) if s)
    return any(later[0] < span[1] for span, later in itertools.pairwise(spans)) or any(
        ranges.overlap(*span) for ranges in others for span in spans
    )


def _new_views(tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    """Of the same memory, through storages that nothing else has ever referred to."""
    storages = {storage_key(t): t.untyped_storage()[:] for t in tensors}
    with torch.inference_mode(False):
        return [View.of(t).on(storages[storage_key(t)]) for t in tensors]
