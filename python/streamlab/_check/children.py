"""These hooks have each child of multiprocessing checked by itself.

A child saves its report in a folder of the first process's, which merges them all.
"""

import multiprocessing.spawn
import os
import uuid
from pathlib import Path
from typing import Any

from .._patches import Patches


class _Starter:
    """A _Starter begins a check in a spawned child, as the child unpickles it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __reduce__(self) -> Any:
        return _start_in_child, (self._folder,)


def _start_in_child(folder: Path) -> None:
    from .session import Session

    Session(folder).start()


def watch_spawned(folder: Path, patches: Patches) -> None:
    def prepare(original: Any, name: str) -> Any:
        # A child reads this before it imports the script, and ignores unknown keys.
        return original(name) | {"streamlab": _Starter(folder)}

    patches.wrap(multiprocessing.spawn, "get_preparation_data", prepare)


def new_file(folder: Path) -> Path:
    return folder / f"{os.getpid()}-{uuid.uuid4().hex}.json"
