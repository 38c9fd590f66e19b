"""The one line that puts a function on streams."""

import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch._C._dynamo.guards import TensorGuards
from torch.utils import _pytree as pytree

from ._gpu.capture import return_streams, take_streams
from ._gpu.launcher import Launcher
from ._gpu.search import Options
from ._program.planner import MAX_STREAMS
from ._report import Report


class Parallelized:
    """What `parallelize` returns. Call it as you would the function.

    Attributes:
        report: Of the inputs' shapes in the latest call.
    """

    report: Report

    def __init__(
        self,
        fn: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        options: Options,
        max_shapes: int = 1,
        copy_outputs: bool = True,
    ) -> None:
        self._fn, self._options = fn, options
        self._max_shapes, self._copy_outputs = max_shapes, copy_outputs
        leaves, structure = _flatten(args, kwargs)
        self._device = _device_of(leaves)
        self._streams = take_streams(self._device)
        weakref.finalize(self, return_streams, self._streams)
        self._launchers: dict[Hashable, Launcher] = {}
        self._lock = threading.Lock()
        self._last_stream = torch.cuda.current_stream(self._device)
        self._last_handle, self._index = (
            self._last_stream.cuda_stream,
            self._device.index,
        )
        self._select(leaves, structure)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # The card idles until the launch, so a call like the last one does little.
        with self._lock:
            if kwargs or not self._is_like_latest(args):
                args = self._select(*_flatten(args, kwargs))
            # All calls share the graphs' memory, so they must not overlap.
            if torch._C._cuda_getCurrentRawStream(self._index) != self._last_handle:
                stream = torch.cuda.current_stream(self._device)
                stream.wait_stream(self._last_stream)
                self._last_stream, self._last_handle = stream, stream.cuda_stream
            return self._latest.launch(args, self._copy_outputs)

    def _is_like_latest(self, args: tuple[Any, ...]) -> bool:
        return (
            len(args) == self._bare_tensors
            and getattr(self._fn, "training", None) is self._training
            and self._guards.check(*args)
        )

    def _select(self, leaves: tuple[Any, ...], structure: Any) -> tuple[Any, ...]:
        """Makes the launcher for these inputs the latest, and returns them."""
        training = getattr(self._fn, "training", None)
        key = (training, structure, *map(_signature, leaves))
        launcher = self._launchers.get(key)
        if launcher is None:
            if len(self._launchers) == self._max_shapes:
                raise RuntimeError(
                    f"The function already has plans for max_shapes={self._max_shapes} "
                    "kinds of input, and each new shape, type or Python value needs its "
                    "own. Pad the inputs, pass numbers as tensors, or raise max_shapes."
                )
            if _device_of(leaves, self._device) != self._device:
                raise ValueError(
                    f"The function was set up for inputs on {self._device}."
                )
            call = _flat_call(self._fn, structure)
            launcher = Launcher(call, leaves, self._streams, self._options)
            self._launchers[key] = launcher
            torch.cuda.empty_cache()  # The plans that lost.
        self._latest, self._training, self.report = launcher, training, launcher.report
        self._bare_tensors = len(leaves) if structure is None else None
        if structure is None:
            self._guards = TensorGuards(
                *leaves, dynamic_dims_sizes=None, dynamic_dims_strides=None
            )
        return leaves


def parallelize(
    fn: Callable[..., Any],
    /,
    *example_inputs: Any,
    max_streams: int = MAX_STREAMS,
    max_bytes: int | None = None,
    max_shapes: int = 8,
    copy_outputs: bool = True,
    **example_keyword_inputs: Any,
) -> Parallelized:
    """Returns `fn` as one CUDA graph, on the streams that measure fastest.

    Python's branches and side effects are fixed at capture, and outputs are
    detached: to train, put the backward pass inside `fn`.

    Args:
        fn: A module, a compiled module or any function, such as a training step.
        example_inputs: Its arguments. Tensors may be nested, and must be on the GPU.
        max_streams: From 1 to 16.
        max_bytes: The memory that a plan may take. By default, twice that of a plain
            graph, plus 128 MB.
        max_shapes: How many kinds of input are planned before a new one is an error.
        copy_outputs: If false, the next call overwrites the outputs.

    Raises:
        CaptureError: With the line that a graph can't hold, and the cure.
    """
    if not 1 <= max_streams <= MAX_STREAMS:
        raise ValueError(f"max_streams is from 1 to {MAX_STREAMS}, not {max_streams}.")
    if max_shapes < 1:
        raise ValueError(f"max_shapes is at least 1, not {max_shapes}.")
    if max_bytes is not None and max_bytes < 0:
        raise ValueError(f"max_bytes is at least 0, not {max_bytes}.")
    options = Options(max_streams, None if max_bytes is None else int(max_bytes))
    return Parallelized(
        fn, example_inputs, example_keyword_inputs, options, max_shapes, copy_outputs
    )


def _flatten(
    args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], Any]:
    """The structure is None for bare tensors, which saves a call some microseconds."""
    if not kwargs and all(type(arg) is torch.Tensor for arg in args):
        return args, None
    leaves, structure = pytree.tree_flatten((args, kwargs))
    return tuple(leaves), structure


def _flat_call(
    fn: Callable[..., Any], structure: Any
) -> Callable[[Sequence[Any]], Any]:
    def call(leaves: Sequence[Any]) -> Any:
        args, kwargs = (
            (leaves, {}) if structure is None else structure.unflatten(leaves)
        )
        return fn(*args, **kwargs)

    return call


def _signature(leaf: Any) -> Hashable:
    if isinstance(leaf, torch.Tensor):
        return (leaf.shape, leaf.stride(), leaf.dtype, leaf.device)
    if not isinstance(leaf, Hashable):
        raise TypeError(
            f"An input is a {type(leaf).__name__}, which can't be compared between calls. "
            "Pass tensors on the GPU and plain values, in tuples, lists or dicts."
        )
    return (type(leaf), leaf)


def _device_of(
    leaves: Sequence[Any], default: torch.device | None = None
) -> torch.device:
    if not torch.cuda.is_available():
        raise RuntimeError("parallelize needs a CUDA GPU. streamlab.plan needs none.")
    devices = {leaf.device for leaf in leaves if isinstance(leaf, torch.Tensor)}
    if len(devices) > 1 or any(device.type != "cuda" for device in devices):
        places = " and ".join(sorted(map(str, devices)))
        raise ValueError(
            f"Every input tensor must be on one GPU, but they are on {places}."
        )
    return next(
        iter(devices), default or torch.device("cuda", torch.cuda.current_device())
    )
