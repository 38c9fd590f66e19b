"""This module finds what C code is about to read, and what it may change.

Python code is watched an instruction at a time, so a call of it accesses nothing. What C
code does with an object can't be seen, so it may change that unless it is known not to.
"""

import array
import collections
import enum
import functools
import gc
import operator
import random
import types
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

from ..._patches import IMMUTABLE_TYPE
from ..._tensors import autograd_nodes
from ..objects import numpy_generators
from ..values import ANY, is_a, is_constant_class, numpy_type
from .callee import CONTAINERS, Callee, is_built_in

# These functions take an object and an attribute's name. True marks those that change it.
_ATTRIBUTE_FUNCTIONS = {
    **dict.fromkeys(("getattr", "hasattr", "__getattribute__"), False),
    **dict.fromkeys(("setattr", "delattr", "__setattr__", "__delattr__"), True),
}
_LOOKING_AT_NOTHING = ("callable", "id", "isinstance", "super", "type", "vars")
# These built-in functions and methods don't look inside a container's elements.
_ON_THE_SURFACE = frozenset(
    """
    append appendleft enumerate get items iter keys len next pop popleft reversed
    setdefault values zip __getitem__ __iter__ __len__
    """.split()  # noqa: SIM905
)


class Hidden(enum.Enum):
    """These stand for what a call may use without being given it."""

    TENSORS = enum.auto()
    GENERATORS = enum.auto()  # PyTorch's.
    EVERYTHING = enum.auto()


class Access(NamedTuple):
    """An Access is to one attribute, item or variable, or with ANY to all the contents.

    A tensor's values are never said to change, since reading them must wait just as long.
    """

    owner: Any
    key: Any = ANY
    may_change: bool = False


class Depth(enum.Enum):
    """A Depth says how far into its operands some C code looks."""

    SURFACE = enum.auto()  # It sees through iterators, views and the like.
    CONTAINERS = enum.auto()  # It also uses what is in a container.
    OBJECTS = enum.auto()  # It also uses what is in an object's attributes.


def is_one_item(container: Any, key: Any) -> bool:
    """Looking up any other key could run the user's code."""
    return type(key) in (int, str) and is_a(container, dict)


def accesses_of_call(operands: list[Any]) -> list[Access]:
    """`operands` has what is called, and then its arguments."""
    callee = Callee.of(*operands)
    first, name = callee.arguments[:1], callee.name
    if callee.is_python:
        return []
    if name in _ATTRIBUTE_FUNCTIONS and len(callee.arguments) > 1:
        key = callee.arguments[1] if type(callee.arguments[1]) is str else ANY
        return [Access(first[0], key, _ATTRIBUTE_FUNCTIONS[name] or key == "grad")]
    if name in _LOOKING_AT_NOTHING and callee.is_of("builtins"):
        return []
    if (
        name == "get"
        and callee.is_method
        and is_one_item(*(*callee.arguments, None)[:2])
    ):
        return [Access(*callee.arguments[:2])]
    if name == "run_backward" and callee.is_of("torch"):
        return _backward(callee.arguments[1], callee.arguments[-1] is not False)
    if callee.is_method and is_a(first[0], CONTAINERS):
        depth = Depth.SURFACE if name in _ON_THE_SURFACE else Depth.CONTAINERS
        changed = [] if callee.only_reads_objects() else [Access(first[0], ANY, True)]
        return changed + accesses_within(callee.arguments, depth)
    if callee.is_of("builtins") and name in _ON_THE_SURFACE:
        return accesses_within(callee.arguments, Depth.SURFACE)
    if is_a(operands[0], functools._lru_cache_wrapper):  # It hashes the arguments.
        return [
            Access(operands[0], ANY, True),
            *accesses_within(operands[1:], Depth.SURFACE),
        ]
    return _hidden(callee) + accesses_within(
        callee.arguments,
        Depth.OBJECTS if callee.opens_objects() else Depth.CONTAINERS,
        may_change=not callee.only_reads_objects(),
    )


def _backward(outputs: Any, accumulates: bool) -> list[Access]:
    """A backward pass reads whatever its forward pass has saved."""
    nodes = autograd_nodes(outputs if accumulates else ())
    leaves = [x.variable for x in nodes if hasattr(x, "variable")]
    return [Access(Hidden.TENSORS), *(Access(leaf, "grad", True) for leaf in leaves)]


def _hidden(callee: Callee) -> list[Access]:
    """Returns what a call may use besides the contents of its arguments."""
    found = []
    if callee.changes_tensors_properties():
        found += [Access(x, "data", True) for x in callee.arguments[:2]]
    if callee.has_hidden_tensors():
        found.append(Access(Hidden.TENSORS))
    if callee.affects_everything():
        found.append(Access(Hidden.EVERYTHING))
    if callee.may_draw():
        found.append(Access(Hidden.GENERATORS, ANY, True))
    return found


