"""A Tracer profiles a running script, a window at a time, until one shows it steady.

The first window opens as the script starts CUDA, so that a short script has a trace too.
"""

import _thread
import dataclasses
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

from .._packages import is_installed
from .._patches import Patches
from .main_thread import AfterImport, MainThread, module_of, stack_of
from .steps import Steps, find_steps

if TYPE_CHECKING:
    from .trace import Trace

_POLL_S = 0.005
_RETRY_S = 0.02
_MOST_BUSY_WINDOWS = 6
_LONGEST_WINDOW_S = 16
_HANDOVER_S = 60

# A visit does nothing under these. Compilers time kernels, and streamlab times graphs.
_UNSAFE_MODULES = (
    "torch._dynamo.convert_frame",
    "torch._dynamo.guards",  # They would swallow the interrupt of --stop.
    "torch._inductor.compile_fx",
    "torch._inductor.runtime.benchmarking",
    "torch.autograd.profiler",
    "torch.profiler",
    "triton.testing",
    "streamlab._gpu",
)
# These only wrap the script's own functions, and may stay on its stack for good.
_DECORATORS = ("torch.utils._contextlib", "torch.amp", "torch.distributed.elastic")


@dataclasses.dataclass
class Window:
    """A stretch of the script's run that was traced, and had work on the card."""

    start_s: float  # Since the script began.
    end_s: float
    launches: int
    steps: Steps | None
    line: str  # Where the script was at the end, if it was still running.

    def rank(self) -> tuple[bool, float]:
        """Orders windows by how well they show the script's main loop."""
        share = self.steps.share if self.steps else 1
        return self.steps is not None, share * self.launches


def _was_running(*_: object) -> None:
    """As a frame's `f_trace`, this tags it without keeping its tensors alive."""


def _is_safe(frames: list[FrameType]) -> bool:
    # Autograd gives its callbacks a copy of the thread's profiler, and drops it after.
    in_backward = any(x.f_code.co_name == "_engine_run_backward" for x in frames[1:])
    return not in_backward and not any(
        module_of(x).startswith(_UNSAFE_MODULES) for x in frames
    )


def _users_line(frames: list[FrameType]) -> str:
    for frame in frames:
        file = frame.f_code.co_filename
        is_ours = module_of(frame).startswith(("streamlab.", "torch."))
        if not (is_ours or is_installed(file)) and os.path.isfile(file):
            return f"{os.path.basename(file)}:{frame.f_lineno}"
    return ""


def _has_started_cuda() -> bool:
    return bool(getattr(sys.modules.get("torch.cuda"), "_initialized", False))


