"""This module handles a function that forks streams of its own.

The order in which a right function issues its operators is one order in which they may
run. So while it is set up, they all stay on the current stream, and the planner then finds
their overlap anew. Its streams and events are left untouched until each launch.
"""

import contextlib
import sys
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.cuda import Event, Stream

from .._errors import NotRepeatable, users_line
from .._packages import is_sealed
from .._patches import Patches
from .._state.undo import Undo
from .other_threads import DEVICE_WAITS

_PASSING_ON = ("torch.cuda", "torch.accelerator", "contextlib")
# These use streams and events for their own captures and timings.
_TOOLS = ("streamlab", "torch._inductor", "torch._dynamo", "triton")
_TIMES_ITSELF = "Time the call from outside the function."


class OwnStreams:
    """OwnStreams has the streams and events that a function used while it was captured.

    Those that die with the call can't matter to anyone else, and are forgotten.
    """

    def __init__(self, undo: Undo) -> None:
        self._undo = undo
        # By id. A weak reference to an event would dangle, since PyTorch never clears it.
        self._seen: dict[int, Stream | Event] = {}
        self._awaited: set[int] = set()
        self._recorded: set[int] = set()
        # Streams whose objects may die, though the caller can still name them.
        self._held: set[Stream] = set()
        self._holds_host = self._waits_for_device = False

    @contextlib.contextmanager
    def intercepting(self) -> Iterator[None]:
        """Has this thread's user code note its streams and waits, instead of using them."""
        stand_ins: list[tuple[Any, str, Callable[..., Any]]] = [
            (torch._C, "_cuda_setStream", self._use_by_number),
            (torch._C, "_accelerator_setStream", self._use),
            (torch.cuda.StreamContext, "__enter__", lambda it: self._use(it.stream)),
            (torch.cuda.StreamContext, "__exit__", lambda *_: None),
            (Stream, "__enter__", self._use),
            (Stream, "__exit__", lambda *_: None),
            (Stream, "synchronize", self._wait_on_host),
            (Stream, "query", self._ask),
            (Event, "record", self._record),
            (Event, "wait", self._wait),
            (Event, "synchronize", self._wait_on_host),
            (Event, "query", self._ask),
            (Event, "elapsed_time", self._ask),
            *((torch._C, name, self._wait_for_device) for name in DEVICE_WAITS),
        ]
        with Patches() as patches:
            for owner, name, stand_in in stand_ins:
                real = getattr(owner, name)
                patches.set(owner, name, _for_users_code(stand_in, real))
            yield

    def around(self, replay: Callable[[], None]) -> Callable[[], None]:
        """Returns the replay, ordered with those streams and events as a call would be.

        Raises:
            NotRepeatable: If the function records events that time its work.
        """
        alive = _referred_to_elsewhere(self._seen)
        streams = {x for x in alive if isinstance(x, Stream)} | self._held
        awaited = [x for x in alive if id(x) in self._awaited]
        recorded = [x for x in alive if id(x) in self._recorded]
        holds_host, waits_for_device = self._holds_host, self._waits_for_device
        if any(map(_can_time, recorded)):
            raise NotRepeatable(f"The function records timing events. {_TIMES_ITSELF}")
        if not (streams or awaited or recorded or holds_host):
            return replay

        def ordered_replay() -> None:
            current = torch.cuda.current_stream()
            if waits_for_device:
                torch.cuda.synchronize()
            for stream in streams:
                if not stream.query():
                    current.wait_stream(stream)
            for event in awaited:
                current.wait_event(event)
            replay()
            done = current.record_event()
            for stream in streams:
                stream.wait_event(done)
            for event in recorded:
                event.record(current)
            if holds_host:
                done.synchronize()

        return ordered_replay

    def _use(self, stream: Stream | None, is_held: bool = False) -> Stream | None:
        # Outside a capture, the caller's stream could be taken for the default one.
        if (
            isinstance(stream, Stream)
            and torch.cuda.is_current_stream_capturing()
            and stream != torch.cuda.current_stream()
        ):
            self._seen[id(stream)] = stream
            if is_held or stream.cuda_stream == 0:
                self._held.add(stream)
        return stream

    def _use_by_number(self, **numbers: int) -> None:
        self._use(Stream(**numbers), is_held=True)

    def _record(self, event: Event, stream: Stream | None = None) -> None:
        self._use(stream)
        self._seen[id(event)] = event
        self._recorded.add(id(event))

    def _wait(self, event: Event, stream: Stream | None = None) -> None:
        self._use(stream)
        self._seen[id(event)] = event
        self._awaited.add(id(event))

    def _wait_on_host(self, awaited: Stream | Event) -> None:
        self._holds_host = True
        (self._use if isinstance(awaited, Stream) else self._wait)(awaited)

    def _wait_for_device(self, *_: object) -> None:
        self._holds_host = self._waits_for_device = True

    def _ask(self, *_: object) -> None:
        self._undo.refuse(
            f"{users_line()} asks how far the GPU has got. Wait for the stream or the "
            f"event instead. {_TIMES_ITSELF}"
        )


def _for_users_code(
    stand_in: Callable[..., Any], real: Callable[..., Any]
) -> Callable[..., Any]:
    thread = threading.get_ident()

    def choose(*args: Any, **kwargs: Any) -> Any:
        is_users = threading.get_ident() == thread and _is_users(sys._getframe(1))
        return (stand_in if is_users else real)(*args, **kwargs)

    return choose


def _is_users(frame: types.FrameType | None) -> bool:
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if not module.startswith(_PASSING_ON):
            return not (module.startswith(_TOOLS) and is_sealed(module))
        frame = frame.f_back
    return False


def _referred_to_elsewhere(objects: dict[int, Any]) -> list[Any]:
    example = {0: object()}
    alone = sys.getrefcount(example[0])
    return [objects[key] for key in objects if sys.getrefcount(objects[key]) > alone]


def _can_time(event: Event) -> bool:
    event.record()
    event.synchronize()
    try:
        event.elapsed_time(event)
    except (RuntimeError, ValueError):
        return False
    return True
