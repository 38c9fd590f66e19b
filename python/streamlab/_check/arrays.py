"""A WatchedArray is a NumPy view of pinned memory that reports its reads and writes.

A view may be made long before it is used, and NumPy itself has no hooks.
"""

import ast
import collections
import functools
import itertools
import linecache
import re
import sys
import traceback
import types
import weakref
from collections.abc import Iterator
from typing import Any

import numpy
import torch

from .._patches import Patches
from .._tensors import map_leaves
from .expressions import UNKNOWN, Code, value_of
from .instructions import Hook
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
_CONVERSIONS = "array", "asarray", "ascontiguousarray", "asfortranarray", "frombuffer"
_VIEWING = re.compile(r"\b(memoryview|from_?buffer|readinto|recv_into)\(|\.data\b")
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
                _remember(self)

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

    def __buffer__(self, flags: int) -> memoryview:
        """From Python 3.12, `bytes`, a file's `write` and the like call this."""
        if not _asks_for_a_view(sys._getframe(1)):
            _note(self, writes=False)
        return self.view(numpy.ndarray).__buffer__(flags)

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


def _asks_for_a_view(caller: types.FrameType) -> bool:
    """Whether it takes a buffer only to keep it, so that nothing is read yet."""
    source = linecache.getline(caller.f_code.co_filename, caller.f_lineno)
    return caller.f_code is convert.__code__ or bool(_VIEWING.search(source))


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
    _remember(view)
    return view


def convert(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Calls a function that makes a plain array or a tensor, and follows what it is given."""
    data, result = args[0] if args else None, function(*args, **kwargs)
    if not isinstance(data, WatchedArray) or data.watched_as is None:
        _note_reads(data)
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


def watch_conversions(patches: Patches) -> None:
    """Follows a watched array through the functions that would drop its class."""
    for name in _CONVERSIONS:
        patches.wrap(numpy, name, convert)
    patches.wrap(torch, "from_numpy", convert)


def plan_copies(code: Code) -> Iterator[tuple[int, Hook]]:
    """Finds where a plain array is given a watched one, as in `plain[0] = view`.

    NumPy then reads the view's memory, and calls none of its methods.
    """
    for index, node in code.expressions():
        if isinstance(node, ast.Subscript):
            plain, given = node.value, [node.slice]
            if isinstance(node.ctx, ast.Store):
                given += _assigned_to(node)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            plain, given = node.func.value, [*node.args]
        else:
            continue
        hook = functools.partial(_before_copy, plain, given)
        yield code.instructions[index].offset, hook


def _assigned_to(target: Any) -> list[ast.expr]:
    parent = target.parent
    if isinstance(parent, ast.Assign):
        return [parent.value]
    if isinstance(parent, ast.Tuple):  # It is one of `a[i], b[i] = x, y`.
        for value in _assigned_to(parent):
            if isinstance(value, ast.Tuple) and len(value.elts) == len(parent.elts):
                return [value.elts[parent.elts.index(target)]]
    return []


def _before_copy(plain: ast.expr, given: list[ast.expr], frame: Any) -> bool:
    while (array := value_of(plain, frame)) is UNKNOWN:
        if not isinstance(plain, ast.Subscript):
            return False
        plain = plain.value  # A row of an array is an array too.
    if type(array) is not numpy.ndarray:
        return issubclass(type(array), (torch.Tensor, types.ModuleType))
    if not array.dtype.hasobject:
        for node in given:
            _note_given(node, frame)
    return False


def _note_given(node: ast.expr, frame: Any) -> None:
    if isinstance(node, (ast.Tuple, ast.List)):
        for element in node.elts:
            _note_given(element, frame)
    elif (value := value_of(node, frame)) is not UNKNOWN:
        _note_reads(value)
    else:  # If it gave a new view, then that is still on the interpreter's stack.
        for made in list(_recent):
            where, view = made.where, made()
            if view is not None and _is_made_by(where.get(id(frame)), node, frame):
                _note(view, writes=False)


class _Made(weakref.ref[WatchedArray]):
    """A _Made is a recent view, with the code and the offset of each frame that made it."""

    where: dict[int, tuple[types.CodeType, int]]


_recent: collections.deque[_Made] = collections.deque(maxlen=8)


def _remember(view: WatchedArray) -> None:
    made = _Made(view)
    made.where = {
        id(frame): (frame.f_code, frame.f_lasti)
        for frame, _ in itertools.islice(traceback.walk_stack(sys._getframe()), 12)
    }
    _recent.append(made)


def _is_made_by(where: Any, node: ast.expr, frame: Any) -> bool:
    """Whether the instruction that made a view is the last one of an expression."""
    if where is None or where[0] is not frame.f_code:
        return False
    _, line, _, column = next(
        itertools.islice(where[0].co_positions(), where[1] // 2, None)
    )
    return bool((line, column) == (node.end_lineno, node.end_col_offset))


def _note_reads(data: Any) -> None:
    """Notes the read of a watched array, or of those in a list of arrays."""
    if type(data) not in (list, tuple):
        _note(data, writes=False)
    elif data and issubclass(type(data[0]), (numpy.ndarray, list, tuple)):
        for item in data:
            _note_reads(item)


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
