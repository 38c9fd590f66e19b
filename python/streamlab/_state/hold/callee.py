"""This module says what is known of a function that is about to be called."""

import collections
import functools
import re
import types
from typing import Any, NamedTuple

import torch

from ..._packages import is_sealed
from ..objects import is_python_class
from ..values import is_a
from .threads import is_compiling

CONTAINERS = (dict, list, set, collections.deque, tuple, frozenset)

_BUFFERS = (bytearray, memoryview)
_SCRIPTS = (torch._C.ScriptFunction, torch._C.ScriptMethod)
_OPERATORS = (torch._ops.OpOverload, torch._ops.OpOverloadPacket)
_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)
_BUILT_IN = (*_METHODS, types.BuiltinFunctionType, types.MethodWrapperType)
_NUMPYS = ("cython_function_or_method", "_ArrayFunctionDispatcher", "ufunc")
# No function of these packages changes a Python object that it is given.
_READERS = (
    *("builtins", "torch", "math", "_abc", "_asyncio", "_contextvars", "_json"),
    *("_pickle", "_queue", "_thread", "_weakref"),
)
_SETTERS = ("setattr", "delattr", "__set__", "__delete__")
_READING_METHODS = frozenset(
    """
    copy count difference get index intersection isdisjoint issubset issuperset items keys
    union values __contains__ __eq__ __getitem__ __iter__ __len__ __repr__ __reversed__
    """.split()  # noqa: SIM905
)
_INSPECTORS = ("dir", "format", "format_map", *_SETTERS)
# These functions change a setting that chooses the kernels of every thread.
_GLOBAL_SETTERS = re.compile(
    r"_?set_(anomaly|cublas|cudnn|default_(dtype|tensor)|deterministic|f\w*32|sdp_use)"
)
_CHANGING_PROPERTIES = ("requires_grad_", "_swap_tensor_impl")


