"""`parallelize` puts a function on streams, and chooses a graph for each call."""

import functools
import gc
import time
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import torch
from torch._C._dynamo.guards import TensorGuards

from ._errors import CaptureError, NotRepeatable, warn
from ._flatten import leaves_of, take_apart
from ._gpu.backend import GpuBackend
from ._gpu.search import Options
from ._launch.backend import Backend, TrialLaunch, Wishes
from ._launch.demand import Demand
from ._launch.graphs import Graphs
from ._launch.launcher import Launcher, make_launcher
from ._launch.miss import Miss, Remedy
from ._launch.results import cut_from_autograd
from ._launch.signature import Key, signature, why_misplaced
from ._program.planner import MAX_STREAMS
from ._report import Report
from ._state.call import Call, CopiedCall, is_only_values
from ._state.holders import Slot
from ._state.reach import Reach
from ._state.settings import is_intercepted
from ._state.undo import Undo, is_in_trial
from ._state.values import MISSING
from ._structure import Unfinished

Result = TypeVar("Result")
# Recognises a call quickly: its count of arguments and their keywords, and its tensors.
_Pattern = tuple[tuple[int | str, ...], TensorGuards]

_MENDING_CALLS_BEFORE_WARNING = 3
_RARE = "Calls like this one have been too rare so far to repay a graph."
# A function with no graph runs outside the lock, since it may wait for its other callers.
# No set-up begins meanwhile, since that would undo their changes.
_UNLOCKED = object()
_ON_THE_CPU = "Its inputs are on the CPU."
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
        backend: Backend | None,
        max_shapes: int = 1,
        copy_outputs: bool = True,
    ) -> None:
        """With no backend, every call passes through to the function."""
        self.__wrapped__, self._passes_through = fn, backend is None
        if backend is None:
            self.report = Report.of_plain_calls(_ON_THE_CPU)
            return
        self._backend, self._demand = backend, Demand(backend.has_room)
        self._max_shapes, self._copy_outputs = max_shapes, copy_outputs
        self._graphs: dict[Key, Graphs] = {}
        # The arguments that have earned a search.
        self._searched: set[Hashable] = set()
        self._set_ups = self._mending_calls = self._unlocked_calls = 0
        self._lends_gradients = True
        self._warned: set[str] = set()
        # Tensors that the function reaches by itself, by id. No copy can stand for one.
        self._own: weakref.WeakValueDictionary[int, torch.Tensor]
        self._own = weakref.WeakValueDictionary()
        self._own_objects: dict[int, type] = {}  # Likewise. Each set-up adds to it.
        # The last call's launcher, if that call's arguments were all distinct inputs.
        self._latest: Launcher | None = None
        self._pattern: _Pattern  # Of that call.
        # Where the function keeps its results, once it is known to run a backward pass.
        self._training_slots: list[Slot] | None = None
        with backend.lock:
            graphs = self._set_up(args, kwargs, is_first=True)
        if cause := graphs.variation():
            self._warn(cause)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # In a trial call, it becomes part of another function's graph.
        if self._passes_through or is_in_trial():
            return self.__wrapped__(*args, **kwargs)
        # The card idles until the launch, so a call like the last one does little.
        with self._backend.lock:
            self._demand.calls += 1
            self._backend.follow_last_call(self._launchers)
            tensors = (*args, *kwargs.values()) if kwargs else args
            if not (self._latest and self._is_like(self._pattern, tensors, kwargs)):
                result = self._choose(args, kwargs, is_likely=True)
            elif type(result := self._latest.launch(tensors, True)) is Miss:
                result = self._choose(args, kwargs, is_likely=False)
            if result is not _UNLOCKED:
                return result
            self._unlocked_calls += 1
        try:
            return self.__wrapped__(*args, **kwargs)
        finally:
            with self._backend.lock:
                self._unlocked_calls -= 1

    def _launchers(self) -> list[Launcher]:
        return [x for graphs in self._graphs.values() for x in graphs.launchers]

    def _is_input(self, leaf: Any) -> bool:
        is_tensor = isinstance(leaf, torch.Tensor)
        return is_tensor and is_only_values(leaf) and id(leaf) not in self._own

    def _signature(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Key, list[torch.Tensor]]:
        return signature(args, kwargs, self._is_input, self._own_objects)

    def _copied_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        fn, own = self.__wrapped__, self._own_objects
        return CopiedCall(fn, args, kwargs, self._is_input, own)

    def _is_like(
        self, pattern: _Pattern, args: tuple[Any, ...], names: Iterable[str]
    ) -> bool:
        """The tensors' guards also fail inside a mode or a transform of PyTorch's."""
        if (len(args), *names) != pattern[0] or not pattern[1].check(*args):
            return False
        for x in args:
            if x.__dict__ or x.grad is not None:
                return False
            # Only a tensor with a weak reference can be in `_own`, which is slow to ask.
            if weakref.getweakrefcount(x) and id(x) in self._own:
                return False
        return len(args) == 1 or len(set(map(id, args))) == len(args)

    def _choose(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        is_likely: bool,
        is_just_set_up: bool = False,
    ) -> Any:
        """Makes the call with any graph that fits, or with a new one, or plainly."""
        self._latest = None
        if self._unlocked_calls:
            return _UNLOCKED
        if is_intercepted():
            return self._call_plainly(_INTERCEPTED, args, kwargs)
        key, tensors = self._signature(args, kwargs)
        if (graphs := self._graphs.get(key)) is None:
            graphs = Graphs()
            if cause := why_misplaced(tensors, self._backend.device):
                return self._call_plainly(cause, args, kwargs)
            is_known = any(key.arguments == known.arguments for known in self._graphs)
            if not (is_known or self._demand.wants_graph(key)):
                self.report = Report.of_plain_calls(_RARE)
                if not self._launchers():
                    return _UNLOCKED
                return self._call_between_graphs(args, kwargs)
        elif graphs.launchers and self._is_due_a_search(key, graphs.launchers[0]):
            self._search_again(graphs, args, kwargs)
        if cause := graphs.variation():
            return self._call_plainly(cause, args, kwargs)
        try_out = functools.partial(self._try_out, args, kwargs)
        result = graphs.launch(tensors, is_likely, try_out)
        if type(result) is not Miss:
            self._remember(graphs.launchers[0], tensors, args, kwargs)
            if type(result) is Unfinished:
                return result.finish(
                    take_apart((args, kwargs), self._own_objects).nodes
                )
            return result
        if (
            is_just_set_up and result.remedy is Remedy.SET_UP
        ) or not self._needs_set_up(result, graphs):
            return self._call_between_graphs(args, kwargs)
        del result  # It would keep the old tensors alive.
        try:
            self._set_up(args, kwargs, is_first=False)
        except Exception as error:  # noqa: BLE001
            failure = f"Setting up failed: {type(error).__name__}: {error}"
        else:
            return self._choose(args, kwargs, is_likely=False, is_just_set_up=True)
        # If the error is the function's own, this raises it, and leaves what it leaves.
        result = self._call_between_graphs(args, kwargs)
        self._graphs.setdefault(key, graphs).add_variation(failure, [])
        self._note_plain_call(failure)
        return result

    def _is_due_a_search(self, key: Key, launcher: Launcher) -> bool:
        if key.arguments in self._searched or not launcher.launches:
            return False
        if self._demand.wants_search(launcher):
            self._searched.add(key.arguments)
        return key.arguments in self._searched

    def _search_again(
        self, graphs: Graphs, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        """Replaces the latest plain graph, and keeps it if the search fails."""
        plain, started = graphs.launchers[0], time.perf_counter()
        try:
            launcher = self._make_launcher(args, kwargs, searches=True)
        except Exception:  # noqa: BLE001
            return
        self._demand.note_set_up(started, launcher)
        graphs.launchers.remove(plain)
        graphs.add(launcher)

    def _needs_set_up(self, miss: Miss, graphs: Graphs) -> bool:
        """If not, the function must make this call itself, and any warning is given."""
        cause = f"{miss.cause[0].upper()}{miss.cause[1:]}."
        if miss.remedy is Remedy.MENDING_CALL:
            self._mending_calls += 1
            if self._mending_calls >= _MENDING_CALLS_BEFORE_WARNING:
                self._note_plain_call(cause)
        if miss.remedy in (Remedy.FIRST_CALL, Remedy.MENDING_CALL):
            return False
        self._set_ups -= graphs.drop_stale()
        if miss.remedy is Remedy.PLAIN_CALL:
            self._note_plain_call(cause, kind=cause.partition(" goes from ")[0])
            return False
        if miss.remedy is Remedy.SET_UP_WITHOUT_LOANS and self._lends_gradients:
            self._lends_gradients, self._set_ups = False, self._set_ups - 1
        graphs.is_closed = self._set_ups >= self._max_shapes
        if graphs.is_closed:
            cause += (
                f" It has been set up max_shapes={self._max_shapes} times already. Pad "
                "the inputs, keep numbers that change in tensors on the GPU, or raise "
                "max_shapes."
            )
            self._note_plain_call(cause, kind="max_shapes")
        return not graphs.is_closed

    def _set_up(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], is_first: bool
    ) -> Graphs:
        """Only the first raises CaptureError, since a later one would end a running job."""
        started, modules, cause = time.perf_counter(), [], ""
        launcher = None
        self._signature(args, kwargs)  # Refuses what can't be an argument.
        try:
            modules = self._look_at_function(args, kwargs)
            key, tensors = self._signature(args, kwargs)
            if misplaced := why_misplaced(tensors, self._backend.device):
                raise NotRepeatable(misplaced)
            if not self._searched:
                self._searched.add(key.arguments)
            launcher = self._make_launcher(
                args, kwargs, key.arguments in self._searched
            )
        except (NotRepeatable, CaptureError) as error:
            if is_first and isinstance(error, CaptureError):
                raise
            cause = str(error)
        key, _ = self._signature(args, kwargs)
        graphs = self._graphs.setdefault(key, Graphs())
        self._set_ups += 1
        self._demand.note_set_up(started, launcher)
        if launcher is None:
            graphs.add_variation(cause, modules)
            self.report = Report.of_plain_calls(cause, started)
        else:
            graphs.add(launcher)
            self.report = launcher.report
            if launcher.runs_backward:
                self._training_slots = launcher.guard.slots
        return graphs

    def _look_at_function(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> list[torch.nn.Module]:
        """Notes its own tensors, and returns its modules."""
        call = self._copied_call(args, kwargs)
        reach = Reach(call)
        call.note_own(reach)
        self._own.update({key: found.owner for key, found in reach.tensors.items()})
        _return_rates_to_gpu(reach.owners(torch.optim.Optimizer))
        return reach.owners(torch.nn.Module)

    def _try_out(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        launcher: Launcher,
        miss: Miss,
    ) -> bool:
        call = self._copied_call(args, kwargs)
        learn = functools.partial(launcher.preludes.learn, miss.changes, call)
        try:
            return self._in_trials(learn)
        except NotRepeatable:  # Another thread's set-up is in the way.
            return False

    def _make_launcher(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], searches: bool
    ) -> Launcher:
        """Only one graph at a time lends its gradients, since that takes its own memory."""
        is_lender = (launcher.wishes.lends_gradients for launcher in self._launchers())
        wishes = Wishes(
            searches,
            copied_outputs=None if self._copy_outputs else 0,
            lends_gradients=self._lends_gradients and not any(is_lender),
        )
        call = self._copied_call(args, kwargs)
        enter = functools.partial(self._as_whole_call, args, kwargs, searches)
        return self._in_trials(
            functools.partial(make_launcher, self._backend, call, wishes, enter=enter)
        )

    def _as_whole_call(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        searches: bool,
        launch: TrialLaunch,
    ) -> TrialLaunch:
        """Returns the launch after the checks that a call with these arguments makes.

        They are there only to be timed, so their answers are dropped.
        """
        _, inputs = self._signature(args, kwargs)
        pattern = _pattern_of(inputs, args, kwargs) if searches else None

        def call(tensors: Sequence[torch.Tensor]) -> object:
            is_in_trial()
            with self._backend.lock:
                self._backend.follow_last_call(self._launchers)
                given = (*args, *kwargs.values()) if kwargs else args
                if not (pattern and self._is_like(pattern, given, kwargs)):
                    is_intercepted()
                    self._graphs.get(self._signature(args, kwargs)[0])
                return launch(tensors)

        return call

    def _in_trials(self, work: Callable[[Undo], Result]) -> Result:
        with self._backend.setting_up() as undo:
            result = work(undo)
        has_gradients = any(g is not None for g in undo.gradients.values())
        del undo
        if has_gradients:  # A graph's own would count as kept while garbage held them.
            gc.collect()
        return result

    def _remember(
        self,
        launcher: Launcher,
        tensors: list[torch.Tensor],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        """A plain graph that awaits its search is left to `_choose`, which counts."""
        self.report = launcher.report
        if launcher.wishes.searches and (pattern := _pattern_of(tensors, args, kwargs)):
            self._latest, self._pattern = launcher, pattern

    def _call_between_graphs(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """A step's results lose their autograd graph, as they do in a launch.

        While that graph lived, it would tie the gradients to the caller's stream, and
        no other CUDA graph of the step could be captured.
        """
        result = self.__wrapped__(*args, **kwargs)
        for slot in self._training_slots or ():
            if (held := slot.get()) is not MISSING:
                slot.set(cut_from_autograd(held))
        if self._training_slots is None:
            return result
        return cut_from_autograd(result, spared=(args, kwargs))

    def _call_plainly(
        self, cause: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        self._note_plain_call(cause)
        return self.__wrapped__(*args, **kwargs) if self._launchers() else _UNLOCKED

    def _note_plain_call(self, cause: str, kind: str = "") -> None:
        if self.report.is_graph or self.report.reason != cause:
            self.report = Report.of_plain_calls(cause)
        self._warn(kind or cause)

    def _warn(self, kind: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            warn(str(self.report))


def parallelize(
    fn: Callable[..., Any],
    /,
    *example_inputs: Any,
    max_streams: int = MAX_STREAMS,
    max_bytes: int | None = None,
    max_shapes: int = 128,
    copy_outputs: bool = True,
    **example_keyword_inputs: Any,
) -> Parallelized:
    """Returns `fn` as one CUDA graph, on the streams that measure fastest.

    A call returns what `fn` would, and leaves what `fn` would. Where its graph can't,
    it sets up another, or runs `fn` itself and warns once. To train, put the backward
    pass inside `fn`. With inputs on the CPU, or with no GPU, calls pass through to `fn`.

    Args:
        fn: A module, a compiled module or any function, such as a training step.
        example_inputs: Its arguments. Tensors may be nested in containers and objects.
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
    device = _gpu_of(leaves_of((args, kwargs)))
    backend = GpuBackend(device, options) if device else None
    return Parallelized(fn, args, kwargs, backend, max_shapes, copy_outputs)


def _pattern_of(
    inputs: list[torch.Tensor], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> _Pattern | None:
    """Returns None unless the arguments are all distinct inputs that need no gradient."""
    given = *args, *kwargs.values()
    if not (
        list(map(id, given)) == list(map(id, inputs))
        and 0 < len(set(map(id, given))) == len(given)
        and all(type(x) is torch.Tensor and not x.requires_grad for x in given)
    ):
        return None
    guards = TensorGuards(*given, dynamic_dims_sizes=None, dynamic_dims_strides=None)
    return (len(given), *kwargs), guards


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


def _gpu_of(leaves: list[Any]) -> torch.device | None:
    """Returns the GPU of the first tensor on one. With no tensors, it is the current one."""
    devices = [leaf.device for leaf in leaves if isinstance(leaf, torch.Tensor)]
    if not devices and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return next((device for device in devices if device.type == "cuda"), None)
