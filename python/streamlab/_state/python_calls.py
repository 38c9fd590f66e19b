"""PythonCalls watches a function's Python calls for what no operator shows.

It is a profile function, so it sees this thread alone, and sees each call before
that runs. Unlike a mode of PyTorch's, it makes no model take another path.
"""

import io
import random
import sys
import threading
import types
from typing import TYPE_CHECKING, Any

import torch

from .._errors import users_line
from .._packages import is_installed, is_sealed
from .._tensors import autograd_nodes
from .._uncompiled import never_compiled
from .code import find_uses
from .undo import Undo
from .values import is_a

if TYPE_CHECKING:
    from .tracker import Tracker

# A tensor's methods that give Python its values or its address.
_READS = ("tolist", "numpy", "item")
_EXPORTS = ("__dlpack__", "__cuda_array_interface__")
_CLOCKS = ("time", "perf_counter", "monotonic", "now", "today", "process_time")
# The standard library's functions that hand something to another thread, by module.
_HANDOVERS = {
    "queue": ("put", "get", "put_nowait", "get_nowait"),
    "multiprocessing.queues": ("put", "get", "put_nowait", "get_nowait"),
    "threading": ("start",),
    "concurrent.futures.thread": ("submit",),
    "concurrent.futures._base": ("map",),
}
# A graph would skip these methods of a lock, a semaphore, a condition or an event.
_SYNCHRONIZING = ("__exit__", "acquire", "wait", "wait_for")
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_GRAPH_TREES = ("cudagraphify_impl", "deferred_cudagraphify")
_INDUCTORS_CODE = (
    "torch._inductor.runtime.compile_tasks"  # Its C++ functions are `kernel`.
)
_ONLY_LOOKING = ("stat", "lstat", "listdir", "scandir", "_path_exists")
_FILE_SYSTEM = (
    *_ONLY_LOOKING,
    "open",
    "mkdir",
    "remove",
    "unlink",
    "rename",
    "replace",
)
_SERIALIZERS = (("torch.serialization", "save"), ("torch.serialization", "load"))
# These use files only when they are asked to. Others do so for their own caches.
_FILE_LIBRARIES = (
    *("genericpath", "glob", "gzip", "json", "numpy", "os", "pathlib", "posixpath"),
    *("safetensors", "shutil", "tempfile", "yaml", "PIL"),
)
_MOVE_IT = "Move that out of the function."


