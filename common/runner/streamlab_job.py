"""The user's --job: loading it, and saying where in it something went wrong. Internal."""

import functools
import importlib.machinery
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import streamlab_worker
import torch
from streamlab_peer import Misuse

Job = tuple[Callable[..., Any], tuple[Any, ...]]


def file_and_name() -> tuple[Path, str]:
    file, _, name = os.environ["STREAMLAB_JOB"].rpartition(":")
    return Path(file), name


@functools.cache
def _users_function(file: Path, name: str) -> Any:
    sys.path.insert(0, str(file.parent))  # As if it ran as a script.
    sys.argv = [str(file)]
    loader = importlib.machinery.SourceFileLoader(file.stem, str(file))
    spec = importlib.util.spec_from_file_location(file.stem, file, loader=loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(file.stem, module)  # For pickle and dataclasses.
    loader.exec_module(module)
    function = getattr(module, name, None)
    if not callable(function):
        raise Misuse(f"{file.name} has no function {name}")
    return function


def import_file() -> None:
    _users_function(*file_and_name())


def make(batch: int, device: torch.device) -> Job:
    job = _users_function(*file_and_name())(batch, device)
    if not (isinstance(job, (tuple, list)) and len(job) == 2 and callable(job[0])):
        raise Misuse("a job must return a function and its inputs, as in `model, (x,)`")
    fn, inputs = job
    return fn, tuple(inputs) if isinstance(inputs, (tuple, list)) else (inputs,)


def users_frames(frames: Iterable[traceback.FrameSummary]) -> str:
    """Names those in the job's folder, outermost first, with the last one's line.

    Without --job, the user's code is the experiment's script.
    """
    worker = streamlab_worker.current
    script = Path(worker.first_request["script"] if worker else sys.argv[0])
    own_folders = {Path(__file__).parent}
    if os.environ.get("STREAMLAB_JOB"):
        file, _ = file_and_name()
        own_folders.add(script.parent)
    else:
        file = script

    def is_users(path: Path) -> bool:
        return path == file or (
            path.is_relative_to(file.parent)
            and path.parent not in own_folders
            and not any(
                part.startswith("python") or part.endswith("-packages")
                for part in path.relative_to(file.parent).parent.parts
            )
        )

    own = [frame for frame in frames if is_users(Path(frame.filename))][-8:]
    places = ", ".join(f"{Path(f.filename).name}:{f.lineno} in {f.name}" for f in own)
    return f"{places} (`{own[-1].line}`)" if own else ""


def describe(error: BaseException) -> str:
    where = users_frames(traceback.extract_tb(error.__traceback__))
    return f"{where}{': ' if where else ''}{type(error).__name__}: {error}"
