"""This module says how an object keeps its state, which decides how a Reach saves it."""

import contextvars
import ctypes
import functools
import gc
import io
import logging
import pickle
import sys
import threading
import types
import weakref
from typing import Any

import torch

from .._packages import is_handle, is_installed, is_sealed
from . import holders
from .holders import Holder, Slot
from .values import MISSING, is_a, numpy_type

_HEAP_TYPE = 1 << 9


class Pinned:
    """Objects that a graph has built in as themselves, so that no equal one will do.

    That goes for every object of one of `classes` too. Those are the arguments' classes,
    and the function may ask whether an argument is one of its own objects.
    """

    def __init__(self, objects: list[Any], classes: list[type]) -> None:
        self.objects, self.classes = objects, classes


def is_python_class(kind: type) -> bool:
    """As against a built-in one, whose attributes can't be set."""
    return bool(kind.__flags__ & _HEAP_TYPE)


def has_ordinary_attributes(value: Any) -> bool:
    """Whether looking up or setting one attribute runs no code for the others."""
    kind = type(value)
    if kind is types.SimpleNamespace:
        return True
    return bool(
        is_python_class(kind)
        and kind.__dictoffset__
        and not is_handle(kind)
        and kind.__getattribute__ is object.__getattribute__  # type: ignore[comparison-overlap]
        and kind.__setattr__ is object.__setattr__  # type: ignore[comparison-overlap]
        and not hasattr(kind, "__getattr__")
    )


def is_of_another_library(value: Any, variables: dict[str, Any]) -> bool:
    """Whether it is a module, class or function from outside the variables' package.

    PyTorch's, NumPy's and Python's modules don't count, since they lead no further.
    """
    if is_a(value, types.ModuleType):
        module = vars(value).get("__name__")
    elif is_a(value, (type, types.FunctionType)):
        module = value.__module__
    else:
        return False
    packages = {
        str(name).partition(".")[0] for name in (module, variables.get("__name__"))
    }
    return len(packages) > 1 and not (
        is_a(value, types.ModuleType) and is_sealed(module)
    )


def is_iterator(value: Any) -> bool:
    """Files have their own check, and a library's own class may be more than one."""
    kind = type(value)
    return (
        is_sealed(kind.__module__)
        and hasattr(kind, "__next__")
        and not is_a(value, (io.IOBase, *weakref.ProxyTypes))
    )


def wrapped_by(value: Any) -> list[Any] | None:
    """What a wrapper that can't itself change stands for. None for any other object."""
    if is_a(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if is_a(value, (types.MethodType, staticmethod, classmethod)):
        return [value.__func__, getattr(value, "__self__", None)]
    if is_a(value, (types.BuiltinMethodType, types.MethodWrapperType)) or (
        type(value).__name__ == "cython_function_or_method"
    ):
        return [getattr(value, "__self__", None)]
    if is_a(value, property):
        return [value.fget, value.fset]
    if type(value) in weakref.ProxyTypes:
        return [value.__getattribute__.__self__]
    if is_a(value, weakref.ref):
        return [value()]
    if is_a(value, slice):
        return [value.start, value.stop, value.step]
    if is_a(value, types.MappingProxyType):
        return gc.get_referents(value)
    return None


def numpy_generators() -> tuple[Any, ...]:
    module = sys.modules.get("numpy.random")
    return tuple(getattr(module, name, ()) for name in ("RandomState", "Generator"))


def special_holder(value: Any) -> tuple[Any, ...] | None:
    """The class of holder for an object that hides its state, and its arguments."""
    if is_a(value, numpy_generators()):
        return holders.RandomState, read_numpy_random, _write_numpy_random
    if is_a(value, numpy_type("memmap")):  # Another process may be writing it.
        return holders.Value, lambda mapped: mapped.shape
    if type(value) is numpy_type("ndarray") and value.size:
        if value.dtype.hasobject:
            return holders.Value, lambda objects: tuple(objects.flat)
        return (holders.ArrayBytes,)
    if is_a(value, threading.Event):
        return holders.Value, threading.Event.is_set
    if is_a(value, logging.Logger):
        return holders.Value, logging.Logger.getEffectiveLevel
    if is_a(value, ctypes._SimpleCData) or type(value).__name__ == "Synchronized":
        return (
            holders.Value,
            lambda shared: shared.value,
        )  # As multiprocessing.Value gives.
    if is_a(value, contextvars.ContextVar):
        return holders.Value, lambda variable: variable.get(MISSING)
    return None


def read_numpy_random(generator: Any) -> bytes:
    is_legacy = hasattr(generator, "get_state")
    state = generator.get_state(False) if is_legacy else generator.bit_generator.state
    return pickle.dumps(state)


def _write_numpy_random(generator: Any, saved: bytes) -> None:
    if hasattr(generator, "set_state"):
        generator.set_state(pickle.loads(saved))
    else:
        generator.bit_generator.state = pickle.loads(saved)


def field_names(value: Any) -> list[str]:
    names = [
        name
        for base in type(value).__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if is_a(member, types.MemberDescriptorType)
    ]
    if is_a(value, torch.jit.RecursiveScriptModule):
        names += value._concrete_type.get_attributes()
    return names


def is_users(holder: Holder) -> bool:
    """Whether it is of a class or a module that isn't an installed package's."""
    variables = holder.owner
    if is_a(variables, type):
        variables = getattr(sys.modules.get(variables.__module__), "__dict__", {})
    return not is_installed(variables.get("__file__") or "")


def is_namespace(holder: Holder) -> bool:
    """Whether it is of a class or a module."""
    return type(holder) is holders.Variables or issubclass(type(holder.owner), type)


def is_of_library(origin: Slot | str | None) -> bool:
    """Whether it is a variable of an installed package's module or class."""
    return (
        isinstance(origin, Slot)
        and is_namespace(origin.holder)
        and not is_users(origin.holder)
    )
