"""These stand in for streams and events, and for the streams of a backward pass.

Autograd runs each node on the stream of its forward operator, and inserts the waits
between them. It does none of that for CPU tensors, so it is done here.
"""

import itertools
import threading
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch
import torch.fx.traceback

from ..._patches import Patches
from ..watcher import Watcher
from .places import CARD, NeedsCard

_POOL_SIZE = 32  # PyTorch hands out this many streams of a priority, in turn.


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.stream = 0
        self.backward: Backward | None = None


class Stream:
    """A Stream stands in for torch.cuda.Stream and torch.Stream."""

    watcher: ClassVar[Watcher]
    use_card: ClassVar[Callable[[], None]]
    local: ClassVar[_ThreadState]
    _pools: ClassVar[dict[int, Iterator[int]]]
    priority: int
    cuda_stream: int
    stream_id: int
    native_handle: int
    device, device_index, device_type = CARD, 0, 1

    @classmethod
    def connect(cls, watcher: Watcher, use_card: Callable[[], None]) -> None:
        cls.watcher, cls.use_card, cls.local = watcher, use_card, _ThreadState()
        cls._pools = defaultdict(lambda: itertools.cycle(range(1, _POOL_SIZE + 1)))

    def __new__(cls, device: Any = None, priority: int = 0, **fields: int) -> "Stream":  # noqa: PYI034
        self = super().__new__(cls)
        self.priority = max(min(priority, 0), -3)
        handle = fields.get("stream_id")
        if handle is None:
            Stream.use_card()
            self.watcher.has_side_streams = True
            handle = next(self._pools[self.priority]) - _POOL_SIZE * self.priority
        self.cuda_stream = self.stream_id = self.native_handle = handle
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and other.cuda_stream == self.cuda_stream

    def __hash__(self) -> int:
        return self.cuda_stream

    def __repr__(self) -> str:
        return f"<torch.cuda.Stream device={CARD} cuda_stream={self.cuda_stream:#x}>"

    def __reduce__(self) -> Any:
        raise TypeError("cannot pickle 'Stream' object")

    def __enter__(self) -> "Stream":  # noqa: PYI034
        self.__dict__.setdefault("_blocks", []).append(StreamContext(self))
        self.__dict__["_blocks"][-1].__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self.__dict__["_blocks"].pop().__exit__(*error)

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -3

    def is_capturing(self) -> bool:
        return False

    def record_event(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: "Event") -> None:
        event.wait(self)

    def wait_stream(self, stream: "Stream") -> None:
        self.wait_event(stream.record_event())

    def query(self) -> bool:
        return self.watcher.poll_stream(self.cuda_stream, has_ended=True)

    def synchronize(self) -> None:
        self.watcher.wait_for_stream(self.cuda_stream)


def external_stream(stream_ptr: int, *_: Any, **__: Any) -> Stream:
    if stream_ptr > 4 * _POOL_SIZE:
        raise NeedsCard("a stream from another library")
    return Stream(stream_id=stream_ptr)


_unpooled_handles = itertools.count(4 * _POOL_SIZE + 1)


def reserved_streams(*_: object) -> tuple[Stream, Stream]:
    """Returns two streams for reserve_sms, which PyTorch's pools never hand out."""
    Stream.use_card()
    Stream.watcher.has_side_streams = True
    urgent = Stream(priority=-3, stream_id=next(_unpooled_handles))
    return urgent, Stream(stream_id=next(_unpooled_handles))


class Event:
    """An Event stands in for torch.cuda.Event and torch.Event."""

    def __init__(self, *_: Any, **__: Any) -> None:
        self.cuda_event, self.device, self._time = id(self), CARD, 0.0
        self._watcher = Stream.watcher

    def __del__(self) -> None:
        self._watcher.forget(self.cuda_event)

    def __reduce__(self) -> Any:
        return Event, ()  # To another process, all of this one's work has ended.

    def record(self, stream: Stream | None = None) -> None:
        self._time = time.perf_counter()
        self._watcher.record(self.cuda_event, (stream or current_stream()).cuda_stream)

    def wait(self, stream: Stream | None = None) -> None:
        self._watcher.wait(self.cuda_event, (stream or current_stream()).cuda_stream)

    def query(self) -> bool:
        return self._watcher.poll(self.cuda_event, has_ended=True)

    def synchronize(self) -> None:
        self._watcher.wait(self.cuda_event, None)

    def elapsed_time(self, end_event: "Event") -> float:
        return 1e3 * (end_event._time - self._time)


def current_handle() -> int:
    local = Stream.local
    if local.backward is not None:
        local.backward.follow()
    return local.stream


def current_stream(device: Any = None) -> Stream:
    return Stream(stream_id=current_handle())


def set_stream(stream: Stream) -> None:
    current_handle()  # In backward, a node's own stream must be entered first.
    Stream.local.stream = stream.cuda_stream


