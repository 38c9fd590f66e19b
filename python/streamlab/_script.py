"""This module runs a user's script in this process, as `python script.py` would."""

import enum
import multiprocessing
import sys
import threading
import traceback
import types
from collections.abc import Callable
from pathlib import Path

_PACKAGE = f"{Path(__file__).parent}/"


class Ending(enum.Enum):
    FINISHED = enum.auto()  # Its threads and children have ended too.
    INTERRUPTED = enum.auto()
    FAILED = enum.auto()


def print_traceback(error: BaseException) -> None:
    """Prints the traceback without streamlab's own frames."""
    shown = traceback.TracebackException.from_exception(error)
    shown.stack[:] = [x for x in shown.stack if not x.filename.startswith(_PACKAGE)]
    print("".join(shown.format()), end="", file=sys.stderr)


def run_script(
    command: str,
    script: Path,
    arguments: list[str],
    print_failure: Callable[[BaseException], None] = print_traceback,
) -> Ending:
    """Runs the script, and waits for its threads and children unless it is cut short."""
    sys.argv = [str(script), *arguments]
    sys.path.insert(0, str(script.resolve().parent))
    try:
        try:
            # It stays the main module after its last line, for threads that go on.
            main = sys.modules["__main__"] = types.ModuleType("__main__")
            main.__file__ = str(script.absolute())
            exec(compile(script.read_bytes(), main.__file__, "exec"), vars(main))  # noqa: S102
        except SystemExit as ending:
            if ending.code:
                message = f"streamlab {command}: the script exited with {ending.code}"
                print(message, file=sys.stderr)
                return Ending.FAILED
        threading._shutdown()  # type: ignore[attr-defined]
        for child in multiprocessing.active_children():
            if not child.daemon:
                child.join()
    except KeyboardInterrupt:
        return Ending.INTERRUPTED
    except BaseException as error:  # noqa: BLE001
        print_failure(error)
        return Ending.FAILED
    return Ending.FINISHED
