"""This module keeps cuDNN's state for the dropout of recurrent layers right around a graph.

PyTorch keeps that state in one hidden tensor for each device. After the generator has been
seeded, the next such layer replaces the tensor, which only an eager call can do.
"""

import collections
import contextlib
import threading
from collections.abc import Callable
from typing import Any

import torch

from .._observer.observer import Observer
from .._observer.operation import Operation
from .._state.undo import is_in_trial

# Each graph advances its device's one state, so they take turns, as eager layers do.
_turn = threading.Lock()
_last_use: dict[torch.device, torch.cuda.Event] = collections.defaultdict(
    torch.cuda.Event
)


class _SeedingIsDue(Exception):
    pass


class RnnDropout:
    """An RnnDropout moves PyTorch's present state in and out of a graph's own."""

    def __init__(self, state: torch.Tensor, replay: Callable[[], None]) -> None:
        self._own = self._present = state
        self._replay = replay
        with torch.inference_mode(False):
            x, hidden, weight = map(state.new_zeros, [(1, 1, 1), (2, 1, 1), (1, 1)])
            self._layer = x.float(), hidden.float(), [weight.float()] * 4

    def is_ready(self) -> bool:
        """Finds the present state. It is false if the function must seed one first."""
        with (
            contextlib.suppress(_SeedingIsDue),
            torch.inference_mode(False),
            torch.no_grad(),
            torch.autocast("cuda", enabled=False),
            Observer(self._look),
        ):
            # It has no biases and two layers with dropout, and is training.
            torch.rnn_tanh(*self._layer, False, 2, 0.5, True, False, False)
            return True
        # Asking has used up the request for a seed, and setting the state renews it.
        generator = torch.cuda.default_generators[self._own.device.index]
        generator.set_state(generator.get_state())
        return False

    def replay(self) -> None:
        if is_in_trial():  # Other threads are held back, perhaps during their turn.
            self._replay_with_present_state()
            return
        stream = torch.cuda.current_stream(self._own.device)
        with _turn:
            stream.wait_event(_last_use[stream.device])
            self._replay_with_present_state()
            stream.record_event(_last_use[stream.device])

    def _replay_with_present_state(self) -> None:
        if self._present.data_ptr() == self._own.data_ptr():
            self._replay()
            return
        with torch.inference_mode():
            self._own.copy_(self._present)
            self._replay()
            self._present.copy_(self._own)

    def _look(self, operation: Operation) -> Any:
        """Runs nothing that would advance the generator or the state."""
        if operation.op is torch.ops.aten._cudnn_rnn.default:
            self._present = operation.arguments["dropout_state"]
            return tuple(torch.empty(0) for _ in operation.op._schema.returns)
        if operation.is_random:
            raise _SeedingIsDue
        return operation.run()
