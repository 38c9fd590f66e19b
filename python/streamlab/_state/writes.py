"""This module finds what an instruction or a call is about to change, or to draw."""

import ast
import dis
import functools
import inspect
import random
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from .._expressions import UNKNOWN, Code, key_of, value_of
from .._packages import is_installed, is_sealed
from .._tensors import autograd_nodes
from .objects import numpy_generators
from .values import is_a, numpy_type

# An owner and a key, as Saved.covers takes them.
Write = tuple[Any, Any]

# These Python functions go on writing for a while, with no instruction that shows it.
LONG_WRITERS = ("_engine_run_backward", "_launch_after_checks")

_STORES = ("STORE_", "DELETE_")
_ATTRIBUTE_SETTERS = ("setattr", "__setattr__", "delattr", "__delattr__")
# These built-in functions and methods change their first argument. So do PyTorch's whose
# names end with one underscore.
_MUTATORS = frozenset(
    """
    add append appendleft byteswap clear copyto difference_update discard extend
    extendleft fill frombytes fromlist heapify heappop heappush heappushpop heapreplace
    insert insort_left insort_right intersection_update move_to_end partition place pop
    popitem popleft put putmask remove resize reverse rotate setdefault shuffle sort
    symmetric_difference_update update delitem iadd ior setitem __delitem__ __iadd__
    __ior__ __setitem__ _increment_version increment_version
    """.split()  # noqa: SIM905
)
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
    """

    name: str
    is_python: bool
    first: tuple[Any, ...]
    is_opaque: bool = False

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
        return self.is_opaque or _is_mutator(self.name) or bool(self._generators())

    def writes(self) -> list[Write]:
        if self.name == "_engine_run_backward":
            nodes = autograd_nodes(self.first[0])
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
        elif self.name in _MUTATORS:
            # A tensor's `add` and `sort` make new ones, and `shuffle` changes its argument.
            owners = self.first if self.name == "shuffle" else self.first[:1]
            is_dunder = self.name.startswith("__")
            changed += (x for x in owners if is_dunder or not is_a(x, torch.Tensor))
        return [(x, UNKNOWN) for x in changed]

    def _generators(self) -> list[Any]:
        return [x for x in self.first if is_a(x, (random.Random, numpy_generators()))]


class Stores:
    """Stores has the places in some code that assign, delete or update in place.

    Attributes:
        offsets: Of those instructions, and of the starts of their lines. A thread that
            waited only at the store of `a.b += 1` would have read a trial call's value.
        stored: By an offset, the attribute or the shared variable that is assigned there.
        loaded: The same for those that are read.
    """

    def __init__(self, code: types.CodeType) -> None:
        self._code, self._steps = code, list(dis.get_instructions(code))
        self.offsets: dict[int, list[int]] = {}  # With the indices of the stores.
        self.stored: dict[int, str] = {}
        self.loaded: dict[int, str] = {}
        self._indices = {step.offset: index for index, step in enumerate(self._steps)}
        line_start, update, line = 0, None, None
        for index, step in enumerate(self._steps):
            verb, _, kind = step.opname.partition("_")
            if kind in ("ATTR", "GLOBAL", "DEREF") and verb != "MAKE":
                (self.loaded if verb == "LOAD" else self.stored)[step.offset] = (
                    step.argval
                )
            if (number := getattr(step, "positions").lineno) != line:  # noqa: B009
                line_start, line = step.offset, number
            if step.opname == "BINARY_OP" and step.argrepr.endswith("="):
                update = step.offset
            elif _is_out_call(self._steps, index):
                self.offsets.setdefault(step.offset, []).append(index)
            elif step.opname.startswith(_STORES):
                if update is not None or "FAST" not in step.opname:
                    for offset in {line_start, update or line_start, step.offset}:
                        self.offsets.setdefault(offset, []).append(index)
                update = None

    @functools.cached_property
    def _nodes(self) -> dict[int, Any]:
        """The expression of each instruction. Only a thread that may wait needs them."""
        return dict(reversed(list(Code(self._code).expressions())))

    def writes(self, offset: int, frame: types.FrameType) -> list[Write]:
        """Returns what is about to be changed, at one of `offsets`."""
        return self._find(self.offsets[offset], frame)

    def reads(self, offset: int, frame: types.FrameType) -> list[Write]:
        """Returns what is about to be read, at one of `loaded`."""
        return self._find([self._indices[offset]], frame)

    def _find(self, indices: list[int], frame: types.FrameType) -> list[Write]:
        """A library's code has what the user gave it in variables, so there is no doubt."""
        found = [x for index in indices for x in self._operands(index, frame)]
        is_users = not is_installed(self._code.co_filename)
        return [x for x in found if is_users or x[0] is not UNKNOWN]

    def name_given(self, offset: int, setter: str, frame: types.FrameType) -> Any:
        """Returns the attribute that the call of `setattr` or its like at `offset` names."""
        arguments = getattr(self._nodes.get(self._indices[offset]), "args", [])
        place = 2 if "set" in setter else 1
        if len(arguments) < place:
            return UNKNOWN
        name = value_of(arguments[-place], frame)
        return name if type(name) is str else UNKNOWN

    def _operands(self, index: int, frame: types.FrameType) -> Iterator[Write]:
        step = self._steps[index]
        node: Any = self._nodes.get(index)
        kind = step.opname.partition("_")[2]
        is_named = step.offset in self.stored or step.offset in self.loaded
        if node is None and not (is_named or kind == "NAME"):
            yield UNKNOWN, UNKNOWN  # The code has no source.
        elif "CALL" in step.opname:
            outs = (x.value for x in node.keywords if x.arg == "out")
            yield from (_contents_of(out, frame) for out in outs)
        elif kind in ("GLOBAL", "NAME"):
            yield frame.f_globals, step.argval
        elif kind == "DEREF":
            yield UNKNOWN, step.argval
        elif kind == "ATTR":
            yield value_of(node.value, frame) if node else UNKNOWN, step.argval
        elif kind in ("SUBSCR", "SLICE"):
            owner, key = _contents_of(node.value, frame)
            yield owner, key_of(node, frame) if is_a(owner, dict) else key
        parent = getattr(node, "parent", None)
        is_update = isinstance(parent, ast.AugAssign) and parent.target is node
        if is_update and (value := value_of(node, frame)) is not UNKNOWN:
            yield value, UNKNOWN


