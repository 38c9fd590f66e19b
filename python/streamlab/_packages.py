"""This module says whose code a module is, which decides how far a walk follows it."""

import functools
import os
import site
import sys
import sysconfig
from typing import Any

# Their functions keep no settings of a user's in global variables, apart from those
# that settings.py reads.
_SEALED = frozenset((*sys.stdlib_module_names, "numpy", "streamlab", "torch", "triton"))
_STANDARD_LIBRARY = f"{sysconfig.get_path('stdlib')}/"
_INSTALLED = tuple(
    f"{folder}/" for folder in (*site.getsitepackages(), site.getusersitepackages())
)

# Their objects are handles to threads, files, streams or compilers, and no data.
_HANDLES = tuple(
    f"{name}."
    for name in (
        *("_io", "_thread", "abc", "asyncio", "concurrent", "io", "logging"),
        *("multiprocessing", "queue", "re", "socket", "sqlite3", "subprocess"),
        *("tempfile", "threading", "typing", "unittest"),
        *("numpy", "streamlab", "triton", "torch.cuda", "torch.distributed"),
        *("torch.fx", "torch.jit", "torch.profiler", "torch.storage"),
    )
) + ("torch._",)


def is_sealed(module: Any) -> bool:
    """Whether the code of the module with that name is left unread."""
    return isinstance(module, str) and _is_sealed(module)


@functools.cache
def _is_sealed(module: str) -> bool:
    package = module.partition(".")[0]
    if package not in _SEALED or module.endswith("_test"):
        return False
    # A user's own code.py or trace.py has the name of a standard module.
    file = getattr(sys.modules.get(package), "__file__", None) or _STANDARD_LIBRARY
    return package not in sys.stdlib_module_names or file.startswith(_STANDARD_LIBRARY)


def is_handle(kind: type) -> bool:
    return is_sealed(kind.__module__) and f"{kind.__module__}.".startswith(_HANDLES)


def is_installed(filename: str) -> bool:
    """Whether the file belongs to Python or to an installed package, or is Inductor's."""
    generated = os.environ.get("TORCHINDUCTOR_CACHE_DIR", _STANDARD_LIBRARY)
    return filename.startswith((*_INSTALLED, _STANDARD_LIBRARY, generated, "<frozen"))
