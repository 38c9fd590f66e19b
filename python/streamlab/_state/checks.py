"""Checks is a list of comparisons that python/guard/checks.cc makes in one call."""

import ctypes
import functools
from array import array
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.utils.hooks import RemovableHandle

from .._native import native_path
from .._tensors import Layout, is_plain
from .tensor_fields import MOST_DIMENSIONS, WORD, tensor_fields, word_at
from .values import ANY, MISSING, are_equal_data

_ARRAYS = (
    "dicts",
    "dict_items",
    "lists",
    "list_items",
    "sets",
    "set_items",
    "entries",
    "attributes",
    "calls",
    "bytes",
)
_COUNT_BYTES = 4


@functools.cache
def _native_check() -> Any:
    function = ctypes.PyDLL(native_path("libchecks.so")).StreamlabChecksHold
    function.restype, function.argtypes = ctypes.c_bool, [ctypes.c_void_p]
    return function


class Checks:
    """Checks holds comparisons that C++ makes together.

    Each `add` method requires something to stay as it is now, or as it is given.

    A value may be ANY, or MISSING for one that must be absent. Everything is added
    before the first call of `hold`.
    """

    def __init__(self) -> None:
        self._arrays = {name: array("Q") for name in _ARRAYS}
        self._expected_bytes = array("B")
        self._alive: list[Any] = []  # All that the arrays point to.
        self._compare: Callable[[], bool] | None = None
        self._hooks: Checks | None = None
        self._hooks_added = RemovableHandle.next_id

    def add_dict(self, table: dict[Any, Any], items: list[tuple[Any, Any]]) -> None:
        self._add_container("dicts", "dict_items", table, items)

    def add_list(self, sequence: list[Any], values: Iterable[Any]) -> None:
        items = [(ANY, value) for value in values]
        self._add_container("lists", "list_items", sequence, items)

    def add_set(self, members: set[Any]) -> None:
        self._add_container("sets", "set_items", members, [(ANY, m) for m in members])

    def add_entry(self, table: dict[Any, Any], key: Any, value: Any) -> None:
        if value is not ANY:
            self._arrays["entries"].extend(map(self._address, (table, key, value)))

    def add_attribute(self, owner: Any, name: str, value: Any) -> None:
        if value is not ANY:
            self._arrays["attributes"].extend(map(self._address, (owner, name, value)))

    def add_tensor(self, tensor: torch.Tensor) -> None:
        """Its address, dtype, shape and strides, and whether it requires a gradient."""
        fields = tensor_fields()
        if not (fields and is_plain(tensor) and tensor.dim() <= MOST_DIMENSIONS):
            expected = Layout.of(tensor), tensor.requires_grad
            self.add_call(lambda: (Layout.of(tensor), tensor.requires_grad) == expected)
            return
        self.add_bytes(tensor, tensor._cdata + fields.layout.start, len(fields.layout))
        self.add_storage(tensor.untyped_storage())
        if autograd := word_at(tensor._cdata + fields.autograd):
            self.add_bytes(tensor, autograd + fields.requires_grad, 1)

    def add_storage(self, storage: torch.UntypedStorage) -> None:
        """Its address, which resizing it changes."""
        if fields := tensor_fields():
            self.add_bytes(storage, storage._cdata + fields.data, WORD)
        else:
            address = storage.data_ptr()
            self.add_call(lambda: storage.data_ptr() == address)

    def add_gradient(self, leaf: torch.Tensor) -> None:
        """Which tensor its .grad is, if any."""
        if not (fields := tensor_fields()):
            self.add_attribute(leaf, "grad", leaf.grad)
            return
        self._alive.append(leaf.grad)
        self.add_bytes(leaf, leaf._cdata + fields.autograd, WORD)
        if autograd := word_at(leaf._cdata + fields.autograd):
            self.add_bytes(leaf, autograd + fields.grad, WORD)

    def add_users(self, tensors: list[torch.Tensor]) -> None:
        """How many references and views each has. It needs `tensor_fields`."""
        fields = tensor_fields()
        assert fields
        for place in range(
            len(tensors)
        ):  # A loop variable would be one more reference.
            storage = tensors[place].untyped_storage()
            for owner in tensors[place]._cdata, storage._cdata:
                self.add_bytes(storage, owner + fields.users, _COUNT_BYTES)
            # A Python object starts with its count.
            self.add_bytes(tensors, id(tensors[place]), _COUNT_BYTES)

    def add_bytes(self, owner: Any, address: int, size: int) -> None:
        """Host memory, which `owner` keeps alive while the earlier checks hold."""
        self._alive.append(owner)
        self._arrays["bytes"].extend((address, size))
        self._expected_bytes.frombytes(ctypes.string_at(address, size))

    def add_type(self, owner: Any) -> None:
        # An object's header ends with its type.
        self.add_bytes(owner, id(owner) + object.__basicsize__ - WORD, WORD)

    def add_no_hooks(self, tensor: torch.Tensor, name: str) -> None:
        """It is checked only after the process has added a hook to anything."""
        self._hooks = self._hooks or Checks()
        self._hooks.add_attribute(tensor, name, None)

    def add_call(self, function: Callable[[], Any], result: Any = True) -> None:
        """What it returns must equal `result`. If it raises, the check fails."""
        self._arrays["calls"].extend(map(self._address, (function, result)))

    @property
    def is_empty(self) -> bool:
        return not (self._hooks or any(self._arrays.values()))

    def hold(self) -> bool:
        if self._compare is None:
            self._compare = functools.partial(_native_check(), self._make_header())
        if self._hooks_added != RemovableHandle.next_id:
            added = RemovableHandle.next_id
            if self._hooks and not self._hooks.hold():
                return False
            self._hooks_added = added
        return self._compare()

    def _address(self, value: Any) -> int:
        if value is ANY or value is MISSING:
            return 0
        self._alive.append(value)
        return id(value)

    def _add_container(
        self, kind: str, items_kind: str, owner: Any, items: list[tuple[Any, Any]]
    ) -> None:
        self._arrays[kind].extend((self._address(owner), len(items)))
        self._arrays[items_kind].extend(
            self._address(half) for item in items for half in item
        )

    def _make_header(self) -> ctypes.c_void_p:
        header = array("Q")
        for values in *self._arrays.values(), self._expected_bytes:
            header.extend((values.buffer_info()[0], len(values) * values.itemsize))
        header.extend((id(are_equal_data), 0))
        self._alive.append(header)
        return ctypes.c_void_p(header.buffer_info()[0])
