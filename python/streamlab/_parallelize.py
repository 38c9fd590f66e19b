"""The one line that puts a function on streams, and the choice of graph for each call."""

import re
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch._C._dynamo.guards import TensorGuards
from torch.utils import _pytree as pytree

from ._errors import NotRepeatable, warn
from ._gpu.launcher import GpuBackend
from ._gpu.search import Options
from ._launch.graphs import Graphs
from ._launch.launcher import Backend, Launcher
from ._launch.miss import Miss, Remedy
from ._launch.signature import signature
from ._program.planner import MAX_STREAMS
from ._report import Report
from ._state.call import CopiedCall
from ._state.reach import Reach
from ._state.settings import is_intercepted
from ._state.undo import is_in_trial

_MENDING_CALLS_BEFORE_WARNING = 3
_INTERCEPTED = (
    "A mode or a transform of PyTorch's, such as vmap, must see each operator."
)


class Parallelized:
    """What `parallelize` returns. Call it as you would the function.

    Attributes:
        report: Of the graph that made the latest call, or of why none could.
    """

    report: Report

    def __init__(
        self,
        fn: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        backend: Backend,
        max_shapes: int = 1,
        copy_outputs: bool = True,
    ) -> None:
        self.__wrapped__, self._backend = fn, backend
        self._max_shapes, self._copy_outputs = max_shapes, copy_outputs
        self._graphs: dict[Hashable, Graphs] = {}
        self._set_ups = self._mending_calls = 0
        self._lends_gradients = True
        self._warned: set[Hashable] = set()
        self._lock = threading.RLock()
        # The last call's launcher, if that call's arguments were all distinct tensors.
        self._latest: Launcher | None = None
        graphs = self._set_up(signature(args, kwargs)[0], args, kwargs)
        if cause := graphs.variation():
            self._warn(cause)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # The card idles until the launch, so a call like the last one does little.
        with self._lock:
            if is_in_trial():  # It becomes part of another function's graph.
                return self.__wrapped__(*args, **kwargs)
            self._backend.follow_last_call(self._launchers)
            if is_intercepted():
                return self._call_plainly(_INTERCEPTED, _INTERCEPTED, args, kwargs)
            if (
                not self._latest
                or kwargs
                or not len(args) == len(set(map(id, args))) == self._tensor_count
                or not self._tensor_guards.check(*args)
            ):
                return self._choose(args, kwargs, is_likely=True)
            result = self._latest.launch(args, is_likely=True)
            if type(result) is Miss:
                return self._choose(args, kwargs, is_likely=False)
            return result

    def _launchers(self) -> list[Launcher]:
        return [x for graphs in self._graphs.values() for x in graphs.launchers]

    def _choose(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], is_likely: bool
    ) -> Any:
        """Makes the call with any graph that fits, or with a new one, or plainly."""
        self._latest = None
        key, tensors = signature(args, kwargs)
        if any(tensor.device != self._backend.device for tensor in tensors):
            raise ValueError(
                f"The function was set up for inputs on {self._backend.device}."
            )
        graphs = self._graphs.get(key) or Graphs()
        while not (cause := graphs.variation()):
            miss = graphs.launch(tensors, is_likely)
            if type(miss) is not Miss:
                self._remember(graphs.launchers[0], args, kwargs)
                return miss  # It is the function's result.
            if miss.remedy is Remedy.MENDING_CALL:
                self._mending_calls += 1
            if miss.remedy is Remedy.FIRST_CALL or (
                miss.remedy is Remedy.MENDING_CALL
                and self._mending_calls < _MENDING_CALLS_BEFORE_WARNING
            ):
                return self.__wrapped__(*args, **kwargs)
            cause = f"{miss.cause[0].upper()}{miss.cause[1:]}."
            if miss.remedy is Remedy.MENDING_CALL:
                return self._call_plainly(miss.remedy, cause, args, kwargs)
            self._set_ups -= graphs.drop_stale()
            if miss.remedy is Remedy.PLAIN_CALL:
                kind = re.sub(r"\bgoes from .*", "", cause)
                return self._call_plainly(kind, cause, args, kwargs)
            if miss.remedy is Remedy.SET_UP_WITHOUT_LOANS and self._lends_gradients:
                self._lends_gradients, self._set_ups = False, self._set_ups - 1
            graphs.is_closed = self._set_ups >= self._max_shapes
            if graphs.is_closed:
                cause += (
                    f" It has been set up max_shapes={self._max_shapes} times already. Pad "
                    "the inputs, keep numbers that change in tensors on the GPU, or raise "
                    "max_shapes."
                )
                return self._call_plainly("max_shapes", cause, args, kwargs)
            graphs, is_likely = self._set_up(key, args, kwargs), False
        return self._call_plainly(cause, cause, args, kwargs)

    def _set_up(
        self, key: Hashable, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Graphs:
        started, graphs = time.perf_counter(), self._graphs.get(key) or Graphs()
        call = CopiedCall(self.__wrapped__, args, kwargs)
        modules = []
        try:
            reach = Reach(call)
            modules = reach.owners(torch.nn.Module)
            _return_rates_to_gpu(reach.owners(torch.optim.Optimizer))
            del reach  # It would keep alive what the function replaces.
            with self._backend.setting_up() as undo:
                launcher = Launcher(
                    self._backend.build(call, undo),
                    self._copy_outputs,
                    self._lends_gradients,
                )
        except NotRepeatable as variation:
            graphs.add_variation(str(variation), modules)
            self.report = Report.of_plain_calls(str(variation), started)
        else:
            graphs.add(launcher)
            self.report = launcher.report
        self._graphs[key], self._set_ups = graphs, self._set_ups + 1
        return graphs

    def _remember(
        self, launcher: Launcher, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self.report = launcher.report
        are_bare = not kwargs and all(type(arg) is torch.Tensor for arg in args)
        if are_bare and len(set(map(id, args))) == len(args):
            self._latest, self._tensor_count = launcher, len(args)
            self._tensor_guards = TensorGuards(
                *args, dynamic_dims_sizes=None, dynamic_dims_strides=None
            )

    def _call_plainly(
        self, kind: Hashable, cause: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        self._latest = None
        if self.report.is_graph or self.report.reason != cause:
            self.report = Report.of_plain_calls(cause)
        self._warn(kind)
        return self.__wrapped__(*args, **kwargs)

    def _warn(self, kind: Hashable) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            warn(str(self.report))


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

    A call returns what `fn` would, and leaves what `fn` would. Where its graph can't,
    it sets up another, or runs `fn` itself and warns once. To train, put the backward
    pass inside `fn`.

    Args:
        fn: A module, a compiled module or any function, such as a training step.
        example_inputs: Its arguments. Tensors may be nested, and must be on the GPU.
        max_streams: From 1 to 16.
        max_bytes: The memory that a plan may take. By default, twice that of a plain
            graph, plus 128 MB.
        max_shapes: How many graphs are set up, for new kinds of input or new states
            of `fn`, before other calls run plainly.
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
    args, kwargs = example_inputs, example_keyword_inputs
    backend = GpuBackend(_device_of(pytree.tree_leaves((args, kwargs))), options)
    return Parallelized(fn, args, kwargs, backend, max_shapes, copy_outputs)


def _return_rates_to_gpu(optimizers: list[torch.optim.Optimizer]) -> None:
    """Puts back each learning rate that loading a checkpoint has moved to the host.

    load_state_dict moves an optimiser's other tensors to its parameters' device, but
    not this one. A graph would have its value built in.
    """
    for optimizer in optimizers:
        first = optimizer.defaults.get("lr")
        for group in optimizer.param_groups if isinstance(first, torch.Tensor) else ():
            if isinstance(group["lr"], torch.Tensor) and group["lr"].is_cpu:
                group["lr"] = group["lr"].to(first.device)


def _device_of(leaves: list[Any]) -> torch.device:
    if not torch.cuda.is_available():
        raise RuntimeError("parallelize needs a CUDA GPU. streamlab.plan needs none.")
    devices = {leaf.device for leaf in leaves if isinstance(leaf, torch.Tensor)}
    if len(devices) > 1 or any(device.type != "cuda" for device in devices):
        places = " and ".join(sorted(map(str, devices)))
        raise ValueError(
            f"Every input tensor must be on one GPU, but they are on {places}."
        )
    return next(iter(devices), torch.device("cuda", torch.cuda.current_device()))
