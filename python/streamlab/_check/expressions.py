"""This module finds the operands of an instruction that is about to run.

A callback of sys.monitoring can't see the interpreter's stack, so it evaluates them
again from the source, as far as that runs none of the user's code.
"""

import ast
import collections
import ctypes
import dis
import functools
import inspect
import linecache
import operator
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any

UNKNOWN: Any = object()  # It is the value of what only the user's code could compute.

_NODES: dict[str, type] = {
    **dict.fromkeys(("LOAD_ATTR", "STORE_ATTR", "DELETE_ATTR"), ast.Attribute),
    **dict.fromkeys(("BINARY_SUBSCR", "BINARY_SLICE", "BINARY_OP"), ast.Subscript),
    **dict.fromkeys(("STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR"), ast.Subscript),
    **dict.fromkeys(("CALL", "CALL_KW", "CALL_FUNCTION_EX"), ast.Call),
}
_PARSED_AGAIN = "<parsed again by streamlab>"
_NAMED = {*dis.hasname, *dis.haslocal, *dis.hasfree}
_ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitAnd: operator.and_,
    ast.BitXor: operator.xor,
}


@functools.lru_cache(maxsize=64)
def _nodes_in(source: str) -> dict[object, list[Any]]:
    """Returns a file's expressions by where they are. Each one is given its `parent`."""
    nodes: dict[object, list[Any]] = collections.defaultdict(list)
    # Importing it has given its warnings. catch_warnings isn't safe among threads.
    warnings.filterwarnings("ignore", module=_PARSED_AGAIN)
    try:
        tree = ast.parse(source, _PARSED_AGAIN)
    except (SyntaxError, ValueError):
        return {}
    for node in ast.walk(tree):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, (ast.expr_context, ast.operator)):
                vars(child)["parent"] = node
        if isinstance(node, ast.Name):
            nodes[node.lineno, node.id].append(node)
        elif isinstance(node, ast.expr):
            nodes[type(node), node.end_lineno, node.end_col_offset].append(node)
    return nodes


class Code:
    """A Code has one function's instructions, and the expressions that they are from."""

    def __init__(self, code: types.CodeType) -> None:
        self._is_function = code.co_flags & inspect.CO_OPTIMIZED
        self.instructions = list(dis.get_instructions(code))
        self._nodes = _nodes_in("".join(linecache.getlines(code.co_filename)))

    def expressions(self) -> Iterator[tuple[int, Any]]:
        """Yields each name, attribute, subscript and call, after its instruction's index."""
        for index, instruction in enumerate(self.instructions):
            name, where = instruction.opname, getattr(instruction, "positions")  # noqa: B009
            if kind := _NODES.get(name):
                key = kind, where.end_lineno, where.end_col_offset
                for node in self._nodes.get(key, ()):
                    is_load = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
                    # `a.b += c` loads its target, and `c + a[b]` ends where `a[b]` does.
                    if is_load != name.startswith(("STORE", "DELETE")) and (
                        name != "BINARY_OP" or instruction.argrepr == "[]"
                    ):
                        yield index, node
            elif instruction.opcode in _NAMED:
                yield from ((index, node) for node in self._names(instruction, where))

    def _names(self, instruction: dis.Instruction, where: Any) -> Iterator[ast.Name]:
        # One instruction may handle two variables, and has the column of the first.
        verbs = [x for x in instruction.opname.split("_") if x in ("LOAD", "STORE")]
        names = instruction.argval if len(verbs) == 2 else [instruction.argval]
        for verb, name, column in zip(verbs, names, (where.col_offset, None)):
            if (
                verb == "STORE"
                and "FAST" in instruction.opname
                and not self._is_function
            ):
                continue  # It is a comprehension's variable, and not the module's.
            for node in self._nodes.get((where.lineno, name), ()):
                is_load = isinstance(node.ctx, ast.Load)
                if is_load == (verb == "LOAD") and column in (node.col_offset, None):
                    yield node


