"""Demand decides which kinds of call are worth a graph, and which graphs a search."""

import collections
import time
from collections.abc import Callable, Hashable

from .launcher import Launcher

# A kind of call is set up when it has been seen this often.
CALLS_BEFORE_GRAPH = 3
# A plain graph is considered for a search each time that it has made this many calls.
LAUNCHES_BEFORE_SEARCH = 100
# This many set-ups are made at any cost. Later ones take at most half of the time.
_FREE_SET_UPS = 8
_FREQUENT_SHARE = 1 / 4
_MOST_COUNTED = 4096


class Demand:
    """Demand counts the calls of one function, and the time that its set-ups take.

    Attributes:
        calls: How many there have been. The caller adds to it.
        set_ups: How many have been tried.
    """

    def __init__(self, has_room: Callable[[], bool]) -> None:
        self.calls = 0
        self._has_room, self._started = has_room, time.perf_counter()
        self._sightings = collections.Counter[Hashable]()
        self.set_ups = 0
        self._spent_s = self._search_s = 0.0
        self._calls_at_last_look: dict[int, int] = {}  # By the launcher's id.

    def wants_graph(self, kind: Hashable) -> bool:
        """Counts a call that no graph fits, and says whether to set one up now."""
        if len(self._sightings) == _MOST_COUNTED:
            self._sightings.clear()
        self._sightings[kind] += 1
        if self._sightings[kind] < CALLS_BEFORE_GRAPH:
            return False
        return self.set_ups < _FREE_SET_UPS or (self._has_time() and self._has_room())

    def wants_search(self, launcher: Launcher) -> bool:
        """Whether a plain graph is so frequent, or has saved so much, as to get one."""
        if launcher.wishes.searches or launcher.launches % LAUNCHES_BEFORE_SEARCH:
            return False
        calls = self.calls - self._calls_at_last_look.get(id(launcher), 0)
        self._calls_at_last_look[id(launcher)] = self.calls
        report = launcher.report
        saved_s = launcher.launches * (report.eager_ms - report.ms) / 1e3
        is_frequent = LAUNCHES_BEFORE_SEARCH >= _FREQUENT_SHARE * calls
        return (is_frequent or saved_s >= self._search_s) and (
            self.set_ups < _FREE_SET_UPS or self._has_time()
        )

    def note_set_up(self, started: float, launcher: Launcher | None) -> None:
        """`started` is when it began, by time.perf_counter."""
        seconds = time.perf_counter() - started
        self.set_ups += 1
        self._spent_s += seconds
        if launcher:
            self._calls_at_last_look[id(launcher)] = self.calls
            if launcher.wishes.searches:
                self._search_s = seconds

    def _has_time(self) -> bool:
        return 2 * self._spent_s <= time.perf_counter() - self._started
