"""This module tells constants from objects that can change, and compares them."""

import datetime
import decimal
import enum
import fractions
import functools
import pathlib
import sys
import types
import uuid
import weakref
from typing import Any

import torch


class _Marker(enum.Enum):
    MISSING = enum.auto()  # Stands for a key or an attribute that isn't there.
    ANY = enum.auto()  # Stands for a value that isn't compared.


MISSING, ANY = _Marker.MISSING, _Marker.ANY

_CONSTANTS = (
    type(None),
    int,
    float,
    complex,
    str,
    bytes,
    range,
    enum.Enum,
    datetime.date,
    datetime.time,
    datetime.timedelta,
    decimal.Decimal,
    fractions.Fraction,
    pathlib.PurePath,
    uuid.UUID,
    torch.dtype,
    torch.device,
    torch.layout,
    torch.memory_format,
)
# Each lookup makes a new one of these, which equals the last.
_REFERENCES = (types.MethodType, types.BuiltinMethodType, weakref.ref)


def is_a(value: Any, kinds: Any) -> bool:
    """Like isinstance, but runs none of the object's code, so no lazy proxy wakes."""
    return issubclass(type(value), kinds)


def numpy_type(name: str) -> Any:
    """A class of NumPy's for `is_a`, or nothing if the process hasn't imported it."""
    return getattr(sys.modules.get("numpy"), name, ())


def is_constant(value: Any) -> bool:
    kind: Any = type(value)
    return is_constant_class(kind)


@functools.lru_cache(maxsize=4096)
def is_constant_class(kind: type) -> bool:
    of_numpy = numpy_type("number"), numpy_type("bool_"), numpy_type("dtype")
    return issubclass(kind, (_CONSTANTS, of_numpy))


def are_equal(a: Any, b: Any) -> bool:
    """Whether code gets the same from both: they are one object, or equal plain data."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if is_a(a, (float, complex)):
        return repr(a) == repr(b)  # Tells 0.0 from -0.0, and takes NaN as itself.
    if is_constant(a) or is_a(a, _REFERENCES):
        return bool(a == b)
    if is_a(a, tuple):
        return len(a) == len(b) and all(map(are_equal, a, b))
    return False


def are_equal_data(a: Any, b: Any) -> bool:
    """Like `are_equal`, but two lists or dicts may also have the same contents now."""
    if type(a) is type(b) is list:
        return len(a) == len(b) and all(map(are_equal, a, b))
    if type(a) is type(b) is dict:
        return are_equal(tuple(a.items()), tuple(b.items()))
    return are_equal(a, b)
