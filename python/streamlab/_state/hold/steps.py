"""This module finds the instructions that access something, and what each one accesses."""

import collections
import dis
import itertools
import types
from collections.abc import Callable
from typing import Any, NamedTuple

from ..values import is_a
from .accesses import Access, Depth, accesses_of_call, accesses_within, is_one_item
from .callee import Callee, runs_python
from .operands import instructions_with_tops, objects_in, stack_effect
from .operations import LAUNCHES


class Step(NamedTuple):
    """A Step is an instruction that accesses something.

    Attributes:
        slots: Where its operands are in the frame.
        name: The attribute or the variable that it names, if any.
    """

    rule: Callable[[list[Any], Any, types.FrameType], list[Access]]
    slots: range
    name: Any = None

    @property
    def is_call(self) -> bool:
        return self.rule in (_call, _call_with_unpacking)

    @property
    def may_switch_threads(self) -> bool:
        """Whether Python might, if the step weren't watched."""
        return self.is_call or self.rule is _next

    def called(self, frame: types.FrameType) -> str | None:
        """Returns the name of the function that it is about to call, if it is a call."""
        return (
            Callee.of(objects_in(frame, self.slots)[0]).name if self.is_call else None
        )

    def accesses(self, frame: types.FrameType) -> list[Access]:
        """The frame must be this thread's, and be about to run this step."""
        return self.rule(objects_in(frame, self.slots), self.name, frame)


def steps_of(code: types.CodeType, with_globals: bool) -> dict[int, Step]:
    """Returns the code's steps by their offsets."""
    instructions = sorted(instructions_with_tops(code), key=lambda x: x[0].offset)
    steps = {}
    for index, (instruction, top) in enumerate(instructions):
        step = _step_of(instruction, top)
        if step and step.rule in _UPDATING and _is_updated(instructions, index):
            step = step._replace(rule=_UPDATING[step.rule])
        if step and (with_globals or step.rule is not _load_global):
            steps[instruction.offset] = step
    return steps


def _is_updated(instructions: list[tuple[dis.Instruction, int]], index: int) -> bool:
    """Whether its line goes on to store what that load reads, as `a.b += 1` does.

    The load then counts as a change. Threads that waited only at the store would all
    store the same number.
    """
    before, load = instructions[index - 1][0], instructions[index][0]
    if before.opname == "COPY" and not load.opname.endswith(_VARIABLES):
        return True
    store = load.opname.replace("LOAD_", "STORE_")
    for (previous, _), (later, _) in itertools.pairwise(instructions[index:]):
        if _line_of(later) != _line_of(load):
            break
        is_same_owner = store != "STORE_ATTR" or previous.argval == before.argval
        if (later.opname, later.argval) == (store, load.argval) and is_same_owner:
            return store != load.opname
    return False


def _line_of(instruction: Any) -> int | None:
    line: int | None = instruction.positions.lineno
    return line


def _step_of(instruction: dis.Instruction, top: int) -> Step | None:
    name = instruction.opname
    if name.endswith("_DEREF"):
        slot = range(instruction.arg or 0, (instruction.arg or 0) + 1)
        return Step(_load if name.startswith("LOAD") else _store, slot, "cell_contents")
    if name in ("CALL", "CALL_KW", "CALL_FUNCTION_EX"):
        rule = _call_with_unpacking if name.endswith("EX") else _call
        return Step(rule, range(top - 1 + stack_effect(instruction), top))
    if name == "BINARY_OP" and instruction.argrepr == "[]":
        name = "BINARY_SUBSCR"
    elif name == "BINARY_OP" and instruction.argrepr.endswith("="):
        return Step(_update, range(top - 2, top))
    if name not in _RULES:
        return None
    rule, count = _RULES[name]
    if name == "FORMAT_VALUE" and (instruction.arg or 0) & _HAS_FORMAT:
        count += 1
    is_named = instruction.opcode in dis.hasname
    return Step(rule, range(top - count, top), instruction.argval if is_named else None)


# The rules. Each takes the operands, from the deepest, with the step's name and frame.


def _load(operands: list[Any], name: str, _: object) -> list[Access]:
    # A backward pass could replace the gradient before the thread has used it.
    return [Access(operands[0], name, name == "grad")]


def _store(operands: list[Any], name: str, _: object) -> list[Access]:
    return [Access(operands[0], name, True)]


def _load_global(_: object, name: str, frame: types.FrameType) -> list[Access]:
    return [Access(frame.f_globals, name)]


def _store_global(_: object, name: str, frame: types.FrameType) -> list[Access]:
    return [Access(frame.f_globals, name, True)]


def _look(operands: list[Any], *_: object) -> list[Access]:
    return accesses_within(operands, Depth.SURFACE)


def _next(operands: list[Any], *_: object) -> list[Access]:
    """It is a rule of its own, since Python may switch threads at a loop."""
    return _look(operands)


def _read(operands: list[Any], *_: object) -> list[Access]:
    return accesses_within(operands, Depth.CONTAINERS)


