"""Sets a function up for one shape of its inputs, and launches the graph."""

import contextlib
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import torch._inductor.config
from torch.utils import _pytree as pytree

from .._errors import CaptureError
from .._program.program import storage_key
from .._program.state import LiveState
from .capture import Streams
from .function import CapturedFunction
from .search import Options, Search

_PLAIN_CALLS_BEFORE_WARNING = 3


@contextlib.contextmanager
def setting_up(streams: Streams) -> Iterator[LiveState]:
    torch.cuda.synchronize(streams.device)
    try:
        with (
            torch.cuda.device(streams.device),
            torch.cuda.stream(streams.all[0]),
            # So that backward runs on this thread, with its handles and its capture.
            torch.autograd.set_multithreading_enabled(False),
            # A buffer that a compiled function uses twice would order its users.
            torch._inductor.config.patch(allow_buffer_reuse=False),
            LiveState(streams.device) as state,
        ):
            yield state
    finally:
        torch.cuda.synchronize(streams.device)


class Launcher:
    """`call` takes the inputs as a flat list, as `launch` does."""

    def __init__(
        self,
        call: Callable[[Sequence[Any]], Any],
        examples: Sequence[Any],
        streams: Streams,
        options: Options,
    ) -> None:
        started = time.perf_counter()
        self._call, self._plain_calls = call, 0
        with torch.inference_mode(False):
            self._inputs = {
                place: x.detach().clone().requires_grad_(x.requires_grad)
                for place, x in enumerate(examples)
                if isinstance(x, torch.Tensor)
            }
        inputs = [self._inputs.get(place, x) for place, x in enumerate(examples)]
        with setting_up(streams) as state:
            function = CapturedFunction(
                lambda: call(inputs),
                streams,
                state,
                self._inputs.values(),
                split=not options.greedy,
            )
            if any(tensor.grad is not None for tensor in self._inputs.values()):
                raise CaptureError(
                    "The function leaves a gradient in an input's .grad, but a graph has "
                    "its own copy of each input. Return torch.autograd.grad's result."
                )
            self._graph, self.report = Search(function, streams, options).run(started)
        self._handover, self._structure = function.handover, function.structure
        self._externals = function.program.externals()  # The graph has their addresses.
        self._inputs = {place: x.detach() for place, x in self._inputs.items()}
        self._written = [
            place
            for place, tensor in self._inputs.items()
            if storage_key(tensor) in function.changed_storages
        ]
        self._has_state = bool(self._written) or self._handover.has_checks

    def launch(self, inputs: Sequence[Any], copy_outputs: bool) -> Any:
        if self._has_state and (
            self._shares_written_memory(inputs) or not self._handover.prepare()
        ):
            return self._call_plainly(inputs)
        for place, tensor in self._inputs.items():
            given = inputs[place]
            tensor.copy_(given.detach() if given.requires_grad else given)
        self._graph.cuda.replay()
        # The card is busy by now, so what follows costs a caller little.
        for place in self._written:
            inputs[place].detach().copy_(self._inputs[place])
        self._handover.finish(self._graph.left)
        outputs = self._graph.outputs
        if copy_outputs:
            outputs = [x.clone() if isinstance(x, torch.Tensor) else x for x in outputs]
        return self._structure.unflatten(outputs)

    def _call_plainly(self, inputs: Sequence[Any]) -> Any:
        self._plain_calls += 1
        if self._plain_calls == _PLAIN_CALLS_BEFORE_WARNING:
            warnings.warn(
                "Calls keep running the plain function and not its graph, since gradients "
                "exist that didn't at set-up, or an input that it changes shares memory "
                "with another. Set it up in the state that it is called in.",
                stacklevel=4,
            )
        return pytree.tree_map_only(
            torch.Tensor, torch.Tensor.detach, self._call(inputs)
        )

    def _shares_written_memory(self, inputs: Sequence[Any]) -> bool:
        """The graph's copies of two such inputs wouldn't see each other's changes."""
        return any(
            storage_key(inputs[written]) == storage_key(inputs[other])
            for written in self._written
            for other in self._inputs
            if other != written
        )
