"""A Piece stands for one of Inductor's graphs, and chooses how to make each of its calls."""

import dataclasses
import functools
import itertools
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import torch

from .._errors import CaptureError, NotRepeatable
from .._gpu.backend import GpuBackend
from .._gpu.search import Options
from .._launch.backend import Backend, Wishes
from .._launch.demand import Demand
from .._launch.miss import Miss
from .._report import Report
from .._state.settings import is_intercepted
from .._state.tensor_fields import tensor_fields
from .._state.undo import is_in_trial
from .._tensors import is_plain
from .bound_graph import BoundGraph
from .interface import Interface

# The stream, numbers and layouts of a call, and then each address that is held in place.
Kind = tuple[Hashable, ...]

_CPU = torch.device("cpu")
_MOST_GRAPHS = 256
# After this many graphs have lost their weights before a second call, no more are made.
_MOST_WASTED = 2
# One lends its results, one copies them, and others are for other settings of PyTorch's.
_MOST_FOR_ONE_KIND = 4
_MOST_HOST_VALUES = 64

_RARE = "It has had too few calls like this one to repay a graph."
_ON_THE_CPU = "It has no tensor on a GPU."
_ODD_ARGUMENT = (
    "It takes something that is neither a number nor a plain tensor on its GPU."
)
_WRITES_ON_HOST = "It changes a tensor on the host. Keep that tensor on the GPU."
_WEIGHTS_MOVE = "Its weights are somewhere else in each call."

# The pieces that run on one stream can't overlap, so they share memory and workspaces.
_backends: dict[tuple[int, int], Backend] = {}


def backend_for(device: torch.device) -> Backend | None:
    """Returns the current stream's backend, or None if no graph may be launched now."""
    if device.type != "cuda" or torch.cuda.is_current_stream_capturing():
        return None
    key = device.index, torch._C._cuda_getCurrentRawStream(device.index)
    return _backends.get(key) or _backends.setdefault(
        key, GpuBackend(device, Options())
    )


class _Split:
    """A Split divides a piece's arguments into those that are held in place and the rest."""

    def __init__(self, held: Iterable[int], count: int) -> None:
        self.held = tuple(sorted(held))
        self._others = tuple(sorted(set(range(count)).difference(self.held)))
        self._is_held = list(map(set(self.held).__contains__, range(count)))

    def kind_of(self, args: list[Any], backend: Backend) -> Kind:
        layouts = [_describe(args[place], backend.device) for place in self._others]
        addresses = map(torch.Tensor.data_ptr, itertools.compress(args, self._is_held))
        return (id(backend), _saves_plainly(), self._others, *layouts), *addresses

    def copies_any(self, args: list[Any], addresses: set[int]) -> bool:
        others = (args[place] for place in self._others)
        return any(torch.is_tensor(x) and x.data_ptr() in addresses for x in others)


