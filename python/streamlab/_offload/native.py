"""This module declares the C functions in python/offload."""

import ctypes
import functools
from ctypes import c_bool, c_char_p, c_double, c_int64, c_size_t, c_void_p

from .._transfer.library import declare

_SIGNATURES = {
    "Solve": (c_char_p, c_char_p, c_void_p),
    "LeastBudget": (c_int64, c_char_p),
    "ResidentNs": (c_double, c_char_p),
    "BudgetOfFreeStreaming": (c_int64, c_char_p),
    "NewStreamer": (c_void_p, c_char_p, c_char_p),
    "DeleteStreamer": (None, c_void_p),
    "StartStreaming": (c_size_t, c_void_p, c_void_p),
    "BeginUse": (c_size_t, c_void_p, c_void_p, c_size_t, c_void_p),
    "EndUse": (c_size_t, c_void_p, c_void_p),
    "Surprises": (c_int64, c_void_p),
    "Pin": (c_char_p, c_int64, c_void_p, c_void_p),
    "Unpin": (None, c_void_p),
    "PackedBytes": (c_int64, c_void_p),
    "SetPacked": (c_char_p, c_void_p, c_bool),
    "LaunchUnpack": (c_char_p, c_void_p, c_void_p, c_void_p, c_void_p),
    "OpenLink": (c_char_p, c_void_p, c_int64, c_void_p),
    "CloseLink": (None, c_void_p),
    "Submit": (c_char_p, c_void_p, c_void_p, c_size_t),
    "Await": (c_char_p, c_void_p, c_int64),
    "BorrowSlot": (c_char_p, c_void_p, c_int64, c_void_p, c_void_p),
    "ReturnSlot": (c_char_p, c_void_p, c_int64, c_void_p),
}


@functools.cache
def library() -> ctypes.CDLL:
    return declare(_SIGNATURES)