# What C code can get at through its operands


class _Kind(enum.Enum):
    INERT = enum.auto()  # It can't change, or only leads to Python code.
    VALUES = enum.auto()  # It is a tensor or a storage.
    ARRAY = enum.auto()
    GENERATOR = enum.auto()  # It makes random numbers, and so changes with any use.
    CONTAINER = enum.auto()
    OBJECT = enum.auto()
    BUILT_IN = enum.auto()  # It is a function or a method that is written in C.
    WRAPPER = enum.auto()  # It is any other object that is written in C.


_GETTERS = (operator.attrgetter, operator.methodcaller)
_LEADING_TO_PYTHON = (
    *(type, types.ModuleType, types.FunctionType, types.MethodType, types.CodeType),
    *(types.FrameType, types.TracebackType, types.GeneratorType, types.CoroutineType),
    *(types.AsyncGeneratorType, BaseException),
)


@functools.lru_cache(maxsize=4096)
def _kind_of(kind: Any) -> _Kind:
    if is_constant_class(kind) or issubclass(kind, _LEADING_TO_PYTHON):
        return _Kind.INERT
    if issubclass(kind, (torch.Tensor, torch.UntypedStorage)):
        return _Kind.VALUES
    if issubclass(kind, (numpy_type("ndarray"), numpy_type("flatiter"))):
        return _Kind.ARRAY
    if issubclass(kind, (random.Random, numpy_generators())):
        return _Kind.GENERATOR
    if issubclass(kind, CONTAINERS):
        return _Kind.CONTAINER
    if is_built_in(kind):
        return _Kind.BUILT_IN
    if issubclass(kind, (bytearray, array.array)):
        return _Kind.WRAPPER
    is_in_c = kind.__flags__ & IMMUTABLE_TYPE and kind is not types.SimpleNamespace
    return _Kind.WRAPPER if is_in_c else _Kind.OBJECT


def accesses_within(
    operands: Iterable[Any], depth: Depth, may_change: bool = False
) -> list[Access]:
    """Returns an access to each operand, and to all that C code can get at through it."""
    found: list[Access] = []
    objects: list[Any] = []
    waiting, seen = list(operands), set()
    given = len(waiting)
    for place, value in enumerate(waiting):
        value_class: Any = type(value)
        if (kind := _kind_of(value_class)) is _Kind.INERT or id(value) in seen:
            continue
        seen.add(id(value))
        if kind is _Kind.VALUES or kind is _Kind.GENERATOR:
            found.append(Access(value, ANY, kind is _Kind.GENERATOR))
        elif kind is _Kind.BUILT_IN:
            # A wrapper such as `map` may call it, with the other operands' elements.
            if depth is Depth.SURFACE:
                return accesses_within(waiting[:given], Depth.CONTAINERS, may_change)
            callee = Callee.of(value)
            found += _hidden(callee)
            may_change |= not callee.only_reads_objects()
            waiting += callee.arguments
        elif is_a(value, _GETTERS) and depth is not Depth.OBJECTS:
            return accesses_within(waiting[:given], Depth.OBJECTS, may_change)
        elif kind is _Kind.OBJECT:
            is_shown = (
                depth is not Depth.SURFACE and type(value) is types.SimpleNamespace
            )
            if is_shown or depth is Depth.OBJECTS:
                objects.append(value)
                waiting += _contents(value)
        else:
            if type(value) not in (tuple, frozenset):
                objects.append(value)
            # Such an iterator as `zip` keeps the others in a tuple.
            is_in_wrapper = type(value) is tuple and place >= given
            if kind is _Kind.ARRAY:
                waiting.append(value.base)
            elif kind is _Kind.WRAPPER:
                waiting += gc.get_referents(value)
            elif depth is not Depth.SURFACE or is_in_wrapper:
                waiting += _contents(value)
    adding = () if depth is Depth.SURFACE else collections.defaultdict  # At a lookup.
    return found + [Access(x, ANY, may_change or is_a(x, adding)) for x in objects]


def _contents(owner: Any) -> list[Any]:
    """Returns what it holds, without constants or functions. Many lists hold only those."""
    held, left_out = gc.get_referents(owner), (_Kind.INERT, _Kind.BUILT_IN)
    classes: set[Any] = set(map(type, held))
    kinds = {kind for kind in classes if _kind_of(kind) not in left_out}
    return [x for x in held if type(x) in kinds] if kinds else []
