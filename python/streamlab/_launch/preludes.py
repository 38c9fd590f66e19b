"""A prelude is a switch that a function sets itself, as by calling `model.train()`.

A call may find such a switch set either way, and does the same from both. So its graph
holds for both, as long as the switch is then set as the function would have set it.
"""

from collections.abc import Callable, Sequence
from typing import Any

from .._state.call import Call
from .._state.changes import Change, Comparison
from .._state.holders import Slot
from .._state.rehearsal import Rehearsal, make_trial_call, without_tensors
from .._state.tracker import Tracker
from .._state.undo import Undo
from .guard import Guard
from .miss import STALE, Miss
from .ranges import Ranges

# Any other flag may choose between tensors, which a list of operators wouldn't show.
_SWITCHES = ("training", "requires_grad")
_MOST_PRELUDES = 8


class Preludes:
    """The other settings of some switches from which one graph is known to be right."""

    def __init__(self, rehearsal: Rehearsal, guard: Guard, state: Ranges) -> None:
        self._guard, self._result = guard, rehearsal.result
        self._trace, self._state = rehearsal.tracker.trace, state
        self._addresses = rehearsal.tracker.addresses
        self._known: list[list[tuple[Slot, bool]]] = []  # With the steady values.
        self._tried, self._is_new = 0, False

    def may_learn(self, changes: Sequence[Change]) -> bool:
        are_switches = all(
            type(c.slot.key) is str
            and c.slot.key in _SWITCHES
            and type(c.old) is type(c.new) is bool
            for c in changes
        )
        return bool(changes) and are_switches and self._tried < _MOST_PRELUDES

    def learn(self, changes: Sequence[Change], call: Call, undo: Undo) -> bool:
        """Makes a trial call, and says whether it did just what a steady one does."""
        self._tried += 1
        tracker = Tracker(undo)
        try:
            undo.begin(call, [])
            result = without_tensors(make_trial_call(call, undo, tracker))
        except Exception:  # noqa: BLE001
            return False  # Setting up will meet the same error, and deal with it.
        pairs = zip(self._addresses, tracker.addresses)
        is_same = (
            tracker.trace == self._trace
            and result == self._result
            and all(a == b for a, b in pairs if self._state.overlap(a, a + 1))
            and not (tracker.effects or Comparison(self._guard.reach).changes)
        )
        self._is_new = is_same
        if is_same:
            self._known.append([(change.slot, change.old) for change in changes])
        return is_same

    def attempt(self, launch: Callable[[], Any]) -> Any:
        """If the switches have a known setting, sets them as the function would, and launches."""
        for switches in self._known:
            if all(slot.get() is (not steady) for slot, steady in switches):
                for slot, steady in switches:
                    slot.set(steady)
                if self._is_new:  # Other objects may have been replaced by equal ones.
                    self._is_new = False
                    self._guard.explain()
                if type(result := launch()) is not Miss:
                    return result
                for slot, steady in switches:
                    slot.set(not steady)
        return STALE
