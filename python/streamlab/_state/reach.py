"""A Reach finds the Python objects that a function can reach, and saves what they hold.

The walk starts at the function and follows its closure, the global variables that its
code names, and the code of the functions that those lead to. Where the code only ever
writes `self.model`, the rest of `self` is left alone. Where it passes an object on,
every attribute counts whose name any of that code mentions.

An installed library's code is read only once it has been seen to run, since reading all
that it could call would lead through most of the library. The exception is a compiled
function, whose code never runs as it was written.
"""

import array
import collections
import functools
import importlib.util
import inspect
import logging
import os
import sys
import threading
import types
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

import torch

from .._errors import NotRepeatable
from .._packages import is_handle, is_installed, is_sealed
from . import holders, objects
from .code import Path, find_uses, names_in
from .holders import EVERYTHING, Holder, Slot
from .values import ANY, MISSING, is_a, is_constant

Origin = Slot | str | None

# Python may call any other method whose name starts with __.
_NEVER_CALLED = ("__init__", "__new__", "__init_subclass__", "__del__", "__repr__")
_SEQUENCES = (list, tuple, set, frozenset, collections.deque, bytearray, array.array)
# The built-in containers that a module is mostly made of, with their holders.
_CONTAINERS: dict[type, type[Holder]] = {
    **dict.fromkeys((dict, collections.OrderedDict), holders.Items),
    **dict.fromkeys((list, set), holders.Elements),
}
# A larger container is data, and no list of attributes' names.
_MOST_NAMES = 1000
_LEAST_ADDRESS = 1 << 32
_CALLED_BY_PYTORCH = ("forward", "backward", "setup_context", "step", "get_lr")


