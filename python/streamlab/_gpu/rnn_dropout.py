"""This module keeps cuDNN's state for the dropout of recurrent layers right around a graph.

PyTorch keeps that state in one hidden tensor for each device. After the generator has been
seeded, the next such layer replaces the tensor, which only an eager call can do.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from .._observer.observer import Observer
from .._observer.operation import Operation
from .._state.hold.hold import never_held_back


class _SeedingIsDue(Exception):
    pass


class RnnDropout:
    """An RnnDropout moves PyTorch's present state in and out of a graph's own."""

    def __init__(self, state: torch.Tensor, replay: Callable[[], None]) -> None:
        self._own, self._replay = state, replay
        with torch.inference_mode(False):
            x, hidden, weight = map(state.new_zeros, [(1, 1, 1), (2, 1, 1), (1, 1)])
            self._layer = x.float(), hidden.float(), [weight.float()] * 4

    def is_ready(self) -> bool:
        """It is false if the function must seed a state first."""
        with contextlib.suppress(_SeedingIsDue):
            self._in_turn(lambda _: None, may_seed=False)
            return True
        # Asking has used up the request for a seed, and setting the state renews it.
        generator = torch.cuda.default_generators[self._own.device.index]
        generator.set_state(generator.get_state())
        return False

    def replay(self) -> None:
        # Another thread may have seeded the generator since `is_ready`.
        self._in_turn(self._replay_with, may_seed=True)

    def _replay_with(self, present: torch.Tensor) -> None:
        if present.data_ptr() == self._own.data_ptr():
            self._replay()
            return
        with torch.inference_mode():
            self._own.copy_(present)
            self._replay()
            present.copy_(self._own)

    def _in_turn(self, use: Callable[[torch.Tensor], None], may_seed: bool) -> None:
        """Calls `use` with the present state, in place of an eager layer's kernels.

        PyTorch holds the state's lock meanwhile. It also orders the stream after the
        state's last user and before its next, whether those are layers or graphs.
        """

        @never_held_back()
        def handle(operation: Operation) -> Any:
            if operation.op is torch.ops.aten._cudnn_rnn.default:
                use(operation.arguments["dropout_state"])
                return tuple(torch.empty(0) for _ in operation.op._schema.returns)
            if operation.is_random and not may_seed:
                raise _SeedingIsDue
            return operation.run()

        with (
            torch.inference_mode(False),
            torch.no_grad(),
            torch.autocast("cuda", enabled=False),
            Observer(handle),
        ):
            # It has no biases and two layers with dropout, and is training.
            torch.rnn_tanh(*self._layer, False, 2, 0.5, True, False, False)
