"""This module has a set-up and the other threads take turns.

A thread whose instructions are checked holds the GIL for long. The set-up gives the GIL up
at each operator, so it would mostly be waiting to get it back, and its timings would be noise.
"""

import contextlib
import time
from collections.abc import Callable, Iterator

_TURN_S, _POLL_S = 0.01, 0.001
# A timed call may need something that another thread has locked, so no turn is longer.
_LONGEST_TURN_S = 0.5


class Turns:
    """Turns gives the other threads about half of the time, if they ask for it."""

    def __init__(self) -> None:
        self._others_until = 0.0  # When their latest turn ends, by time.monotonic.
        self._timing_since: float | None = None
        self._is_wanted = False

    def wait_for_turn(self, before_sleeping: Callable[[], None] = lambda: None) -> None:
        """Is called by each other thread before it has a call or a loop checked."""
        while (now := time.monotonic()) >= self._others_until:
            since = self._timing_since
            is_timing = since is not None and now < since + _LONGEST_TURN_S
            if is_timing or now < self._others_until + _TURN_S:
                self._is_wanted = True
                before_sleeping()
                time.sleep(_POLL_S)
            else:
                self._others_until, self._is_wanted = now + _TURN_S, False

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        """Surrounds what the set-up times. Threads that have waited get as long afterwards."""
        self._timing_since = time.monotonic()  # So that no new turn begins.
        self._wait_for_others()
        self._timing_since = started = time.monotonic()
        try:
            yield
        finally:
            now, self._timing_since = time.monotonic(), None
            if self._is_wanted and now > self._others_until + _TURN_S:
                self._is_wanted = False
                self._others_until = now + min(
                    max(now - started, _TURN_S), _LONGEST_TURN_S
                )

    def _wait_for_others(self) -> None:
        if (left := self._others_until - time.monotonic()) > 0:
            time.sleep(left + _POLL_S)
