"""A Rehearsal calls a function until it repeats itself, or shows that it never will."""

import types
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import SUPPORTED_NODES

from .._errors import NOT_CAPTURABLE, CaptureError, NotRepeatable
from .._flatten import Outcome, Own, flatten, leaves_of
from .._program.program import Program
from .._structure import Structure
from .._tensors import is_plain, storage_key
from .call import Call, is_only_values, private_copies
from .changes import Change, Comparison
from .holders import ArrayBytes, Slot
from .reach import Reach
from .settings import name_difference, read_settings
from .tracker import Tracker, TrackerOptions
from .undo import Undo
from .values import is_a, is_constant, numpy_type

# The first call makes an optimiser's state, and the second takes the later path. The
# third must repeat the second, or else the fourth the third.
_FIRST_STEADY_CALL = 3
_MOST_CALLS = 4
# Of a NumPy array, which each call compares with what it held.
_MOST_ARRAY_BYTES = 4 << 20


@dataclass
class Carried:
    """A slot in which each call puts new tensors, as `self.total = self.total + x` does.

    A graph takes the old tensors as inputs, and gives the new ones as results.
    """

    slot: Slot
    structure: Structure
    leaves: list[Any]  # What trial calls start from, with private tensors.


class Rehearsal:
    """A function in its steady state, in which one call is like the next.

    Attributes:
        variation: Why no graph can stand for the function, with the cure, or else
            nothing. If there is one, only `run` and `tracker` are of any use.
        tracker: The tracker of its last call, which has noted what that did.
        result: All that this call gave but its tensors, to compare with another's.
        reach: The Python objects in the steady state, apart from `carried`.
        starts: For each leaf tensor, the gradient that a steady call starts from.
        accumulating: The leaves whose gradient it adds to before any other use.
        replaced: The leaves whose gradient a steady call replaces or removes.
        written: Views of all that a call may change in place.
        structure: Of what the function returns, and of what it stores in its arguments.
        num_returned: How many of that structure's leaves it returns. They come first.
        requires_grad: Of each of `run`'s results, before it was detached.
        identities: The id that each of them had then.
    """

    def __init__(
        self,
        call: Callable[[], Any],
        undo: Undo,
        device: torch.device | None,
        options: TrackerOptions | None = None,
    ) -> None:
        """With no device, it is the GPU that the function uses, or else the CPU."""
        self.call = call if isinstance(call, Call) else Call(call, (), {})
        self.undo, self._options = undo, options
        self.variation, self._returns_old_gradient = "", False
        self._kept: list[Any] = []  # The objects that the last result had as they are.
        self._last_reach: tuple[Reach, tuple[int, int]] | None = None
        self.carried: list[Carried] = []
        self.starts: dict[torch.Tensor, torch.Tensor | None] = {}
        undo.begin(self.call, self.call.shared_tensors())
        with undo.hold.saving():
            self.call.note_own(undo.reach)
            self._given = self._set_gradients_aside()
        settings = read_settings()
        self._rehearse(device)
        if read_settings() != settings:
            self.variation = (
                f"The function changes {name_difference(settings, read_settings())} for "
                "good. Do that outside the function."
            )
        self._start_from_private_tensors()
        self.written = undo.journal.written()

    def run(self, around: AbstractContextManager[None] | None = None) -> list[Any]:
        """Makes one steady call, inside `around`, and puts its Python objects back.

        Returns the leaves of its result, then those of each of `carried`, and then the
        gradients of `replaced`. The tensors are detached, unless they are the function's
        own.
        """
        try:
            with around or nullcontext():
                result = self.call()
            outcome = self.call.outcome(result, self._own)
            results, self.structure, self.num_returned = outcome
            for carried in self.carried:
                results += leaves_of(carried.slot.get())
            results += [leaf.grad for leaf in self.replaced]
        finally:
            self.undo.hold.stop_if_given_up()
            self.reach.restore()
            self._rewind()
        self.requires_grad = [getattr(x, "requires_grad", False) for x in results]
        self.identities = list(map(id, results))
        own = self.reach.tensors
        return [
            x.detach() if torch.is_tensor(x) and id(x) not in own else x
            for x in results
        ]

    def inputs(self) -> list[torch.Tensor]:
        """The tensors that a call is given, and then those that it finds carried."""
        leaves = [leaf for carried in self.carried for leaf in carried.leaves]
        return self.call.tensors + [x for x in leaves if isinstance(x, torch.Tensor)]

    def check_interface(self) -> None:
        """Raises CaptureError if what the last call gave can't come out of a graph."""
        if self._unknown:
            kind = type(self._unknown[0])
            raise CaptureError(
                f"The function returns or stores a new {kind.__name__}, which "
                "can't be made again for each call. Return the tensors that it needs, "
                "and make it outside the function."
            )
        if self._leaves_gradient_in_input:
            raise CaptureError(
                "The function leaves a gradient in an input's .grad, but a graph has "
                "its own copy of each input. Return torch.autograd.grad's result."
            )

    def check_repeatable(self) -> None:
        """Raises NotRepeatable if there is a variation, unless a line needs a cure first.

        An optimiser that counts on the host varies, but one option mends it.
        """
        if not self.variation:
            return
        for refusal in self.tracker.refusals:
            if refusal.cause == NOT_CAPTURABLE:
                raise CaptureError(str(refusal))
        raise NotRepeatable(self.variation)

    def save_writes_of(self, program: Program) -> None:
        """Is called before a graph of the program runs, and may write other tensors."""
        journal = self.undo.journal
        for tensor in program.externals(only_written=True):
            if not journal.has(tensor):
                journal.save(tensor)
        self.written = journal.written()

    def differs_from(self, dispatched: list[Any]) -> bool:
        """Whether those are other operators than the last trial call's."""
        return [op for op, _ in self.tracker.trace] != dispatched

    def _rehearse(self, device: torch.device | None) -> None:
        previous: Tracker | None = None
        last_changed: set[Any] = set()
        for number in range(1, _MOST_CALLS + 1):
            may_be_steady = number >= _FIRST_STEADY_CALL
            before = self._find_reach() if previous else self.undo.reach
            self.starts = {leaf: leaf.grad for leaf in self.undo.gradients}
            try:
                self._track(previous if may_be_steady else None, before)
            except (CaptureError, NotRepeatable, torch.OutOfMemoryError):
                raise
            except Exception as error:
                if previous is None:
                    raise
                raise NotRepeatable(
                    "The function fails when it is called again with the same inputs: "
                    f"{type(error).__name__}: {error}"
                ) from error
            gpus = [d for d in self.tracker.devices if d.type != "cpu"]
            self.device = device or min(gpus, key=str, default=torch.device("cpu"))
            self.replaced = [
                x for x, start in self.starts.items() if x.grad is not start
            ]
            self.accumulating = {
                leaf
                for leaf, start in self.starts.items()
                if start is not None
                and is_plain(start)
                and self.tracker.accumulated.get(start.untyped_storage())
            }
            unfollowed = self._find_carried(before, Comparison(before).changes)
            if previous:
                self.variation = self._find_variation(before, unfollowed, previous)
            for leaf, gradient in self._given.items():
                leaf.grad = gradient
            self.undo.restore_values()
            if not previous:  # Code that has run may lead to more objects.
                with self.undo.hold.saving():
                    self.call.note_own(self.undo.reach)
            # A counter is left at once, before it can run past the end of a table.
            changed = {c.slot.identity for c in unfollowed if is_a(c.new, (int, float))}
            if changed & last_changed or (may_be_steady and not self.variation):
                return
            previous, last_changed = self.tracker, changed

    def _track(self, previous: Tracker | None, before: Reach) -> None:
        self.tracker = Tracker(self.undo, previous, self._options)
        own = before.objects()
        self._keeps_argument = not own.items().isdisjoint(
            self.call.last_objects.items()
        )
        result = make_trial_call(self.call, self.undo, self.tracker, before)
        self._sort_kept(result.structure.kept, own)
        self._rich_results = {
            id(x)
            for x in result.leaves
            if isinstance(x, torch.Tensor)
            and _is_rich(x)
            and not any(x is y for y in self.call.tensors)
        }
        self._returns_old_gradient |= self._holds_old_gradient(result.leaves)
        self.result = without_tensors(result)
        self._leaves_gradient_in_input = any(
            x.is_leaf and x.grad is not self.undo.gradients.get(x)
            for x in self.call.tensors
        )

    def _sort_kept(self, kept: list[Any], own: Own) -> None:
        """Finds which of a result's objects a graph can give at each call."""
        earlier = set(map(id, self._kept))
        new = [x for x in kept if id(x) not in earlier]
        self._returns_other_object = any(id(x) in own for x in new)
        self._unknown = [x for x in new if not (id(x) in own or _is_stateless(x))]
        self._kept, self._pinned = kept, [x for x in kept if id(x) in own]

    def _holds_old_gradient(self, results: list[Any]) -> bool:
        """A graph has its own copy of each gradient that a call starts from."""
        old = {storage_key(g) for g in self.starts.values() if is_plain(g)}
        moved = [x.grad for x, start in self.starts.items() if x.grad is not start]
        kept = filter(is_plain, results + moved)
        return not old.isdisjoint(
            set(map(storage_key, kept)) - self.undo.reach.storage_keys()
        )

    def _find_reach(self, skipped: list[Slot] | None = None) -> Reach:
        """The last one serves again if the calls since have changed nothing in it.

        That of `undo` never does, since a first call may fill what no holder watches.
        """
        sources = len(self.undo.code), len(self.call.pinned.objects)
        reach, last_sources = self._last_reach or (None, None)
        if skipped or not (reach and sources == last_sources and reach.is_intact()):
            reach = Reach(self.call, skipped or (), self.undo.code.values())
        self._last_reach = reach, sources
        return reach

    def _find_variation(
        self, before: Reach, unfollowed: list[Change], previous: Tracker
    ) -> str:
        tracker, on_gpu = self.tracker, self.device.type != "cpu"
        draws = [
            f"{line} draws a random number on the host. Draw it on the GPU, as "
            "torch.rand((), device='cuda') does, or pass it in as a tensor."
            for key, (generator, line) in tracker.draws.on_host.items()
            if key in previous.draws.on_host
            and (on_gpu or not isinstance(generator, torch.Generator))
        ]
        # A plain number tells more than the tensor that was replaced beside it.
        unfollowed.sort(key=lambda change: not is_constant(change.old))
        causes = [
            *filter(None, [self.call.variation]),
            *draws,
            *map(_describe, unfollowed[:1]),
            *tracker.effects,
            *(tracker.host_effects if on_gpu else ()),
            *self._unsteady_gradients(),
            *_unguarded_arrays(before),
        ]
        if len({device for device in tracker.devices if device.type == "cuda"}) > 1:
            causes.append(
                "The function uses more than one GPU. Give each its own function."
            )
        if self._rich_results - before.tensors.keys():
            causes.append(
                "The function returns a tensor that has a gradient, a hook or an "
                "attribute, or is a new leaf. Return what you need beside a detached one."
            )
        if self._returns_other_object:
            causes.append(
                "The function returns another of its own objects at each call. Return "
                "the tensors in it."
            )
        if self._keeps_argument:  # It tells more than the slot that was replaced.
            causes.insert(
                0,
                "The function stores an object that it is given. Store what you need "
                "from it, or do that outside the function.",
            )
        if self._returns_old_gradient:
            causes.append(
                "The function returns or stores a gradient that it didn't make anew. Use "
                "a clone of it."
            )
        return next(iter(causes), "")

    def _find_carried(self, before: Reach, changes: list[Change]) -> list[Change]:
        """Fills `carried`, and returns the changes that it doesn't account for."""
        by_slot: dict[Any, list[Change]] = {}
        for change in changes:
            by_slot.setdefault(change.outer.identity, []).append(change)
        self.carried, unfollowed = [], []
        for inner in by_slot.values():
            slot = inner[0].outer
            leaves, structure = flatten(slot.get())
            if (
                all(change.replaces_tensor for change in inner)
                and all(map(self._can_carry, leaves))
                and _is_only_containers(structure)
                and not is_a(slot.owner, (tuple, set, frozenset))
                and not _is_shared(slot, before)
            ):
                self.carried.append(Carried(slot, structure, leaves))
            else:
                unfollowed += inner
        return unfollowed

    def _can_carry(self, leaf: Any) -> bool:
        if isinstance(leaf, torch.Tensor):
            is_ordinary = (
                type(leaf) is torch.Tensor and is_plain(leaf) and not _is_rich(leaf)
            )
            return is_ordinary and leaf.device == self.device
        return is_constant(leaf) or is_a(leaf, type)

    def _unsteady_gradients(self) -> list[str]:
        for leaf, start in self.starts.items():
            now = leaf.grad
            if now is not None and not is_plain(now) and self.tracker.uses_gradients:
                return ["The function has a sparse gradient. Use dense ones."]
            if (start is None) != (now is None) and leaf not in self._given:
                return [
                    "Each call leaves other gradients than the last. Clear them in each."
                ]
        return []

    def _set_gradients_aside(self) -> dict[torch.Tensor, torch.Tensor]:
        """Returns what each trial call gets in place of the gradients that exist now.

        Each is a private copy, unless the function can reach its memory otherwise.
        """
        reached = self.undo.reach.storage_keys()
        given = {}
        for leaf, gradient in self.undo.gradients.items():
            if gradient is not None:
                if is_plain(gradient) and storage_key(gradient) not in reached:
                    (leaf.grad,) = private_copies([gradient])
                given[leaf] = leaf.grad
        return given

    def _start_from_private_tensors(self) -> None:
        tensors = self.inputs()[len(self.call.tensors) :]
        copies = iter(private_copies(tensors))
        for carried in self.carried:
            carried.leaves = [
                next(copies) if isinstance(x, torch.Tensor) else x
                for x in carried.leaves
            ]
        inputs = set(map(id, self.inputs()))
        self.starts = {x: x.grad for x in self.undo.gradients if id(x) not in inputs}
        self.replaced = [leaf for leaf in self.replaced if leaf in self.starts]
        self._rewind()
        self.call.pinned.objects += self._pinned
        self.reach = self._find_reach([carried.slot for carried in self.carried])
        for carried, slot in zip(self.carried, self.reach.skipped_slots()):
            carried.slot = slot
        self._own = self.reach.objects()

    def _rewind(self) -> None:
        for carried in self.carried:
            carried.slot.set(carried.structure.unflatten(carried.leaves))
        for leaf, gradient in self.starts.items():
            if leaf.grad is not gradient:
                leaf.grad = gradient


