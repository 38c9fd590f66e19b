"""A network that answers requests, one that trains, and one thread that drives both.

Each is a CUDA graph, so the host is never the limit. A graph has the priority and the
SMs of the stream that captured it.
"""

import time
from collections.abc import Callable

import streamlab_peer as peer
import torch
import torch.nn.functional as F
from torch import nn

Launch = Callable[[], object]

# The relative error that a graph's result may have. It runs the kernels of the eager
# call, but some of those add in no fixed order.
TOLERANCE = 0.02
QUEUED_STEPS = 2  # One runs while the next waits, so training never pauses.
STEPS_ALONE = 4


def capture(fn: Launch, stream: torch.cuda.Stream) -> Launch:
    """Returns what launches `fn` as a graph on that stream."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        fn()

    def launch() -> None:
        torch.cuda.set_stream(stream)
        graph.replay()

    return launch


def verify(what: str, actual: torch.Tensor, expected: torch.Tensor) -> None:
    error = float((actual.float() - expected.float()).norm() / expected.float().norm())
    if not error <= TOLERANCE:
        raise peer.WrongResult(f"{what} is off by {error:.1%}")


class Server:
    """A request uploads one frame, classifies it in float16 and downloads its scores."""

    def __init__(self, model: nn.Module, side: int) -> None:
        layout = {"dtype": torch.half, "memory_format": torch.channels_last}
        self._model = model.cuda().requires_grad_(False)
        # Random weights need the statistics of real activations to stay finite.
        for layer in model.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 1.0
        model.train()(torch.randn(8, 3, side, side, device="cuda"))
        model.eval().to(**layout)
        self._frame = torch.randn(1, 3, side, side).to(**layout).pin_memory()
        self._expected = model(self._frame.cuda()).cpu()
        self._scores = torch.empty_like(self._expected).pin_memory()

    def on(self, stream: torch.cuda.Stream) -> Launch:
        """Returns a function that makes one request there, and waits for its answer."""

        def classify() -> None:
            frame = self._frame.to("cuda", non_blocking=True)
            self._scores.copy_(self._model(frame), non_blocking=True)

        launch = capture(classify, stream)

        def request() -> None:
            launch()
            stream.synchronize()

        return request

    def verify_latest_answer(self) -> None:
        """Also spoils that answer, so that it can't pass for a later one."""
        verify("the answer", self._scores, self._expected)
        self._scores.fill_(torch.nan)


class Trainer:
    """A step is a forward pass in bfloat16, a backward pass and an update by SGD."""

    def __init__(self, model: nn.Module, side: int, batch: int) -> None:
        self._model = model.to("cuda", memory_format=torch.channels_last)
        self._optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
        images = torch.randn(batch, 3, side, side, device="cuda")
        self._images = images.contiguous(memory_format=torch.channels_last)
        self._labels = torch.randint(10, (batch,), device="cuda")
        self._first_weights = [weight.detach().clone() for weight in model.parameters()]
        self._expected = self._change_by(self._step)

    def on(self, stream: torch.cuda.Stream) -> Launch:
        """Returns a function that queues one step there. That has been verified."""
        launch = capture(self._step, stream)
        verify("a step's update", self._change_by(launch), self._expected)
        return launch

    def _step(self) -> None:
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            loss = F.cross_entropy(self._model(self._images), self._labels)
        loss.backward()
        self._optimizer.step()
        self._optimizer.zero_grad()

    def _change_by(self, step: Launch) -> torch.Tensor:
        weights = [weight.detach() for weight in self._model.parameters()]
        torch._foreach_copy_(weights, self._first_weights)
        torch.cuda.synchronize()
        step()
        torch.cuda.synchronize()
        changes = torch._foreach_sub(weights, self._first_weights)
        return torch.cat([change.flatten() for change in changes]).cpu()


class Training:
    """A Training keeps steps queued, and times those that have ended by the card's clock."""

    def __init__(self, step: Launch, stream: torch.cuda.Stream) -> None:
        self._step, self._stream = step, stream
        self._marks: list[torch.cuda.Event] = []  # Each step lies between two.
        self.ended = 0
        self._mark()
        for _ in range(QUEUED_STEPS):
            self._queue()

    def keep_going(self) -> None:
        if self._marks[self.ended + 1].query():
            self.ended += 1
            self._queue()

    def finish(self) -> float:
        """Returns the mean time of the steps that had ended. The rest ran partly alone."""
        self._stream.synchronize()
        return float(self._marks[0].elapsed_time(self._marks[self.ended]) / self.ended)

    def _queue(self) -> None:
        self._step()
        self._mark()

    def _mark(self) -> None:
        mark = torch.cuda.Event(enable_timing=True)
        self._marks.append(self._stream.record_event(mark))


def take_sample(
    request: Launch,
    start_training: Callable[[], Training],
    is_together: bool,
    requests: int,
    pause_ms: float,
) -> peer.Timing:
    """Makes the requests, during the training or else before it.

    Each follows a pause after the last one's answer. The timing has their latencies, and
    the time of a training step as `card_ms`.
    """
    start = time.perf_counter()
    training = start_training() if is_together else None
    latencies_ms: list[float] = []
    while len(latencies_ms) < requests or (training and not training.ended):
        due = time.perf_counter() + pause_ms / 1e3
        if training:
            training.keep_going()
        while (arrival := time.perf_counter()) < due:
            pass  # A sleep would let the core go cold.
        request()
        latencies_ms.append(1e3 * (time.perf_counter() - arrival))
    if training is None:
        training = start_training()
        while training.ended < STEPS_ALONE:
            training.keep_going()
    return {
        "card_ms": training.finish(),
        "latencies_ms": latencies_ms,
        "total_ms": 1e3 * (time.perf_counter() - start),
    }