class PythonCalls:
    """A context in which this thread's calls are reported to a tracker."""

    def __init__(self, tracker: "Tracker", undo: Undo) -> None:
        self._tracker, self._undo = tracker, undo
        # Sealed code that has run, by id, since hashing code takes long.
        self._known_code: dict[int, types.CodeType] = {}
        self._outer: Any = None
        self._first_node = torch.autograd._get_sequence_nr()

    def __enter__(self) -> None:
        self._outer = sys.getprofile()
        self.resume()

    def __exit__(self, *_: object) -> None:
        self.pause()
        if hasattr(self._outer, "enable"):  # cProfile, before Python 3.12.
            self._outer.enable()
        elif callable(self._outer):
            sys.setprofile(self._outer)

    def pause(self) -> None:
        sys.setprofile(None)

    def resume(self) -> None:
        sys.setprofile(self._profile)

    @never_compiled
    def _profile(self, frame: types.FrameType, kind: str, called: Any) -> None:
        if kind == "call":
            if id(frame.f_code) not in self._known_code:
                self._on_python_call(frame)
        elif kind == "c_call" and (
            id(frame.f_code) not in self._known_code
            or called.__name__ in _WATCHED_EVERYWHERE
        ):
            self._on_c_call(frame, called)

    def _on_python_call(self, frame: types.FrameType) -> None:
        code, module = frame.f_code, frame.f_globals.get("__name__")
        name, tracker = code.co_name, self._tracker
        caller = frame.f_back.f_globals.get("__name__") if frame.f_back else None
        if name in _HANDOVERS.get(module or "", ()):
            if not is_sealed(caller) and not _is_importing(frame):
                self._undo.refuse(
                    f"{users_line()} works with another thread or a queue. {_MOVE_IT}"
                )
        elif module == "threading" and name in _SYNCHRONIZING:
            if not is_sealed(caller) and frame.f_back:
                self._note_synchronizing(frame.f_back)
        elif module == "torch._inductor.cudagraph_trees" and name in _GRAPH_TREES:
            self._undo.refuse(
                f"{users_line()} launches CUDA graphs of its own. Compile it in the "
                'default mode, or with mode="max-autotune-no-cudagraphs".'
            )
        elif (module, name) == ("torch.autograd.graph", "_engine_run_backward"):
            nodes = autograd_nodes(frame.f_locals["t_outputs"])
            if any(node._sequence_nr() < self._first_node for node in nodes):
                self._undo.refuse(
                    f"{users_line()} runs backward through a tensor that was computed "
                    "outside the function. Compute that inside, or detach it."
                )
        elif (module, name) in _SERIALIZERS and _is_asked_by_user(frame):
            self._refuse_file()
        elif name in _EXPORTS and module == "torch._tensor":
            tracker.note_export(frame.f_locals["self"], name)
        elif name.endswith("_graph_capture_health_check"):
            tracker.note_optimizer(frame.f_locals["self"])
        elif (module, name) == ("logging", "callHandlers"):
            tracker.effects.append(f"{users_line()} logs a message. {_MOVE_IT}")
        elif not is_sealed(module) and tracker.is_in_custom_operator:
            tracker.note_unseen_kernel()  # A custom operator that is written in Python.
            self._note_code(frame)
        else:
            self._note_code(frame)
            if is_sealed(module):
                self._known_code[id(code)] = code

    def _note_code(self, frame: types.FrameType) -> None:
        code, module = frame.f_code, frame.f_globals.get("__name__")
        if ("grad" in code.co_names or "grad" in code.co_consts) and not _is_ours(
            module
        ):
            self._tracker.uses_gradients = True
            if not is_installed(code.co_filename):
                self._tracker.mentions_gradients = True
                self._tracker.asks_for_gradients |= find_uses(code).tests_for_none
        if not (
            is_sealed(module) or id(code) in self._undo.code or _is_importing(frame)
        ):
            self._undo.add_code(code, frame.f_globals)

    def _on_c_call(self, frame: types.FrameType, called: Any) -> None:
        name = called.__name__
        owner: Any = getattr(called, "__self__", None)
        tracker, module = self._tracker, frame.f_globals.get("__name__")
        if _is_ours(module) or (is_sealed(module) and name not in _WATCHED_EVERYWHERE):
            return
        is_users = not is_installed(frame.f_code.co_filename)
        if is_a(owner, torch.Tensor):
            if name in (*_READS, "cpu", "data_ptr"):
                tracker.note_export(owner, name)
        elif is_a(owner, (random.Random, torch.Generator)):
            tracker.draws.forget_states()
            if name == "set_state" and is_sealed(module):
                return  # A checkpoint of PyTorch's puts the state back afterwards.
            if name not in ("getstate", "get_state", "initial_seed"):
                tracker.draws.note_use(owner)
            if name == "manual_seed" and owner.device.type != "cpu":
                tracker.effects.append(f"{users_line()} seeds a generator. {_MOVE_IT}")
        elif name in _FILE_SYSTEM and called.__module__ in ("io", "_io", "posix"):
            if _is_asked_by_user(frame) and name in _ONLY_LOOKING:
                tracker.effects.append(f"{users_line()} looks at a file. {_MOVE_IT}")
            elif _is_asked_by_user(frame):
                self._refuse_file()
        elif name == "print":
            tracker.effects.append(f"{users_line()} prints. {_MOVE_IT}")
        elif name.startswith("write") and is_a(owner, io.IOBase):
            if owner in (sys.stdout, sys.stderr):
                tracker.effects.append(f"{users_line()} prints. {_MOVE_IT}")
            elif is_users and not is_a(owner, (io.StringIO, io.BytesIO)):
                self._refuse_file()
        elif type(owner).__name__ == "SimpleQueue" and name in _HANDOVERS["queue"]:
            self._undo.refuse(f"{users_line()} works with a queue. {_MOVE_IT}")
        elif is_a(owner, _LOCKS) and name in _SYNCHRONIZING:
            self._note_synchronizing(frame)
        elif name == "urandom" or (is_users and _reads_clock(name, called)):
            tracker.effects.append(
                f"{users_line()} reads the clock or the system's randomness. "
                "Do that outside the function, and pass the value as a tensor."
            )
        elif name == "kernel" and str(module).startswith(_INDUCTORS_CODE):
            self._note_host_code()
        elif name == "replay" and module == "torch.cuda.graphs":
            self._undo.refuse(
                f"{users_line()} launches a CUDA graph of its own. {_MOVE_IT}"
            )
        elif not is_sealed(called.__module__ or "builtins"):
            tracker.note_unseen_kernel()  # An extension may launch one.

    def _note_synchronizing(self, frame: types.FrameType) -> None:
        """A library's own lock guards only its own tables, which a graph doesn't use."""
        if not is_installed(frame.f_code.co_filename):
            self._tracker.effects.append(
                f"{users_line()} takes a lock or waits for another thread. Do that "
                "around the call instead."
            )

    def _note_host_code(self) -> None:
        if not self._tracker.options.trusts_host_code:
            self._tracker.note_unseen_kernel()
            self._tracker.host_effects.append(
                f"{users_line()} runs compiled code on the host. Keep its tensors on the GPU."
            )

    def _refuse_file(self) -> None:
        self._undo.refuse(
            f"{users_line()} uses a file. {_MOVE_IT} If only its first call does so, "
            "call it once first."
        )


# PyTorch and the standard library call these on the function's behalf.
_WATCHED_EVERYWHERE = frozenset(
    (
        *_READS,
        *_FILE_SYSTEM,
        "random",
        "getrandbits",
        "seed",
        "manual_seed",
        "set_state",
        "urandom",
        "replay",
        "kernel",
    )
)


def _is_ours(module: Any) -> bool:
    return is_sealed(module) and module.startswith("streamlab")


def _is_asked_by_user(frame: types.FrameType) -> bool:
    """Whether the user's code makes this call, itself or through a library for files."""
    caller: types.FrameType | None = frame
    while caller and is_installed(caller.f_code.co_filename):
        module = str(caller.f_globals.get("__name__"))
        if (
            module != "torch.serialization"
            and module.partition(".")[0] not in _FILE_LIBRARIES
        ):
            return False
        caller = caller.f_back
    return not _is_importing(frame)


def _is_importing(frame: types.FrameType | None) -> bool:
    while frame and frame.f_code.co_name != "call_function":
        if frame.f_code.co_name == "_find_and_load":
            return True
        frame = frame.f_back
    return False


def _reads_clock(name: str, called: Any) -> bool:
    is_clock = called.__module__ == "time" or is_a(called.__self__, type)
    return is_clock and name.removesuffix("_ns") in _CLOCKS
