"""A list of comparisons that C++ makes in one call. See python/guard/checks.cc."""

import ctypes
import functools
from array import array
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.utils.hooks import RemovableHandle

from .._native import native_path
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
    "tensors",
    "bytes",
)
_TENSOR_READERS = ("data_ptr", "dtype", "dim", "sizes", "strides")
_WORD = ctypes.sizeof(ctypes.c_void_p)


@functools.cache
def _native_check() -> Any:
    function = ctypes.PyDLL(native_path("libchecks.so")).StreamlabChecksHold
    function.restype, function.argtypes = ctypes.c_bool, [ctypes.c_void_p]
    return function


@functools.cache
def _tensor_reader(name: str) -> Any:
    return getattr(ctypes.PyDLL(torch._C.__file__), f"aoti_torch_get_{name}")


class Checks:
    """Each `add` method requires something to stay as it is now, or as it is given.

    A value may be ANY, or MISSING for one that must be absent. Everything is added
    before the first call of `hold`.
    """

    def __init__(self) -> None:
        self._arrays = {name: array("Q") for name in _ARRAYS}
        self._alive: list[Any] = []  # All that the arrays point to.
        self._tests: list[Callable[[], bool]] = []
        self._header: ctypes.c_void_p | None = None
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
        """Its address, dtype, shape and strides. It must be a plain tensor."""
        dtype, handle = ctypes.c_int32(), ctypes.c_void_p(tensor._cdata)
        _tensor_reader("dtype")(ctypes.byref(handle), ctypes.byref(dtype))
        layout = array("q", (*tensor.shape, *tensor.stride()))
        self._alive += (tensor, layout)
        self._arrays["tensors"].extend(
            (
                tensor._cdata,
                tensor.data_ptr(),
                dtype.value,
                tensor.dim(),
                layout.buffer_info()[0],
            )
        )

    def add_bytes(self, owner: Any, address: int, size: int) -> None:
        """Host memory, which `owner` keeps alive."""
        copy = array("B", ctypes.string_at(address, size))
        self._alive += (owner, copy)
        self._arrays["bytes"].extend((address, copy.buffer_info()[0], size))

    def add_type(self, owner: Any) -> None:
        # An object's header ends with its type.
        self.add_bytes(owner, id(owner) + object.__basicsize__ - _WORD, _WORD)

    def add_no_hooks(self, tensor: torch.Tensor, name: str) -> None:
        """It is checked only after the process has added a hook to anything."""
        self._hooks = self._hooks or Checks()
        self._hooks.add_attribute(tensor, name, None)

    def add_test(self, test: Callable[[], bool]) -> None:
        """For the few things that only Python can compare."""
        self._tests.append(test)

    def hold(self) -> bool:
        if self._header is None:
            self._header = self._make_header()
        if self._tests and not all(test() for test in self._tests):
            return False
        if self._hooks_added != RemovableHandle.next_id:
            added = RemovableHandle.next_id
            if self._hooks and not self._hooks.hold():
                return False
            self._hooks_added = added
        return _native_check()(self._header) is True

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
            self._address(part) for item in items for part in item
        )

    def _make_header(self) -> ctypes.c_void_p:
        header = array("Q")
        for words in self._arrays.values():
            header.extend((words.buffer_info()[0], len(words) * _WORD))
        for name in _TENSOR_READERS:
            header.append(ctypes.cast(_tensor_reader(name), ctypes.c_void_p).value or 0)
        header.extend((id(are_equal_data), 0))
        self._alive.append(header)
        return ctypes.c_void_p(header.buffer_info()[0])
