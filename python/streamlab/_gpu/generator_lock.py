"""This module takes random numbers from a generator in one step, as an operator does.

Python can only read a generator's offset and then set it, and another thread's operator
could draw in between. So python/guard/generator_lock.cc does both under the generator's
own mutex, which PyTorch makes public only in C++.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import torch

from .._errors import NotRepeatable
from .._native import native_path
from .._state.tensor_fields import WORD

# A c10::GeneratorImpl has a vtable and its counts of references, the mutex, and then
# its device, as a byte for the type and a byte for the index.
_MUTEX = 2 * WORD
_DEVICE = _MUTEX + 5 * WORD
_DEVICE_TYPES = ("cpu", "cuda")


@functools.cache
def _native_advance() -> Any:
    function = ctypes.PyDLL(native_path("libchecks.so")).StreamlabAdvanceUnderLock
    function.argtypes = [ctypes.c_void_p, *[ctypes.py_object] * 3]
    function.restype = ctypes.py_object
    return function


class GeneratorLock:
    """It is the mutex that each random operator holds while it uses a generator."""

    def __init__(self, generator: torch.Generator) -> None:
        """Raises NotRepeatable if this build of PyTorch keeps the mutex elsewhere."""
        address, device = generator._cdata, generator.device
        index = -1 if device.index is None else device.index
        expected = [_DEVICE_TYPES.index(device.type), index]
        if (ctypes.c_int8 * 2).from_address(address + _DEVICE)[:] != expected:
            raise NotRepeatable(
                "The function draws random numbers, and streamlab can't lock the "
                f"generator of PyTorch {torch.__version__}. Use a newer streamlab."
            )
        self._generator, self._mutex = generator, address + _MUTEX
        self._advance = _native_advance()

    def advance(
        self, read: Callable[[], int], write: Callable[[int], object], count: int
    ) -> int:
        """Adds `count` to an offset under the lock, and returns what it was.

        `read` and `write` must be built-in methods that keep the GIL, since a thread may
        hold that while it waits for the lock. They mustn't be the locked generator's own.
        """
        return self._advance(self._mutex, read, write, count)  # type: ignore[no-any-return]
