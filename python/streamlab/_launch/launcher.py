"""A Launcher runs one graph in place of a call, if that gives what the function would."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from .._flatten import flatten
from .._state.call import Call, is_only_values
from .._state.changes import are_alike
from .._state.hold.accesses import Access, Hidden
from .._state.rehearsal import Rehearsal
from .._state.tracker import TrackerOptions
from .._state.undo import Undo
from .._state.values import ANY, are_equal
from .._tensors import (
    address_range,
    is_plain,
    storage_key,
    whole_storage,
    without_repeats,
)
from .backend import Backend, Built, TrialLaunch, Wishes
from .gradients import Gradients
from .guard import Guard
from .miss import STALE, Miss, Remedy
from .preludes import Preludes
from .ranges import Ranges
from .results import Results

# Adds to a trial launch the work with which a call finds its launcher.
Entry = Callable[[TrialLaunch], TrialLaunch]

_MOST_REMEMBERED = 16
_OVERLAP = Miss(
    "an input shares memory with another input or with the function's own tensors, and "
    "the function writes one of them. Pass a clone",
    Remedy.PLAIN_CALL,
)
_NOT_READY = Miss("cuDNN's dropout must be seeded", Remedy.FIRST_CALL)


def make_launcher(
    backend: Backend,
    call: Call,
    wishes: Wishes,
    undo: Undo,
    options: TrackerOptions | None = None,
    enter: Entry = lambda launch: launch,
) -> "Launcher":
    """Rehearses the call and captures it, inside the backend's `setting_up`.

    Its report times a launch with what `enter` puts around that.

    Raises:
        CaptureError: If CUDA can't capture it.
        NotRepeatable: If its graph wouldn't do what it does.
    """
    started = time.perf_counter()
    rehearsal = Rehearsal(call, undo, backend.device, options)
    rehearsal.check_interface()
    if not rehearsal.tracker.uses_gradients:
        wishes = replace(wishes, lends_gradients=False)
    built = backend.build(rehearsal, wishes, started)
    return Launcher(backend, rehearsal, built, wishes, enter)


class Launcher:
    """A graph with its guard. It is made before the trial calls are undone.

    Attributes:
        wishes: What it was made with.
        results: The graph's own, as Rehearsal.run gives them.
        launches: How many calls it has made.
        preludes: The other states from which its graph is right.
        tensors: All that the graph uses outside its own pool.
    """

    def __init__(
        self,
        backend: Backend,
        rehearsal: Rehearsal,
        built: Built,
        wishes: Wishes,
        enter: Entry,
    ) -> None:
        program, self.wishes, self.results = built.program, wishes, built.results
        journal, tracker = rehearsal.undo.journal, rehearsal.tracker
        self._is_ready, self._kept_alive = built.is_ready, built.kept_alive
        self.guard = Guard(rehearsal, program)
        self.launches = 0
        # The inputs' addresses in earlier calls, at which nothing overlapped.
        self._apart: set[tuple[int, ...]] = set()
        self._replay, self._structure = built.replay, rehearsal.structure
        self._carried = [(c.structure, c.leaves) for c in rehearsal.carried]
        self._inputs = [tensor.detach() for tensor in rehearsal.inputs()]
        self._targets = list(map(without_repeats, self._inputs))
        # An input that the graph never reads is neither copied nor in anything's way.
        used = {
            *map(storage_key, program.externals()),
            *(s._cdata for s in tracker.used),
        }
        may_use_any = tracker.has_unseen_kernels or bool(program.obstacle)
        self._sizes = [
            len(address_range(x)) if may_use_any or storage_key(x) in used else 0
            for x in self._inputs
        ]
        # For each input that is copied: its place, and the address and size of its copy.
        # The address is 0 if its elements have gaps, which needn't be copied.
        self._copies = [
            (place, target.data_ptr() if size == target.nbytes else 0, size)
            for place, (target, size) in enumerate(zip(self._targets, self._sizes))
            if size
        ]
        self._copy_bytes = backend.copy_bytes
        private = set(map(storage_key, self._inputs))

        def is_state(tensor: torch.Tensor) -> bool:
            return is_plain(tensor) and storage_key(tensor) not in private

        reached = [
            p.owner for p in rehearsal.reach.tensors.values() if is_state(p.owner)
        ]
        state = [*filter(is_state, program.externals()), *map(whole_storage, reached)]
        written = [*program.externals(only_written=True), *journal.written()]
        if tracker.has_unseen_kernels:
            written += state + self._inputs
        written_keys = set(map(storage_key, written))
        self._written_inputs = [
            place
            for place, tensor in enumerate(self._inputs)
            if storage_key(tensor) in written_keys
        ]
        # What only trial calls wrote may be freed, and its address go to an input.
        state_keys = set(map(storage_key, state))
        lasting = [x for x in written if may_use_any or storage_key(x) in state_keys]
        self._state = Ranges(state)
        self._written_state = Ranges(filter(is_state, lasting))
        self._changed = [t for t in reached if journal.has(t)]
        self.tensors = self._inputs + state
        self.preludes = Preludes(rehearsal, self.guard, self._state)
        self.runs_backward = tracker.runs_backward
        self._draws = bool(journal.generator_states() or self._is_ready)

        count = len(built.results) - len(rehearsal.replaced)
        others = {storage_key(x) for x in built.results[:count] if is_plain(x)}
        shared = private | state_keys | others
        self._gradients = Gradients(
            rehearsal,
            used,
            built.results[count:],
            lambda tensor: storage_key(tensor) not in shared,
            wishes.lends_gradients,
        )
        outputs = self._structure.num_leaves
        copied = outputs if wishes.copied_outputs is None else wishes.copied_outputs
        kept = [*range(count), *(count + place for place in self._gradients.copied)]
        self._results = Results(
            [built.results[index] for index in kept],
            [rehearsal.requires_grad[index] for index in kept],
            [rehearsal.identities[index] for index in kept],
            rehearsal.inputs(),
            rehearsal.reach,
            uncopied=range(copied, rehearsal.num_returned),
            backend=backend,
            packs=wishes.packs_outputs,
        )
        self._own_memory = Ranges(x for x in built.results if is_plain(x))
        self._uses_gradients = tracker.uses_gradients
        self._changes_nothing = journal.is_empty and not (
            written or self._carried or self._uses_gradients or program.obstacle
        )
        cloned = [place for place in self._results.copied if place < outputs]
        self.report = built.measure(enter(self._launch_for_timing), cloned)

    def launch(self, tensors: Sequence[torch.Tensor], is_likely: bool) -> Any:
        """Returns the function's result, or a Miss. `tensors` are among its arguments.

        `is_likely` says that the checks are expected to pass.
        """
        if is_likely and self._changes_nothing:
            # Such a graph does no harm if it is stale, so it runs during the checks.
            self._copy_in(tensors)
            if not self.guard.is_safe_to_launch():
                return STALE
            self._replay()
            values = self._results.take(
                tensors
            )  # The card may be waiting for its copies.
            if not self.guard.hold():
                self._put_back(tensors)
                return STALE
            self.launches += 1
            return self._structure.unflatten(values)
        return self._launch_after_checks(tensors)

    def lent_outputs(self) -> list[torch.Tensor]:
        """Returns the tensors in the graph's memory that every launch returns."""
        return [self.results[place] for place in self._results.lent]

    def accesses(self, tensors: Sequence[torch.Tensor]) -> list[Access]:
        """Returns what a launch uses, for a set-up in another thread to ask about."""
        return [
            *map(Access, [*tensors, *self.tensors]),
            *(Access(slot.owner, slot.key, True) for slot in self.guard.slots),
            *(Access(leaf, "grad", True) for leaf in self._gradients.changed),
            *([Access(Hidden.GENERATORS, ANY, True)] if self._draws else []),
        ]

    def fits_as_it_is(self) -> bool:
        """Whether the function is in the state that the graph starts from."""
        return (self.guard.hold() or not self.guard.explain()) and self._gradients.fit()

    def launch_after_prelude(self, tensors: Sequence[torch.Tensor]) -> Any:
        return self.preludes.attempt(lambda: self._launch_after_checks(tensors))

    def _launch_for_timing(self, tensors: Sequence[torch.Tensor]) -> Any:
        """Does a launch's work in its order, but changes none of Python's objects."""
        self._copy_in(tensors)
        (self.guard.is_safe_to_launch if self._changes_nothing else self.guard.hold)()
        self._replay()
        values = self._results.take(tensors)
        if self._changes_nothing:
            self.guard.hold()
        return self._structure.unflatten(values[: self._structure.num_leaves])

    def _launch_after_checks(self, tensors: Sequence[torch.Tensor]) -> Any:
        if self._carried:
            if not self.guard.hold():  # The slots may be in other objects now.
                return STALE
            carried = self._find_carried()
            if isinstance(carried, Miss):
                return carried
            tensors = [*tensors, *carried]
        self._copy_in(tensors)  # First, since the card then has something to do.
        if not (self._carried or self.guard.hold()):  # With those, it has been checked.
            return STALE
        if not self._changes_nothing and self._overlaps(tensors):
            return _OVERLAP
        if self._is_ready and not self._is_ready():
            return _NOT_READY
        if self._uses_gradients and (
            miss := self._gradients.prepare(self._state, tensors)
        ):
            return miss
        self._replay()
        # The card is busy by now, so what follows costs a caller little.
        self.launches += 1
        for place in self._written_inputs:
            without_repeats(tensors[place].detach()).copy_(self._targets[place])
        torch.autograd.graph.increment_version(self._changed)
        values = iter(self._results.take(tensors))
        outputs = list(itertools.islice(values, self._structure.num_leaves))
        for slot, (structure, leaves) in zip(self.guard.slots, self._carried):
            slot.set(structure.unflatten(list(itertools.islice(values, len(leaves)))))
        self._gradients.finish(list(values))
        return self._structure.unflatten(outputs)

    def _copy_in(self, tensors: Sequence[torch.Tensor]) -> None:
        """The inputs have the shapes and the strides of the graph's own."""
        for place, address, size in self._copies:
            if address:
                self._copy_bytes(address, tensors[place].data_ptr(), size)
            else:
                self._targets[place].copy_(without_repeats(tensors[place].detach()))

    def _put_back(self, tensors: Sequence[torch.Tensor]) -> None:
        """An input that was an uncopied output has been overwritten by the launch."""
        for target, given, size in zip(self._targets, tensors, self._sizes):
            if self._own_memory.overlap(given.data_ptr(), given.data_ptr() + size):
                with torch.inference_mode():
                    without_repeats(given).copy_(target)

    def _find_carried(self) -> list[torch.Tensor] | Miss:
        found = []
        given: dict[int, torch.Tensor] = {}
        for slot, (structure, expected) in zip(self.guard.slots, self._carried):
            leaves, now = flatten(slot.get())
            if now != structure or not all(
                _can_stand_for(a, b, given) for a, b in zip(expected, leaves)
            ):
                cause = (
                    f"`{slot.label}` holds something else than the function left there"
                )
                return Miss(cause, Remedy.MENDING_CALL)
            found += [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        return found

    def _overlaps(self, tensors: Sequence[torch.Tensor]) -> bool:
        """The graph's copies wouldn't see each other's changes, or those of the state."""
        starts = tuple(map(torch.Tensor.data_ptr, tensors))
        if starts in self._apart:  # The allocator gives a loop the same few addresses.
            return False
        spans = [(start, start + size) for start, size in zip(starts, self._sizes)]
        if any(self._written_state.overlap(*span) for span in spans):
            return True
        for place in self._written_inputs:
            start, stop = spans[place]
            own = self._inputs[place].data_ptr()
            is_ours = self._state.overlap(start, stop) or self._own_memory.overlap(
                start, stop
            )
            if is_ours or any(
                max(start, begin) < min(stop, end) and other.data_ptr() != own
                for other, (begin, end) in zip(self._inputs, spans)
            ):
                return True
        if len(self._apart) == _MOST_REMEMBERED:
            self._apart.clear()
        self._apart.add(starts)
        return False


def _can_stand_for(expected: Any, leaf: Any, given: dict[int, torch.Tensor]) -> bool:
    """`given` has the tensor so far for each private one, which two slots may share."""
    if not isinstance(expected, torch.Tensor):
        return are_equal(expected, leaf)
    return (
        are_alike(expected, leaf)
        and expected.requires_grad == leaf.requires_grad
        and is_only_values(leaf)
        and given.setdefault(id(expected), leaf) is leaf
    )