def value_of(node: ast.AST, frame: types.FrameType) -> Any:
    """Returns an expression's value, or UNKNOWN. It runs none of the user's code."""
    if isinstance(node, ast.Name):
        return _variable(node.id, frame)
    if isinstance(node, ast.Attribute):
        name = _mangled(node.attr, frame.f_code)
        return find_attribute(value_of(node.value, frame), name)[1]
    if is_attribute_call(node, "getattr"):
        owner, name = (value_of(x, frame) for x in vars(node)["args"][:2])
        return find_attribute(owner, name)[1]
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Subscript):
        return item_of(value_of(node.value, frame), key_of(node, frame))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        value = value_of(node.operand, frame)
        return -value if type(value) is int else UNKNOWN
    if isinstance(node, ast.BinOp) and (function := _ARITHMETIC.get(type(node.op))):
        left, right = value_of(node.left, frame), value_of(node.right, frame)
        is_known = type(left) is int and type(right) is int and right
        return function(left, right) if is_known else UNKNOWN
    return UNKNOWN


def _mangled(name: str, code: types.CodeType) -> str:
    """Returns `_Class__name` for a private attribute, as the code itself has it."""
    is_private = name.startswith("__") and name not in code.co_names
    return next((x for x in code.co_names if is_private and x.endswith(name)), name)


def is_attribute_call(node: ast.AST, *functions: str) -> bool:
    """Whether it calls one of those functions, which are `getattr` and its like."""
    return (
        isinstance(node, ast.Call)
        and getattr(node.func, "id", "") in functions
        and len(node.args) >= 2
    )


def key_of(node: ast.Subscript, frame: types.FrameType) -> Any:
    """Returns a subscript if it is a whole number or a string, and otherwise UNKNOWN."""
    key = value_of(node.slice, frame)
    return key if type(key) in (int, str) else UNKNOWN


def item_of(container: Any, key: Any) -> Any:
    kind = type(container)
    if issubclass(kind, dict):
        return dict.get(container, key, UNKNOWN)
    for base in list, tuple, collections.deque:
        if issubclass(kind, base) and type(key) is int:
            try:
                return base.__getitem__(container, key)
            except IndexError:
                break
    return UNKNOWN


def find_attribute(owner: Any, name: str) -> tuple[Any, Any]:
    """Returns the object or the class that has an attribute, and its value."""
    kind = type(owner)
    is_class = issubclass(kind, type)
    if kind.__dictoffset__ and not is_class:
        try:
            attributes = object.__getattribute__(owner, "__dict__")
        except AttributeError:
            return owner, UNKNOWN
        if name in attributes:
            return owner, attributes.get(name, UNKNOWN)
        for table in "_modules", "_parameters", "_buffers":  # They are an nn.Module's.
            if (value := item_of(attributes.get(table), name)) is not UNKNOWN:
                return owner, value
    for base in (owner if is_class else kind).__mro__:
        value = base.__dict__.get(name, UNKNOWN)
        if type(value) is types.MemberDescriptorType and not is_class:
            try:
                return owner, value.__get__(owner)
            except AttributeError:
                break
        if hasattr(type(value), "__set__"):
            break
        if value is not UNKNOWN:
            return base, value
    return owner, UNKNOWN


def is_local(name: str, code: types.CodeType) -> bool:
    is_function = code.co_flags & inspect.CO_OPTIMIZED
    return bool(is_function and name in code.co_varnames) or is_cell(name, code)


def is_cell(name: str, code: types.CodeType) -> bool:
    return name in code.co_cellvars or name in code.co_freevars


@functools.cache
def _get_var() -> Any:
    kind = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.py_object)
    return kind(("PyFrame_GetVar", ctypes.pythonapi))


def _variable(name: str, frame: types.FrameType) -> Any:
    if name not in frame.f_code.co_varnames and not is_cell(name, frame.f_code):
        return frame.f_globals.get(name, UNKNOWN)
    try:
        # In Python 3.12, f_locals makes a copy that would keep tensors alive.
        return _get_var()(frame, ctypes.py_object(name))
    except NameError:
        return frame.f_globals.get(name, UNKNOWN)
