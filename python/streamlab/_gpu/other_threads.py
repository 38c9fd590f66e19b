"""This module lets other threads go on using the card while a graph is captured.

CUDA forbids them only one thing then, which is to wait for the whole device. Such a
wait would fail, and would spoil the capture too. So it is held back until the capture ends.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .._patches import Patches
from .._state.hold.hold import wait_for_other_set_ups

DEVICE_WAITS = ("_cuda_synchronize", "_accelerator_synchronizeDevice")

_turn = threading.RLock()  # A capture holds it, and so does a wait for the device.
_setting_up = threading.RLock()


@contextlib.contextmanager
def sharing_the_card() -> Iterator[None]:
    """Surrounds a set-up. Only one runs at a time, since each patches PyTorch."""
    wait_for_other_set_ups(_setting_up)
    try:
        with Patches() as patches:
            for name in DEVICE_WAITS:
                patches.wrap(torch._C, name, _in_turn)
            yield
    finally:
        _setting_up.release()


def holding_back_device_waits() -> contextlib.AbstractContextManager[Any]:
    """Surrounds a capture, inside `sharing_the_card`."""
    return _turn


def _in_turn(wait: Callable[..., None], *args: Any) -> None:
    with _turn:
        wait(*args)
