"""`diagnose` profiles a function, and hands the trace to the C++ program of that name."""

import os
import tempfile
from collections.abc import Callable
from typing import Any

import torch
from torch.profiler import profile, schedule

from ._native import run_native

_WARMUP_STEPS = 3
_TRACED_STEPS = 3


def diagnose(
    fn: Callable[..., Any], *inputs: Any, out: str | os.PathLike[str] | None = None
) -> None:
    """Calls `fn(*inputs)` six times, and prints what limits it and each cure's gain.

    With `out`, that folder also gets diagnosis.html.
    """
    if not torch.cuda.is_available():
        raise RuntimeError("diagnose needs a CUDA GPU. streamlab.plan needs none.")
    steps = schedule(wait=0, warmup=_WARMUP_STEPS, active=_TRACED_STEPS, repeat=1)
    with profile(schedule=steps) as profiler:
        for _ in range(_WARMUP_STEPS + _TRACED_STEPS):
            fn(*inputs)
            torch.cuda.synchronize()
            profiler.step()
    flags = [] if out is None else [f"--out={os.path.abspath(out)}"]
    with tempfile.TemporaryDirectory() as folder:
        trace = os.path.join(folder, "trace.json")
        profiler.export_chrome_trace(trace)
        print(run_native("diagnose", trace, *flags), end="")
