"""A holder has what one Python object held at one time. Each kind of object has its own."""

import array
import collections
import ctypes
import gc
import itertools
import operator
import types
from collections.abc import Callable, Container
from typing import Any, NamedTuple

import torch
from torch.nn.parameter import is_lazy

from .._tensors import Layout, is_plain, storage_key
from .checks import Checks
from .values import ANY, MISSING, are_equal, is_a

# A module keeps these apart from its attributes, but its user writes `module.name`.
_MODULE_TABLES = ("_modules", "_parameters", "_buffers")


class Slot(NamedTuple):
    """One place that holds a value: an attribute, an item or a variable."""

    holder: "Holder"
    owner: Any
    key: Any

    @property
    def identity(self) -> tuple[type, int, Any]:
        key = id(self.key) if is_a(self.key, torch.Tensor) else self.key
        return type(self.holder), id(self.owner), key

    @property
    def label(self) -> str:
        """The slot as its user would write it."""
        return self.holder.label(self.key)

    def get(self) -> Any:
        return self.holder.get(self.owner, self.key)

    def set(self, value: Any) -> None:
        self.holder.set(self.owner, self.key, value)


class Holder:
    """What `owner` held, by key. The methods that take an owner work on any like it.

    Attributes:
        origin: The slot in which the owner was found, or a name for it, or None.
        is_undone: False if the contents are only compared, and never put back.
    """

    def __init__(self, owner: Any, origin: Slot | str | None) -> None:
        self.owner, self.origin = owner, origin
        self.saved: dict[Any, Any] = {}
        self.is_undone = True

    def read(self, owner: Any) -> dict[Any, Any]:
        return {key: self.get(owner, key) for key in self.saved}

    def get(self, owner: Any, key: Any) -> Any:
        raise NotImplementedError

    def set(self, owner: Any, key: Any, value: Any) -> None:
        raise NotImplementedError

    def covers(self, key: Any) -> bool:
        """Whether `restore` may undo a change under that key, or with ANY to anything."""
        return key is ANY or key in self.saved

    def guard(self, checks: Checks) -> None:
        """Adds checks that fail once the owner holds anything else."""
        checks.add_call(lambda: not self.changed_keys(self.read(self.owner), are_equal))

    def changed_keys(
        self, now: dict[Any, Any], same: Callable[[Any, Any], bool]
    ) -> list[Any]:
        return [
            key
            for key in {**self.saved, **now}
            if (old := self.saved.get(key, MISSING)) is not ANY
            and not same(old, now.get(key, MISSING))
        ]

    def is_reordered(self, now: dict[Any, Any]) -> bool:
        return False

    def is_intact(self) -> bool:
        """Whether the owner surely holds what it did. It is quick, and may say no wrongly."""
        return not self.changed_keys(self.read(self.owner), are_equal)

    def restore(self) -> None:
        for key in self.changed_keys(self.read(self.owner), lambda a, b: a is b):
            self.set(self.owner, key, self.saved.get(key, MISSING))

    def label(self, key: Any) -> str:
        return f"{self._owner_label()}.{key}".lstrip(".")

    def _owner_label(self) -> str:
        return self.origin.label if isinstance(self.origin, Slot) else self.origin or ""


class Items(Holder):
    """A dict's items: those in `saved`, and any whose key is in `keys`."""

    keys: Container[Any] = ()

    def table(self, owner: Any) -> dict[Any, Any]:
        table: dict[Any, Any] = owner
        return table

    def read(self, owner: Any) -> dict[Any, Any]:
        if not self.keys:
            return super().read(owner)
        table = self.table(owner)
        items = list(_builtin_base(table).items(table))
        return {k: v for k, v in items if k in self.saved or k in self.keys}

    def get(self, owner: Any, key: Any) -> Any:
        return dict.get(self.table(owner), key, MISSING)

    def set(self, owner: Any, key: Any, value: Any) -> None:
        table = self.table(owner)
        base = _builtin_base(table)
        if value is not MISSING:
            base.__setitem__(table, key, value)
        elif key in table:
            base.__delitem__(table, key)

    def covers(self, key: Any) -> bool:
        if super().covers(key) or key in self.keys:
            return True
        # Code that has yet to run may name a new key, which would then be removed.
        return bool(self.keys) and not dict.__contains__(self.table(self.owner), key)

    def is_reordered(self, now: dict[Any, Any]) -> bool:
        if type(self) is not Items or self.keys is not EVERYTHING:
            return False
        common = [key for key in self.saved if key in now]
        return not are_equal(tuple(k for k in now if k in self.saved), tuple(common))

    def is_intact(self) -> bool:
        table, saved = self.table(self.owner), self.saved
        if self.keys is EVERYTHING:
            if dict.__len__(table) != len(saved):
                return False
            if not saved:  # Most are a module's tables of hooks.
                return True
            if not all(map(operator.is_, _builtin_base(table).__iter__(table), saved)):
                return False
        elif self.keys and any(map(self.keys.__contains__, dict.keys(table) - saved)):
            return False
        now = map(dict.get, itertools.repeat(table), saved, itertools.repeat(MISSING))
        return all(map(operator.is_, now, saved.values()))

    def restore(self) -> None:
        if self.is_intact():
            return
        super().restore()
        if self.is_reordered(self.read(self.owner)):
            for key in self.saved:  # An item that was put back has lost its place.
                value = self.get(self.owner, key)
                self.set(self.owner, key, MISSING)
                self.set(self.owner, key, value)

    def guard(self, checks: Checks) -> None:
        table = self.table(self.owner)
        if self.keys:
            checks.add_dict(
                table, [(k, self.saved.get(k, ANY)) for k in dict.keys(table)]
            )
            return
        for key, value in self.saved.items():
            checks.add_entry(table, key, value)

    def label(self, key: Any) -> str:
        origin = self.origin
        if isinstance(origin, Slot) and origin.key in _MODULE_TABLES:
            return origin.holder.label(key)
        return (
            f"{self._owner_label()}[{'...' if is_a(key, torch.Tensor) else repr(key)}]"
        )


