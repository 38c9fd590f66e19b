"""This module finds the turns of a loop in a trace whose steps nobody marked."""

import bisect
import collections
import dataclasses
import itertools
import statistics
from collections.abc import Iterator

LEAST_STEPS = 3
_WARMUP_STEPS = 2
_TOLERANCE = 0.15  # Steps are alike if their counts of launches are this close.


@dataclasses.dataclass
class Activity:
    """The events of a trace that can begin a step. Times are in nanoseconds."""

    # When each kernel, copy or graph was issued, and its name. They are in order.
    launches: list[tuple[int, str]] = dataclasses.field(default_factory=list)
    batches: list[int] = dataclasses.field(default_factory=list)  # As one is asked for.
    updates: list[int] = dataclasses.field(default_factory=list)  # As each ends.


@dataclasses.dataclass
class Steps:
    """A run of steps that are alike."""

    bounds: list[int]  # Each one's start, and the last one's end.
    meaning: str  # It completes "A step is".
    is_named: bool  # Whether PyTorch's own ranges delimit them.
    share: float  # Of the trace's launches.


def _candidates(activity: Activity) -> Iterator[tuple[list[int], str, bool]]:
    """Yields ways to cut the trace, with the most natural first."""
    for times, what in (
        (sorted(activity.batches), "batch of a DataLoader"),
        (sorted(activity.updates), "step of an optimiser"),
    ):
        yield times, f"one {what}", True
    # A loop may have several loaders or optimisers, or accumulate its gradients.
    for count in 2, 3, 4:
        yield sorted(activity.updates)[::count], f"{count} steps of optimisers", True
    by_name = collections.defaultdict(list)
    for time, name in activity.launches:
        by_name[name].append(time)
    # What is rarest belongs to the outermost loop.
    for times in sorted(by_name.values(), key=len):
        yield times, "one repeat of the same launches", False


def _longest_run(counts: list[int]) -> range:
    """Returns the longest stretch of counts that are near their median."""
    usual = statistics.median_high(counts)
    runs, start = [range(0)], 0
    for is_usual, group in itertools.groupby(
        counts, lambda count: count > 0 and abs(count - usual) <= _TOLERANCE * usual + 1
    ):
        end = start + len(list(group))
        if is_usual:
            runs.append(range(start, end))
        start = end
    return max(runs, key=len)


def find_steps(activity: Activity) -> Steps | None:
    """Returns the steady steps, without the first ones if enough others follow.

    It takes the first way to cut the trace whose steps have half of its launches, or
    else the best of PyTorch's own ranges.
    """
    issued = [time for time, _ in activity.launches]
    best = None
    for times, meaning, is_named in _candidates(activity):
        if len(times) <= LEAST_STEPS:
            continue
        places = [bisect.bisect_left(issued, time) for time in times]
        run = _longest_run([end - start for start, end in itertools.pairwise(places)])
        if len(run) < LEAST_STEPS:
            continue
        first = run.start + min(_WARMUP_STEPS, len(run) - LEAST_STEPS)
        share = (places[run.stop] - places[run.start]) / len(issued)
        steps = Steps(times[first : run.stop + 1], meaning, is_named, share)
        if share >= 0.5:
            return steps
        if is_named and (best is None or share > best.share):
            best = steps
    return best