class Reach:
    """The objects that a function can reach, with what each held at the time.

    Attributes:
        holders: In the order found, so an object comes before those that it holds.
        tensors: Each tensor that was found, by its id.
        iterators: The slots that hold an iterator, whose state can't be saved.
    """

    def __init__(
        self,
        function: Any,
        skipped: Iterable[Slot] = (),
        ran: Iterable[tuple[types.CodeType, dict[str, Any]]] = (),
    ) -> None:
        """The values in `skipped` are neither saved nor followed. `ran` is as for
        `add_code`."""
        self.holders: list[Holder] = []
        self.tensors: dict[int, holders.TensorProperties] = {}
        self.iterators: list[Slot] = []
        self._pinned: set[int] = set()  # The ids of objects and of classes.
        self._skipped = {slot.identity: slot for slot in skipped}
        # The holders of each class, by their owners' ids.
        self._by_kind: dict[type, dict[int, Any]] = collections.defaultdict(dict)
        self._objects: dict[int, type] = {}
        self._names = _Names()
        # Attributes that are left out until some code mentions them, by name.
        self._waiting: dict[str, list[Holder]] = collections.defaultdict(list)
        self._seen: dict[Any, Any] = {}  # Holds each object, so that no id is reused.
        self._queue: collections.deque[Callable[[], None]] = collections.deque()
        # The code of libraries that is still unread. None once all of it is to be read.
        self._unread: list[tuple[types.CodeType, dict[str, Any]]] | None = []
        self.add(function)
        for code, variables in ran:
            self._read_code(code, variables)
        for module in torch.nn.modules.module, sys.modules["torch.optim.optimizer"]:
            for name in vars(module):
                if name.startswith("_global_") and name.endswith("_hooks"):
                    self._variable(vars(module), name, ())
        self._patches(vars(torch.nn.functional))
        self._run()

    def add(self, value: Any, origin: Origin = None) -> None:
        """Adds something that the function turned out to use."""
        self._visit(value, origin)
        self._run()

    def add_code(self, code: types.CodeType, variables: dict[str, Any]) -> None:
        """Adds the global variables of some code that turned out to run."""
        self._read_code(code, variables)
        self._run()

    def skipped_slots(self) -> list[Slot]:
        """Those that it was given, in its own holders. The old ones keep old values alive."""
        return list(self._skipped.values())

    def holders_of(self, value: Any) -> list[Holder]:
        key = id(value)
        return [known[key] for known in self._by_kind.values() if key in known]

    def holders_of_kind(self, kind: type[Holder]) -> list[Holder]:
        return list(self._by_kind.get(kind, {}).values())

    def is_pinned(self, value: Any) -> bool:
        """Whether no equal object can stand for it."""
        return id(value) in self._pinned or id(type(value)) in self._pinned

    def is_intact(self) -> bool:
        """Whether nothing has changed or been replaced. It may say no wrongly."""
        return all(holder.is_intact() for holder in self.holders)

    def owners(self, kind: Any) -> list[Any]:
        """The objects of that class."""
        found = {id(h.owner): h.owner for h in self.holders if is_a(h.owner, kind)}
        return list(found.values())

    def objects(self) -> Mapping[int, type]:
        """The class of each object that was found, by its id, apart from tuples.

        A key that may be some object's id is there too, with the class `object`.
        """
        return self._objects

    def storage_keys(self) -> set[int]:
        """Of the plain tensors, as they were found."""
        return {t.storage_key for t in self.tensors.values() if t.storage_key}

    def restore(self, is_wanted: Callable[[Holder], bool] = bool) -> None:
        for holder in self.holders:
            if holder.is_undone and is_wanted(holder):
                holder.restore()

    def _run(self) -> None:
        while self._queue:
            self._queue.popleft()()

    def _step(self, value: Any, origin: Origin, path: Path) -> None:
        try:
            (self._follow if path else self._take_whole)(value, origin, path)
        except NotRepeatable:
            raise
        except Exception as error:
            name = origin.label if isinstance(origin, Slot) else origin
            raise NotRepeatable(
                f"The function reaches `{name}`, a {type(value).__name__} whose state "
                f"can't be read: {error!r}. Keep it out of the function."
            ) from error

    def _is_new(self, value: Any, *context: Any) -> bool:
        key = (id(value), *context)
        is_new = key not in self._seen
        self._seen[key] = value
        return is_new

    def _holder(self, kind: Any, owner: Any, origin: Origin, *details: Any) -> Any:
        known = self._by_kind[kind]
        if (holder := known.get(id(owner))) is None:
            holder = known[id(owner)] = kind(owner, origin, *details)
            self.holders.append(holder)
        return holder

    def _save(self, holder: Holder, key: Any) -> Any:
        if key not in holder.saved:
            is_skipped = self._skipped and self._skips(holder, key)
            holder.saved[key] = ANY if is_skipped else holder.get(holder.owner, key)
        return holder.saved[key]

    def _skips(self, holder: Holder, key: Any) -> bool:
        if not self._skipped:
            return False
        slot = Slot(holder, holder.owner, key)
        if slot.identity in self._skipped:
            self._skipped[slot.identity] = slot
        return slot.identity in self._skipped

    def _take(self, holder: Holder, key: Any, path: Path = ()) -> None:
        """Saves a slot's value, and follows `path` from it."""
        value = self._save(holder, key)
        if type(value) is str and len(holder.saved) < _MOST_NAMES:
            self._mention([value])  # PyTorch keeps some attributes' names as data.
        if is_constant(value):
            return
        slot = Slot(holder, holder.owner, key)
        if (
            type(value) in _CONTAINERS
            or not objects.is_iterator(value)
            or is_a(holder.owner, (tuple, frozenset, set))
        ):
            self._visit(value, slot, path)
        elif self._is_new(holder, key):
            self.iterators.append(slot)

    def _visit(self, value: Any, origin: Origin, path: Path = ()) -> None:
        key = (id(value), path) if path else id(value)
        if key in self._seen or is_constant(value):
            return
        self._seen[key], kind = value, type(value)
        if not issubclass(kind, (tuple, frozenset)):
            self._objects[id(value)] = kind
        if kind in _CONTAINERS and not (value or path):
            self._empty_container(value, origin)
        else:
            self._queue.append(functools.partial(self._step, value, origin, path))

    def _empty_container(self, value: Any, origin: Origin) -> None:
        """A shortcut for `_object`, since each module has a dozen of these."""
        holder = self._holder(_CONTAINERS[type(value)], value, origin)
        if type(holder) is holders.Items:
            holder.keys = EVERYTHING
        holder.is_undone = not objects.is_of_library(holder.origin)

    def _mention(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._names.mentioned:
                self._names.mentioned.add(name)
                for holder in self._waiting.pop(name, ()):
                    self._queue.append(functools.partial(self._take, holder, name))

    def _allow_any_name(self) -> None:
        if not self._names.any_may_be_used:
            self._names.any_may_be_used = True
            for name, waiting in list(self._waiting.items()):
                for holder in waiting:
                    if self._may_be_computed(holder, name):
                        self._queue.append(functools.partial(self._take, holder, name))

    def _may_be_computed(self, holder: Holder, name: str) -> bool:
        """Of a class or a module, only the user's own settings are looked up that way."""
        if not self._names.any_may_be_used or isinstance(
            holder, holders.TensorProperties
        ):
            return False
        if not objects.is_namespace(holder):
            return True
        value = holder.get(holder.owner, name)
        is_code = callable(value) or is_a(
            value, (types.ModuleType, property, classmethod)
        )
        return objects.is_users(holder) and not (is_code or name.startswith("__"))

    # Code

    def _read_code(self, code: types.CodeType, variables: dict[str, Any]) -> None:
        if not self._is_new(code, id(variables)):
            return
        uses = find_uses(code)
        self._mention(uses.names)
        if uses.computes_names:
            self._allow_any_name()
        is_library = is_installed(code.co_filename)
        for name, paths in uses.globals.items():
            if not (
                is_library
                and objects.is_of_another_library(variables.get(name), variables)
            ):
                for path in paths:
                    self._variable(variables, name, path)
        if is_library:
            return
        if "globals" in uses.globals:
            self._visit(variables, "globals()")
        for level, name in uses.imports:
            if level and variables.get("__package__"):
                name = importlib.util.resolve_name(
                    "." * level + name, variables["__package__"]
                )
            for imported in name, name.partition(".")[0]:
                self._visit(sys.modules.get(imported), imported)

    def _read_libraries(self) -> None:
        unread, self._unread = self._unread or [], None
        for code, variables in unread:
            self._read_code(code, variables)

    def _variable(self, variables: dict[str, Any], name: str, path: Path) -> None:
        self._take(self._holder(holders.Variables, variables, None), name, path)

    def _function(self, function: Any, origin: Origin, *bound: Any) -> None:
        """`bound` has the value of its first parameter, where that is known."""
        code = function.__code__
        cells = dict(zip(code.co_freevars, function.__closure__ or ()))
        if is_sealed(function.__globals__.get("__name__")):
            # It may wrap the user's function, as no_grad and torch.compile do.
            for cell in cells.values():
                held = holders.Fields(cell, None).get(cell, "cell_contents")
                if callable(held):
                    self._visit(held, origin)
            for value in bound:
                self._visit(value, "self")
            self._visit(vars(function).get("registry"), origin)  # Of singledispatch.
            if "_torchdynamo_orig_callable" in vars(function):
                self._read_libraries()
            return
        if self._unread is not None and is_installed(code.co_filename):
            self._unread.append((code, function.__globals__))
        else:
            self._read_code(code, function.__globals__)
        paths = find_uses(code).locals if cells or bound else {}
        for name, cell in cells.items():
            for path in paths.get(name, ()):
                holder = self._holder(holders.Fields, cell, name)
                self._take(holder, "cell_contents", path)
        for value in bound:
            first = paths.get(code.co_varnames[0], ()) if code.co_argcount else [()]
            for path in first:
                self._visit(value, "self", path)
        for default in (function.__defaults__, function.__kwdefaults__):
            self._visit(default, f"the defaults of {function.__name__}")
        # A notebook's reload replaces the code of the functions in the user's files.
        if not (is_installed(code.co_filename) or code.co_filename.startswith("<")):
            self._save(self._holder(holders.Fields, function, origin), "__code__")

    # Paths into an object

    def _follow(self, value: Any, origin: Origin, path: Path) -> None:
        (is_attribute, key), rest = path[0], path[1:]
        if not is_attribute:
            if type(value) is dict and is_constant(key):
                self._take(self._holder(holders.Items, value, origin), key, rest)
            else:
                self._visit(value, origin)
        elif is_a(value, types.ModuleType):
            self._module_attribute(value, key, rest)
        elif not (
            objects.has_ordinary_attributes(value)
            and self._attribute(value, origin, key, rest)
        ):
            self._visit(value, origin)

    def _module_attribute(self, module: Any, name: str, path: Path) -> None:
        variables = vars(module)
        value = variables.get(name, MISSING)
        if not is_sealed(variables.get("__name__")):
            self._variable(variables, name, path)
        elif module is os and name in ("environ", "getenv"):
            self._visit(os.environ, "os.environ")
        elif is_a(value, types.ModuleType) or is_a(
            getattr(value, "__self__", None), objects.numpy_generators()
        ):
            self._visit(value, f"{module.__name__}.{name}", path)
        elif is_a(value, types.FunctionType) and not is_sealed(
            value.__globals__.get("__name__")
        ):
            self._variable(variables, name, path)  # The user has patched it.
        elif callable(value):
            self._save(self._holder(holders.Variables, variables, None), name)

    def _attribute(self, value: Any, origin: Origin, name: str, path: Path) -> bool:
        """Follows one attribute. False if that may involve the rest of the object."""
        own = self._holder(holders.Attributes, value, origin)
        self._save(self._holder(holders.Class, value, origin), "__class__")
        inherited: Any = MISSING
        base = None
        for kind in type(value).__mro__:
            if objects.is_python_class(kind):
                base = self._holder(holders.Attributes, kind, kind.__name__)
                self._save(base, name)
            if (inherited := vars(kind).get(name, MISSING)) is not MISSING:
                break
        method = inherited.fget if type(inherited) is property else inherited
        if type(inherited) is property and inherited.fset:
            return False
        if self._save(own, name) is not MISSING and method is inherited:
            self._take(own, name, path)
        elif is_a(method, types.FunctionType):
            if self._is_new(method, id(value)):
                self._function(method, origin, value)
        elif hasattr(type(inherited), "__get__"):
            return False
        elif inherited is not MISSING and base is not None:
            self._take(base, name, path)
        return True

    # All of an object

    def _take_whole(self, value: Any, origin: Origin, _: Path) -> None:
        if type(value) in _CONTAINERS or is_a(value, torch.nn.Module):
            self._object(value, origin)
        elif is_a(value, torch.Tensor):
            self._tensor(value, origin)
        elif is_a(value, types.FunctionType):
            self._function(value, origin)
            if not is_installed(value.__code__.co_filename):
                self._attributes(value, origin, self._names.mentioned)
        elif is_a(value, types.MethodType) and is_a(value.__func__, types.FunctionType):
            self._function(value.__func__, origin, value.__self__)
        elif is_a(value, types.ModuleType):
            self._module(value)
        elif is_a(value, type):
            self._class(value)
        elif (wrapped := objects.wrapped_by(value)) is not None:
            for inner in wrapped:
                self._visit(inner, origin)
        elif type(value) is objects.Pinned:
            self._pinned.update(map(id, value.objects + value.classes))
            for inner in value.objects + value.classes:
                self._visit(inner, type(inner).__name__)
        elif objects.is_iterator(value):
            raise NotRepeatable(
                f"The function is given a {type(value).__name__}, or has one among its "
                "defaults, and taking its items can't be undone. Pass a list, or the item."
            )
        elif is_a(value, functools._lru_cache_wrapper):
            self._cached_function(value, origin)
        elif is_a(value, logging.Logger) and objects.is_of_library(origin):
            return  # A library's level of logging is no part of the user's function.
        elif special := objects.special_holder(value):
            self._holder(special[0], value, origin, *special[1:])
        elif is_a(value, threading.local):
            self._fields(value, origin, list(vars(value)))
        elif is_handle(type(value)):
            # Such as a custom operator or a Parallelized.
            for name in "__wrapped__", "_init_fn":
                self._visit(getattr(value, "__dict__", {}).get(name), origin)
        else:
            self._object(value, origin)

    def _patches(self, variables: dict[str, Any]) -> None:
        """Saves all functions of a module of PyTorch's, which its own layers call."""
        holder = self._holder(holders.Variables, variables, None)
        holder.keys = frozenset(k for k, v in variables.items() if callable(v))
        for name in holder.keys:
            self._save(holder, name)

    def _cached_function(self, function: Any, origin: Origin) -> None:
        self._visit(function.__wrapped__, origin)
        code = getattr(function.__wrapped__, "__code__", None)
        if code and not is_installed(code.co_filename):
            self._contents(self._holder(holders.CachedResults, function, origin))

    def _module(self, module: Any) -> None:
        variables = vars(module)
        name = variables.get("__name__")
        if name in ("numpy", "numpy.random"):
            self._module_attribute(module, "random", ())
        elif not is_sealed(name):
            holder = self._holder(holders.Variables, variables, None)
            self._take_named(holder, list(variables), self._names.mentioned)

    def _class(self, kind: type) -> None:
        for base in kind.__mro__ if self._is_new(kind, "bases") else ():
            is_open = objects.is_python_class(base) and not is_sealed(base.__module__)
            if is_open and self._is_new(base, "class"):
                self._attributes(base, base.__name__, self._names.mentioned)
                holder = self._holder(holders.Attributes, base, None)
                for name, value in list(vars(base).items()):
                    is_special = name.startswith("__") and name not in _NEVER_CALLED
                    if is_special and is_a(value, types.FunctionType):
                        self._take(holder, name)
            elif issubclass(base, torch.nn.Module) and "forward" in vars(base):
                # The user may patch one of PyTorch's layers.
                self._take(
                    self._holder(holders.Attributes, base, base.__name__), "forward"
                )

    def _tensor(self, tensor: torch.Tensor, origin: Origin) -> None:
        self.tensors[id(tensor)] = self._holder(
            holders.TensorProperties, tensor, origin
        )
        self._take_named(self.tensors[id(tensor)], ["_version"], self._names.mentioned)
        if tensor.requires_grad and tensor.is_leaf:
            for name in holders.Hooks.NAMES:
                self._take(self._holder(holders.Hooks, tensor, origin), name)
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
            self._class(type(tensor))
            self._attributes(tensor, origin, EVERYTHING)  # It may wrap other tensors.
        else:
            self._attributes(tensor, origin, self._names.mentioned)

    def _object(self, value: Any, origin: Origin) -> None:
        kind = type(value)
        if is_a(value, dict):
            items = self._holder(holders.Items, value, origin)
            items.keys = EVERYTHING
            items.saved = {key: self._save(items, key) for key in items.read(value)}
            self._contents(items)
        elif is_a(value, _SEQUENCES):
            elements = self._holder(holders.Elements, value, origin)
            elements.saved = {
                place: ANY if self._skips(elements, place) else element
                for place, element in elements.read(value).items()
            }
            self._contents(elements)
        if not objects.is_python_class(kind) and kind is not types.SimpleNamespace:
            return
        self._save(self._holder(holders.Class, value, origin), "__class__")
        self._class(kind)
        if kind.__dictoffset__:
            self._attributes(value, origin, _UsedAttributes(self._names, kind))
        self._fields(value, origin, objects.field_names(value))

    def _contents(self, holder: Holder) -> None:
        # A module that the function imports registers itself in a library's containers,
        # and does so only once, so that mustn't be undone.
        holder.is_undone = not objects.is_of_library(holder.origin)
        is_small = len(holder.saved) < _MOST_NAMES
        for key, value in holder.saved.items():
            if is_small or not is_constant(value):
                self._take(holder, key)
            if type(key) is not int:
                self._visit(key, holder.origin)
            elif key >= _LEAST_ADDRESS:
                self._objects.setdefault(key, object)

    def _fields(self, value: Any, origin: Origin, names: list[str]) -> None:
        for name in names:
            self._take(self._holder(holders.Fields, value, origin), name)

    def _attributes(self, value: Any, origin: Origin, used: Container[Any]) -> None:
        holder = self._holder(holders.Attributes, value, origin)
        holder.keys = used
        self._take_named(holder, list(holder.table(value)), used)

    def _take_named(
        self, holder: Holder, names: list[str], used: Container[Any]
    ) -> None:
        for name in names:
            if name in used or self._may_be_computed(holder, name):
                self._take(holder, name)
            else:
                self._waiting[name].append(holder)


class _Names:
    """The attributes that the code found so far may use."""

    def __init__(self) -> None:
        self.mentioned: set[str] = set(_CALLED_BY_PYTORCH)
        self.any_may_be_used = False


class _UsedAttributes:
    """The names of the attributes that may be used on the objects of one class."""

    def __init__(self, names: _Names, kind: type) -> None:
        self._names, self._of_sealed_code = names, _names_in_sealed_bases(kind)

    def __contains__(self, name: object) -> bool:
        names = self._names
        return (
            names.any_may_be_used
            or name in names.mentioned
            or name in self._of_sealed_code
        )


@functools.lru_cache(maxsize=1024)
def _names_in_sealed_bases(kind: type) -> Container[Any]:
    """The attributes that unread code may use."""
    if kind is types.SimpleNamespace or kind.__module__ in ("argparse", "collections"):
        return EVERYTHING
    names: set[str] = set()
    for base in filter(lambda base: is_sealed(base.__module__), kind.__mro__):
        for member in vars(base).values():
            function: Any = member.fget if type(member) is property else member
            function = inspect.unwrap(function)
            if is_a(function, types.FunctionType):
                names.update(names_in(function.__code__))
    return names
