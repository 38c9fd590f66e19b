"""A WatchedArray is a NumPy view of pinned memory that reports its reads and writes.

A view may be made long before it is used, and NumPy itself has no hooks.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy
import torch

from .._tensors import map_leaves
from .patches import Patches
from .watcher import Use, Watcher

_READING_METHODS = (
    *("__bool__", "__float__", "__index__", "__int__"),
    *("__reduce_ex__", "__repr__", "__str__", "argmax", "argmin", "argsort", "astype"),
    *(
        "copy",
        "dot",
        "flatten",
        "item",
        "nonzero",
        "take",
        "tobytes",
        "tofile",
        "tolist",
    ),
)
# Functions of NumPy's that make a view, or look only at the shape.
_NOT_READING = frozenset(
    [
        "array_split",
        "broadcast_to",
        "empty_like",
        "expand_dims",
        "moveaxis",
        "ndim",
        "ones_like",
        "reshape",
        "shape",
        "size",
        "split",
        "squeeze",
        "swapaxes",
        "transpose",
        "zeros_like",
    ]
)


class WatchedArray(numpy.ndarray):
    watched_as: tuple[torch.Tensor, Watcher] | None = None

    def __array_finalize__(self, parent: Any) -> None:
        source = getattr(parent, "watched_as", None)
        if source is not None:
            storage = source[0].untyped_storage()
            if 0 <= self.ctypes.data - storage.data_ptr() < storage.nbytes():
                self.watched_as = source

    def __getitem__(self, key: Any) -> Any:
        item = super().__getitem__(key)
        if getattr(item, "watched_as", None) is None:  # It is a number or a copy.
            _note(_view_at(self, key), writes=False)
        return item

    def __setitem__(self, key: Any, value: Any) -> None:
        _note(value, writes=False)
        _note(_view_at(self, key), writes=True)
        self.view(numpy.ndarray)[key] = _plain(value)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def fill(self, value: Any) -> None:
        self[...] = value

    def __array_ufunc__(
        self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any
    ) -> Any:
        outputs = kwargs.get("out", ())
        for value in inputs:
            _note(value, writes=False)
        for value in outputs:
            _note(value, writes=True)
        result = getattr(ufunc, method)(*_plain(inputs), **_plain(kwargs))
        return outputs[0] if len(outputs) == 1 else result

    def __array_function__(
        self, function: Any, types: Any, args: Any, kwargs: Any
    ) -> Any:
        if function.__name__ in _NOT_READING:
            return super().__array_function__(function, types, args, kwargs)
        read = args[1:] if function is numpy.copyto else args
        map_leaves(lambda value: _note(value, writes=False), read)
        _note(args[0] if function is numpy.copyto else kwargs.get("out"), writes=True)
        return function(*_plain(args), **_plain(kwargs))


def _reading(name: str) -> Any:
    def method(self: WatchedArray, *args: Any, **kwargs: Any) -> Any:
        _note(self, writes=False)
        return getattr(self.view(numpy.ndarray), name)(*args, **kwargs)

    return method


for _name in _READING_METHODS:
    setattr(WatchedArray, _name, _reading(_name))


def watched(array: Any, tensor: torch.Tensor, watcher: Watcher) -> Any:
    view = array.view(WatchedArray)
    view.watched_as = tensor, watcher
    return view


def watch_conversions(patches: Patches) -> None:
    """Follows a watched array through the functions that would drop its class."""

    def copy(original: Any, *args: Any, **kwargs: Any) -> Any:
        map_leaves(lambda value: _note(value, writes=False), args[:1])
        return original(*args, **kwargs)

    def view(original: Any, *args: Any, **kwargs: Any) -> Any:
        data, result = args[0] if args else None, original(*args, **kwargs)
        if not isinstance(data, WatchedArray) or data.watched_as is None:
            return result
        storage = data.watched_as[0].untyped_storage()
        is_tensor = isinstance(result, torch.Tensor)
        offset = (
            result.data_ptr() if is_tensor else result.ctypes.data
        ) - storage.data_ptr()
        if not 0 <= offset < storage.nbytes():
            _note(data, writes=False)
            return result
        if not is_tensor:
            return watched(result, *data.watched_as)
        layout = offset // result.itemsize, result.shape, result.stride()
        return result.new_empty(0).set_(storage, *layout)

    for module, name in (numpy, "array"), (torch, "tensor"):
        patches.wrap(module, name, copy)
    for module, name in (numpy, "asarray"), (torch, "as_tensor"), (torch, "from_numpy"):
        patches.wrap(module, name, view)


def _plain(value: Any) -> Any:
    return map_leaves(
        lambda x: x.view(numpy.ndarray) if isinstance(x, WatchedArray) else x, value
    )


def _view_at(array: WatchedArray, key: Any) -> Any:
    """Returns a view of the elements that `key` picks, or else the whole array."""
    keys = key if isinstance(key, tuple) else (key,)
    if not any(part is Ellipsis for part in keys):
        keys = (*keys, ...)  # With it, even one element is a view.
    view: Any = numpy.ndarray.__getitem__(array, keys)
    return view if view.watched_as is not None or not view.size else array


def _note(array: Any, writes: bool) -> None:
    if not isinstance(array, WatchedArray) or array.watched_as is None:
        return
    tensor, watcher = array.watched_as
    offset = array.ctypes.data - tensor.untyped_storage().data_ptr()
    offset += sum((n - 1) * s for n, s in zip(array.shape, array.strides) if s < 0)
    layout = 1, offset, (*array.shape, array.itemsize), (*map(abs, array.strides), 1)
    watcher.work(watcher.callers(sys._getframe()), None, [Use(tensor, writes, layout)])
