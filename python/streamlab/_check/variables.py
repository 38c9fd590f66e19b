"""These hooks order threads that hand work over through plain Python objects.

A change to a variable, an attribute or a container is an event. A thread waits for it
when it reads the result, if what it reads can matter to its use of the card: either it
decides something, as a polled flag does, or it is an object such as a tensor. A count
that is only updated or printed would order threads by chance, and so gives no order.
"""

import ast
import collections
import contextlib
import dataclasses
import dis
import functools
import sys
import threading
import types
import weakref
from collections.abc import Hashable, Iterator
from typing import Any

import torch

from .expressions import (
    UNKNOWN,
    Code,
    find_attribute,
    is_attribute_call,
    is_cell,
    is_local,
    item_of,
    key_of,
    value_of,
)
from .instructions import Hook, PoolCode
from .watcher import Handover, Watcher

_MOST_OWNERS = (
    4096  # Past this many, the one that was changed longest ago is forgotten.
)
_MOST_KEYS = 1024  # Past this many, the items of a container are no longer told apart.
_CONTAINERS = list, dict, set, collections.deque, bytearray
_SCALARS = int, float, str, bytes, type(None)
_FIXED = types.ModuleType, types.FunctionType, type
_ADDING = "add", "append", "appendleft", "extend", "extendleft", "insert", "update"
_REMOVING = "clear", "discard", "pop", "popitem", "popleft", "remove", "setdefault"
_HEAP_CHANGES = "heappush", "heappop", "heappushpop", "heapreplace", "insort"
_NEW = ast.List, ast.ListComp, ast.Dict, ast.DictComp
_SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.Module
# The instructions that look into a container after it is loaded begin with these.
_LOOKING = "POP_JUMP", "CALL", "CONTAINS", "COMPARE", "FOR_ITER", "UNARY", "UNPACK"
# These are the keys of every change to a container, and of those to no known item.
_ANY, _UNKEYED = object(), object()


@dataclasses.dataclass
class _Changes:
    """_Changes has the events behind the value of one variable or item, by thread."""

    latest: dict[int, Handover] = dataclasses.field(default_factory=dict)
    # The id of the value that the last assignment replaced, and that value's events. A
    # thread that still finds it there has learnt nothing of the assignment.
    replaced: int | None = None
    earlier: dict[int, Handover] = dataclasses.field(default_factory=dict)

    def behind(self, value: object) -> dict[int, Handover]:
        return self.earlier if id(value) == self.replaced else self.latest


class _Owner(dict[Hashable, _Changes]):
    """An _Owner has the changes to one object, by attribute or by key."""

    def __init__(self, owner: object) -> None:
        self._kind, self._alive = type(owner), None
        with contextlib.suppress(TypeError):
            self._alive = weakref.ref(owner)

    def is_of(self, owner: object) -> bool:
        """Whether it isn't of a dead object that had the same id, as far as is known."""
        return self._alive() is owner if self._alive else self._kind is type(owner)


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.storing: ast.AST | None = None
        # By a closure's variable, the id of what this thread itself has assigned.
        self.assigned: dict[Hashable, int] = {}


