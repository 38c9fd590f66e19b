"""This module finds where this build of PyTorch keeps a tensor's fields in memory.

Asking PyTorch about each tensor of a model takes several percent of a training step,
and comparing a few bytes of each takes next to nothing. The places aren't part of any
interface, so they are found by experiment, on tensors whose fields are known.
"""

import ctypes
import functools
import struct
from collections.abc import Callable
from typing import NamedTuple

import torch

WORD = struct.calcsize("P")
# A TensorImpl has room for this many sizes and strides, and keeps more elsewhere.
MOST_DIMENSIONS = 5
# The shortest that these structures are known to be.
_TENSOR_WORDS, _STORAGE_WORDS, _AUTOGRAD_WORDS = 21, 6, 20


class TensorFields(NamedTuple):
    """Offsets in bytes."""

    layout: range  # In a TensorImpl: from its storage to its dtype.
    autograd: int  # In a TensorImpl: the pointer to its AutogradMeta, or null.
    users: int  # In a TensorImpl or a StorageImpl: a 32-bit count of references.
    data: int  # In a StorageImpl: its address.
    requires_grad: int  # In an AutogradMeta: one byte.
    grad: int  # In an AutogradMeta: the pointer to its gradient's TensorImpl.


def word_at(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


@functools.cache
def tensor_fields() -> TensorFields | None:
    """None if any of them isn't where it can be found."""
    with (
        torch.inference_mode(False),
        torch.utils._python_dispatch._disable_current_modes(),
    ):
        try:
            return _find_fields()
        except ValueError:
            return None


def _find_fields() -> TensorFields:
    tensor = torch.empty(999, dtype=torch.float32, device="cpu").as_strided(
        (7, 11), (37, 3), 101
    )
    storage = tensor.untyped_storage()
    words = _words(tensor._cdata, _TENSOR_WORDS)
    known = (storage._cdata, 7, 11, 37, 3, 101, tensor.numel())
    places = [WORD * words.index(value) for value in known]
    layout = range(min(places), max(places) + 2 * WORD)  # The dtype is after the count.
    if not _differences(tensor._cdata, layout, lambda: _retype(tensor)):
        raise ValueError

    leaf, gradient = (
        torch.zeros(1, dtype=torch.float32, device="cpu") for _ in range(2)
    )
    before = _words(leaf._cdata, _TENSOR_WORDS)
    leaf.requires_grad_()
    after = _words(leaf._cdata, _TENSOR_WORDS)
    (autograd,) = (
        WORD * i for i, (a, b) in enumerate(zip(before, after)) if b and not a
    )
    meta = word_at(leaf._cdata + autograd)
    leaf.grad = gradient
    grad = WORD * _words(meta, _AUTOGRAD_WORDS).index(gradient._cdata)
    everything = range(WORD * _AUTOGRAD_WORDS)
    (requires_grad,) = _differences(
        meta, everything, lambda: leaf.requires_grad_(False)
    )

    # In a c10::intrusive_ptr_target, the count follows the pointer to the vtable.
    users = ctypes.c_uint32.from_address(storage._cdata + WORD).value
    if users != torch._C._storage_Use_Count(storage._cdata) or autograd not in layout:
        raise ValueError
    data = WORD * _words(storage._cdata, _STORAGE_WORDS).index(storage.data_ptr())
    return TensorFields(layout, autograd, WORD, data, requires_grad, grad)


def _retype(tensor: torch.Tensor) -> None:
    tensor.data = tensor.view(torch.int32)


def _words(address: int, count: int) -> list[int]:
    return [word_at(address + WORD * index) for index in range(count)]


def _differences(address: int, span: range, change: Callable[[], object]) -> list[int]:
    """The offsets of the bytes that `change` changes."""
    before = ctypes.string_at(address + span.start, len(span))
    change()
    after = ctypes.string_at(address + span.start, len(span))
    return [offset for offset, a, b in zip(span, before, after) if a != b]
