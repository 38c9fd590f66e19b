"""A form takes the objects of one class apart, one level deep, and makes them again.

None of the class's own code runs, since a constructor, a `__setattr__` or a `__reduce__`
may compute, check or drop something. So a form exists only where Python itself lays out
all of an object's state.
"""

import collections
import ctypes
import types
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ._packages import is_sealed
from ._state.objects import is_python_class
from ._state.values import is_constant_class, numpy_type
from ._tensors import address_range

# A header, which can be hashed and has whatever isn't a child, and the children.
Parts = tuple[Any, Collection[Any]]

_MOST_CLASSES = 4096
_ONLY_STRINGS = frozenset([str]).issuperset
# Any other class of Python's or PyTorch's is machinery, as a module, an optimiser, a
# loader or a thread is, and one of those is never copied.
_MODULES_OF_DATA = tuple(
    f"{name}."
    for name in (
        *("abc", "argparse", "builtins", "collections", "types", "typing"),
        *("torch.distributions", "torch.nn.utils.rnn"),
    )
)
_get_attribute = object.__getattribute__


class Form:
    """The form of a class whose objects can't change, and are made from their children.

    Attributes:
        new: If they can change, it makes an empty one from the class, for `build` to fill.
        is_object: False only for the built-in containers themselves.
        is_opaque: It has no children, and only its header is known of it.
    """

    new: Callable[[Any], Any] | None = None
    is_object = is_opaque = False

    def __init__(self, kind: Any) -> None:
        self.kind = kind

    def parts(self, value: Any) -> Parts:
        return None, value

    def build(self, empty: Any, header: Any, children: Sequence[Any]) -> Any:
        return self.kind(children)

    def clear(self, value: Any) -> None:
        self.kind.clear(value)


class _List(Form):
    new = staticmethod(list.__new__)

    def parts(self, value: Any) -> Parts:
        return None, list.copy(value)

    def build(self, empty: Any, header: Any, children: Sequence[Any]) -> Any:
        list.extend(empty, children)
        return empty


class _Set(Form):
    new = staticmethod(set.__new__)

    def parts(self, value: Any) -> Parts:
        return None, tuple(set.__iter__(value))

    def build(self, empty: Any, header: Any, children: Sequence[Any]) -> Any:
        set.update(empty, children)
        return empty


class _Deque(Form):
    new = staticmethod(collections.deque.__new__)

    def parts(self, value: Any) -> Parts:
        return value.maxlen, tuple(self.kind.__iter__(value))

    def build(self, empty: Any, header: Any, children: Sequence[Any]) -> Any:
        self.kind.__init__(empty, children, header)
        return empty


class _Dict(Form):
    """Its header has the keys if they are strings. If not, they are the first children."""

    new = staticmethod(dict.__new__)

    def parts(self, value: Any) -> Parts:
        keys = tuple(dict.keys(value))
        if _ONLY_STRINGS(map(type, keys)):
            return keys, dict.values(value)
        return None, (*keys, *dict.values(value))

    def build(self, empty: Any, header: Any, children: Sequence[Any]) -> Any:
        if header is None:
            half = len(children) // 2
            header, children = children[:half], children[half:]
        store = self.kind.__setitem__
        for key, child in zip(header, children):
            store(empty, key, child)
        return empty


class _OrderedDict(_Dict):
    new = staticmethod(collections.OrderedDict.__new__)

    def parts(self, value: Any) -> Parts:
        keys = collections.OrderedDict.__iter__(value)
        return super().parts({key: dict.__getitem__(value, key) for key in keys})


class Attributes(Form):
    """The form of a class whose objects have a `__dict__` and nothing else."""

    is_object = True

    def __init__(self, kind: Any, base: Any) -> None:
        self.kind, self.new = kind, base.__new__

    def parts(self, value: Any) -> Parts:
        table = _get_attribute(value, "__dict__")
        return tuple(table), table.values()

    def build(self, empty: Any, header: Any, children: Sequence[Any]) -> Any:
        _get_attribute(empty, "__dict__").update(zip(header, children))
        return empty

    def clear(self, value: Any) -> None:
        _get_attribute(value, "__dict__").clear()


