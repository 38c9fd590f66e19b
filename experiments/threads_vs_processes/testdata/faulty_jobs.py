"""Jobs that misbehave, for tools/check_own_job."""

import ctypes
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable

import torch
from faulty_model import forward

Job = tuple[Callable[[torch.Tensor], object], torch.Tensor]


def _on_threads(fault: Callable[[], object], batch: int, device: torch.device) -> Job:
    def fn(x: torch.Tensor) -> object:
        if threading.current_thread() is not threading.main_thread():
            fault()
        return x + 1

    return fn, torch.ones(batch, device=device)


def raises(batch: int, device: torch.device) -> Job:
    return _on_threads(forward, batch, device)


def is_slow(batch: int, device: torch.device) -> Job:
    def fn(x: torch.Tensor) -> object:
        time.sleep(0.02)
        return x + 1

    return fn, torch.ones(batch, device=device)


def hangs(batch: int, device: torch.device) -> Job:
    return _on_threads(lambda: time.sleep(1000), batch, device)


def exits(batch: int, device: torch.device) -> Job:
    return _on_threads(lambda: sys.exit(2), batch, device)


def crashes(batch: int, device: torch.device) -> Job:
    return _on_threads(os.abort, batch, device)


def runs_out(batch: int, device: torch.device) -> Job:
    return _on_threads(lambda: torch.empty(1 << 48, device=device), batch, device)


_shared: list[torch.Tensor] = []


def shares_its_output(batch: int, device: torch.device) -> Job:
    _shared.append(torch.empty(batch, device=device))
    return lambda x: _shared[0].copy_(x), torch.ones(batch, device=device)


def prints_and_ignores_the_batch(_: int, device: torch.device) -> Job:
    print("from the job", flush=True)
    child = subprocess.Popen(["sleep", "1000"])
    with open(os.environ["CHILDREN"], "a") as children:
        print(child.pid, file=children)
    return torch.nn.Dropout(0.1), torch.ones(999, device=device)


def returns_no_inputs(_: int, __: torch.device) -> object:
    return torch.sin


def holds_the_gil(batch: int, device: torch.device) -> Job:
    return _on_threads(lambda: ctypes.PyDLL(None).sleep(1000), batch, device)


class _Detections:
    def __init__(self, boxes: torch.Tensor) -> None:
        self.boxes = boxes


def shares_an_object(batch: int, device: torch.device) -> Job:
    """Its input is whole numbers, and its output is no container."""
    _shared.append(torch.empty(8 * batch, device=device))
    tokens = torch.randint(0, 99, (8 * batch,), device=device)
    return lambda x: _Detections(_shared[0].copy_(x)), tokens


def returns_nan(batch: int, device: torch.device) -> Job:
    return lambda x: x * torch.nan, torch.ones(batch, device=device)


def returns_nothing(batch: int, device: torch.device) -> Job:
    return lambda x: None, torch.ones(batch, device=device)


def refuses_other_inputs(batch: int, device: torch.device) -> Job:
    table = torch.ones(1, device=device)
    return lambda x: table[x], torch.zeros(64 * batch, dtype=torch.long, device=device)
