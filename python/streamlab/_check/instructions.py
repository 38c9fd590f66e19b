"""This module runs hooks between the instructions of the script's own code.

Python has no other way to show an assignment, or a call of a built-in container's method.
A hook can't see the interpreter's stack, so it finds its operands again from the source.
It all needs sys.monitoring, which came with Python 3.12.
"""

import ast
import atexit
import collections
import ctypes
import dis
import functools
import inspect
import linecache
import operator
import sys
import types
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._monitoring import Tool, claim_tool
from .._patches import Patches
from .sites import owner_of

# A hook gets the running frame, and returns true if it need never be called again.
Hook = Callable[[types.FrameType], bool | None]
# A planner gives the hooks for some code, each with the offset that it runs before.
Planner = Callable[["Code"], Iterable[tuple[int, Hook]]]

UNKNOWN: Any = object()  # It is the value of what only the script's code could compute.

# These call the script's callbacks, which may be built-in methods such as `append`.
_POOLS = "/multiprocessing/pool.py", "/futures/_base.py", "/futures/thread.py"
_NODES: dict[str, type] = {
    **dict.fromkeys(("LOAD_ATTR", "STORE_ATTR", "DELETE_ATTR"), ast.Attribute),
    **dict.fromkeys(("BINARY_SUBSCR", "BINARY_SLICE", "BINARY_OP"), ast.Subscript),
    **dict.fromkeys(("STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR"), ast.Subscript),
    **dict.fromkeys(("CALL", "CALL_KW", "CALL_FUNCTION_EX"), ast.Call),
}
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
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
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
        self.is_pool = code.co_filename.endswith(_POOLS) and not owner_of(
            code.co_filename
        )
        self._is_function = code.co_flags & inspect.CO_OPTIMIZED
        self.instructions = list(dis.get_instructions(code))
        self._nodes = _nodes_in("".join(linecache.getlines(code.co_filename)))

    def expressions(self) -> Iterator[tuple[int, Any]]:
        """Yields each name, attribute, subscript and call, after its instruction's index.

        In one of Python's own thread pools, it yields only the calls.
        """
        for index, instruction in enumerate(self.instructions):
            name, where = instruction.opname, getattr(instruction, "positions")  # noqa: B009
            if self.is_pool and not name.startswith("CALL"):
                continue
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


class Monitor:
    """A Monitor runs the hooks of its planners. It costs nothing until it has one."""

    def __init__(self, patches: Patches) -> None:
        self._planners: list[Planner] = []
        # By a code object's id, that object and its hooks by their offsets.
        self._plans: dict[int, tuple[types.CodeType, dict[int, list[Hook]]]] = {}
        self._tool: Tool | None = None
        self._has_stopped = False
        patches.callback(self._stop)

    def add(self, planner: Planner) -> bool:
        """Starts to use a planner, if it is new. Returns false if Python can't."""
        if self._has_stopped or planner in self._planners:
            return not self._has_stopped
        if self._tool is None:
            self._tool = claim_tool("INSTRUCTION", self._before)
            if self._tool is None:
                return False
            atexit.register(self._stop)
        self._planners.append(planner)
        self._plans = {}
        self._tool.start()
        return True

    def clear(self) -> None:
        """Drops the planners, as in a forked child, which has none of the other threads."""
        self._planners, self._plans = [], {}
        if self._tool:
            self._tool.stop()

    def _stop(self) -> None:
        tool, self._tool, self._has_stopped = self._tool, None, True
        if tool:
            tool.free()
            atexit.unregister(self._stop)

    def _before(self, code: types.CodeType, offset: int) -> object:
        plans = self._plans
        if (plan := plans.get(id(code))) is None:
            if not (owner_of(code.co_filename) or code.co_filename.endswith(_POOLS)):
                return self._tool and self._tool.disable
            plan = plans[id(code)] = code, self._plan(code)
        frame, is_done = sys._getframe(1), True
        for hook in plan[1].get(offset, ()):
            if not hook(frame):
                is_done = False
        is_done &= plans is self._plans
        return self._tool and self._tool.disable if is_done else None

    def _plan(self, code: types.CodeType) -> dict[int, list[Hook]]:
        hooks, parsed = collections.defaultdict(list), Code(code)
        for planner in self._planners:
            for offset, hook in planner(parsed):
                hooks[offset].append(hook)
        return hooks


def value_of(node: ast.AST, frame: types.FrameType) -> Any:
    """Returns an expression's value, or UNKNOWN. It runs none of the script's code."""
    if isinstance(node, ast.Name):
        return _variable(node.id, frame)
    if isinstance(node, ast.Attribute):
        return find_attribute(value_of(node.value, frame), node.attr)[1]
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
