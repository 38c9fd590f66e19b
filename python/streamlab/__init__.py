"""streamlab puts a PyTorch function on the best streams, and moves data at bus speed.

The names in `__all__` are the public surface.
"""

import importlib
from typing import TYPE_CHECKING

from ._version import VERSION

if TYPE_CHECKING:
    from ._check.block import CheckError, check
    from ._compile.backend import backend, reports
    from ._diagnose.function import diagnose
    from ._errors import CaptureError
    from ._offload.model import offload, undo_offload
    from ._offload.report import OffloadReport
    from ._parallelize import Parallelized, parallelize
    from ._pipeline import pipeline
    from ._plan import Plan, plan
    from ._prefetch import prefetch
    from ._report import Report
    from ._reserve import reserve_sms
    from ._transfer.library import empty_cache

__version__ = VERSION

__all__ = [
    "CaptureError",
    "CheckError",
    "OffloadReport",
    "Parallelized",
    "Plan",
    "Report",
    "backend",
    "check",
    "diagnose",
    "empty_cache",
    "offload",
    "parallelize",
    "pipeline",
    "plan",
    "prefetch",
    "reports",
    "reserve_sms",
    "undo_offload",
]

_MODULES = {
    "CaptureError": "_errors",
    "CheckError": "_check.block",
    "OffloadReport": "_offload.report",
    "Parallelized": "_parallelize",
    "Plan": "_plan",
    "Report": "_report",
    "backend": "_compile.backend",
    "check": "_check.block",
    "diagnose": "_diagnose.function",
    "empty_cache": "_transfer.library",
    "offload": "_offload.model",
    "parallelize": "_parallelize",
    "pipeline": "_pipeline",
    "plan": "_plan",
    "prefetch": "_prefetch",
    "reports": "_compile.backend",
    "reserve_sms": "_reserve",
    "undo_offload": "_offload.model",
}


def __getattr__(name: str) -> object:
    # PyTorch is imported on first use, since the wheel doesn't depend on it.
    if name not in _MODULES:
        raise AttributeError(f"module 'streamlab' has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