class Piece:
    """A Piece is called as Inductor's code is, with a list that it may empty.

    Each kind of call gets a graph on its third occurrence, and until then Inductor's code
    runs. A kind is the stream, the numbers, the layouts of the tensors that are copied
    in, and the addresses of those that are held in place.

    Attributes:
        resident: The addresses of the tensors that its graphs hold in place or lend.
            A backward pass holds those in place too.
    """

    def __init__(
        self,
        code: Callable[[list[Any]], Any],
        interface: Interface,
        forward: "Piece | None",
    ) -> None:
        """`forward` is given for a backward pass."""
        self._code, self._interface, self._forward = code, interface, forward
        self._graphs: dict[Kind, list[BoundGraph]] = {}
        self._refusals: dict[Hashable, str] = {}  # By the kind, without its addresses.
        self.resident: set[int] = set()
        self._wasted = 0
        self._outcome: Report | str = _RARE  # Of the latest call.
        self._demand: Demand | None = None
        # The first call sets these.
        self._device: torch.device | None = None
        self._obstacle = ""
        self._tensors: list[int] = []
        self._split = _Split((), 0)

    def __call__(self, args: list[Any]) -> Any:
        if self._device is None:
            self._look_at_arguments(args)
        if self._obstacle or is_in_trial():
            return self._run(args)
        if not is_intercepted() and (backend := backend_for(self._device)):
            with backend.lock:
                results = self._launch(backend, args)
            if results is not None:
                args.clear()
                return results
        return self._with_seeds_on_device(self._run(args))

    def report(self) -> Report:
        report = self._obstacle or self._outcome
        if isinstance(report, str):
            report = Report.of_plain_calls(report)
        return dataclasses.replace(report, name=self._interface.name)

    def _run(self, args: list[Any]) -> Any:
        """Runs Inductor's code."""
        seeds = self._interface.host_seeds
        if seeds and not torch.cuda.is_current_stream_capturing():
            for place in seeds:
                args[place] = args[place].cpu()
        return self._code(args)

    def _with_seeds_on_device(self, results: Sequence[Any]) -> Sequence[Any]:
        """Puts attention's seeds where a graph does, since a checkpoint compares two calls."""
        if self._interface.unset_results:
            results = list(results)
            for place in self._interface.unset_results:
                results[place] = results[place].to(self._device, non_blocking=True)
        return results

    def _look_at_arguments(self, args: list[Any]) -> None:
        """Dynamo's guards keep each argument's type and device as they are now."""
        self._tensors = [i for i, x in enumerate(args) if isinstance(x, torch.Tensor)]
        devices = {args[place].device for place in self._tensors}
        self._device = max(devices, key=str, default=_CPU)
        on_device = {i for i in self._tensors if args[i].device == self._device}
        self._split = _Split(on_device.intersection(self._interface.weights), len(args))
        if backend_for(self._device) is None and self._device.type == "cpu":
            self._obstacle = _ON_THE_CPU
        elif len(devices - {_CPU}) > 1 or not all(
            is_plain(x) or isinstance(x, (int, float)) for x in args
        ):
            self._obstacle = _ODD_ARGUMENT
        elif not on_device.issuperset(self._interface.written):
            self._obstacle = _WRITES_ON_HOST

    def _launch(self, backend: Backend, args: list[Any]) -> list[Any] | None:
        """Returns the results, or None if Inductor's code must make the call."""
        self._demand = demand = self._demand or Demand(backend.has_room)
        demand.calls += 1
        graphs = self._graphs.get(kind := self._split.kind_of(args, backend))
        forward = self._forward
        if forward and (
            graphs is None or self._split.copies_any(args, forward.resident)
        ):
            held = [i for i in self._tensors if args[i].data_ptr() in forward.resident]
            self._split = _Split(held, len(args))
            graphs = self._graphs.get(kind := self._split.kind_of(args, backend))
        for graph in graphs or ():
            if graph.is_due_a_search:
                break
            if type(results := graph.launch(args)) is not Miss:
                self._outcome = graph.launcher.report
                graph.is_due_a_search = demand.wants_search(graph.launcher)
                return results  # type: ignore[no-any-return]
        return self._launch_new(backend, args, kind)

    def _launch_new(
        self, backend: Backend, args: list[Any], kind: Kind
    ) -> list[Any] | None:
        """Sets a graph up for a call that none fits, if that is worth it."""
        assert self._demand
        shape, graphs = kind[0], self._graphs.get(kind, [])
        self._outcome = self._refusals.get(shape, _RARE)
        due = [graph for graph in graphs if graph.is_due_a_search]
        # A backward pass follows its forward pass onto a graph in the same call.
        counted = kind if self._forward is None or self._graphs else None
        if not due and (
            shape in self._refusals
            or self._demand.set_ups >= _MOST_GRAPHS
            or len(graphs) >= _MOST_FOR_ONE_KIND
            or not self._demand.wants_graph((counted, len(graphs)))
            or not self._has_room(backend)
            # Under capture, attention would take their addresses for the device's.
            or any(args[place].is_cpu for place in self._interface.host_seeds)
        ):
            return None
        wishes = (
            dataclasses.replace(due[0].launcher.wishes, searches=True)
            if due
            else self._wishes(kind)
        )
        started, graph = time.perf_counter(), None
        try:
            drop = functools.partial(self._drop, kind)
            graph = BoundGraph(backend, self._run, args, self._split.held, wishes, drop)
            _require_gain(graph.launcher.report)
        except (CaptureError, NotRepeatable) as error:
            self._outcome = self._refusals[shape] = str(error)
            graph = None
        except Exception as error:  # noqa: BLE001
            # If the error is the code's own, running that will raise it.
            cause = f"Setting up failed: {type(error).__name__}: {error}"
            self._outcome = self._refusals[shape] = cause
        self._demand.note_set_up(started, graph.launcher if graph else None)
        for old in due:
            old.is_due_a_search = False
        if graph is None:
            return None
        self._graphs[kind] = (
            [graph if x in due else x for x in graphs] if due else [*graphs, graph]
        )
        self._find_resident()
        self._outcome = graph.launcher.report
        return None if type(results := graph.launch(args)) is Miss else results

    def _has_room(self, backend: Backend) -> bool:
        """A piece's first graph is made anyway, unless it must copy its activations in."""
        forward = self._forward
        if forward and not forward._graphs:
            return False
        is_first = not self._graphs and (not forward or any(forward._lenders()))
        return is_first or backend.has_room()

    def _lenders(self) -> list[Kind]:
        return [
            kind
            for kind, graphs in list(self._graphs.items())
            if any(x.launcher.wishes.lends for x in graphs)
        ]

    def _wishes(self, kind: Kind) -> Wishes:
        """Lending takes a graph's own memory, so only one for each set of weights does it."""
        has_lender = any(other[1:] == kind[1:] for other in self._lenders())
        may_lend = _saves_plainly() and not has_lender and tensor_fields() is not None
        return Wishes(
            searches=not self._graphs,
            copied_outputs=self._interface.returned if may_lend else None,
            packs_outputs=self._forward is not None,
            unset_results=self._interface.unset_results,
        )

    def _drop(self, kind: Kind) -> None:
        """Frees the graphs of a kind of call, since a tensor that they held has died."""
        graphs = self._graphs.pop(kind, [])
        self._wasted += any(graph.launcher.launches <= 1 for graph in graphs)
        if self._wasted >= _MOST_WASTED and self._forward is None:
            self._obstacle = _WEIGHTS_MOVE
        self._find_resident()

    def _find_resident(self) -> None:
        graphs = [graph for some in list(self._graphs.values()) for graph in some]
        self.resident = {address for graph in graphs for address in graph.resident}


def _saves_plainly() -> bool:
    """Whether no checkpoint or offloading is at work, whose point is to free activations."""
    hooks = torch._C._autograd._top_saved_tensors_default_hooks(True)
    return hooks is None and torch._C._current_graph_task_id() == -1


def _require_gain(report: Report) -> None:
    if not report.beats_eager:
        raise NotRepeatable(
            f"Its graph took {report.ms:.3g} ms with its copies, and Inductor's code "
            f"{report.eager_ms:.3g} ms."
        )


def _describe(value: Any, device: torch.device) -> Hashable:
    if not isinstance(value, torch.Tensor):
        return repr(value)
    if value.device == device:
        return value.shape, value.stride()
    # A graph has a host tensor's values built in. Dynamo passes some floats that way.
    return repr(value.tolist()) if value.numel() <= _MOST_HOST_VALUES else object()
