"""This module reads the operands of an instruction that is about to run.

sys.monitoring doesn't pass them to a callback, so they are read from the frame's memory.
There CPython keeps the variables, and then a stack whose depth follows from the bytecode.
"""

import _ctypes
import ctypes
import dis
import functools
import sys
import sysconfig
import types
from collections.abc import Iterator
from typing import Any

from ..tensor_fields import WORD

# The versions whose frames and instructions this module and steps.py know.
_VERSIONS = (3, 12), (3, 13), (3, 14)
CAN_READ_OPERANDS = sys.version_info[:2] in _VERSIONS and not sysconfig.get_config_var(
    "Py_GIL_DISABLED"
)

_WORDS = (ctypes.c_size_t * (1 << 54)).from_address(0)  # All of the process's memory.
# A frame object has a count of references, its class and its caller before this word.
_INTERPRETER_FRAME = 3
_LONGEST_HEADER = 16
_ENDS = ("JUMP_BACKWARD", "JUMP_FORWARD", "RAISE_VARARGS", "RERAISE", "RETURN_CONST")
_ENDS_OF_BLOCKS = frozenset((*_ENDS, "JUMP_BACKWARD_NO_INTERRUPT", "RETURN_VALUE"))
_object_at = getattr(_ctypes, "PyObj_FromPtr")  # noqa: B009


def instructions_with_tops(
    code: types.CodeType,
) -> Iterator[tuple[dis.Instruction, int]]:
    """Yields each instruction that can run, with the count of slots in use before it."""
    bytecode: Any = dis.Bytecode(code)
    instructions = list(bytecode)
    index_at = {step.offset: index for index, step in enumerate(instructions)}
    variables = len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars)
    # A handler starts with the exception, and perhaps with the place that raised it.
    waiting = [(x.target, x.depth + x.lasti + 1) for x in bytecode.exception_entries]
    waiting.append((0, 0))
    while waiting:
        offset, depth = waiting.pop()
        while (index := index_at.pop(offset, None)) is not None:
            step = instructions[index]
            yield step, variables + depth
            # END_ASYNC_FOR names the start of its loop, but never jumps there.
            if step.opcode in dis.hasjrel and step.opname != "END_ASYNC_FOR":
                waiting.append((step.argval, depth + stack_effect(step, jumps=True)))
            if step.opname in _ENDS_OF_BLOCKS or index + 1 == len(instructions):
                break
            offset, depth = instructions[index + 1].offset, depth + stack_effect(step)


def stack_effect(step: dis.Instruction, jumps: bool = False) -> int:
    if step.opname == "RETURN_GENERATOR":
        return 1  # Python 3.12 doesn't count the value that the generator is sent.
    return dis.stack_effect(step.opcode, step.arg, jump=jumps)


def addresses_in(frame: types.FrameType, slots: range) -> list[int]:
    """Returns the ids of the objects in those slots. The frame may be another thread's."""
    pointer, first = id(frame) // WORD + _INTERPRETER_FRAME, word_of(slots.start)
    last = first + len(slots)
    # Python switches threads only at calls and loops, so the frame can't move in between.
    base = _WORDS[pointer] // WORD
    words = _WORDS[base + first : base + last]
    # From Python 3.14, the lowest bit marks a borrowed reference, and the next a number.
    return [word & ~1 for word in words if word > 1 and not word & 2]


def objects_in(frame: types.FrameType, slots: range) -> list[Any]:
    """Returns the objects in those slots, without the empty ones.

    The frame must be this thread's, and be about to run an instruction that has them.
    """
    return list(map(_object_at, addresses_in(frame, slots)))


def word_of(slot: int) -> int:
    """Returns the slot's place among the words of an interpreter's frame."""
    return _header() + slot


@functools.cache
def _header() -> int:
    """Returns how many words of an interpreter's frame come before its first variable."""
    first = object()
    base = _WORDS[id(sys._getframe()) // WORD + _INTERPRETER_FRAME] // WORD
    return [x & ~1 for x in _WORDS[base : base + _LONGEST_HEADER]].index(id(first))
