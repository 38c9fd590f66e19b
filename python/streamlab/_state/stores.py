"""This module finds what an instruction is about to assign, update or read."""

import ast
import dis
import functools
import types
from collections.abc import Iterator
from typing import Any

import torch

from .._expressions import UNKNOWN, Code, key_of, value_of
from .._packages import is_installed
from .saved import Write
from .values import is_a, numpy_type

_STORES = ("STORE_", "DELETE_")
_VARIABLES = ("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME")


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

    def arguments(self, offset: int, frame: types.FrameType) -> list[Any]:
        """Returns the positional arguments of the call there, or none without its source."""
        call = self._nodes.get(self._indices[offset])
        return [value_of(x, frame) for x in call.args] if call else []

    def _expression_before(self, index: int) -> Any:
        """Reads an operand such as `a.b` from the bytecode, for code that has no source."""
        step = self._steps[index - 1]
        if self._steps[index].is_jump_target:
            return None
        if step.opname == "LOAD_ATTR":
            return ast.Attribute(self._expression_before(index - 1), step.argval)
        if step.opname.startswith(_VARIABLES):  # One instruction may load two.
            is_pair = isinstance(step.argval, tuple)
            return ast.Name(step.argval[-1] if is_pair else step.argval)
        return None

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
            owner = node.value if node else self._expression_before(index)
            yield value_of(owner, frame), step.argval
        elif kind in ("SUBSCR", "SLICE"):
            owner, key = _contents_of(node.value, frame)
            yield owner, key_of(node, frame) if is_a(owner, dict) else key
        parent = getattr(node, "parent", None)
        is_update = isinstance(parent, ast.AugAssign) and parent.target is node
        if is_update and (value := value_of(node, frame)) is not UNKNOWN:
            yield value, UNKNOWN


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
