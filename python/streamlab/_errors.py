"""Errors that name the user's line and the cure."""

import sysconfig
import traceback
from pathlib import Path

import torch

NO_HOST_READS = (
    "Keep the value on the GPU: return the tensor and read it after the call, choose "
    "with torch.where, and make constant tensors outside the function."
)

# By words of the message that PyTorch or CUDA gives.
_CURES = {
    "synchronizing CUDA operation": (
        "it waits for the GPU, as .item(), .cpu(), an `if` on a tensor and a copy "
        f"from pageable memory all do. {NO_HOST_READS}"
    ),
    "capturable": "the optimiser counts steps on the host. Give it capturable=True.",
    "legacy stream": (
        "it uses the default stream. If a loss or an output of an earlier eager step "
        "is still alive, its gradients are tied to that stream: delete or detach it."
    ),
    "not permitted when stream is capturing": (
        "CUDA forbids that call in a graph. Move it out of the function, and remove "
        "any torch.cuda.synchronize()."
    ),
}


class CaptureError(RuntimeError):
    """The function can't run as a CUDA graph. CUDA and the model stay usable."""


class NotReplayable(Exception):
    """The function can run as a plain graph, but not operator by operator."""


def users_line(frames: traceback.StackSummary) -> str:
    """The innermost frame outside installed libraries, or else outside PyTorch."""
    ours = (f"{Path(torch.__file__).parent}/", f"{Path(__file__).parent}/_", "<frozen")
    installed = tuple(f"{sysconfig.get_path(kind)}/" for kind in ("purelib", "stdlib"))
    for prefixes in (ours + installed, ours):
        for frame in reversed(frames):
            if not frame.filename.startswith(prefixes):
                source = f" `{frame.line}`" if frame.line else ""
                return f"{frame.filename}:{frame.lineno}{source}"
    return "The function"


def capture_error(error: Exception) -> CaptureError:
    """For a function that ran eagerly, and raised `error` during capture."""
    where = users_line(traceback.extract_tb(error.__traceback__))
    message = str(error)
    cause = next(
        (cure for words, cure in _CURES.items() if words in message),
        message.partition("\n")[0] + " Move that out of the function.",
    )
    return CaptureError(f"{where} can't be captured in a CUDA graph: {cause}")
