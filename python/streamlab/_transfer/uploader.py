"""An Uploader is the thread that reads a loader, often ahead, and uploads its batches."""

import atexit
import contextlib
import dataclasses
import os
import queue
import threading
from collections import deque
from typing import Any

import torch

from .._errors import warn
from . import library
from .batch import Batch
from .layout import view_of
from .options import Options, aligned
from .read_ahead import ReadAhead
from .stand_in import Source

_BATCHES_AHEAD = 2
# A batch that is being copied out, one that is ready, and one on its way.
_BATCHES_IN_A_GROWN_BUDGET = 3
# For a thread that is inside the loader. It then ends when the loader returns.
_PATIENCE_S = 1

_running: set["Uploader"] = set()


@dataclasses.dataclass
class _Read:
    """What the consumer has read from the loader itself, and wants uploaded."""

    value: Any


class _Stopped(BaseException):
    """The consumer wants no more."""


@dataclasses.dataclass
class _Upload:
    numbers: range  # Of its items in the prefetcher.
    size: int
    copied_out: torch.cuda.Event | None = None


class Uploader:
    """An Uploader uploads one loop's batches on a thread of its own.

    `take` and `stop` are for the consumer, and the rest runs on the thread.

    A batch is copied out of the prefetcher's memory on the consumer's stream. The
    consumer so gets ordinary tensors, and what it keeps is outside the budget.

    One of the two reads the loader at a time. The consumer does where reading ahead isn't
    allowed, so that the loader then has the thread and the modes that it would have had.
    """

    def __init__(
        self, source: Source, options: Options, may_grow: bool, read_ahead: ReadAhead
    ) -> None:
        self._loader, self._options, self._may_grow = source.loader, options, may_grow
        self._read_ahead = read_ahead
        self._stopping = self._has_warned = False
        # Each batch, or the exception in its place, and whether the thread reads the next.
        self._ready: queue.SimpleQueue[tuple[Batch | BaseException, bool]]
        self._ready = queue.SimpleQueue()
        self._is_coming = False  # The consumer needn't read the next batch.
        # The consumer's reads, an event after each batch's copy, and at last None.
        self._messages: queue.SimpleQueue[_Read | torch.cuda.Event | None]
        self._messages = queue.SimpleQueue()
        self._reads: deque[_Read] = deque()
        self._untaken: deque[_Upload] = deque()
        self._taken: deque[_Upload] = deque()
        self._borrowed = contextlib.ExitStack()
        self._prefetcher: library.Prefetcher | None = None
        self._failure: BaseException | None = None  # What has ended the thread.
        for other in _running.copy():
            other._leave(source.loader)
        self.batches = source.start()
        self._stream = torch.cuda.current_stream(options.device)
        self._thread = threading.Thread(
            target=self._run,
            args=(torch.is_grad_enabled(),),
            name="streamlab.prefetch",
            daemon=True,
        )

    def take(self) -> Any:
        """The next batch. Raises what the loader did, StopIteration too."""
        if self._failure:
            raise self._failure
        if not self._is_coming:
            self._messages.put(_Read(self._read_ahead.read(self.batches)))
            self._is_coming = True
        if self._thread.ident is None:
            _running.add(self)
            self._thread.start()
        batch, self._is_coming = self._ready.get()
        if isinstance(batch, BaseException):
            raise batch
        for place in batch.places:
            place.tensor = place.tensor.clone()
        stream = torch.cuda.current_stream(self._options.device)
        event = torch.cuda.Event(blocking=True)
        event.record(stream)
        self._messages.put(event)
        if batch.made_on_device and stream != self._stream:
            stream.wait_stream(self._stream)
            for tensor in batch.made_on_device:
                tensor.record_stream(stream)
        if batch.left_on_host and not self._has_warned:
            self._has_warned = True
            warn(
                f"The tensors in a {batch.left_on_host.__name__} stay on the host. Give "
                "it a `to(device)` method, or make it a dataclass."
            )
        return batch.finish()

    def stop(self) -> None:
        self._stopping = True
        self._messages.put(None)
        # The garbage collector may call this on any thread.
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(_PATIENCE_S)

    def _leave(self, loader: Any) -> None:
        """Returns once a thread that has been stopped is out of that loader."""
        if self._loader is loader and self._stopping:
            self._thread.join()

    def _run(self, grad: bool) -> None:
        try:
            library.attach_background_thread(self._options.device)
            # As the loader would have had them on the consumer's thread.
            torch.cuda.set_stream(self._stream)
            torch.set_grad_enabled(grad)
            with self._borrowed:
                with contextlib.suppress(_Stopped):
                    reads_next = False
                    while True:
                        reads_next = self._deliver(reads_next)
                while self._taken or self._untaken:
                    self._release((self._taken or self._untaken).popleft())
        except BaseException as error:  # noqa: BLE001
            self._failure = error
            self._ready.put((error, False))
        finally:
            self._prefetcher = None
            _running.discard(self)

    def _deliver(self, reads: bool) -> bool:
        """Gets one batch ready. Returns whether this thread is to read the next."""
        policy = self._read_ahead
        while (
            len(self._untaken) >= _BATCHES_AHEAD
            or not self._messages.empty()
            or not (reads or self._reads)
        ):
            self._await_consumer()
        try:
            # An upload is over before the next read, which may refill its memory.
            value = policy.read(self.batches) if reads else self._reads.popleft().value
            batch = self._upload(value)
        except _Stopped:
            raise
        except BaseException as error:  # noqa: BLE001
            self._ready.put((error, False))
            return False
        reads = policy.is_allowed and (policy.trusts_batches or not batch.is_shared)
        self._ready.put((batch, reads))
        return reads

    def _upload(self, value: Any) -> Batch:
        while self._stopping:
            self._await_consumer()
        policy = self._read_ahead
        copies = policy.is_allowed and not policy.has_new_batches
        batch = Batch(value, self._options.device, copies)
        places = batch.places
        size = sum(aligned(place.tensor.nbytes) for place in places)
        prefetcher = self._make_room(size)
        items = [(p.tensor.data_ptr(), p.tensor.nbytes, 0, 0) for p in places]
        while (uploaded := prefetcher.upload(items)) is None:
            self._release_oldest()  # The free bytes are not in one stretch.
        numbers, offsets = uploaded
        self._untaken.append(_Upload(numbers, size))
        for place, offset in zip(places, offsets):
            host = place.tensor
            place.tensor = view_of(
                prefetcher.memory, offset, host.dtype, host.shape, host.stride()
            )
        return batch

    def _make_room(self, size: int) -> library.Prefetcher:
        if self._may_grow and 2 * size > self._options.device_bytes:
            while self._taken or self._untaken:
                self._release_oldest()
            self._prefetcher = None
            self._borrowed.close()
            self._options = dataclasses.replace(
                self._options, device_bytes=_BATCHES_IN_A_GROWN_BUDGET * size
            )
        self._options.require_room("a batch", size)
        if self._prefetcher is None:
            self._prefetcher = self._borrowed.enter_context(
                library.borrow(self._options)
            )
        while self._taken and (event := self._taken[0].copied_out) and event.query():
            self._release(self._taken.popleft())
        room = self._options.device_bytes - size
        while sum(upload.size for upload in self._taken + self._untaken) > room:
            self._release_oldest()
        return self._prefetcher

    def _await_consumer(self) -> None:
        message = self._messages.get()
        if message is None:
            raise _Stopped
        if isinstance(message, _Read):
            self._reads.append(message)
        else:
            self._untaken[0].copied_out = message
            self._taken.append(self._untaken.popleft())

    def _release_oldest(self) -> None:
        while not self._taken:
            self._await_consumer()
        # Sleeping here spares the prefetcher polling an upload that can't start.
        if event := self._taken[0].copied_out:
            event.synchronize()
        self._release(self._taken.popleft())

    def _release(self, upload: _Upload) -> None:
        assert self._prefetcher is not None
        self._prefetcher.release(upload.numbers, upload.copied_out)


@atexit.register
def _stop_all() -> None:
    """A thread that is inside PyTorch as the interpreter ends would abort it."""
    for uploader in _running.copy():
        uploader.stop()


os.register_at_fork(after_in_child=_running.clear)
