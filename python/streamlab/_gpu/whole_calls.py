"""This module times whole calls of the graph that was kept, and writes its report."""

import contextlib
import functools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence

import torch

from .._report import Report
from .._state.call import private_copies
from .._state.hold.threads import other_threads
from .._tensors import without_repeats
from . import driver
from .function import CapturedFunction
from .search import Search
from .timing import gain, time_interleaved

_ROUNDS_FOR_EACH_EAGER_CALL = 3


def make_report(
    function: CapturedFunction,
    search: Search,
    rounds: int,
    started: float,
    call: Callable[[Sequence[torch.Tensor]], object],
    copied_results: Sequence[int],
) -> Report:
    """Times `call` beside what one would write by hand around the plain graph.

    That copies the inputs in, replays, and clones the results in `copied_results`.
    `started` is when setting up began, by time.perf_counter.
    """
    function.reset()
    plain, own = function.plain, [x.detach() for x in function.rehearsal.inputs()]
    given = private_copies(own)
    copies = [(without_repeats(a), without_repeats(b)) for a, b in zip(own, given)]
    outputs = [plain.results[place] for place in copied_results]

    def by_hand() -> object:
        for target, source in copies:
            target.copy_(source)
        plain.replay()
        return [output.clone() for output in outputs]

    wait = _choose_wait(function.streams.device)
    plain_ms, ms = time_interleaved(
        [by_hand, lambda: call(given)], rounds, function.reset, wait, function.timing
    )
    ratio, low, high = gain(plain_ms, ms)
    eager_ms = _time_eager(function, rounds // _ROUNDS_FOR_EACH_EAGER_CALL, wait)
    function.reset()
    median = statistics.median(ms)
    return Report(
        gain=ratio,
        interval=(low, high),
        ms=median,
        plain_ms=statistics.median(plain_ms),
        eager_ms=statistics.median(eager_ms),
        beats_eager=min(ms) < min(eager_ms),
        bound_ms=median if search.bound_ms is None else search.bound_ms,
        streams=search.best.streams,
        bytes=search.bytes,
        plain_bytes=search.plain_bytes,
        budget_bytes=search.budget_bytes,
        operators=sum(bool(op.name) for op in function.program.operators),
        setup_s=time.perf_counter() - started,
        verified=search.verified,
        reason=search.reason,
    )


def _choose_wait(device: torch.device) -> Callable[[], None]:
    """Returns a wait for the device, unless that might include other threads' work.

    That is how people time a call. It takes longer than a wait for a stream, which
    shows in a call that is so short that the card finishes before the host.
    """
    if other_threads():
        return torch.cuda.current_stream().synchronize  # type: ignore[no-any-return]
    return functools.partial(driver.wait_for_device, device)


def _time_eager(
    function: CapturedFunction, calls: int, wait: Callable[[], None]
) -> list[float]:
    """Returns each call's time in ms, without the undoing that follows it."""
    times = []

    @contextlib.contextmanager
    def timing() -> Iterator[None]:
        wait()
        start = time.perf_counter()
        yield
        wait()
        times.append(1e3 * (time.perf_counter() - start))

    for _ in range(calls):
        with function.timing():
            function.reset()
            function.rehearsal.run(timing())
    return times