class Variables:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._local = watcher, _ThreadState()
        self._owners: collections.OrderedDict[int, _Owner] = collections.OrderedDict()

    def plan(self, code: Code) -> Iterator[tuple[int, Hook]]:
        steps, partial = code.instructions, functools.partial
        is_pool = isinstance(code, PoolCode)
        for index, node in code.expressions():
            here, after = steps[index].offset, steps[index + 1].offset
            is_call = isinstance(node, ast.Call)
            if is_call and not is_attribute_call(node, "getattr", "hasattr", "setattr"):
                if is_pool or not (changed := _container_changed_by(node)):
                    yield here, partial(self._call_alias, node.func)
                else:
                    yield here, partial(self._call, changed)
            elif is_pool:
                continue
            elif is_call and _name_called(node) == "setattr":
                yield here, partial(self._store, node)
            elif not (is_call or isinstance(node.ctx, ast.Load)):
                yield here, partial(self._store, node)
                yield after, partial(self._after_store, node)
            else:
                decides = _decides(node)
                yield after, partial(self._load, node, decides)
                if _looks_inside(node, decides):
                    # Another thread may change the container until it is looked into.
                    for offset in {after, *_after_looking(steps, index)}:
                        yield offset, partial(self._look, node, decides)

    # Changes

    def _store(self, node: Any, frame: types.FrameType) -> bool:
        if isinstance(node, ast.Subscript) and _is_private(node.value, frame):
            return False
        owner, key, old = _place(node, frame)
        is_update = isinstance(node.parent, ast.AugAssign)
        self._local.storing = node
        if is_update and issubclass(type(old), _CONTAINERS):
            self._change(old, _ANY, _UNKEYED)
        if owner is UNKNOWN:
            return isinstance(node, ast.Name) and not (is_update or _is_new(node))
        if isinstance(node, ast.Subscript):
            self._change(owner, _ANY)
        if key is _UNKEYED or is_update and not _is_object(old):
            self._change(owner, key)
        elif not is_update or not issubclass(type(old), torch.Tensor):
            self._assign(owner, key, old)
        return False

    def _after_store(self, node: Any, frame: types.FrameType) -> bool:
        is_shared = isinstance(node, ast.Name) and is_cell(node.id, frame.f_code)
        if not (is_shared or _is_new(node)):
            return True
        if self._local.storing is node:  # A jump may lead here too.
            self._local.storing = None
            _, key, value = _place(node, frame)
            if is_shared:
                self._local.assigned[key] = id(value)
            if _is_new(node):
                self._owners.pop(id(value), None)
        return False

    def _call(self, node: ast.expr, frame: types.FrameType) -> bool:
        if _is_private(node, frame):
            return False
        container = value_of(node, frame)
        if issubclass(type(container), _CONTAINERS):
            self._change(container, _ANY, _UNKEYED)
        return False

    def _call_alias(self, node: ast.expr, frame: types.FrameType) -> bool:
        """Notes a call of a method that was kept for later, as `callback=items.append` is."""
        function = value_of(node, frame)
        if type(function) is types.BuiltinMethodType:
            container, name = function.__self__, function.__name__
            if issubclass(type(container), _CONTAINERS) and name in _ADDING + _REMOVING:
                self._change(container, _ANY, _UNKEYED)
                return False
        # A variable or an object's own attribute may hold such a method next time.
        if isinstance(node, ast.Attribute):
            owner = value_of(node.value, frame)
            is_own = find_attribute(owner, node.attr)[0] is owner
            return not is_own or function is UNKNOWN or issubclass(type(owner), _FIXED)
        return not (isinstance(node, ast.Name) and is_local(node.id, frame.f_code))

    def _change(self, owner: object, *keys: Hashable) -> None:
        """Notes a change that builds on those of other threads, as `+=` does."""
        if handover := self._give():
            for key in keys:
                changes = self._changes(owner, key)
                changes.latest[self._watcher.thread()] = handover
                changes.replaced = None

    def _assign(self, owner: object, key: Hashable, old: object) -> None:
        if handover := self._give():
            changes = self._changes(owner, key)
            changes.earlier = changes.behind(old)
            changes.replaced = None if old is UNKNOWN else id(old)
            changes.latest = {self._watcher.thread(): handover}

    def _give(self) -> Handover | None:
        if threading.active_count() == 1:  # A later thread's start will order it.
            return None
        handover = Handover(self._watcher)
        handover.give()
        return handover

    def _changes(self, owner: object, key: Hashable) -> _Changes:
        known = self._owners.get(id(owner))
        if known is None or not known.is_of(owner):
            known = self._owners[id(owner)] = _Owner(owner)
        with contextlib.suppress(KeyError):  # Another thread may have dropped it.
            self._owners.move_to_end(id(owner))
        if len(self._owners) > _MOST_OWNERS:
            self._owners.popitem(last=False)
        if key not in known and len(known) > _MOST_KEYS and _ANY in known:
            known[_UNKEYED] = known[_ANY]
            return _Changes()
        return known.setdefault(key, _Changes())

    # Reads

    def _load(self, node: Any, decides: bool, frame: types.FrameType) -> bool:
        owner, key, value = _place(node, frame)
        is_name = isinstance(node, ast.Name)
        if owner is UNKNOWN or value is UNKNOWN and is_name:
            # A name that has no value may be built in, or be assigned later.
            return is_name and (owner is UNKNOWN or node.id in frame.f_builtins)
        # A script doesn't hand work over by replacing a module or a method.
        is_method = issubclass(type(owner), type) and type(value) is types.FunctionType
        if is_method or issubclass(type(value), types.ModuleType):
            return True
        if not (decides or _is_object(value)):
            return False
        if owner is _CELLS:
            # Two threads that run one function have a variable of this name each.
            if self._local.assigned.get(key) == id(value):
                return False
            self._local.assigned.pop(key, None)
        self._take(owner, _ANY if key is _UNKEYED else key, value)
        if isinstance(node, ast.Subscript):
            self._take(owner, _UNKEYED, UNKNOWN)
        return False

    def _look(self, node: Any, decides: bool, frame: types.FrameType) -> bool:
        container = value_of(node, frame)
        kind = type(container)
        if issubclass(kind, _CONTAINERS) or kind.__name__ == "ndarray":
            if id(container) in self._owners and (decides or _has_objects(container)):
                self._take(container, _ANY, UNKNOWN)
            return False
        return issubclass(kind, (int, float, str, torch.Tensor, *_FIXED))

    def _take(self, owner: object, key: Hashable, value: object) -> None:
        known = self._owners.get(id(owner))
        if known is not None and known.is_of(owner) and (changes := known.get(key)):
            own = self._watcher.thread()
            for thread, handover in list(changes.behind(value).items()):
                if thread != own:
                    handover.take()


