"""This module wraps the few calls of the CUDA driver that PyTorch doesn't offer."""

import ctypes
import functools
import math
import weakref
from collections.abc import Callable
from ctypes import byref, c_int, c_size_t, c_uint, c_ulonglong, c_void_p
from typing import NamedTuple

import torch

_NON_BLOCKING = 1
_GREEN_DEFAULT_STREAM = 1
_CAPTURE_ACTIVE = 1
_CAPTURE_THREAD_LOCAL = 1
_KERNEL_NODE = 0
_AUTO_FREE_ON_LAUNCH, _USE_NODE_PRIORITY = 1, 8
_INVALID_CONTEXT = 201
_SM_RESOURCE = 1


class Sms(ctypes.Structure):
    """A CUdevResource that holds a set of SMs, with room for later versions of it."""

    _fields_ = (("head", c_uint * 24), ("count", c_uint), ("tail", c_uint * 39))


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
    library = ctypes.CDLL("libcuda.so.1")
    library.cuGraphLaunch.argtypes = c_void_p, c_void_p
    library.cuMemcpyDtoDAsync_v2.argtypes = c_void_p, c_void_p, c_size_t, c_void_p
    return library


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_library(), name)(*arguments):
        raise RuntimeError(f"{name} failed with CUDA error {status}")


# Streams


class StreamKind(NamedTuple):
    """A StreamKind has what a captured kernel keeps of its stream."""

    device: torch.device
    priority: int
    green_context: int | None  # Which confines the stream to some SMs.


def kind_of(stream: torch.cuda.Stream) -> StreamKind:
    handle, priority, green = c_void_p(stream.cuda_stream), c_int(), c_void_p()
    _call("cuStreamGetPriority", handle, byref(priority))
    if hasattr(_library(), "cuStreamGetGreenCtx"):  # It came with CUDA 12.4.
        _call("cuStreamGetGreenCtx", handle, byref(green))
    return StreamKind(stream.device, priority.value, green.value)


def new_stream(kind: StreamKind) -> torch.cuda.Stream:
    """Makes a stream. PyTorch's own come from a pool, which the user's code shares."""
    handle, options = c_void_p(), (_NON_BLOCKING, kind.priority)
    if kind.green_context:
        green = c_void_p(kind.green_context)
        _call("cuGreenCtxStreamCreate", byref(handle), green, *options)
    else:
        _call("cuStreamCreateWithPriority", byref(handle), *options)
    return torch.cuda.ExternalStream(handle.value, kind.device)


def sm_count(kind: StreamKind) -> int:
    """Returns how many SMs such a stream may use."""
    if not kind.green_context:
        return int(torch.cuda.get_device_properties(kind.device).multi_processor_count)
    sms, green = Sms(), c_void_p(kind.green_context)
    _call("cuGreenCtxGetDevResource", green, byref(sms), _SM_RESOURCE)
    return int(sms.count)


def has_green_streams() -> bool:
    return hasattr(_library(), "cuGreenCtxStreamCreate")  # It came with CUDA 12.5.


def split_sms(device: torch.device, count: int) -> tuple[Sms, Sms]:
    """Returns the smallest group of at least `count` SMs that the card has, and the rest."""
    whole, group, rest = (Sms() for _ in range(3))
    _call("cuDeviceGetDevResource", _handle_of(device), byref(whole), _SM_RESOURCE)
    # The flags that allow smaller groups give up the clusters that cuDNN needs.
    groups, flags = c_uint(1), 0
    _call(
        "cuDevSmResourceSplitByCount",
        *map(byref, (group, groups, whole, rest)),
        flags,
        count,
    )
    return group, rest


def new_green_context(device: torch.device, sms: Sms) -> int:
    description, context = c_void_p(), c_void_p()
    _call("cuDevResourceGenerateDesc", byref(description), byref(sms), 1)
    handle = _handle_of(device)
    _call(
        "cuGreenCtxCreate", byref(context), description, handle, _GREEN_DEFAULT_STREAM
    )
    return context.value or 0


def _handle_of(device: torch.device) -> c_int:
    handle = c_int()
    _call("cuDeviceGet", byref(handle), device.index)
    return handle


def on_current_stream(name: str, device: torch.device) -> Callable[..., None]:
    """Returns a driver's function, with the current stream as its last argument.

    The card idles until a launch, and these take a third as long as PyTorch's own.
    """
    function, index = getattr(_library(), name), device.index
    current_device = torch._C._cuda_getDevice
    current_stream = torch._C._cuda_getCurrentRawStream

    def call(*arguments: int) -> None:
        status = _INVALID_CONTEXT
        if current_device() == index:
            status = function(*arguments, current_stream(index))
        if status == _INVALID_CONTEXT:
            with torch.cuda.device(index):
                torch.cuda.current_stream().query()  # Gives a new thread its context.
                status = function(*arguments, current_stream(index))
        if status:
            raise RuntimeError(f"{name} failed with CUDA error {status}")

    return call


def wait_for_device(device: torch.device) -> None:
    """Does what torch.cuda.synchronize does, which a set-up slows with its patches."""
    with torch.cuda.device(device):
        _call("cuCtxSynchronize")


# Captures


def begin_capture(stream: torch.cuda.Stream) -> None:
    """Begins a capture that forbids nothing to other threads."""
    handle = c_void_p(stream.cuda_stream)
    _call("cuStreamBeginCapture_v2", handle, _CAPTURE_THREAD_LOCAL)


def end_capture(stream: torch.cuda.Stream) -> Callable[[], None]:
    """Returns what launches the graph on the current stream, and frees it when it dies."""
    graph, executable = c_void_p(), c_void_p()
    _call("cuStreamEndCapture", c_void_p(stream.cuda_stream), byref(graph))
    try:
        flags = c_ulonglong(_AUTO_FREE_ON_LAUNCH | _USE_NODE_PRIORITY)
        _call("cuGraphInstantiateWithFlags", byref(executable), graph, flags)
    finally:
        _call("cuGraphDestroy", graph)
    call = on_current_stream("cuGraphLaunch", stream.device)
    launch = functools.partial(call, executable.value)
    free = weakref.finalize(launch, _library().cuGraphExecDestroy, executable)
    free.atexit = False  # type: ignore[misc]
    return launch


def abandon_capture(stream: torch.cuda.Stream) -> None:
    """Ends the stream's capture, however broken it is, and keeps nothing."""
    graph = c_void_p()
    if _library().cuStreamEndCapture(c_void_p(stream.cuda_stream), byref(graph)) == 0:
        _call("cuGraphDestroy", graph)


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


def is_capturing(stream: torch.cuda.Stream) -> bool:
    """False once a forbidden call has invalidated the capture."""
    return _capture_info(stream)[0] == _CAPTURE_ACTIVE


def node_count(stream: torch.cuda.Stream) -> int:
    """Counts the nodes of the graph that the stream is capturing, if it still is."""
    count, (status, graph) = c_size_t(), _capture_info(stream)
    if status == _CAPTURE_ACTIVE:
        _call("cuGraphGetNodes", graph, None, byref(count))
    return count.value


def nodes(stream: torch.cuda.Stream) -> list[int]:
    """Returns those nodes. The driver lists them in the order of their capture."""
    count = c_size_t(node_count(stream))
    handles = (c_void_p * count.value)()
    if count.value:
        _call("cuGraphGetNodes", _capture_info(stream)[1], handles, byref(count))
    return list(handles)


def _is_kernel(node: int) -> bool:
    kind = c_int()
    _call("cuGraphNodeGetType", c_void_p(node), byref(kind))
    return kind.value == _KERNEL_NODE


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