def make_trial_call(
    call: Call, undo: Undo, tracker: Tracker, before: Reach | None = None
) -> Outcome:
    """Makes one trial call. `before` has the objects now, if those of `undo` are older."""
    with call.trial():
        undo.inputs = call.tensors
        with undo.refusing_the_irreversible(), tracker.tracking():
            result = call()
        return call.outcome(result, (before or undo.reach).objects())


def without_tensors(outcome: Outcome) -> Any:
    return outcome.structure, [x for x in outcome.leaves if not torch.is_tensor(x)]


def _is_stateless(value: Any) -> bool:
    """Whether one that a trial call made is as good as a new one."""
    if is_a(value, types.FunctionType):
        held = value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)
        return not any(held)
    return False


def _is_only_containers(structure: Structure) -> bool:
    """Something else may refer to any other object, and wouldn't follow it to a copy."""
    return not structure.kept and all(
        not form.is_object
        or form.kind in SUPPORTED_NODES
        or not (form.new or form.is_opaque)
        for form in (node.form for node in structure.nodes)
    )


def _is_rich(tensor: torch.Tensor) -> bool:
    """Whether a copy out of a graph would lack something that it has."""
    return not is_only_values(tensor) or (
        tensor.requires_grad and tensor.is_leaf and not tensor._is_view()
    )


def _is_shared(slot: Slot, before: Reach) -> bool:
    """Whether the slot held a list or a dict that is held in another slot too."""
    old = slot.holder.saved.get(slot.key)
    return is_a(old, (list, dict)) and (
        sum(
            value is old for holder in before.holders for value in holder.saved.values()
        )
        > 1
    )


def _describe(change: Change) -> str:
    label = change.slot.label
    if "last_epoch" in label or "_step_count" in label or label.endswith("['lr']"):
        cure = "Step the scheduler outside the function."
    elif isinstance(change.old, (torch.Tensor, tuple)):
        cure = "Keep one tensor of the full size on the GPU, and update it in place."
    else:
        cure = "Do that outside the function, or keep the value in a tensor on the GPU."
    return f"Each call changes Python's state: {change}. {cure}"


def _unguarded_arrays(reach: Reach) -> list[str]:
    return [
        f"The function reaches `{holder.label(None)}`, a NumPy array that is too large "
        "to compare at each call, or is a mapped file. Pass what it needs as a tensor."
        for holder in reach.holders
        if is_a(holder.owner, numpy_type("memmap"))
        or (isinstance(holder, ArrayBytes) and holder.owner.nbytes > _MOST_ARRAY_BYTES)
    ]
