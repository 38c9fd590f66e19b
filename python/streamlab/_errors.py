"""This module has the package's errors, and finds the user's line and the cure for each."""

import itertools
import re
import traceback
import types
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from ._packages import is_installed

_PACKAGE = f"{Path(__file__).parent}/"
_PYTORCH = f"{Path(torch.__file__).parent}/"

READS_ON_HOST = (
    "it reads a tensor's value on the host, as .item(), .tolist(), .cpu() and an `if` "
    "on a tensor all do. Keep the value on the GPU: return the tensor and read it "
    "after the call, or choose with torch.where."
)
NOT_CAPTURABLE = "the optimiser counts its steps on the host. Give it capturable=True."

# By the place in PyTorch at which the function waited for the GPU. A key is a pattern
# for a file, which may go on to name one of its functions after a colon.
_CURES_BY_PLACE = {
    r"distributions/distribution": (
        "the distribution checks its arguments on the host. Give it "
        "validate_args=False."
    ),
    r"nn/functional:grouped_mm": (
        "grouped_mm reads the groups' sizes on the host, except in bfloat16 on a recent "
        'card. Use bfloat16, or torch.compile with backend="streamlab".'
    ),
    r"amp/grad_scaler": (
        "the gradient scaler looks for infinities on the host. Give the optimiser "
        "fused=True."
    ),
    r"optim/lr_scheduler": (
        "the scheduler reads the rate on the host. Step it outside the function."
    ),
    r"optim/sgd": "SGD reads a tensor's rate on the host. Give it fused=True.",
    r"optim/(adam\w*|adadelta|asgd|[nr]adam|rmsprop|rprop)": NOT_CAPTURABLE,
    r"optim/(?!optimizer)\w+": (
        "this optimiser reads values on the host. Step it outside the function."
    ),
    r"nn/utils/clip_grad": (
        "it looks at the gradients' norm on the host. Leave error_if_nonfinite off."
    ),
}

# By words of the message that PyTorch or CUDA gives.
_CURES_BY_MESSAGE = {
    "capturable": NOT_CAPTURABLE,
    "Cannot copy between CPU and CUDA": (
        "it copies between the GPU and pageable memory. Read results after the call."
    ),
    "CUDA generator not in capture mode": (
        "it draws from a generator of its own. Leave out generator=, and seed the "
        "default one with torch.cuda.manual_seed."
    ),
    "legacy stream": (
        "it uses the default stream. If a loss or an output of an earlier eager step "
        "is still alive, its gradients are tied to that stream: delete or detach it."
    ),
    "not permitted when stream is capturing": (
        "it waits for the GPU, or makes another call that CUDA forbids in a graph. Move "
        "it out of the function, and read results after the call."
    ),
}


class CaptureError(RuntimeError):
    """The function can't run as a CUDA graph. CUDA and the model stay usable."""


class NotReplayable(Exception):
    """The function keeps its plain graph. The message is a clause that says why."""


class NotRepeatable(Exception):
    """No graph would do what the function does, so it must run itself.

    The message gives the cause and the cure, as whole sentences.
    """


class Refusal(NamedTuple):
    """A line that no graph can hold."""

    line: str
    cause: str  # With its cure.

    def __str__(self) -> str:
        return f"{self.line} can't be captured in a CUDA graph: {self.cause}"


def warn(message: str) -> None:
    """Warns at the line that called streamlab."""
    frames = traceback.extract_stack()
    ours = itertools.takewhile(_is_ours, reversed(frames))
    warnings.warn(message, stacklevel=len(list(ours)) + 1)


def _is_ours(frame: traceback.FrameSummary) -> bool:
    return frame.filename.startswith(_PACKAGE) and not frame.filename.endswith(
        "_test.py"
    )


def _inside_function(
    frames: Iterable[traceback.FrameSummary],
) -> Iterator[traceback.FrameSummary]:
    """Keeps the frames of the user's function and of what it calls, innermost first."""
    for frame in frames:
        if not _is_ours(frame):
            yield frame
        elif frame.name == "call_function":
            return


def frames_from(frame: types.FrameType | None) -> Iterator[traceback.FrameSummary]:
    """Yields a running frame and then its callers, and reads no source file."""
    while frame:
        code = frame.f_code
        yield traceback.FrameSummary(
            code.co_filename, frame.f_lineno, code.co_name, lookup_line=False
        )
        frame = frame.f_back


def users_frame(
    frames: Iterable[traceback.FrameSummary],
) -> traceback.FrameSummary | None:
    """Finds the innermost frame of the user's code, or else a library's, or a layer's.

    `frames` starts from the innermost, and is read only as far as is needed.
    """
    library = layer = None
    for frame in _inside_function(frames):
        if not is_installed(frame.filename):
            return frame
        if library is None and not frame.filename.startswith(_PYTORCH):
            library = frame
        if layer is None and frame.name == "forward":
            layer = frame
    return layer if library is None else library


def users_line(frames: Sequence[traceback.FrameSummary] | None = None) -> str:
    """Names the line that users_frame finds, with its source, for a message.

    `frames` starts from the outermost. By default they are those that are running now.
    """
    frames = traceback.extract_stack() if frames is None else frames
    if (frame := users_frame(reversed(frames))) is None:
        return "The function"
    source = f" `{frame.line}`" if frame.line else ""
    return f"{frame.filename}:{frame.lineno}{source}"


def refusal(
    cause: str, frames: Sequence[traceback.FrameSummary] | None = None
) -> Refusal:
    """Refuses a wait for the GPU, with a more exact cure if PyTorch itself waits."""
    frames = traceback.extract_stack() if frames is None else frames
    for frame in _inside_function(reversed(frames)):
        file = frame.filename.removeprefix(_PYTORCH).removesuffix(".py")
        for pattern, cure in _CURES_BY_PLACE.items():
            if re.fullmatch(f"{pattern}(:.*)?", f"{file}:{frame.name}"):
                return Refusal(users_line(frames), cure)
        if frame.filename == file + ".py" and not is_installed(frame.filename):
            break  # What PyTorch calls back, such as a hook, is the user's own.
    return Refusal(users_line(frames), cause)


def capture_error(error: Exception, seen: Sequence[Refusal] = ()) -> CaptureError:
    """Explains why a function that ran eagerly raised `error` during capture.

    `seen` has the waits that its eager calls made, which may name the cure.
    """
    frames, message = traceback.extract_tb(error.__traceback__), str(error)
    line = users_line(frames)
    known = (cure for words, cure in _CURES_BY_MESSAGE.items() if words in message)
    cause = next(known, message.partition("\n")[0] + " Move that out of the function.")
    found = Refusal(line, cause)
    if "Cannot copy" in message or "not permitted" in message:
        found = next((r for r in seen if r.line == line), refusal(cause, frames))
    return CaptureError(str(found))
