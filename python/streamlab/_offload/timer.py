"""These measure what the planner needs: the uses of one call, and two rates."""

import statistics
import time
from collections.abc import Callable, Sequence

import torch

from .host import HostCopy
from .planner import Use

# The card was idle if it reached a mark this soon after the host had made it.
_IDLE_NS = 10_000
_EARLY_UPLOADS = 100  # Later ones may have to wait for room in the prefetcher's queue.
_LONGEST_HOLD_MS = 100
_CYCLES_PER_MS = 1.5e6
_PROBE_BYTES = 512 << 20


def recorded_event() -> torch.cuda.Event:
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    return event


def hold_card_back(call_ms: float) -> None:
    """Gives the host a lead, so that no time on the card includes a wait for the host."""
    torch.cuda._sleep(int(min(_LONGEST_HOLD_MS, call_ms) * _CYCLES_PER_MS))


class _Mark:
    """A _Mark is a moment on the current stream, and the host's time on either side."""

    def __init__(self) -> None:
        self.before = time.perf_counter_ns()
        self.event = recorded_event()
        self.after = self.resumed = time.perf_counter_ns()


class Timer:
    """A Timer times one call's uses, and leaves out the time spent on fetching weights.

    For each use it hears `arrive`, `launch`, `launched` and `resume`, in that order.
    """

    def __init__(self) -> None:
        self.order: list[list[int]] = []
        self._marks = [_Mark()]
        self._fetching_ns: list[int] = []

    def arrive(self, weights: list[int]) -> None:
        self.order.append(weights)
        self._marks.append(_Mark())

    def launch(self) -> None:
        self._marks.append(_Mark())

    launched = finish = launch

    def resume(self, was_streamed: bool) -> None:
        arrived, launch, launched = self._marks[-3:]
        launched.resumed = time.perf_counter_ns()
        if was_streamed:
            before, after = (
                launch.before - arrived.after,
                launched.resumed - launched.after,
            )
            self._fetching_ns.append(before + after)

    def upload_host_ns(self) -> float | None:
        """Returns what an upload costs the host, if the call had any."""
        if not self._fetching_ns:
            return None
        return statistics.median(self._fetching_ns[:_EARLY_UPLOADS])

    @property
    def is_whole(self) -> bool:
        """Whether it has finished, with some uses and none that was cut short."""
        return bool(self.order) and len(self._marks) == 3 * len(self.order) + 2

    def uses(self) -> list[Use]:
        """Waits for the call to end on the card."""
        marks = self._marks
        for mark in marks:
            mark.event.synchronize()
        card = [1e6 * float(marks[0].event.elapsed_time(x.event)) for x in marks]
        idle_lag = min(at - mark.before for at, mark in zip(card, marks)) + _IDLE_NS
        lags = [at - mark.after for at, mark in zip(card, marks)]

        def host_ns(i: int) -> float:
            return marks[i + 1].before - marks[i].resumed

        def card_ns(i: int) -> float:
            # A card that waited for the host also waited for the marks to be made.
            ns = max(card[i + 1] - card[i], 0)
            return min(ns, host_ns(i)) if lags[i + 1] < idle_lag else ns

        uses = [
            Use(
                weights=weights,
                host_ns=host_ns(i) + host_ns(i + 1),
                operator_ns=card_ns(i),
                rest_ns=card_ns(i + 1),
            )
            for i, weights in zip(range(2, len(marks), 3), self.order)
        ]
        # What comes before the first use follows the last use of the call before.
        uses[-1]["host_ns"] += host_ns(0)
        uses[-1]["rest_ns"] += card_ns(0)
        return uses


def _rate(size: int, work: Callable[[], object]) -> float:
    """Returns the bytes a nanosecond of the quicker of two runs."""
    times = []
    for _ in range(2):
        start = recorded_event()
        work()
        (end := recorded_event()).synchronize()
        times.append(float(start.elapsed_time(end)))
    return size / max(1e6 * min(times), 1)


def measure_bus_rate(memory: torch.Tensor, copies: Sequence[HostCopy]) -> float:
    """Uploads pieces from all over the host's memory, some of which may be slower."""
    step = 1 + len(copies) // 32
    large = sorted(copies, key=lambda copy: -copy.bytes)[: 1 + len(copies) // 2]
    pieces = [x.memory[: min(len(memory), _PROBE_BYTES // 16)] for x in large[::step]]
    return _rate(
        sum(map(len, pieces)),
        lambda: [memory[: len(x)].copy_(x, non_blocking=True) for x in pieces],
    )


def measure_unpack_rate(memory: torch.Tensor) -> float:
    """Times a copy on the card, which moves about as many bytes as unpacking does."""
    size = min(len(memory), _PROBE_BYTES) // 2
    return _rate(size, lambda: memory[:size].copy_(memory[size : 2 * size]))
