"""This module finds what a call is about to change, and whether it may draw."""

import functools
import inspect
import random
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from .._expressions import UNKNOWN
from .._packages import is_sealed
from .._tensors import autograd_nodes
from .objects import numpy_generators
from .saved import Write
from .values import is_a, numpy_type

# These Python functions go on writing for a while, with no instruction that shows it.
LONG_WRITERS = ("_engine_run_backward", "_launch_after_checks")

_ATTRIBUTE_SETTERS = ("setattr", "__setattr__", "delattr", "__delattr__")
# These built-in functions and methods change their first argument or their own object. So
# do PyTorch's whose names end with one underscore.
_MUTATORS = frozenset(
    """
    add append appendleft byteswap clear copyto difference_update discard extend
    extendleft fill frombytes fromlist heapify heappop heappush heappushpop heapreplace
    insert insort_left insort_right intersection_update move_to_end partition place pop
    popitem popleft put putmask remove resize reverse rotate setdefault sort
    symmetric_difference_update update delitem iadd ior setitem __delitem__ __iadd__
    __ior__ __setitem__ _count_elements _increment_version increment_version
    """.split()  # noqa: SIM905
)
# These methods change their argument, and these functions call theirs.
_FILLERS, _CALLERS = ("at", "readinto", "recv_into", "shuffle"), ("map", "run")
# These methods of a tensor would take a trial call's values out of it.
_READERS = ("clone", "cpu", "detach", "item", "numpy", "tolist")
_SCRIPTS = (torch._C.ScriptFunction, torch._C.ScriptMethod)
_NUMPYS_FUNCTIONS = ("cython_function_or_method", "_ArrayFunctionDispatcher")
_BUILT_IN = (
    *(types.BuiltinFunctionType, types.MethodDescriptorType),
    *(types.MethodWrapperType, types.WrapperDescriptorType),
)


class Callee(NamedTuple):
    """A Callee describes a call that is about to be made.

    Attributes:
        first: The object that it is bound to, if any, and the call's first argument.
        is_opaque: Whether it is TorchScript, a custom operator or an extension's function.
        inputs: If it is one of NumPy's ufuncs, how many arguments come before its outputs.
    """

    name: str
    is_python: bool
    first: tuple[Any, ...]
    is_opaque: bool = False
    inputs: int = 0

    @classmethod
    def of(cls, called: Any, *first: Any) -> "Callee":
        """It runs none of the user's code."""
        kind = type(called)
        if kind is functools.partial:
            return cls.of(called.func, *called.args[:1], *first)
        if kind is types.MethodType:
            return cls.of(called.__func__, called.__self__, *first)
        if issubclass(kind, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
            is_custom = called.__module__ != "torch._ops.aten"
            return cls(called.__name__.partition(".")[0], False, first, is_custom)
        if issubclass(kind, numpy_type("ufunc")):
            return cls(called.__name__, False, first, inputs=called.nin)
        if issubclass(kind, _SCRIPTS):
            return cls("", False, first, True)
        if issubclass(kind, _BUILT_IN) or kind.__name__ in _NUMPYS_FUNCTIONS:
            bound = getattr(called, "__self__", None)
            if bound is not None and not is_a(bound, (types.ModuleType, type)):
                first = bound, *first
            module = getattr(called, "__module__", None) or "builtins"
            return cls(called.__name__, False, first, not is_sealed(module))
        is_named = kind is types.FunctionType or kind is type
        return cls(called.__name__ if is_named else "", True, first)

    def passed_on(self) -> "Callee":
        """Returns the built-in method that this one is given to call, or else this one."""
        is_caller = self.name in _CALLERS and self.first
        if is_caller and type(self.first[-1]) is types.BuiltinMethodType:
            return self.of(self.first[-1])
        return self

    def has_watched_name(self) -> bool:
        """Whether another function of its name may write, whatever this one does."""
        return _is_watched(self.name) or self.name in _CALLERS

    def may_draw(self) -> bool:
        """Whether it may use one of PyTorch's generators."""
        if self.is_python:
            return name_may_draw(self.name, True)
        if self.is_opaque:
            return not self.name or bool(list(_tensors_in(self.first)))
        is_method = any(is_a(x, torch.Generator) for x in self.first)
        return is_method or name_may_draw(self.name, False)

    def may_write(self) -> bool:
        """Whether `writes` could find anything, for these or for other arguments."""
        if self.is_python:
            return self.name in (*LONG_WRITERS, "increment_version")
        is_known = self.is_opaque or self.inputs or _is_watched(self.name)
        return bool(is_known or self._generators())

    def writes(self, caller: str, arguments: Callable[[], list[Any]]) -> list[Write]:
        """`caller` names the function that calls it. `arguments` finds the call's own."""
        if self.inputs:
            return [(x, UNKNOWN) for x in arguments()[self.inputs :]]
        if self.name in _ATTRIBUTE_SETTERS:
            names = arguments()[-2 if "set" in self.name else -1 :]
            is_known = names and type(names[0]) is str
            return [(self.first[0], names[0] if is_known else UNKNOWN)]
        if self.name == "_engine_run_backward":
            nodes = autograd_nodes(self.first[0] if caller != "grad" else ())
            return [(x.variable, "grad") for x in nodes if hasattr(x, "variable")]
        if self.name == "_launch_after_checks":
            return list(self.first[0].writes())
        if self.name == "requires_grad_":
            return [(self.first[0], "requires_grad")]
        changed = self._generators()
        if self.is_opaque:
            changed += [*self.first, *_tensors_in(self.first)]
        elif self.name.endswith("increment_version") or _is_in_place(self.name):
            changed += _tensors_in(self.first)
        elif self.name in _READERS:
            changed += (x for x in self.first[:1] if is_a(x, torch.Tensor))
        elif self.name in _FILLERS:
            given = (arguments() or [UNKNOWN])[:1]  # Libraries fill their own buffers.
            changed += [x for x in given if x is not UNKNOWN or self.name == "at"]
            changed += self.first
        elif self.name in _MUTATORS:  # A tensor's `add` and `sort` make new ones.
            is_dunder = self.name.startswith("__")
            owners = self.first[:1]
            changed += (x for x in owners if is_dunder or not is_a(x, torch.Tensor))
        return [(x, UNKNOWN) for x in changed]

    def _generators(self) -> list[Any]:
        return [x for x in self.first if is_a(x, (random.Random, numpy_generators()))]


@functools.cache
def name_may_draw(name: str, is_python: bool) -> bool:
    if is_python:
        return name == "replay"
    # The function with this name is Python's, which a compiler's threads call too.
    packet = None if name == "random" else getattr(torch.ops.aten, name, None)
    return isinstance(packet, torch._ops.OpOverloadPacket) and any(
        torch.Tag.nondeterministic_seeded in getattr(packet, overload).tags
        for overload in packet.overloads()
    )


@functools.cache
def _is_watched(name: str) -> bool:
    kinds = _MUTATORS, _ATTRIBUTE_SETTERS, _FILLERS, _READERS
    return any(name in names for names in kinds) or _is_in_place(name)


def _is_in_place(name: str) -> bool:
    return name.endswith("_") and not name.endswith("__")


def _tensors_in(values: Any) -> Iterator[torch.Tensor]:
    for value in values:
        if is_a(value, torch.Tensor):
            yield value
        elif type(value) in (list, tuple):
            yield from _tensors_in(value)
        elif is_a(value, types.GeneratorType):  # Compiled code passes one of these.
            yield from _tensors_in(inspect.getgeneratorlocals(value).values())
