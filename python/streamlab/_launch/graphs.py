"""This module holds the graphs for one kind of call, and decides when to add one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from .._state.values import are_equal_data
from .launcher import Launcher
from .miss import STALE, Miss, Remedy

# A graph that has made this many calls has repaid its set-up.
_LAUNCHES_TO_REPAY = 100
# After this many in a row that were stale by their second call, no more are made.
_MOST_WASTED = 2
# The function may need as many calls to reach its steady state as it had in trials.
_FIRST_CALLS = 2


class Graphs:
    """Graphs holds the launchers of one kind of call.

    They are for one signature, and each is for another state of the function.

    Attributes:
        launchers: From the one that was used last.
        is_closed: No more may be set up, so a miss isn't worth explaining.
    """

    def __init__(self) -> None:
        self.launchers: list[Launcher] = []
        self.is_closed = False
        self._modules: list[torch.nn.Module] = []
        self._variations: dict[tuple[bool, ...], str] = {}
        self._stale: list[Launcher] = []
        self._wasted = self._first_calls_due = 0
        # What keeps changing, with its value at the last call.
        self._restless: tuple[Miss, Any] | None = None

    def variation(self) -> str:
        """Why the function can't be a graph while its modules have these modes."""
        return self._variations.get(self._modes(), "") if self._variations else ""

    def add_variation(self, cause: str, modules: list[torch.nn.Module]) -> None:
        self._modules = self._modules or modules
        self._variations[self._modes()] = cause

    def add(self, launcher: Launcher) -> None:
        """Is called once the trial calls have been undone."""
        self.launchers.insert(0, launcher)
        self._first_calls_due = 0 if launcher.fits_as_it_is() else _FIRST_CALLS

    def launch(
        self,
        tensors: Sequence[torch.Tensor],
        is_likely: bool,
        try_out: Callable[[Launcher, Miss], bool],
    ) -> Any:
        """Returns the function's result, or the miss that says what to do instead.

        `is_likely` is false if the first launcher may have missed this call already.
        `try_out` says whether the function itself undoes the changes of a miss.
        """
        self._stale = []
        misses: list[Miss] = []
        for launcher in self.launchers:
            result = launcher.launch(tensors, is_likely and not misses)
            if result is STALE:
                result = launcher.launch_after_prelude(tensors)
            if type(result) is not Miss:
                return self._hit(launcher, result)
            misses.append(result)
        if restless := self._still_restless():
            return restless
        for place, launcher in enumerate(self.launchers):
            if misses[place] is STALE and (self._first_calls_due or not self.is_closed):
                result = launcher.guard.explain() or launcher.launch(tensors, False)
                if type(result) is not Miss:
                    return self._hit(launcher, result)
                misses[place] = result
        for launcher, miss in zip(self.launchers, misses):
            if launcher.preludes.may_learn(miss.changes) and try_out(launcher, miss):
                result = launcher.launch_after_prelude(tensors)
                if type(result) is not Miss:
                    return self._hit(launcher, result)
        return self._choose_remedy(misses)

    def drop_stale(self) -> int:
        """Frees the graphs that the last miss made useless. Returns how many had paid off."""
        stale, self._stale = self._stale, []
        self.launchers = [x for x in self.launchers if x not in stale]
        return sum(launcher.launches >= _LAUNCHES_TO_REPAY for launcher in stale)

    def _hit(self, launcher: Launcher, result: Any) -> Any:
        if launcher is self.launchers[0]:
            self._first_calls_due = 0
        self.launchers.remove(launcher)
        self.launchers.insert(0, launcher)
        if launcher.launches > 1:
            self._wasted, self._restless = 0, None
        return result

    def _choose_remedy(self, misses: list[Miss]) -> Miss:
        if not misses:
            return Miss("no graph is for these inputs, or for these modes of PyTorch's")
        if unready := [miss for miss in misses if miss.remedy is Remedy.FIRST_CALL]:
            return unready[0]
        if self._first_calls_due:
            self._first_calls_due -= 1
            return replace(misses[0], remedy=Remedy.FIRST_CALL)
        self._stale = [x for x, miss in zip(self.launchers, misses) if miss.is_lasting]
        miss = next((m for m in misses if m.remedy is not Remedy.SET_UP), misses[0])
        if miss.remedy is not Remedy.SET_UP or miss.read is None:
            return miss
        self._wasted = self._wasted + 1 if self.launchers[0].launches <= 1 else 0
        if self._wasted < _MOST_WASTED:
            return miss
        cause = f"{miss.cause}, and keeps changing between calls. {_cure(miss.cause)}"
        miss = replace(miss, cause=cause, remedy=Remedy.PLAIN_CALL)
        self._restless = replace(miss, changes=()), miss.read() if miss.read else None
        return miss

    def _still_restless(self) -> Miss | None:
        """Once a value has stayed the same for two calls, it may get a graph again."""
        if self._restless is None:
            return None
        miss, last = self._restless
        now = miss.read() if miss.read else None
        if are_equal_data(last, now):
            self._wasted, self._restless = 0, None
            return None
        self._restless = miss, now
        return miss

    def _modes(self) -> tuple[bool, ...]:
        return tuple(module.training for module in self._modules)


def _cure(cause: str) -> str:
    if "['betas']" in cause or "['momentum']" in cause:
        return "If a scheduler changes it, give that cycle_momentum=False"
    if "['lr']" in cause:
        return (
            "Give the optimiser lr=torch.tensor(rate, device='cuda'), and change that "
            "with a scheduler or with fill_"
        )
    return "Pass it as a tensor on the GPU, or update such a tensor in place"