# It owns the variables of all closures, since a frame doesn't show its cells.
_CELLS = object()


def _place(node: Any, frame: types.FrameType) -> tuple[Any, Hashable, Any]:
    """Returns the owner, the key and the value of a variable, an attribute or an item.

    The owner is UNKNOWN if no other thread can hand work over through it.
    """
    if isinstance(node, ast.Name):
        value, code = value_of(node, frame), frame.f_code
        if is_cell(node.id, code):
            return _CELLS, (_scope_of(node), node.id), value
        return UNKNOWN if is_local(node.id, code) else frame.f_globals, node.id, value
    if isinstance(node, ast.Call):
        owner, name = (value_of(x, frame) for x in node.args[:2])
        return _attribute(owner, name, is_stored=_name_called(node) == "setattr")
    owner = value_of(node.value, frame)
    if isinstance(node, ast.Attribute):
        return _attribute(owner, node.attr, not isinstance(node.ctx, ast.Load))
    if issubclass(type(owner), torch.Tensor) or type(owner).__name__ == "WatchedArray":
        return UNKNOWN, _UNKEYED, UNKNOWN  # Its elements are what is being checked.
    key = key_of(node, frame)
    value = item_of(owner, key)
    is_from_end = type(key) is int and key < 0
    return owner, _UNKEYED if key is UNKNOWN or is_from_end else key, value


def _attribute(owner: Any, name: str, is_stored: bool) -> tuple[Any, Hashable, Any]:
    holder, value = find_attribute(owner, name)
    if issubclass(type(owner), types.ModuleType):
        return vars(owner), name, value
    return owner if is_stored else holder, name, value


def _is_private(node: ast.expr, frame: types.FrameType) -> bool:
    """Whether only a local variable holds the container that is about to be changed.

    Most containers are such. To note one would leave its events to the next list or dict
    at that address, since neither can have a weak reference.
    """
    if not isinstance(node, ast.Name) or is_cell(node.id, frame.f_code):
        return False
    # The variable, this call and the interpreter's stack count, until 3.14 borrows that.
    most = 3 if sys.version_info < (3, 14) else 2
    is_own = is_local(node.id, frame.f_code)
    return is_own and sys.getrefcount(value_of(node, frame)) <= most


def _is_object(value: object) -> bool:
    return value is not UNKNOWN and not issubclass(type(value), _SCALARS)


