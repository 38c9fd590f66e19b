"""This module reads from bytecode which variables and attributes a function can touch."""

import dis
import functools
import types
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Step(NamedTuple):
    """One `.key` or `[key]` of an expression such as `self.state["model"]`."""

    is_attribute: bool
    key: Any


# The steps that follow a variable. The code may do anything to where they end.
Path = tuple[Step, ...]

_GLOBALS = ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL")
_LOCALS = ("LOAD_FAST", "_DEREF", "LOAD_CLASSDEREF")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "DELETE_ATTR")
_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")


@dataclass
class Uses:
    """What a function's code, and that of the functions inside it, mentions."""

    globals: dict[str, dict[Path, None]] = field(default_factory=dict)
    locals: dict[str, dict[Path, None]] = field(default_factory=dict)
    names: dict[str, None] = field(default_factory=dict)  # Of any attribute or string.
    imports: list[tuple[int, str]] = field(default_factory=list)  # With their levels.
    # Whether it may look up an attribute under a name that it computes.
    computes_names: bool = False
    tests_for_none: bool = False  # Whether it has `is None` or `is not None`.


def nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested_code(constant)


def names_in(code: types.CodeType) -> Iterator[str]:
    for inner in nested_code(code):
        yield from inner.co_names
        for constant in inner.co_consts:
            for item in constant if type(constant) is tuple else (constant,):
                if isinstance(item, str) and item.isidentifier():
                    yield item


@functools.lru_cache(maxsize=4096)
def find_uses(code: types.CodeType) -> Uses:
    uses = Uses(names=dict.fromkeys(names_in(code)))
    for inner in nested_code(code):
        instructions = [
            i for i in dis.get_instructions(inner) if i.opname != "EXTENDED_ARG"
        ]
        for index in range(len(instructions)):
            _note(uses, inner, instructions, index)
    uses.computes_names |= not uses.names.keys().isdisjoint(
        ("__dict__", "vars", "asdict", "astuple", "attrgetter", "getmembers")
    )
    # Before Python 3.12, these take local variables with no instruction that loads them.
    if "super" in uses.globals or "locals" in uses.globals:
        for name in code.co_varnames[:1] + code.co_freevars:
            uses.locals.setdefault(name, {})[()] = None
    return uses


def _note(
    uses: Uses, code: types.CodeType, instructions: list[dis.Instruction], index: int
) -> None:
    instruction = instructions[index]
    opname, argument = instruction.opname, instruction.argval
    uses.tests_for_none |= opname == "IS_OP" or opname.endswith("_NONE")
    if opname in _GLOBALS:
        path = _path(instructions, index + 1) if opname.startswith("LOAD") else ()
        uses.globals.setdefault(argument, {})[path] = None
        if argument in ("getattr", "hasattr", "setattr"):
            uses.computes_names |= not _has_literal_name(instructions, index + 1)
    elif opname == "IMPORT_NAME":
        uses.imports.append((instructions[index - 2].argval, argument))
    elif any(word in opname for word in _LOCALS):
        # One instruction may load two variables, or store one and load another.
        *others, last = argument if isinstance(argument, tuple) else (argument,)
        for name in others:
            uses.locals.setdefault(name, {})[()] = None
        if "FAST" in opname and last in code.co_cellvars + code.co_freevars:
            return  # It passes the cell to a nested function, which is read too.
        path = _path(instructions, index + 1) if "LOAD" in opname else ()
        uses.locals.setdefault(last, {})[path] = None


def _path(instructions: Sequence[dis.Instruction], index: int) -> Path:
    steps: list[Step] = []
    while index + 1 < len(instructions):
        this, following = instructions[index], instructions[index + 1]
        if (
            this.argval == "get"
            and this.opname in _ATTRIBUTES[:2]
            and _has_literal(instructions, index + 1)
        ):
            return (*steps, Step(False, following.argval))
        if this.opname in _ATTRIBUTES:
            steps.append(Step(True, this.argval))
            index += 1
            if not this.opname.startswith("LOAD"):
                break
        elif this.opname in _CONSTANTS and _is_subscript(following):
            steps.append(Step(False, this.argval))
            index += 2
            if not following.opname.startswith("BINARY"):
                break
        else:
            copies = this.opname == "DUP_TOP" or (this.opname, this.arg) == ("COPY", 1)
            if copies and following.opname == "LOAD_ATTR":  # As in `self.count += 1`.
                steps.append(Step(True, following.argval))
            break
    return tuple(steps)


def _is_subscript(instruction: dis.Instruction) -> bool:
    return instruction.opname.endswith("_SUBSCR") or (
        instruction.opname == "BINARY_OP" and instruction.argrepr == "[]"
    )


def _has_literal_name(instructions: Sequence[dis.Instruction], index: int) -> bool:
    """Whether the arguments from `index` on are like `a.b, "name"`."""
    if isinstance(instructions[index].argval, tuple):
        return False
    index += 1
    while instructions[index].opname == "LOAD_ATTR":
        index += 1
    return _has_literal(instructions, index)


def _has_literal(instructions: Sequence[dis.Instruction], index: int) -> bool:
    """Whether the last arguments of a call are a string and perhaps a constant."""
    name, following = instructions[index], instructions[index + 1]
    if name.opname != "LOAD_CONST" or not isinstance(name.argval, str):
        return False
    # The string must be the whole argument, and not the start of `"layer" + i`.
    if following.opname in _CONSTANTS:
        following = instructions[index + 2]
    return "CALL" in following.opname
