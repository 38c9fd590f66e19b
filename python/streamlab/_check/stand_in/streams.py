"""These stand in for streams and events, and for the streams of a backward pass.

Autograd runs each node on the stream of its forward operator, and inserts the waits
between them. It does none of that for CPU tensors, so it is done here.
"""

import bisect
import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch

from ..watcher import Watcher
from .places import CARD, NeedsCard

_POOL_SIZE = 32  # PyTorch hands out this many streams of a priority, in turn.
_MOST_SWITCHES = (
    100_000  # A forward pass that is older counts as on the oldest's stream.
)


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.stream = 0
        # Each change of stream, as the number of autograd's next node and the stream.
        self.switches = [(0, 0)]
        self.backward: Backward | None = None


class Stream:
    """A Stream stands in for torch.cuda.Stream and torch.Stream."""

    watcher: ClassVar[Watcher]
    latest_switches: ClassVar[list[tuple[int, int]]]  # Of any thread.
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
        cls.latest_switches = [(0, 0)]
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


class Event:
    """An Event stands in for torch.cuda.Event and torch.Event."""

    def __init__(self, *_: Any, **__: Any) -> None:
        self.cuda_event, self.device, self._time = id(self), CARD, 0.0
        self._watcher = Stream.watcher

    def __del__(self) -> None:
        self._watcher.forget(self.cuda_event)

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
    if stream.cuda_stream != current_handle():
        _switch_to(stream.cuda_stream)


def _switch_to(handle: int) -> None:
    local, number = Stream.local, torch.autograd._get_sequence_nr()
    local.stream = handle
    if local.backward is None and torch.is_grad_enabled():
        Stream.latest_switches = local.switches
    if local.switches[-1][0] == number:  # No node was made on the last stream.
        local.switches.pop()
    if not local.switches or local.switches[-1][1] != handle:
        local.switches.append((number, handle))
    if len(local.switches) > _MOST_SWITCHES:
        del local.switches[: _MOST_SWITCHES // 2]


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
        _switch_to(stream.cuda_stream)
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


def _streams_of(roots: list[Any]) -> dict[Any, int]:
    """Returns the stream of each node. A leaf has that of its first forward use."""
    own, count = Stream.local.switches, torch.autograd._get_sequence_nr()
    if Stream.latest_switches is not own and len(Stream.latest_switches) > 1:
        unseen = Stream.watcher.report.unseen
        unseen["the streams of a backward pass, if another thread ran its forward"] += 1
    streams: dict[Any, int] = {}
    first_uses: dict[Any, int] = {}
    left = [(root, 2**63) for root in roots]
    while left:
        node, user = left.pop()
        is_new, number = node not in streams, node._sequence_nr()
        if hasattr(node, "variable"):
            number = first_uses[node] = min(user, first_uses.get(node, user))
        # Each thread counts its own nodes, so one past this thread's count is another's.
        switches = own if number < count or number == 2**63 else Stream.latest_switches
        index = bisect.bisect_right(switches, number, key=lambda switch: switch[0])
        streams[node] = switches[max(index - 1, 0)][1]
        if is_new:
            left += [(x, number) for x, _ in node.next_functions if x is not None]
    return streams