def _has_objects(container: Any) -> bool:
    """Whether a container holds more than numbers and text, to judge by its last item."""
    if issubclass(type(container), dict):
        with contextlib.suppress(RuntimeError):  # Another thread has changed its size.
            return _is_object(next(reversed(dict.values(container)), None))
        return True
    return _is_object(item_of(container, -1))


# What the source says of an expression


@functools.lru_cache(maxsize=4096)
def _scope_of(name: Any) -> Hashable:
    """Returns where the function starts whose variable a closure's name stands for."""
    scope = name
    while not isinstance(scope := scope.parent, ast.Module):
        if isinstance(scope, _SCOPES) and _binds(scope, name.id):
            break
    return getattr(scope, "lineno", 0), getattr(scope, "name", "")


def _binds(function: ast.AST, name: str) -> bool:
    left, binds = list(ast.iter_child_nodes(function)), False
    while left:
        node = left.pop()
        if isinstance(node, ast.Nonlocal) and name in node.names:
            return False
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            binds |= node.id == name
        binds |= isinstance(node, ast.arg) and node.arg == name
        if not isinstance(node, (*_SCOPES, ast.comprehension)):
            left += ast.iter_child_nodes(node)
    return binds


def _name_called(call: Any) -> str:
    function = getattr(call, "func", None)
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def _container_changed_by(call: ast.Call) -> ast.expr | None:
    name = _name_called(call)
    if name in _HEAP_CHANGES and call.args:
        return call.args[0]
    is_change = name in _ADDING or name in _REMOVING
    return getattr(call.func, "value", None) if is_change else None


def _is_new(target: Any) -> bool:
    """Whether it is assigned a new list or dict, which may have a dead one's id."""
    if not isinstance(target.parent, (ast.Assign, ast.AnnAssign)):
        return False
    value = target.parent.value
    return isinstance(value, _NEW) or _name_called(value) in ("list", "dict")


def _looks_inside(node: Any, decides: bool) -> bool:
    """Whether the code depends on all that a container holds, if `node` is one."""
    parent = node.parent
    if isinstance(parent, ast.Subscript) and parent.value is node:
        return isinstance(parent.slice, ast.Slice) and isinstance(parent.ctx, ast.Load)
    if isinstance(parent, ast.Attribute):
        return parent.attr not in _ADDING
    return decides or _name_called(parent) != "len"


def _decides(node: Any, follows_names: bool = True) -> bool:
    """Whether a value may choose a branch, an index or an item to take out."""
    if isinstance(node.parent, ast.Attribute) and node.parent.attr in _REMOVING:
        return True
    while not isinstance(node, ast.stmt):
        child, node = node, node.parent
        if isinstance(node, (ast.Return, ast.Lambda, ast.Yield, ast.BoolOp)):
            return True
        if any(getattr(node, x, None) is child for x in _DECIDING_FIELDS):
            return True
        if child in getattr(node, "ifs", ()):
            return True
    targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
    if not follows_names or targets == [None]:
        return False
    names = {x.id for t in targets for x in ast.walk(t) if isinstance(x, ast.Name)}
    is_copy = not isinstance(node, ast.AugAssign) and not any(
        isinstance(t, (ast.Attribute, ast.Subscript)) for t in targets
    )
    while not isinstance(node, _SCOPES):
        node = vars(node)["parent"]
    return is_copy and not names.isdisjoint(_deciding_names(node))


_DECIDING_FIELDS = "test", "iter", "subject", "guard", "slice"


@functools.lru_cache(maxsize=64)
def _deciding_names(scope: ast.AST) -> set[str]:
    return {
        node.id
        for node in ast.walk(scope)
        if isinstance(node, ast.Name) and _decides(node, follows_names=False)
    }


def _after_looking(steps: list[dis.Instruction], index: int) -> list[int]:
    """Returns the offsets that may follow the look into what an instruction loads."""
    for step, following in zip(steps[index + 1 :], steps[index + 2 :]):
        if step.opname.startswith("POP_JUMP"):
            return [following.offset, step.argval]
        if step.opname.startswith(_LOOKING):
            return [following.offset]
        if step.opname.startswith(("STORE", "RETURN", "POP_TOP", "JUMP")):
            break
    return []