def sets_attribute(callee: Callee) -> bool:
    return not callee.is_python and callee.name in _ATTRIBUTE_SETTERS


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


def _is_mutator(name: str) -> bool:
    return name in _MUTATORS or name in _ATTRIBUTE_SETTERS or _is_in_place(name)


def _is_in_place(name: str) -> bool:
    return name.endswith("_") and not name.endswith("__")


def _is_out_call(steps: list[dis.Instruction], index: int) -> bool:
    """Whether it is a call with the keyword `out`. The names come just before a call."""
    names = steps[index - 1]
    has_names = names.opname == "KW_NAMES" or steps[index].opname == "CALL_KW"
    return has_names and "'out'" in names.argrepr


def _contents_of(node: Any, frame: types.FrameType) -> Write:
    """A part of a tensor or an array, as in `x[0]` or `x.data`, counts as the whole."""
    if (value := value_of(node, frame)) is not UNKNOWN:
        return value, UNKNOWN
    if not isinstance(node, (ast.Subscript, ast.Attribute)):
        return UNKNOWN, UNKNOWN
    whole, key = _contents_of(node.value, frame)
    if not is_a(whole, (torch.Tensor, numpy_type("ndarray"))):
        return UNKNOWN, UNKNOWN
    return whole, "grad" if getattr(node, "attr", "") == "grad" else key


def _tensors_in(values: Any) -> Iterator[torch.Tensor]:
    for value in values:
        if is_a(value, torch.Tensor):
            yield value
        elif type(value) in (list, tuple):
            yield from _tensors_in(value)
        elif is_a(value, types.GeneratorType):  # Compiled code passes one of these.
            yield from _tensors_in(inspect.getgeneratorlocals(value).values())
