"""`diagnose` profiles a function, and hands the trace to the C++ program of that name."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .._native import run_native
from .trace import Trace

_WARMUP_STEPS = 2
_TRACED_STEPS = 3


def diagnose(
    fn: Callable[..., Any], *inputs: Any, out: str | os.PathLike[str] | None = None
) -> None:
    """Calls `fn(*inputs)` six times, and prints what limits it and each cure's gain.

    With `out`, that folder also gets diagnosis.html.
    """
    if not torch.cuda.is_available():
        raise RuntimeError("diagnose needs a CUDA GPU. streamlab.plan needs none.")

    def step() -> None:
        fn(*inputs)
        torch.cuda.synchronize()

    for _ in range(_WARMUP_STEPS):
        step()
    trace = Trace()
    try:
        step()  # This one warms the profiler up.
        for index in range(_TRACED_STEPS):
            with torch.profiler.record_function(f"ProfilerStep#{index}"):
                step()
    finally:
        trace.stop()
    flags = [] if out is None else [f"--out={os.path.abspath(out)}"]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "trace.json")
        trace.save(file)
        print(run_native("diagnose", str(file), *flags), end="")