class Variables(Items):
    """The global variables of a module."""

    label = Holder.label


class Attributes(Items):
    """The attributes that an object or a class keeps in its own dict."""

    label = Holder.label

    def table(self, owner: Any) -> dict[Any, Any]:
        if is_a(owner, type):  # vars gives a read-only view of a class's dict.
            table: dict[Any, Any] = gc.get_referents(vars(owner))[0]
        else:
            table = object.__getattribute__(owner, "__dict__")
        return table

    def set(self, owner: Any, key: Any, value: Any) -> None:
        if not is_a(owner, type):
            super().set(owner, key, value)
        elif value is MISSING:
            type.__delattr__(owner, key)
        else:
            type.__setattr__(owner, key, value)

    def guard(self, checks: Checks) -> None:
        super().guard(checks)
        if not is_a(
            self.owner, (type, types.FunctionType, torch.Tensor, torch.nn.Module)
        ):
            checks.add_attribute(self.owner, "__dict__", self.table(self.owner))


class Fields(Holder):
    """Attributes that are kept outside any dict, as those of `__slots__` are."""

    def get(self, owner: Any, key: Any) -> Any:
        try:
            return getattr(owner, key)
        except (AttributeError, ValueError):  # An empty cell raises the second.
            return MISSING

    def set(self, owner: Any, key: Any, value: Any) -> None:
        base: Any = type(owner) if is_a(owner, torch.jit.ScriptModule) else object
        if value is MISSING:
            base.__delattr__(owner, key)
        else:
            base.__setattr__(owner, key, value)

    def guard(self, checks: Checks) -> None:
        for key, value in self.saved.items():
            checks.add_attribute(self.owner, key, value)

    def label(self, key: Any) -> str:
        return self._owner_label() if key == "cell_contents" else super().label(key)


class Hooks(Fields):
    """The hooks that run when a leaf tensor gets its gradient."""

    NAMES = ("_backward_hooks", "_post_accumulate_grad_hooks")

    def guard(self, checks: Checks) -> None:
        for key, value in self.saved.items():
            if value is None:
                checks.add_no_hooks(self.owner, key)
            else:
                checks.add_attribute(self.owner, key, value)


class Class(Fields):
    """Which class an object has."""

    def get(self, owner: Any, key: Any) -> Any:
        return type(owner)

    def guard(self, checks: Checks) -> None:
        checks.add_type(self.owner)


class Elements(Holder):
    """The elements of a list, a tuple, a deque, a set or an array, by their places."""

    def read(self, owner: Any) -> dict[Any, Any]:
        return dict(enumerate(list(owner)))

    def get(self, owner: Any, key: Any) -> Any:
        if is_a(owner, (set, frozenset)):
            return next(itertools.islice(owner, key, None), MISSING)
        return owner[key] if key < len(owner) else MISSING

    def set(self, owner: Any, key: Any, value: Any) -> None:
        owner[key] = value

    def covers(self, key: Any) -> bool:
        return True

    def is_intact(self) -> bool:
        now, saved = list(self.owner), self.saved.values()
        return len(now) == len(saved) and all(map(operator.is_, now, saved))

    def restore(self) -> None:
        if self.is_intact():
            return
        owner, now = self.owner, self.read(self.owner)
        if self.changed_keys(now, are_equal):
            values = [now.get(k) if v is ANY else v for k, v in self.saved.items()]
            if is_a(owner, set):
                owner.clear()
                owner.update(values)
            elif is_a(owner, (bytearray, array.array)) and len(owner) == len(values):
                for place, value in enumerate(values):  # A view forbids resizing it.
                    owner[place] = value
            else:
                while owner:
                    owner.pop()
                owner.extend(values)

    def guard(self, checks: Checks) -> None:
        if is_a(self.owner, list):
            checks.add_list(self.owner, self.saved.values())
        elif is_a(self.owner, set):
            checks.add_set(self.owner)
        elif not is_a(self.owner, (tuple, frozenset)):
            super().guard(checks)

    def label(self, key: Any) -> str:
        return f"{self._owner_label()}[{key}]"


