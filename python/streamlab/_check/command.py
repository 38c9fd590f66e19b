"""This module runs an unchanged script under a check, as `streamlab check` does."""

import contextlib
import json
import multiprocessing
import os
import re
import sys
import threading
import traceback
from pathlib import Path
from typing import NoReturn

from .._script import Ending, print_traceback, run_script
from .session import Session
from .sites import callers_of
from .stand_in.places import NeedsCard

# With these words, PyTorch says that it was asked for a card that isn't there.
_NO_CARD = (
    "not compiled with CUDA",
    "Found no NVIDIA driver",
    "not linked with support for cuda",
    "No CUDA GPUs are available",
    "Cannot access accelerator device",
    "doesn't have NCCL",
    "no GPUs found",
    "without ATen_cuda library",
    "from the 'CUDA' backend",
    "no pinned memory allocator",
)


def _print_failure(error: BaseException) -> None:
    """Prints the script's own traceback, or one line if it needs a real card."""
    frames = list(traceback.walk_tb(error.__traceback__))
    if isinstance(error, NeedsCard) or any(words in str(error) for words in _NO_CARD):
        cause = re.split(r"(?<=\w)\.\s|\n", str(error))[0]
        what = (
            error if isinstance(error, NeedsCard) else NeedsCard(f"this call ({cause})")
        )
        users = next((x for x in frames[::-1] if callers_of(x[0]).users is x[0]), None)
        where = f"{users[0].f_code.co_filename}:{users[1]}: " if users else ""
        print(f"streamlab check: {where}{what}.", file=sys.stderr)
        return
    print_traceback(error)


def check_script(
    script: Path, arguments: list[str], json_file: Path | None, seconds: float | None
) -> int:
    """Returns the exit status, or exits with it if the script was cut short."""
    session, ending, process = Session(), threading.Lock(), os.getpid()

    def end(has_failed: bool, has_ended: bool) -> int:
        ending.acquire()  # The timer and the script may end at once.
        report = session.report()
        report.has_failed |= has_failed
        print(report.summary(), file=sys.stderr)
        if json_file is not None:
            json_file.write_text(json.dumps(report.to_json(), indent=2) + "\n")
        status = 2 if report.has_failed or report.undecided else int(report.has_faults)
        session.remove_folder()
        if not has_ended:
            _exit_now(status)
        return status

    def note_failure(failure: threading.ExceptHookArgs) -> None:
        if failure.exc_value is not None and failure.exc_type is not SystemExit:
            session.watcher.report.has_failed = True
            _print_failure(failure.exc_value)

    threading.excepthook = note_failure
    session.start()
    timer = threading.Timer(seconds or 0, end, (False, False))
    timer.daemon = True
    if seconds is not None:
        timer.start()
    outcome = run_script("check", script, arguments, _print_failure)
    has_failed, has_ended = outcome is Ending.FAILED, outcome is Ending.FINISHED
    timer.cancel()
    if os.getpid() != process:  # The script forked by itself, and this is the child.
        _exit_now(2 if has_failed else 0)
    return end(has_failed, has_ended)


def _exit_now(status: int) -> NoReturn:
    """Ends the process, although the script's threads and children may be running."""
    for child in multiprocessing.active_children():
        child.terminate()
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)
