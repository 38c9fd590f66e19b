"""A Watcher tells the judge what a script does to memory and to streams.

It gives the judge's numbers to storages, streams, events and threads, and turns the
judge's findings into faults. The hooks that call it are in the modules beside it.
"""

import collections
import contextlib
import itertools
import threading
import types
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import torch

from .._observer.operation import Operation
from .._tensors import View, is_plain, storage_key
from . import faults
from .judge import HOST, Finding, Judge, Kind
from .report import Report
from .sites import Callers, Sites, callers_of, loop_over, name_in

FROM_DATA = "tensor", "as_tensor", "asarray"  # These functions of torch take any data.


class Card(Protocol):
    """A Card is the real GPU or its stand-in. A stream is given by its handle."""

    def run(self, operation: Operation) -> Any: ...
    def from_data(self, make: Any, *args: Any, **kwargs: Any) -> Any:
        """Calls one of the functions in FROM_DATA."""

    def current_stream(self) -> int: ...
    def handle_of(self, value: object) -> int | None:
        """Returns the handle of a stream, or None for any other value."""

    def is_between_nodes(self) -> bool:
        """Whether autograd is summing gradients, with waits that can't be seen."""

    def has(self, storage: torch.UntypedStorage) -> bool: ...
    def peek(self, tensor: torch.Tensor) -> list[int]:
        """Returns a tensor's values, with no wait that the script could rely on."""

    def is_blocking(self, stream: int) -> bool:
        """Whether the stream takes turns with the legacy default stream."""


class Buffer:
    """A Buffer is the judge's memory for one storage, and is freed along with it."""

    def __init__(self, watcher: "Watcher", site: int, home: int, size: int) -> None:
        self.watcher, self.judge = watcher, watcher.judge
        self.origin, self.home, self.size = site, home, size
        # Autograd calls record_stream itself for gradients that change streams.
        self.is_gradient = False
        self.is_exported = False  # Whether code that we can't watch may write to it.
        self.number = self.judge.allocate(site, watcher.thread(), home, size)

    def __del__(self) -> None:
        if self.judge is self.watcher.judge:
            self.judge.free(self.number, self.watcher.thread())


class Handover:
    """A Handover is an event between host threads, and is forgotten along with it."""

    def __init__(self, watcher: "Watcher") -> None:
        self._watcher = watcher
        self._key: Hashable = object()

    def __del__(self) -> None:
        self._watcher.forget(self._key)

    def give(self) -> None:
        self._watcher.record(self._key, None)

    def take(self) -> None:
        self._watcher.wait(self._key, None)


class Use(NamedTuple):
    """A Use is a read or a write of a tensor, or of some of its storage's bytes."""

    tensor: torch.Tensor
    writes: bool
    # The bytes of an element, and the offset, shape and strides in elements.
    layout: tuple[int, int, Sequence[int], Sequence[int]]

    @classmethod
    def of(cls, tensor: torch.Tensor, writes: bool, is_whole: bool = False) -> "Use":
        layout = (
            (tensor.untyped_storage().nbytes(), 0, (), ())
            if is_whole
            else (
                tensor.itemsize,
                tensor.storage_offset(),
                tensor.shape,
                tensor.stride(),
            )
        )
        return tuple.__new__(cls, (tensor, writes, layout))  # This is twice as quick.


class _ThreadState(threading.local):
    number: int | None = None  # It is None on a thread that Python didn't start.
    stray_number: int | None = None
    is_paused = False  # While this is true, its operators aren't noted.