class _Object(Form):
    """The children are a built-in container's, then the slots', and then the attributes."""

    is_object = True

    def __init__(self, kind: Any, base: Any) -> None:
        self.kind, self._base = kind, base
        self._contents = _CONTAINERS.get(base)
        self.new = self._contents.new if self._contents else base.__new__
        self._slots = [
            member
            for owner in kind.__mro__
            if "__slots__" in vars(owner) or owner is collections.defaultdict
            for member in vars(owner).values()
            if type(member) is types.MemberDescriptorType
        ]

    def parts(self, value: Any) -> Parts:
        header, children = None, []
        if self._base in (tuple, frozenset):
            children += self._base.__iter__(value)
        elif self._contents:
            header, contents = self._contents.parts(value)
            children += contents
        count, filled = len(children), []
        for slot in self._slots:
            try:
                children.append(slot.__get__(value))
            except AttributeError:
                continue
            filled.append(slot)
        names: tuple[str, ...] | None = ()
        if self.kind.__dictoffset__:
            if (table := _get_attribute(value, "__dict__")) is value:
                names = None  # A dict whose items are its attributes.
            else:
                names = tuple(table)
                children += table.values()
        return (header, count, tuple(filled), names), children

    def build(self, empty: Any, header: Any, children: Sequence[Any]) -> Any:
        inner, count, slots, names = header
        if self.new is None:
            empty = self._base.__new__(self.kind, children[:count])
        elif self._contents:
            self._contents.build(empty, inner, children[:count])
        for slot in slots:
            slot.__set__(empty, children[count])
            count += 1
        if names:
            _get_attribute(empty, "__dict__").update(zip(names, children[count:]))
        elif names is None:
            object.__setattr__(empty, "__dict__", empty)
        return empty

    def clear(self, value: Any) -> None:
        for slot in self.parts(value)[0][2]:
            slot.__delete__(value)
        if self._contents:
            self._contents.clear(value)
        if self.kind.__dictoffset__:
            dict.clear(_get_attribute(value, "__dict__"))


class _Arguments(Form):
    """The form of a class whose constructor takes what `read` gives."""

    def __init__(self, kind: Any, read: Callable[[Any], tuple[Any, ...]]) -> None:
        self.kind, self._read = kind, read

    def parts(self, value: Any) -> Parts:
        return None, self._read(value)

    def build(self, empty: Any, header: Any, children: Sequence[Any]) -> Any:
        return self.kind(*children)


class _WeakReference(Form):
    def parts(self, value: Any) -> Parts:
        return None, (value(),)

    def build(self, empty: Any, header: Any, children: Sequence[Any]) -> Any:
        return weakref.ref(set() if children[0] is None else children[0])


class _Registered(Form):
    """It leaves the work to the functions that are registered with PyTorch's pytree."""

    def parts(self, value: Any) -> Parts:
        children, context = pytree.SUPPORTED_NODES[type(value)].flatten_fn(value)
        return _Context(type(value), context), list(children)

    def build(self, empty: Any, header: Any, children: Sequence[Any]) -> Any:
        node = pytree.SUPPORTED_NODES[header.kind]
        return node.unflatten_fn(list(children), header.context)


class _Context:
    """A registered class's context, which can be compared but maybe not hashed."""

    def __init__(self, kind: type, context: Any) -> None:
        self.kind, self.context = kind, context

    def __hash__(self) -> int:
        return id(self.kind)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Context) and vars(self) == vars(other)


class _HostTensor(Form):
    is_object = is_opaque = True

    def parts(self, value: Any) -> Parts:
        size = value.nbytes if value.is_contiguous() else len(address_range(value))
        data = ctypes.string_at(value.data_ptr(), size)
        return (value.dtype, value.shape, value.stride(), data), ()

    def build(self, empty: Any, header: Any, children: Sequence[Any]) -> Any:
        dtype, shape, stride, data = header
        with torch.inference_mode(False):
            tensor = torch.empty_strided(shape, stride, dtype=dtype, device="cpu")
        ctypes.memmove(tensor.data_ptr(), data, len(data))
        return tensor


