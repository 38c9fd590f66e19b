"""Puts a PyTorch function on the best CUDA streams, proved free of races.

The names in `__all__` are the public surface.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._diagnose import diagnose
    from ._errors import CaptureError
    from ._parallelize import Parallelized, parallelize
    from ._plan import Plan, plan
    from ._report import Report

__all__ = [
    "CaptureError",
    "Parallelized",
    "Plan",
    "Report",
    "diagnose",
    "parallelize",
    "plan",
]

_MODULES = {
    "CaptureError": "_errors",
    "Parallelized": "_parallelize",
    "Plan": "_plan",
    "Report": "_report",
    "diagnose": "_diagnose",
    "parallelize": "_parallelize",
    "plan": "_plan",
}


def __getattr__(name: str) -> object:
    # PyTorch is imported on first use, since the wheel doesn't depend on it.
    if name not in _MODULES:
        raise AttributeError(f"module 'streamlab' has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