def _update(operands: list[Any], *_: object) -> list[Access]:
    return accesses_within(operands[:1], Depth.SURFACE, True) + _read(operands[1:])


def _load_item(operands: list[Any], *_: object) -> list[Access]:
    container, key = operands
    adds = is_a(container, collections.defaultdict)
    if is_one_item(container, key):
        return [Access(container, key, adds and not dict.__contains__(container, key))]
    return accesses_within([container], Depth.SURFACE, adds) + _read([key])


def _load_slice(operands: list[Any], *_: object) -> list[Access]:
    """It is a rule of its own, since the shortcut for `_look` takes one operand."""
    return _look(operands)


def _store_item(operands: list[Any], *_: object) -> list[Access]:
    value, container, key, *rest = operands
    if is_one_item(container, key):
        return [Access(container, key, True)]
    return _update([container, value, key, *rest])


def _change_item(operands: list[Any], *_: object) -> list[Access]:
    return _store_item([None, *operands])


def _contains(operands: list[Any], *_: object) -> list[Access]:
    key, container = operands
    if is_one_item(container, key):
        return [Access(container, key)]
    is_hashed = is_a(container, (dict, set, frozenset, types.MappingProxyType))
    return _look(operands) if is_hashed else _read(operands)


def _call(operands: list[Any], *_: object) -> list[Access]:
    return accesses_of_call(operands)


def _call_with_unpacking(operands: list[Any], *_: object) -> list[Access]:
    called, given, *keywords = operands
    if runs_python(called):
        return _look([given])
    if type(given) not in (tuple, list):  # Only running it would tell its items.
        return accesses_within([called, given, *keywords], Depth.CONTAINERS, True)
    values = [x for table in keywords for x in dict.values(table)]
    return _look([given]) + accesses_of_call([called, *given, *values])


_RULES: dict[str, tuple[Any, int]] = {  # Each with its count of operands.
    **dict.fromkeys(("LOAD_ATTR", "LOAD_SUPER_ATTR", "IMPORT_FROM"), (_load, 1)),
    **dict.fromkeys(("STORE_ATTR", "DELETE_ATTR"), (_store, 1)),
    **dict.fromkeys(("LOAD_GLOBAL", "LOAD_NAME"), (_load_global, 0)),
    **dict.fromkeys(("STORE_GLOBAL", "STORE_NAME"), (_store_global, 0)),
    **dict.fromkeys(("DELETE_GLOBAL", "DELETE_NAME"), (_store_global, 0)),
    "BINARY_SUBSCR": (_load_item, 2),
    "BINARY_SLICE": (_load_slice, 3),
    "STORE_SUBSCR": (_store_item, 3),
    "STORE_SLICE": (_store_item, 4),
    "DELETE_SUBSCR": (_change_item, 2),
    "SEND": (_read, 2),
    **dict.fromkeys(("POP_JUMP_IF_TRUE", "POP_JUMP_IF_FALSE", "TO_BOOL"), (_look, 1)),
    **dict.fromkeys(("UNARY_NOT", "UNARY_NEGATIVE", "UNARY_INVERT"), (_look, 1)),
    **dict.fromkeys(("GET_ITER", "GET_LEN", "CALL_INTRINSIC_1"), (_look, 1)),
    **dict.fromkeys(("UNPACK_SEQUENCE", "UNPACK_EX", "LIST_EXTEND"), (_look, 1)),
    **dict.fromkeys(("SET_UPDATE", "DICT_UPDATE", "DICT_MERGE"), (_look, 1)),
    "BINARY_OP": (_read, 2),
    "COMPARE_OP": (_read, 2),
    "CONTAINS_OP": (_contains, 2),
    **dict.fromkeys(("FORMAT_SIMPLE", "CONVERT_VALUE", "FORMAT_VALUE"), (_read, 1)),
    "FORMAT_WITH_SPEC": (_read, 2),
    "MATCH_KEYS": (_read, 2),
    "FOR_ITER": (_next, 1),
    "MATCH_CLASS": (lambda operands, *_: accesses_within(operands, Depth.OBJECTS), 3),
}

_HAS_FORMAT = 4  # Of the argument of Python 3.12's FORMAT_VALUE.
# These functions are checked as a whole when they start, by their first two arguments. A
# handler that waited later, with its lock held, would keep every thread from logging.
ENTRY_RULES: dict[str, Callable[[Any, Any], list[Access]]] = {
    **dict.fromkeys(LAUNCHES, lambda launcher, tensors: launcher.accesses(tensors)),
    "Handler.handle": lambda _, record: _read([record.msg, record.args]),
}
_VARIABLES = ("_GLOBAL", "_NAME", "_DEREF")
# The rule that a load has instead, if its line stores to the same place.
_UPDATING: dict[Any, Any] = {
    _load: _store,
    _load_global: _store_global,
    _load_item: _change_item,
}
# These rules have a shortcut in access_filter.cc, which numbers them from 1.
SHORTCUTS = (
    _load,
    _load_global,
    _look,
    _load_item,
    _contains,
    _call,
    _call_with_unpacking,
)
