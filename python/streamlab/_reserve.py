"""This module has `reserve_sms`, which keeps room on the card for urgent work."""

import functools
import numbers

import torch

from ._gpu import driver
from ._transfer.options import Device, resolve_device

_HIGHEST_PRIORITY = -100  # The driver takes this for the highest that it has.
_CURE = "torch.cuda.Stream(priority=-1) gives urgent work a priority on any card."


def reserve_sms(
    count: int,
    *,
    exclusive: bool = False,
    device: Device = None,
) -> tuple[torch.cuda.Stream, torch.cuda.Stream]:
    """Returns a stream for urgent work, and one for background work.

    The urgent stream has the highest priority. The background stream's kernels are kept
    off `count` SMs, and so are those of a backward pass whose forward pass ran on it.
    Both streams start after the work that the current stream has queued so far.

    The streams are valid until the process ends. The same arguments give the same two.

    Args:
        count: How many SMs the background can't use. The card rounds it up to a size
            that it supports, which is a multiple of 8 on Hopper.
        exclusive: If true, the urgent stream uses only those SMs, so that it never
            shares one with a long block of the background. Otherwise it may use all.
        device: The GPU. By default it is the current one.

    Raises:
        ValueError: If `count` would leave either stream no SM.
        RuntimeError: If there is no GPU, or the card or its driver can't divide SMs.
    """
    if isinstance(count, bool) or not isinstance(count, numbers.Integral):
        raise TypeError(f"count is {count!r}, and must be a whole number of SMs.")
    gpu = _resolve(device)
    total = torch.cuda.get_device_properties(gpu).multi_processor_count
    if not 0 < count < total:
        raise ValueError(
            f"count is {count}, and must be from 1 to {total - 1}, since the card has "
            f"{total} SMs."
        )
    streams = _streams(gpu, int(count), bool(exclusive))
    for stream in streams:
        stream.wait_stream(torch.cuda.current_stream(gpu))
    return streams


def _resolve(given: Device) -> torch.device:
    if not torch.cuda.is_available():
        raise RuntimeError(
            "reserve_sms needs a GPU, and PyTorch sees none. `streamlab check` can run "
            "the script without one."
        )
    device = torch.device("cuda" if given is None else given)
    if device.type != "cuda":
        raise ValueError(f"device is {device}, and must be a CUDA device.")
    device = resolve_device(device)
    if device.index >= (gpus := torch.cuda.device_count()):
        raise ValueError(f"device is {device}, and the last GPU is cuda:{gpus - 1}.")
    return device


@functools.cache
def _streams(
    device: torch.device, count: int, exclusive: bool
) -> tuple[torch.cuda.Stream, torch.cuda.Stream]:
    """Makes the two streams, and the green contexts that confine them.

    None of these is ever destroyed. PyTorch's allocator, autograd's nodes and CUDA graphs
    all keep using a stream after its Python object has died.
    """
    if not driver.has_green_streams():
        raise RuntimeError(
            f"reserve_sms needs an NVIDIA driver for CUDA 12.5 or later. {_CURE}"
        )
    with torch.cuda.device(device):
        torch.cuda.current_stream().query()  # This gives a new thread its context.
        try:
            reserved, rest = driver.split_sms(device, count)
            if not (reserved.count and rest.count):
                raise ValueError(
                    f"count is {count}, which this card rounds up so far that the "
                    "background would have no SM. Reserve fewer."
                )
            own = driver.new_green_context(device, reserved) if exclusive else None
            others = driver.new_green_context(device, rest)
            return (
                driver.new_stream(driver.StreamKind(device, _HIGHEST_PRIORITY, own)),
                driver.new_stream(driver.StreamKind(device, 0, others)),
            )
        except RuntimeError as error:
            raise RuntimeError(
                f"{torch.cuda.get_device_name(device)} can't set {count} SMs apart: "
                f"{error}. {_CURE}"
            ) from None
