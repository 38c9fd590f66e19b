"""Instances of a job, and the ways in which one process serves them."""

import contextlib
import random
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import streamlab_job
import streamlab_peer as peer
import torch
import torch_inputs
from streamlab_peer import Timing
from streamlab_values import map_leaves

WARM_UP_REQUESTS = 3

Serve = Callable[[int], list[Timing]]  # Each instance answers that many requests.


def seed_all(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed % 2**32)


def _own_copy(x: object) -> object:
    """A job may give all instances one tensor, and its function may write to that."""
    if not isinstance(x, torch.Tensor) or x.requires_grad:
        return x
    return torch_inputs.pinned_like(x, x.clone())


class Instance:
    """One call of the job's function. All are made from one seed."""

    def __init__(
        self,
        make: Callable[[], streamlab_job.Job],
        device: torch.device,
        seed: int,
        progress: Callable[[], None] = lambda: None,
    ) -> None:
        seed_all(seed)
        self.fn, inputs = make()
        self.inputs = map_leaves(_own_copy, inputs)
        self.output: object = None
        self.stream = torch.cuda.current_stream() if device.type == "cuda" else None
        self._progress = progress
        self._captured: Callable[..., Any] | None = None
        self.wait()

    @contextlib.contextmanager
    def varied_inputs(self, variation: str, number: int) -> Iterator[None]:
        """Gives it inputs that no other instance has, and then its own again.

        Another instance's answer, or an earlier request's, is then a wrong one. Timing
        uses the job's own inputs, since their values may decide how long it takes.
        """
        own = self.inputs
        pairs: list[tuple[torch.Tensor, torch.Tensor]] = []
        vary = torch_inputs.varier(variation, number)

        def vary_leaf(leaf: object) -> object:
            varied = vary(leaf)
            if self._captured and isinstance(leaf, torch.Tensor) and varied is not leaf:
                pairs.append((leaf, varied))
            return varied

        def swap() -> None:
            """A graph reads its inputs where they were at its capture."""
            with torch.no_grad():
                for fixed, other in pairs:
                    before = fixed.clone()
                    fixed.copy_(other)
                    other.copy_(before)
            if self.stream is not None:
                torch.cuda.synchronize()

        self.inputs = map_leaves(vary_leaf, own)
        swap()
        yield
        self.inputs = own
        swap()

    def issue(self) -> None:
        if self.stream is not None:
            torch.cuda.set_stream(self.stream)
        self.output = self.fn(*self.inputs)

    def wait(self) -> None:
        if self.stream is not None:
            self.stream.synchronize()
        self._progress()

    def capture(self) -> None:
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph, stream=self.stream):
                output = self.fn(*self.inputs)
        except Exception as error:  # noqa: BLE001
            # Ending a capture that has failed raises too.
            cause = error.__context__ or error
            words = streamlab_job.describe(cause).splitlines()[0]
            raise peer.Unsupported(f"it can't be captured: {words}") from None

        def replay(*_: object) -> object:
            graph.replay()
            return output

        self._captured, self.fn = self.fn, replay  # The function owns the weights.


class _Clock:
    def __init__(self) -> None:
        self._start = time.monotonic()
        self._answers: list[float] = []

    def note_answer(self) -> None:
        self._answers.append(time.monotonic())

    def timing(self) -> Timing:
        answers_ms = [1e3 * (answer - self._start) for answer in self._answers]
        return {
            "start_ms": 1e3 * self._start,
            "total_ms": answers_ms[-1],
            "host_waits_ms": answers_ms,
        }


def serve_in_turn(instances: Sequence[Instance], requests: int) -> Timing:
    clock = _Clock()
    for _ in range(requests):
        for instance in instances:
            instance.issue()
            instance.wait()
            clock.note_answer()
    return clock.timing()


def serial(instances: Sequence[Instance]) -> Serve:
    serve_in_turn(instances, WARM_UP_REQUESTS)
    return lambda requests: [serve_in_turn(instances, requests)]


def streams(instances: Sequence[Instance]) -> Serve:
    """An answer is collected only when that instance's turn comes round again."""
    for instance in instances:
        instance.stream = torch.cuda.Stream()
    serve_in_turn(instances, WARM_UP_REQUESTS)

    def serve(requests: int) -> list[Timing]:
        clock = _Clock()
        for request in range(requests + 1):
            for instance in instances:
                if request > 0:
                    instance.wait()
                    clock.note_answer()
                if request < requests:
                    instance.issue()
        return [clock.timing()]

    return serve


def graphs(instances: Sequence[Instance]) -> Serve:
    serve = streams(instances)
    for instance in instances:
        instance.capture()
    return serve


def threads(instances: Sequence[Instance]) -> Serve:
    pools = []
    for instance in instances:
        if instance.stream is not None:
            instance.stream = torch.cuda.Stream()
        # A new thread has the default mode, whatever the job has set.
        pool = ThreadPoolExecutor(
            1, initializer=torch.set_grad_enabled, initargs=(torch.is_grad_enabled(),)
        )
        pool.submit(serve_in_turn, [instance], WARM_UP_REQUESTS).result()
        pools.append(pool)

    def serve(requests: int) -> list[Timing]:
        running = [
            pool.submit(serve_in_turn, [instance], requests)
            for pool, instance in zip(pools, instances)
        ]
        return [thread.result() for thread in running]

    return serve