class StreamContext:
    def __init__(self, stream: Stream | None) -> None:
        self.stream = stream

    def __enter__(self) -> None:
        self._outer = current_stream()
        torch.cuda.set_stream(self.stream or self._outer)

    def __exit__(self, *_: object) -> None:
        set_stream(self._outer)


class Backward:
    """A Backward gives one backward pass its streams and its waits."""

    def __init__(self, roots: list[Any]) -> None:
        self._caller = current_handle()
        self._streams = _streams_of(roots)
        self._node: Any = None
        # By node, the events of the gradients that it gets from other streams.
        self._inputs: dict[Any, list[Event]] = defaultdict(list)
        for root in roots:
            self._inputs[root].append(Stream(stream_id=self._caller).record_event())
        self._leaves: set[int] = set()
        self._hooks: list[Any] = []
        # From a node's end to the next one's start, autograd is summing gradients.
        self.is_between_nodes = False

    @property
    def has_one_stream(self) -> bool:
        return set(self._streams.values()) <= {self._caller}

    def __enter__(self) -> None:
        self._outer, Stream.local.backward = Stream.local.backward, self
        self._hooks = [node.register_hook(self._after_node) for node in self._streams]

    def __exit__(self, *_: object) -> None:
        self._enter(None)
        Stream.local.backward = self._outer
        for hook in self._hooks:
            hook.remove()

    def follow(self) -> None:
        """Moves to the stream of the node that is running, if that is a new one."""
        node = torch._C._current_autograd_node()
        if node is not self._node and (node is None or node in self._streams):
            self._enter(node)

    def _enter(self, node: Any) -> None:
        self._node, self.is_between_nodes = node, False
        stream = Stream(stream_id=self._streams.get(node, self._caller))
        Stream.local.stream = stream.cuda_stream
        for event in self._inputs.pop(node, []):
            event.wait(stream)
        # The pass ends with the caller's stream waiting for those of the leaves.
        while node is None and self._leaves:
            stream.wait_stream(Stream(stream_id=self._leaves.pop()))

    def _after_node(self, *_: object) -> None:
        self.follow()
        node, own = self._node, self._streams[self._node]
        following = [after for after, _ in node.next_functions if after is not None]
        for after in following:
            if self._streams[after] != own:
                self._inputs[after].append(Stream(stream_id=own).record_event())
        # With torch.autograd.grad, any node may be the last that runs.
        if not following or not all(map(_will_run, following)):
            self._leaves.add(own)
        self.is_between_nodes = True


def _will_run(node: Any) -> bool:
    try:
        return bool(torch._C._will_engine_execute_node(node))
    except RuntimeError:  # It is a leaf whose gradient torch.autograd.grad returns.
        return False


class _Stack(list[str]):
    """A _Stack is the traceback of a node's making, with the stream that was current."""

    stream = 0


def mark_nodes(patches: Patches) -> None:
    """Has each node of autograd keep the stream that it was made on, in any thread.

    The only hook there is anomaly mode's, which keeps a traceback in each new node. So
    that mode stays on, and does the rest of its job only if the script asks for it.
    """
    set_mode = torch.set_anomaly_enabled
    is_wanted = torch.is_anomaly_enabled()
    checks_nan = torch.is_anomaly_check_nan_enabled()

    def set_wanted(enabled: bool, check_nan: bool = True) -> None:
        nonlocal is_wanted, checks_nan
        is_wanted, checks_nan = enabled, check_nan
        set_mode(True, enabled and check_nan)

    def format_stack(original: Any) -> _Stack:
        # PyTorch's own callers in Python want the real thing.
        is_real = is_wanted or torch.fx.traceback.has_preserved_node_meta()
        stack = _Stack(original() if is_real else ())
        stack.stream = current_handle()
        return stack

    set_wanted(is_wanted, checks_nan)
    patches.callback(lambda: set_mode(is_wanted, checks_nan))
    patches.set(torch, "set_anomaly_enabled", set_wanted)
    patches.set(torch, "is_anomaly_enabled", lambda: is_wanted)
    patches.set(torch, "is_anomaly_check_nan_enabled", lambda: checks_nan)
    patches.wrap(torch.fx.traceback, "format_stack", format_stack)
    # When a node fails, the mode warns with its traceback, which here is empty.
    patches.enter_context(warnings.catch_warnings())
    warnings.filterwarnings(
        "ignore", r"(?s)(Error detected in|\s*Previous calculation).*:\s*(\(Trig.*)?$"
    )


def _streams_of(roots: list[Any]) -> dict[Any, int]:
    """Returns the stream of each node. One from before the check has the default."""
    streams: dict[Any, int] = {}
    left = list(roots)
    while left:
        if (node := left.pop()) not in streams:
            streams[node] = getattr(node.metadata.get("traceback_"), "stream", 0)
            left += [after for after, _ in node.next_functions if after is not None]
    return streams
