"""This module wraps the few calls of the CUDA driver that PyTorch doesn't offer."""

import ctypes
import functools
import math
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p

import torch

_NON_BLOCKING = 1
_CAPTURE_ACTIVE = 1
_CAPTURE_RELAXED = 2
_KERNEL_NODE = 0
_PRIORITY_ATTRIBUTE = 8


class _KernelNodeParams(ctypes.Structure):
    """CUDA_KERNEL_NODE_PARAMS_v2."""

    _fields_ = (
        ("function", c_void_p),
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared_bytes", c_uint),
        ("parameters", c_void_p),
        ("extra", c_void_p),
        ("kernel", c_void_p),
        ("context", c_void_p),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_library(), name)(*arguments):
        raise RuntimeError(f"{name} failed with CUDA error {status}")


def new_stream(device: torch.device) -> torch.cuda.Stream:
    """PyTorch's own come from a pool of 32, which the user's code shares."""
    handle = c_void_p()
    _call("cuStreamCreate", byref(handle), _NON_BLOCKING)
    return torch.cuda.ExternalStream(handle.value, device)


def _capture_info(stream: torch.cuda.Stream) -> tuple[int, c_void_p]:
    status, graph = c_int(), c_void_p()
    handle = c_void_p(stream.cuda_stream)
    _call(
        "cuStreamGetCaptureInfo_v2",
        handle,
        byref(status),
        None,
        byref(graph),
        None,
        None,
    )
    return status.value, graph


def abandon_capture(stream: torch.cuda.Stream) -> None:
    """Replaces the stream's capture, however broken, with an empty one.

    PyTorch frees its generator and its allocator only by ending a sound capture.
    """
    handle, graph = c_void_p(stream.cuda_stream), c_void_p()
    if _library().cuStreamEndCapture(handle, byref(graph)) == 0:
        _call("cuGraphDestroy", graph)
    _call("cuStreamBeginCapture_v2", handle, _CAPTURE_RELAXED)


def is_capturing(stream: torch.cuda.Stream) -> bool:
    """False once a forbidden call has invalidated the capture."""
    return _capture_info(stream)[0] == _CAPTURE_ACTIVE


def node_count(stream: torch.cuda.Stream) -> int:
    """Of the graph that the stream is capturing."""
    count = c_size_t()
    _call("cuGraphGetNodes", _capture_info(stream)[1], None, byref(count))
    return count.value


def nodes(stream: torch.cuda.Stream) -> list[int]:
    """Of the same graph. The driver lists them in the order of their capture."""
    count = c_size_t(node_count(stream))
    handles = (c_void_p * count.value)()
    if count.value:
        _call("cuGraphGetNodes", _capture_info(stream)[1], handles, byref(count))
    return list(handles)


def _is_kernel(node: int) -> bool:
    kind = c_int()
    _call("cuGraphNodeGetType", c_void_p(node), byref(kind))
    return kind.value == _KERNEL_NODE


def raise_priority(node: int) -> None:
    """It counts only in a PyTorch that instantiates graphs with node priorities."""
    if _is_kernel(node):
        value = (c_int * 16)(-1)  # CUlaunchAttributeValue is a union of 64 bytes.
        _call(
            "cuGraphKernelNodeSetAttribute", c_void_p(node), _PRIORITY_ATTRIBUTE, value
        )


def share_of_card(node: int, sm_count: int) -> float:
    """A kernel's blocks over those that the card holds at once. 0 for a copy."""
    if not _is_kernel(node):
        return 0
    kernel, per_sm = _KernelNodeParams(), c_int()
    _call("cuGraphKernelNodeGetParams_v2", c_void_p(node), byref(kernel))
    # A kernel that the driver won't describe is taken to fill an SM with a block.
    _library().cuOccupancyMaxActiveBlocksPerMultiprocessor(
        byref(per_sm),
        c_void_p(kernel.function or kernel.kernel),
        math.prod(kernel.block),
        c_size_t(kernel.shared_bytes),
    )
    return min(1.0, float(math.prod(kernel.grid)) / (max(1, per_sm.value) * sm_count))