class Tracer:
    """Create it on the main thread, before the script runs.

    It writes the best window so far to `file`, and calls `on_done` on the main thread
    when it will trace no more. No failure of its own reaches the script.
    """

    def __init__(
        self, file: Path, after_s: float, window_s: float, on_done: Callable[[], None]
    ) -> None:
        self.best: Window | None = None
        self.remark = ""  # Why tracing ended early, if it did.
        self._file, self._window_s, self._on_done = file, window_s, on_done
        self._began = time.monotonic()
        self._due = self._began + after_s  # The time of the next visit.
        self._trace: Trace | None = None
        self._opened = 0.0
        self._busy_windows = 0
        self._is_done = False
        self._is_wanted = False  # Whether the script has asked for the profiler.
        self._captures = 0
        self._lock = threading.Lock()  # No capture begins during a visit.
        self._main = MainThread(self._visit)
        self._patches = Patches()
        AfterImport(
            {
                "torch.autograd.profiler": self._watch_profiler,
                "torch.cuda.graphs": self._watch_captures,
            }
        )
        os.register_at_fork(after_in_child=self._leave_child_alone)
        # A script that joins all of threading's threads doesn't see this one.
        _thread.start_new_thread(self._keep_time, ())

    def finish(self) -> None:
        """Closes the window in which the script ended."""
        self._is_done = True
        self._guard(self._close, [])

    def _keep_time(self) -> None:
        while not (self._is_done or _has_started_cuda()):
            time.sleep(_POLL_S)
        if not self._is_done:
            self._guard(self._main.hide_from_dynamo)
        while not self._is_done:
            if self._is_wanted or time.monotonic() >= self._due:
                self._main.interrupt()
            # Each waking takes the GIL from the script, so a window has few.
            time.sleep(min(max(self._due - time.monotonic(), _RETRY_S), 0.25))

    def _guard(self, action: Callable[..., None], *arguments: Any) -> None:
        try:
            action(*arguments)
        except Exception as error:  # noqa: BLE001
            self._is_done = True
            self.remark = f"Tracing failed: {type(error).__name__}: {error}"

    def _visit(self, frame: FrameType | None) -> None:
        if self._is_done or not self._lock.acquire(blocking=False):
            return
        try:
            frames = list(stack_of(frame))
            if self._captures == 0 and _is_safe(frames):
                self._guard(self._advance, frames)
        finally:
            self._lock.release()
        if self._is_done:
            self._on_done()

    def _advance(self, frames: list[FrameType]) -> None:
        if self._is_wanted:
            self._is_done = True
            self._close(frames)
        elif time.monotonic() < self._due:
            return
        elif self._trace is not None:
            self._close(frames)
        # A range of PyTorch's that began in the last window must not end in the next.
        elif not any(each.f_trace is _was_running for each in frames):
            from .trace import Trace

            self._trace = Trace()
            self._opened = time.monotonic()
            self._due = self._opened + self._window_s

    def _close(self, frames: list[FrameType]) -> None:
        if self._trace is None:
            return
        from .trace import end_open_ranges

        trace, self._trace = self._trace, None
        start_s, end_s = self._opened - self._began, time.monotonic() - self._began
        for frame in frames:
            name = module_of(frame)
            if name.startswith("torch.") and not name.startswith(_DECORATORS):
                frame.f_trace = _was_running
        trace.stop()
        end_open_ranges()
        activity = trace.activity()
        if not activity.launches:
            return
        steps = find_steps(activity)
        window = Window(
            start_s, end_s, len(activity.launches), steps, _users_line(frames)
        )
        is_steady = self._judge(window)
        if is_steady or self.best is None or window.rank() > self.best.rank():
            self.best = None  # Ctrl-C may leave half of a file.
            trace.save(self._file, steps.bounds if steps else ())
            self.best = window
        self._is_done |= is_steady or self._busy_windows == _MOST_BUSY_WINDOWS

    def _judge(self, window: Window) -> bool:
        """Returns whether the window is steady, and otherwise lengthens the next."""
        self._busy_windows += 1
        steps = window.steps
        if self._busy_windows == 1:
            return False  # It holds the cold start.
        # Launches also repeat in a model's layers, and as its weights are loaded.
        is_loop = (
            steps is not None
            and steps.share >= 0.5
            and (steps.is_named or self._busy_windows > 2)
        )
        if is_loop and not self._is_done:
            return True
        self._window_s = max(self._window_s, min(2 * self._window_s, _LONGEST_WINDOW_S))
        return False

    def _watch_captures(self, graphs: ModuleType) -> None:
        """Counts the captures of CUDA graphs, since a wait for the card would ruin one."""

        def begin(original: Any, *args: Any, **kwargs: Any) -> None:
            with self._lock:
                original(*args, **kwargs)
                self._captures += 1

        def end(original: Any, *args: Any, **kwargs: Any) -> None:
            with self._lock:
                try:
                    original(*args, **kwargs)
                finally:
                    self._captures = max(0, self._captures - 1)

        self._patches.wrap(graphs.CUDAGraph, "capture_begin", begin)
        self._patches.wrap(graphs.CUDAGraph, "capture_end", end)

    def _watch_profiler(self, profiler: ModuleType) -> None:
        """Gives way for good to the script's own profiler, since a process has only one."""

        def start(original: Any, *args: Any, **kwargs: Any) -> Any:
            frames = list(stack_of(sys._getframe()))
            is_ours = any(x.f_code is Tracer._advance.__code__ for x in frames)
            if not (self._is_done or is_ours):
                self._give_way(frames)
            return original(*args, **kwargs)

        self._patches.wrap(profiler, "_prepare_profiler", start)
        self._patches.wrap(profiler, "_enable_profiler", start)

    def _give_way(self, frames: list[FrameType]) -> None:
        self.remark = (
            "The script started a profiler of its own, which ended this tracing. "
            "`streamlab diagnose TRACE` reads the trace that it exports."
        )
        self._is_wanted = True
        if self._main.is_current():
            self._is_done = True
            self._guard(self._close, frames)
            return
        deadline = time.monotonic() + _HANDOVER_S
        while (self._trace or self._lock.locked()) and time.monotonic() < deadline:
            time.sleep(_POLL_S)

    def _leave_child_alone(self) -> None:
        """Keeps a forked child, such as a loader's worker, from recording for good."""
        self._is_done = True
        self._lock = threading.Lock()
        if self._trace is not None:
            sys.modules["torch"].autograd._enable_record_function(False)
