"""A Trace is one run of PyTorch's profiler."""

import gc
import itertools
import json
import os
import re
import shutil
import threading
from collections.abc import Sequence
from pathlib import Path

import torch
from torch.autograd import profiler

from .steps import Activity

_CUDA_CALL = re.compile(r"cu(da)?[A-Z]")
_EVENTS = re.compile(rb'"traceEvents"\s*:\s*\[')
_BASE_TIME = re.compile(rb'"baseTimeNanoseconds"\s*:\s*(\d+)')
_HEADER_BYTES = 1 << 20


class Trace:
    """It records from its creation until `stop`, which the same thread must call.

    It has every thread's CUDA calls, and the operators of this thread and of autograd.
    """

    def __init__(self) -> None:
        # torch.profiler.profile would import Inductor, which takes seconds.
        device = "cuda" if torch.cuda.is_available() else None
        self._profile = profiler.profile(use_device=device, use_kineto=True)
        self._profile.__enter__()

    def stop(self) -> None:
        """Waits for the card, and stops recording."""
        self._profile.__exit__(None, None, None)

    def activity(self) -> Activity:
        found = Activity()
        calls: dict[int, int] = {}  # Their times, by correlation.
        operations: dict[int, str] = {}
        for event in self._profile.kineto_results.events():
            name = event.name()
            if event.device_type() == torch.autograd.DeviceType.CUDA:
                if not event.is_user_annotation():
                    operations.setdefault(event.correlation_id(), name)
            elif _CUDA_CALL.match(name):
                calls[event.correlation_id()] = event.start_ns()
            elif name.startswith("enumerate(DataLoader)"):
                found.batches.append(event.start_ns())
            elif name.startswith("Optimizer.step#"):
                found.updates.append(event.start_ns() + event.duration_ns())
        found.launches = sorted(
            (calls[key], name) for key, name in operations.items() if key in calls
        )
        return found

    def save(self, file: Path, bounds: Sequence[int] = ()) -> None:
        """Writes the trace, with a step marked between each two times of `bounds`."""
        plain = file.with_suffix(".plain")
        self._profile.export_chrome_trace(str(plain))
        with plain.open("rb") as source, file.open("wb") as target:
            plain.unlink()
            header = source.read(_HEADER_BYTES)
            source.seek(max(0, source.seek(0, os.SEEK_END) - _HEADER_BYTES))
            base = _BASE_TIME.search(header) or _BASE_TIME.search(source.read())
            events = _EVENTS.search(header)
            if events is None:
                raise RuntimeError("PyTorch's profiler wrote no list of events")
            target.write(header[: events.end()])
            target.write(_marks(bounds, int(base[1]) if base else 0))
            source.seek(events.end())
            shutil.copyfileobj(source, target)


def _marks(bounds: Sequence[int], base_ns: int) -> bytes:
    marks = (
        {
            "ph": "X",
            "cat": "user_annotation",
            "name": f"ProfilerStep#{index}",
            "pid": os.getpid(),
            "tid": threading.get_native_id(),
            "ts": (start - base_ns) / 1000,
            "dur": (end - start) / 1000,
        }
        for index, (start, end) in enumerate(itertools.pairwise(bounds))
    )
    return "".join(f"\n{json.dumps(mark)}," for mark in marks).encode()


def end_open_ranges() -> None:
    """Ends each `record_function` that is open. Its own exit then does nothing.

    A range that began in one trace and ended in another would write to freed memory.
    """
    for each in gc.get_objects():
        if issubclass(type(each), profiler.record_function) and (
            vars(each).get("record") is not None
        ):
            each.__exit__(None, None, None)
