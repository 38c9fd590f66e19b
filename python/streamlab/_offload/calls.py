"""Calls learns what a model's calls do, and has the Store plan again when that changes."""

import collections
import math
import statistics
import threading
from collections.abc import Callable
from typing import Any

import torch

from . import report
from .planner import Use
from .store import Store
from .timer import Timer, hold_card_back, recorded_event

_TIMED_CALLS = 2  # In each round of learning, but the first has one more.
_REGULAR_SHARE = 0.6  # Of the timed calls, which a regular weight takes part in.
_DRIFT = 1.5  # A call is off the plan if its time is this far from the usual.
_FIRST_PATIENCE = 3


class Calls:
    """Calls runs one call of the model at a time.

    The first call shows the order of the weights, and the next two give truer times: one
    those of the card, and the other those of the host.
    After enough calls in a row that stray from the plan, it learns again. It waits twice
    as long each time, so calls that never settle pay for few plans.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.RLock()
        self._timers: collections.deque[Timer] = collections.deque(maxlen=3)
        self._calls_to_time = 1 + _TIMED_CALLS
        self._has_learnt = False
        self._patience, self._strays = _FIRST_PATIENCE, 0
        # The events around the calls whose times haven't been read.
        self._pending: collections.deque[Any] = collections.deque(maxlen=64)
        self._times_ms: collections.deque[float] = collections.deque(maxlen=9)
        self._usual_ms = self._latest_ms = math.nan

    def run(self, forward: Callable[[], Any]) -> Any:
        store = self._store
        with self._lock:
            if store.is_in_call or torch.cuda.is_current_stream_capturing():
                return forward()
            self._catch_up()
            surprises = store.surprises
            try:
                store.is_in_call = True
                with torch.cuda.device(store.device):
                    if self._calls_to_time == _TIMED_CALLS:
                        hold_card_back(self._latest_ms)
                    timer = store.timer = Timer() if self._calls_to_time else None
                    start = recorded_event()
                result = forward()
            finally:
                store.is_in_call, store.timer = False, None
            with store.lock, torch.cuda.device(store.device):
                strayed = store.surprises != surprises
                self._pending.append((start, recorded_event(), strayed, bool(timer)))
                if timer:
                    timer.finish()
                    self._keep(timer)
            return result

    def report(self) -> report.OffloadReport:
        with self._lock:
            if not self._store.is_in_call:
                self._catch_up(waits=True)
            times = self._times_ms or [self._latest_ms]
            return report.of_store(
                self._store,
                is_timed=self._has_learnt,
                is_settled=bool(self._times_ms),
                measured_ms=statistics.median(times),
            )

    def _keep(self, timer: Timer) -> None:
        if timer.is_whole:
            self._timers.append(timer)
            self._calls_to_time -= 1
            self._store.wants_plan |= not (self._has_learnt and self._calls_to_time)

    def _catch_up(self, waits: bool = False) -> None:
        store = self._store
        # A call is timed only once the card has caught up, or else a full queue would
        # pass for the host's own work.
        waits |= store.wants_plan or bool(self._calls_to_time)
        while self._pending and (waits or self._pending[0][1].query()):
            start, end, strayed, was_timed = self._pending.popleft()
            start.synchronize()
            end.synchronize()
            self._latest_ms = start.elapsed_time(end)
            if not was_timed:
                self._judge(self._latest_ms, strayed)
        if store.wants_plan and self._timers:
            if upload_ns := self._timers[-1].upload_host_ns():
                store.upload_host_ns = upload_ns
            store.plan(*self._learnt())
            self._has_learnt = True
            self._times_ms.clear()
            self._strays = 0
        store.wants_plan = False

    def _judge(self, ms: float, strayed: bool) -> None:
        self._times_ms.append(ms)
        if len(self._times_ms) <= 3:
            self._usual_ms = statistics.median(self._times_ms)
        is_usual = self._usual_ms / _DRIFT <= ms <= self._usual_ms * _DRIFT
        self._strays = 0 if is_usual and not strayed else self._strays + 1
        if self._strays >= self._patience and not self._calls_to_time:
            self._patience *= 2
            self._calls_to_time = _TIMED_CALLS
            self._timers.clear()

    def _learnt(self) -> tuple[list[Use], set[int]]:
        """Returns the latest call's uses at their quickest, and the regular weights."""
        order = self._timers[-1].order
        alike = [timer.uses() for timer in self._timers if timer.order == order]
        uses = [
            Use(
                weights=same[0]["weights"],
                host_ns=min(use["host_ns"] for use in same),
                operator_ns=min(use["operator_ns"] for use in same),
                rest_ns=min(use["rest_ns"] for use in same),
            )
            for same in zip(*alike[-_TIMED_CALLS:])
        ]
        counts = collections.Counter(
            weight
            for timer in self._timers
            for weight in {weight for use in timer.order for weight in use}
        )
        least = _REGULAR_SHARE * len(self._timers)
        return uses, {weight for weight, count in counts.items() if count >= least}
