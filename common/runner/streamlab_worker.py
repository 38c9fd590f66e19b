"""A worker of the C++ WorkerPool, as a Python program. Internal.

common/workers/worker.h has the protocol, and channel.cc the framing.
"""

import contextlib
import ctypes
import enum
import functools
import json
import os
import select
import socket
import struct
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NoReturn

Message = dict[str, Any]

_CHANNEL = 3
_HEADER = struct.Struct("qq")
_HEARTBEAT_MS = 250
# How much longer the parent waits than the watcher, which can say where the job hangs.
_GRACE_S = 2


class Code(enum.IntEnum):
    """Those of absl::Status."""

    OK = 0
    INVALID_ARGUMENT = 3
    RESOURCE_EXHAUSTED = 8
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14  # A heartbeat, and no error.


class Worker:
    """This process's end of the channel. It replies to each request before the next."""

    def __init__(self) -> None:
        self.index = int(sys.argv[-1])  # Its number among the pool's workers.
        self.first_request: Message = {}
        self.is_mps_client = False
        self._socket = socket.socket(fileno=_CHANNEL)
        self._socket.set_inheritable(False)
        self._reader = self._socket.makefile("rb")
        self._ending = threading.Lock()
        self._sending = threading.Lock()
        self._patience_s: float | None = None
        self._progressed: float | None = None  # None while it waits for its parent.
        os.register_at_fork(after_in_child=self._leave_channel)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # Standard output is the runner's.

    def note_progress(self) -> None:
        self._progressed = time.monotonic()

    def reply(self, message: Message) -> Message:
        """Answers the latest request, and returns the next when its time has come."""
        self._send(Code.OK, json.dumps(message, allow_nan=False).encode())
        start_ms, request = float(self._receive()), json.loads(self._receive())
        self._send_heartbeat()
        time.sleep(max(0, start_ms / 1e3 - time.monotonic()))
        return dict(request)

    def watch(self, patience_s: float, explain_hang: Callable[[], str]) -> None:
        """Ends the process after that long without progress, or once its parent has gone.

        A job that holds the GIL stops this watcher too. The parent then ends the
        process, at the deadline that the last heartbeat gave it.
        """
        self._patience_s = patience_s
        self._send_heartbeat()

        def watch() -> None:
            closed = select.poll()
            closed.register(_CHANNEL, select.POLLRDHUP)
            while not closed.poll(_HEARTBEAT_MS):
                since = self._progressed
                if since is not None and time.monotonic() - since > patience_s:
                    self._end((Code.INTERNAL, explain_hang()))
                self._send_heartbeat()
            self._end(None)

        threading.Thread(target=watch, daemon=True).start()

    def _leave_channel(self) -> None:
        global current
        current = None
        # A forked child that held it open would hide this process's death.
        os.dup2(os.open(os.devnull, os.O_RDONLY), _CHANNEL)

    def _receive(self) -> bytes:
        self._progressed = None
        header = self._reader.read(_HEADER.size)
        if len(header) < _HEADER.size:
            self._end(None)
        message = self._reader.read(_HEADER.unpack(header)[1])
        self.note_progress()
        return message

    def _send(self, code: Code, message: bytes) -> None:
        self._progressed = None  # The parent reads its workers' answers in turn.
        with self._sending:
            self._write(code, message)

    def _send_heartbeat(self) -> None:
        with self._sending:
            since = self._progressed
            if since is not None and self._patience_s is not None:
                deadline_ms = 1e3 * (since + self._patience_s + _GRACE_S)
                # A full socket would block the watcher, and an answer behind it.
                if select.select([], [_CHANNEL], [], 0)[1]:
                    self._write(Code.UNAVAILABLE, f"{deadline_ms:.0f}".encode())

    def _write(self, code: Code, message: bytes) -> None:
        with contextlib.suppress(OSError):  # The next receive notices.
            self._socket.sendall(_HEADER.pack(code, len(message)) + message)

    def _end(self, error: tuple[Code, str] | None) -> NoReturn:
        self._ending.acquire()
        if error is not None:
            self._send(error[0], error[1].encode(errors="backslashreplace"))
        if self.is_mps_client:
            _exit_once_the_card_is_idle()
        os._exit(0)


def _exit_once_the_card_is_idle() -> None:
    """An MPS client that ends with work in flight can hang the card."""
    libc, cuda = ctypes.PyDLL(None), ctypes.PyDLL("libcuda.so.1")
    context = ctypes.c_void_p()
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    cuda.cuCtxSetCurrent(context)
    drain = [
        functools.partial(libc.usleep, 50_000),
        functools.partial(cuda.cuCtxSynchronize),
    ]
    # No bytecode runs between these, so the GIL is kept, and no thread queues more.
    deque(
        map(
            functools.partial.__call__,
            [*drain, *drain, functools.partial(libc._exit, 0)],
        )
    )


# The worker that this process is, or None if the harness didn't start it.
current: Worker | None = None


def serve(
    work: Callable[[Worker], Message],
    explain: Callable[[BaseException], tuple[Code, str]],
) -> NoReturn:
    """Calls `work` on the first request. What it returns or raises is the last reply."""
    global current
    worker = current = Worker()
    try:
        worker._receive()  # The pool's config, which is empty.
        worker.first_request = worker.reply({})
        worker.reply(work(worker))
    except BaseException as error:  # noqa: BLE001
        worker._end(explain(error))
    worker._end(None)