class Value(Holder):
    """One value that only the object's own methods can read and write."""

    def __init__(
        self,
        owner: Any,
        origin: Slot | str | None,
        read: Callable[[Any], Any],
        write: Callable[[Any, Any], object] | None = None,
    ) -> None:
        super().__init__(owner, origin)
        self._read, self._write = read, write
        self.saved, self.is_undone = {None: read(owner)}, write is not None

    def get(self, owner: Any, key: Any) -> Any:
        return self._read(owner)

    def covers(self, key: Any) -> bool:
        return True

    def restore(self) -> None:
        if self._write and not are_equal(self.saved[None], self._read(self.owner)):
            self._write(self.owner, self.saved[None])

    def label(self, key: Any) -> str:
        return self._owner_label()


class RandomState(Value):
    """The state of one of NumPy's generators."""

    def guard(self, checks: Checks) -> None:
        """A function that draws from it gets no graph, so there is nothing to check."""


class ArrayBytes(Value):
    """The contents of a NumPy array."""

    def __init__(self, owner: Any, origin: Slot | str | None) -> None:
        super().__init__(owner, origin, _read_array, _write_array)

    def guard(self, checks: Checks) -> None:
        owner = self.owner
        spans = [(n - 1) * step for n, step in zip(owner.shape, owner.strides)]
        first = owner.ctypes.data + sum(span for span in spans if span < 0)
        checks.add_bytes(owner, first, sum(map(abs, spans)) + owner.itemsize)


class TensorProperties(Holder):
    """What Python can change about a tensor, apart from its values and its gradient."""

    def __init__(self, owner: torch.Tensor, origin: Slot | str | None) -> None:
        super().__init__(owner, origin)
        self.saved = dict.fromkeys(("data", "requires_grad"))
        self.saved = self.read(owner)
        self._alias = owner.detach() if is_plain(owner) else None
        self.storage_key = None if self._alias is None else storage_key(owner)
        # A first call may give it a shape, and with that another class.
        self._lazy = (type(owner), owner.data) if is_lazy(owner) else None

    def get(self, owner: Any, key: Any) -> Any:
        if key == "_version":
            return MISSING if owner.is_inference() else owner._version
        return Layout.of(owner) if key == "data" else owner.requires_grad

    def set(self, owner: Any, key: Any, value: Any) -> None:
        """Only for `requires_grad`."""
        owner.requires_grad = value

    def covers(self, key: Any) -> bool:
        return key in self.saved

    def restore(self) -> None:
        tensor = self.owner
        if self._lazy and not is_lazy(tensor):
            tensor.grad = None
            tensor.__class__, tensor.data = self._lazy
        if self._alias is not None and Layout.of(tensor) != self.saved["data"]:
            tensor.data = self._alias
        if tensor.is_leaf and tensor.requires_grad != self.saved["requires_grad"]:
            tensor.requires_grad_(self.saved["requires_grad"])

    def guard(self, checks: Checks) -> None:
        checks.add_tensor(self.owner)
        if "_version" in self.saved:
            checks.add_attribute(self.owner, "_version", self.saved["_version"])


class CachedResults(Holder):
    """The results that functools.cache holds for a function. It may gain more."""

    def __init__(self, owner: Any, origin: Slot | str | None) -> None:
        super().__init__(owner, origin)
        self.saved = {id(result): result for result in _cached_results(owner)}

    def read(self, owner: Any) -> dict[Any, Any]:
        return {id(x): x for x in _cached_results(owner) if id(x) in self.saved}

    def get(self, owner: Any, key: Any) -> Any:
        return self.read(owner).get(key, MISSING)

    def is_intact(self) -> bool:
        return self.saved.keys() == set(map(id, _cached_results(self.owner)))

    def restore(self) -> None:
        if not self.saved:  # So that a result which trial calls changed is made anew.
            self.owner.cache_clear()

    def label(self, key: Any) -> str:
        return f"{self.owner.__name__}()"


def _cached_results(function: Any) -> list[Any]:
    """A bounded cache refers to each key and result itself, before its table."""
    held = gc.get_referents(function)
    end = next(i for i, item in enumerate(held) if item is function.__wrapped__)
    table = next(item for item in held[end - 1 : end + 2] if type(item) is dict)
    if function.cache_info().maxsize is None:
        return list(table.values())
    return [item for item in held[:end] if item is not table and not is_a(item, type)]


class _Everything:
    def __contains__(self, _: object) -> bool:
        return True


EVERYTHING = _Everything()


def _builtin_base(table: dict[Any, Any]) -> Any:
    """A subclass's own methods may do more than they are asked, or refuse."""
    return collections.OrderedDict if is_a(table, collections.OrderedDict) else dict


def _read_array(values: Any) -> tuple[Any, ...]:
    return values.shape, values.dtype, values.tobytes()


def _write_array(values: Any, saved: tuple[Any, ...]) -> None:
    contiguous = values.copy()
    ctypes.memmove(contiguous.ctypes.data, saved[2], contiguous.nbytes)
    values[...] = contiguous