class _Array(Form):
    """The form of a NumPy array of numbers."""

    is_object = is_opaque = True

    def parts(self, value: Any) -> Parts:
        order = "F" if value.flags.fnc else "C"
        return (value.dtype, value.shape, order, value.tobytes(order)), ()

    def build(self, empty: Any, header: Any, children: Sequence[Any]) -> Any:
        dtype, shape, order, data = header
        return numpy_type("ndarray")(shape, dtype, data, order=order).copy(order)


class _Foreign(Form):
    """The form of an extension's object, of which only the class is known."""

    is_object = is_opaque = True

    def parts(self, value: Any) -> Parts:
        return type(value), ()

    def build(self, empty: Any, header: Any, children: Sequence[Any]) -> Any:
        raise TypeError(f"A {header.__name__} can't be copied.")


REGISTERED = _Registered(None)
HOST_TENSOR = _HostTensor(None)
ARRAY = _Array(None)
FOREIGN = _Foreign(None)

_CONTAINERS: dict[type, Form] = {
    tuple: Form(tuple),
    frozenset: Form(frozenset),
    list: _List(list),
    set: _Set(set),
    dict: _Dict(dict),
    collections.OrderedDict: _OrderedDict(collections.OrderedDict),
    collections.deque: _Deque(collections.deque),
}
_BUILT_IN: dict[type, Form] = {
    **_CONTAINERS,
    torch.Size: Form(torch.Size),
    slice: _Arguments(slice, lambda x: (x.start, x.stop, x.step)),
    types.MethodType: _Arguments(types.MethodType, lambda x: (x.__func__, x.__self__)),
    weakref.ref: _WeakReference(weakref.ref),
}
_BASES = (*_CONTAINERS, types.SimpleNamespace, object)


class _Forms(dict[type, Form | None]):
    """The form of each class, or None if it has none."""

    def __missing__(self, kind: type) -> Form | None:
        if len(self) > _MOST_CLASSES:  # A program may make classes without end.
            self.clear()
        self[kind] = form = _BUILT_IN.get(kind) or _find_form(kind)
        return form


FORMS = _Forms()


def is_foreign(kind: type) -> bool:
    """Whether it is an extension's class of data, as a tokenizer's Encoding is."""
    return not (
        is_sealed(kind.__module__)
        or is_constant_class(kind)
        or any(is_sealed(base.__module__) for base in kind.__mro__[:-1])
        or any(hasattr(kind, name) for name in ("__del__", "__next__"))
        or any("__call__" in vars(base) for base in kind.__mro__)
    )


def _find_form(kind: Any) -> Form | None:
    base = next(base for base in kind.__mro__ if base in _BASES)
    if base is tuple and getattr(kind, "n_fields", -1) == getattr(
        kind, "n_sequence_fields", None
    ):
        return Form(kind)  # As torch.max returns.
    if kind is object or not _is_only_data(kind, base):
        return None
    has_slots = any(vars(owner).get("__slots__") for owner in kind.__mro__)
    if base in _CONTAINERS or has_slots or not kind.__dictoffset__:
        return _Object(kind, base)
    return Attributes(kind, base)


def _is_only_data(kind: Any, base: Any) -> bool:
    for owner in kind.__mro__:
        module, members = owner.__module__, vars(owner)
        if owner in _BASES or owner is collections.defaultdict:
            continue
        is_machinery = is_sealed(module) and not f"{module}.".startswith(
            _MODULES_OF_DATA
        )
        if (
            not is_python_class(owner)
            or (is_machinery and base is not tuple)
            or not members.keys().isdisjoint(("__del__", "__next__"))
            or isinstance(members.get("__dict__"), property)
        ):
            return False
    try:
        base.__new__(kind)  # Python refuses if an extension's class must set it up.
    except TypeError:
        return False
    return not is_constant_class(kind)