class Callee(NamedTuple):
    """A Callee describes a call that is about to be made.

    Attributes:
        module: The one that defines it, or its class.
        arguments: All of them, after the object that it is bound to.
        is_python: Whether it only passes them to Python code.
    """

    name: str
    module: str
    arguments: tuple[Any, ...]
    is_python: bool = False
    is_method: bool = False
    is_class: bool = False

    @classmethod
    def of(cls, called: Any, *arguments: Any) -> "Callee":
        """It runs none of the user's code."""
        kind = type(called)
        if kind is functools.partial:
            return cls.of(
                called.func, *called.args, *arguments, *called.keywords.values()
            )
        if kind is types.MethodType:
            return cls.of(called.__func__, called.__self__, *arguments)
        if issubclass(kind, _OPERATORS):
            module = "torch" if called.__module__ == "torch._ops.aten" else "custom"
            return cls(called.__name__.partition(".")[0], module, arguments)
        if issubclass(kind, _SCRIPTS):
            return cls("", "script", arguments)
        if is_built_in(kind):
            return cls._of_built_in(called, arguments)
        if runs_python(called):
            return cls(
                called.__name__ if kind is types.FunctionType else "", "", (), True
            )
        if issubclass(kind, type):
            return cls(called.__name__, called.__module__, arguments, is_class=True)
        return cls(kind.__name__, kind.__module__, (called, *arguments))

    @classmethod
    def _of_built_in(cls, called: Any, arguments: tuple[Any, ...]) -> "Callee":
        name, bound = called.__name__, getattr(called, "__self__", None)
        if is_a(called, _METHODS):
            owner = called.__objclass__
            return cls(
                name, _defining_module(owner), arguments, is_method=bool(arguments)
            )
        module = getattr(called, "__module__", None)
        # pybind11 binds each function to a record of its own.
        if module is None and not is_a(bound, (types.NoneType, types.ModuleType, type)):
            owner = next(
                (x for x in type(bound).__mro__ if name in vars(x)), type(bound)
            )
            return cls(
                name, _defining_module(owner), (bound, *arguments), is_method=True
            )
        default = "numpy" if type(called).__name__ in _NUMPYS else "builtins"
        return cls(name, module or default, arguments)

    def is_of(self, *packages: str) -> bool:
        return self.module.partition(".")[0] in packages

    @property
    def is_extension(self) -> bool:
        """Whether it is TorchScript, a custom operator or a library's function."""
        return not is_sealed(self.module)

    def only_reads_objects(self) -> bool:
        """Whether it is known to change none of its arguments, unless they are tensors."""
        if self.is_class:
            return not self.is_extension
        if self.is_method and is_a(self.arguments[0], (*CONTAINERS, *_BUFFERS)):
            return self.name in _READING_METHODS and not (
                self.name == "__getitem__"
                and is_a(self.arguments[0], collections.defaultdict)
            )
        return self.is_of(*_READERS, "custom", "script") and self.name not in _SETTERS

    def opens_objects(self) -> bool:
        """Whether it may use its arguments' attributes without running Python code."""
        is_generic = self.is_of("_pickle", "operator") or self.name in _INSPECTORS
        return is_generic or self.is_extension

    def changes_tensors_properties(self) -> bool:
        """Whether it may change a tensor's shape, its memory or its need for a gradient."""
        tag = torch.Tag.inplace_view
        return self.name in _CHANGING_PROPERTIES or _has_tag(self.name, tag)

    def has_hidden_tensors(self) -> bool:
        """Whether it is TorchScript or a CUDA graph, which have their tensors built in."""
        return self.module == "script" or (
            self.name == "replay" and self.is_of("torch")
        )

    def affects_everything(self) -> bool:
        """Whether it forks the process with its trial calls, or changes a global setting."""
        if self.is_of("posix"):
            return self.name in ("fork", "forkpty")
        # A compiler sets the others to what they are already.
        is_idle = is_compiling() and "anomaly" not in self.name
        return bool(
            self.is_of("torch") and _GLOBAL_SETTERS.match(self.name) and not is_idle
        )

    def may_draw(self) -> bool:
        """Whether it may use one of PyTorch's generators."""
        if self.has_hidden_tensors():
            return True
        given = torch.Tensor if self.is_extension else torch.Generator
        is_random = _has_tag(self.name, torch.Tag.nondeterministic_seeded)
        return (
            (is_random and self.is_of("torch") and not self._has_no_dropout())
            or any(is_a(x, given) for x in self.arguments)
        ) and not self._is_only_traced()

    def _has_no_dropout(self) -> bool:
        if self.name == "scaled_dot_product_attention":
            return not any(type(x) in (int, float) and x for x in self.arguments)
        is_dropout = "dropout" in self.name and len(self.arguments) == 3
        return is_dropout and self.arguments[2] is False

    def _is_only_traced(self) -> bool:
        """Whether it is a compiler's call, which uses up no random numbers."""
        fake_mode = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE)
        saves_state = self.name in ("get_state", "set_state")
        return is_compiling() and bool(fake_mode or saves_state or self.is_extension)


def is_built_in(kind: type) -> bool:
    """Whether it is the class of functions or methods that are written in C."""
    return issubclass(kind, _BUILT_IN) or kind.__name__ in _NUMPYS


def runs_python(called: Any) -> bool:
    """Whether a call of it is sure to start with Python code, which gets the arguments."""
    kind: Any = type(called)
    if kind is types.FunctionType:
        return True
    if issubclass(kind, type):
        first = (
            called.__new__ if called.__init__ is object.__init__ else called.__init__
        )
        return type(first) is types.FunctionType
    return type(kind.__call__) is types.FunctionType and not issubclass(
        kind, _OPERATORS
    )


@functools.cache
def _has_tag(name: str, tag: torch.Tag) -> bool:
    packet = getattr(torch.ops.aten, name, None)
    return isinstance(packet, torch._ops.OpOverloadPacket) and any(
        tag in getattr(packet, overload).tags for overload in packet.overloads()
    )


def _defining_module(kind: type) -> str:
    """An extension's class may name no module, and then passes for a built-in one."""
    is_nameless = kind.__module__ == "builtins" and is_python_class(kind)
    return "unknown" if is_nameless else kind.__module__