class Watcher:
    def __init__(self, card: Card, report: Report, show: Callable[[str], None]) -> None:
        self.card, self.show = card, show
        # The thread and the line that called backward, for autograd's own threads.
        self.backward: tuple[int, Callers] | None = None
        # These are called around each wait of the host, to find writes that weren't seen.
        self.before_waiting: Callable[[], None] = lambda: None
        self.after_waiting: Callable[[], None] = lambda: None
        self.on_exported_use: Callable[[Any, bool, int | None], None] = lambda *_: None
        # While a CUDA graph is captured, this gets its uses in place of the judge.
        self.on_captured: Callable[[list[Use]], None] | None = None
        self.start(report)

    @property
    def is_capturing(self) -> bool:
        return bool(self.on_captured and torch.cuda.is_current_stream_capturing())

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Leaves this thread's operators unnoted."""
        was_paused, self.local.is_paused = self.local.is_paused, True
        try:
            yield
        finally:
            self.local.is_paused = was_paused

    def start(self, report: Report) -> None:
        """Forgets all that has happened, as in a forked child."""
        self.report, self.judge, self.local = report, Judge(), _ThreadState()
        self._sites = Sites()
        self._threads_at = collections.defaultdict[int, set[int]](set)  # By the site.
        # Whether threads may hand work over through plain objects that can't be watched.
        self.misses_hand_offs = False
        self._streams: dict[int, int] = {0: 0}
        self.has_side_streams = False  # With one stream, less needs to be worked out.
        self._events: dict[Hashable, int] = {}
        self._spare_events: list[int] = []
        self._polled: set[Hashable] = set()
        self._thread_numbers, self._event_numbers = itertools.count(), itertools.count()
        self._stream_numbers = itertools.count(1)
        self.local.number = self.new_thread()
        # The last node of backward in which the script changed streams, and its stream.
        self.switched: tuple[object, int] | None = None
        # By a site and a buffer's origin, the tensor that was used on a foreign stream.
        self._foreign: dict[tuple[int, int], tuple[str, str, str]] = {}

    # Numbers

    def thread(self) -> int:
        number = self.local.number
        if number is not None:
            return number
        if self.backward:  # It is autograd's, and works for the thread that called it.
            return self.backward[0]
        if self.local.stray_number is None:
            self.local.stray_number = self.new_thread()
        return self.local.stray_number

    def new_thread(self) -> int:
        return next(self._thread_numbers)

    def stream(self, handle: int | None) -> int:
        """Returns the judge's number for a stream, or for the host if it is None."""
        if handle is None:
            return HOST
        number = self._streams.get(handle)
        if number is None:
            number = self._streams.setdefault(handle, next(self._stream_numbers))
            self.has_side_streams = True
            if self.card.is_blocking(handle):
                self.judge.make_blocking(number)
        return number

    def callers(self, frame: types.FrameType | None) -> Callers:
        callers = callers_of(frame)
        if callers.users is None and self.backward and self.local.number is None:
            return self.backward[1]._replace(is_backward=True)
        return callers

    # Memory

    def find(self, storage: torch.UntypedStorage) -> Buffer | None:
        buffer: Buffer | None = storage.__dict__.get("_streamlab_buffer")
        return buffer if buffer and buffer.judge is self.judge else None

    def allocate(
        self, storage: torch.UntypedStorage, callers: Callers, stream: int | None
    ) -> Buffer:
        """Notes a storage's new memory, from that stream's pool or else from no pool."""
        number = HOST if self.is_capturing else self.stream(stream)
        storage.__dict__.pop("_streamlab_buffer", None)
        site = self._sites.number(callers, number)
        self._threads_at[site].add(self.thread())
        buffer = Buffer(self, site, number, storage.nbytes())
        storage._streamlab_buffer = buffer
        buffer.is_gradient = self._is_nodes_stream(number)
        self._report_findings(callers, [])
        return buffer

    def record_stream(self, tensor: torch.Tensor, stream: int) -> None:
        if is_plain(tensor) and (buffer := self.find(tensor.untyped_storage())):
            self.judge.record_stream(buffer.number, self.stream(stream))

    def work(self, callers: Callers, stream: int | None, uses: list[Use]) -> None:
        """Notes uses by a stream, or by the host if that is None."""
        if stream is not None and self.on_captured and self.is_capturing:
            return self.on_captured(uses)
        number = self.stream(stream)
        site = self._sites.number(callers, number)
        words: list[int] = []
        exported: list[Buffer] = []
        for tensor, writes, (item, offset, shape, strides) in uses:
            storage = tensor.untyped_storage()
            buffer = self.find(storage) or self.allocate(storage, callers, None)
            if buffer.is_exported:
                self.on_exported_use(storage, writes, stream)
                exported.append(buffer)
            if buffer.home not in (number, HOST):
                self._note_foreign_use(buffer, tensor, site, callers)
            words += buffer.number, writes, item, offset, len(shape), *shape, *strides
        self.report.operators += 1
        self._threads_at[site].add(thread := self.thread())
        if self.judge.work(site, thread, number, words):
            self._report_findings(callers, uses)
        for buffer in exported if stream is not None else ():
            self.record(("use", buffer.number), stream)

    def has_waited_for(self, storage: torch.UntypedStorage) -> bool:
        """Whether this thread has waited for a stream's last use of exported memory."""
        buffer = self.find(storage)
        event = self._events.get(("use", buffer.number)) if buffer else None
        return event is not None and bool(self.judge.has_seen(self.thread(), event))

    def _note_foreign_use(
        self, buffer: Buffer, tensor: torch.Tensor, site: int, callers: Callers
    ) -> None:
        if buffer.is_gradient and self._is_nodes_stream(self._sites[site].stream):
            self.judge.record_stream(buffer.number, self._sites[site].stream)
        # If it is freed too early, that comes to light when its name is long gone.
        if (site, buffer.origin) not in self._foreign:
            name, layout = _named(tensor, callers)
            self._foreign[site, buffer.origin] = (
                name,
                layout,
                loop_over(callers.inner, name),
            )

    def _is_nodes_stream(self, stream: int) -> bool:
        """Whether backward is running, and it was autograd that chose this stream."""
        if torch._C._current_graph_task_id() == -1:
            return False
        node = torch._C._current_autograd_node()
        return (
            not self.switched
            or self.switched[0] is not node
            or self.switched[1] == stream
        )

    def before_switching_streams(self) -> None:
        node = torch._C._current_autograd_node()
        if node is not None and not (self.switched and self.switched[0] is node):
            self.switched = node, self.stream(self.card.current_stream())

    # Order

    def record(self, event: Hashable, stream: int | None) -> None:
        if event not in self._events:
            spare = self._spare_events
            self._events[event] = spare.pop() if spare else next(self._event_numbers)
        self._polled.discard(event)
        self.judge.record(self.thread(), self.stream(stream), self._events[event])

    def wait(self, event: Hashable, stream: int | None) -> None:
        if (number := self._events.get(event)) is not None:
            if stream is None:
                self.before_waiting()
            self.judge.wait(self.thread(), self.stream(stream), number)
            if stream is None:
                self.after_waiting()

    def forget(self, event: Hashable) -> None:
        self._polled.discard(event)
        if (number := self._events.pop(event, None)) is not None:
            self._spare_events.append(number)

    def wait_for_stream(self, stream: int) -> None:
        self.before_waiting()
        self.judge.wait_for_stream(self.thread(), self.stream(stream))
        self.after_waiting()

    def wait_for_card(self) -> None:
        self.before_waiting()
        self.judge.wait_for_card(self.thread())
        self.after_waiting()

    def poll(self, event: Hashable, has_ended: bool) -> bool:
        """Answers a query of an event, which is a wait if the answer is yes.

        Work that the host hasn't waited for could still be running, so the first answer
        is no. A script that ignores it then fails here as it would on a busy card.
        """
        number = self._events.get(event)
        if number is None or self.judge.has_seen(self.thread(), number):
            return has_ended
        if has_ended and event in self._polled:
            self.wait(event, None)
            return True
        self._polled.add(event)
        return False

    def poll_stream(self, stream: int, has_ended: bool) -> bool:
        event = "stream", stream, self.thread()
        was_polled = event in self._polled
        self.record(event, stream)
        if was_polled:
            self._polled.add(event)
        if ended := self.poll(event, has_ended):
            self._polled.discard(event)
        return ended

    # Faults

    def _report_findings(self, callers: Callers, uses: list[Use]) -> None:
        for finding in self.judge.findings():
            earlier, later = self._sites[finding.earlier], self._sites[finding.later]
            names = faults.Names(
                *self._tensor_in(finding, callers, uses),
                stream=lambda number: self._name_stream(number, callers),
                current=-2
                if later.is_backward
                else self.stream(self.card.current_stream()),
            )
            fault = faults.describe(finding, earlier, later, names)
            threads = (
                self._threads_at[finding.earlier] | self._threads_at[finding.later]
            )
            if self.misses_hand_offs and len(threads) > 1 and not fault.is_warning:
                self.report.leave_undecided(fault)
            elif text := self.report.add(fault):
                self.show(text)

    def _tensor_in(
        self, finding: Finding, callers: Callers, uses: list[Use]
    ) -> tuple[str, str, str]:
        if finding.kind not in (Kind.FREED_EARLY, Kind.MEMORY_GROWTH):
            for use in uses:
                buffer = self.find(use.tensor.untyped_storage())
                if buffer and buffer.number == finding.buffer:
                    return *_named(use.tensor, callers), ""
        return self._foreign.get(
            (finding.earlier, finding.origin), ("", "of a graph", "")
        )

    def _name_stream(self, number: int, callers: Callers) -> str:
        def is_it(value: object) -> bool:
            handle = self.card.handle_of(value)
            return handle is not None and self._streams.get(handle) == number

        return name_in(callers.inner, is_it)


def bytes_on(storage: torch.UntypedStorage) -> torch.Tensor:
    return View(None, torch.uint8, (storage.nbytes(),)).on(storage)


def _named(tensor: torch.Tensor, callers: Callers) -> tuple[str, str]:
    """Returns what the script calls a tensor or another view of it, and its shape."""
    key = storage_key(tensor)

    def is_it(value: Any) -> bool:
        if type(value).__name__ == "WatchedArray" and value.watched_as:
            value = value.watched_as[0]
        return is_plain(value) and storage_key(value) == key

    with torch._C._DisableTorchDispatch():
        name = name_in(callers.inner, is_it)
    dtype = str(tensor.dtype).removeprefix("torch.")
    return name, f"{dtype}{list(tensor.shape)}"
