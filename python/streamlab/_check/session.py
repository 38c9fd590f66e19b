"""A Session is one check of this process, from its first hook to its report."""

import contextlib
import functools
import multiprocessing.process
import os
import shutil
import sys
import tempfile
import threading
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import torch
import torch._dynamo  # It must see PyTorch's own functions, and not the stand-ins.
import torch.utils._device

from .._observer.observer import Observer
from .._patches import Patches
from . import children, operators, own_functions
from .instructions import Monitor
from .real_card import RealCard
from .report import Report
from .stand_in.card import StandInCard
from .tensor_hooks import watch_tensors
from .threads import watch_threads
from .watcher import Watcher


def _has_card() -> bool:
    """Asks without starting CUDA, after which a forked child couldn't use it."""
    return torch.backends.cuda.is_built() and bool(torch.cuda.device_count())


def _prepare_pytorch(patches: Patches) -> None:
    """Has PyTorch run code as it was written, and take our hooks for its own functions."""
    # Compiled and fused code allocates out of sight.
    patches.enter_context(torch.compiler.set_stance("force_eager"))
    patches.enter_context(torch.jit.optimized_execution(False))
    # These remember PyTorch's functions for good, so they are filled before any hook.
    torch.utils._device._device_constructors()
    torch.jit._builtins._get_builtin_table()

    def find_builtin(original: Any, value: object) -> Any:
        while (
            not original(value)
            and isinstance(value, types.FunctionType)
            and hasattr(value, "__wrapped__")
        ):
            value = value.__wrapped__
        return original(value)

    patches.wrap(torch.jit._builtins, "_find_builtin", find_builtin)


class Session:
    current: ClassVar["Session | None"] = None

    def __init__(self, parents_folder: Path | None = None) -> None:
        """`parents_folder` is where the report goes, if this process is a child."""
        self._card = RealCard() if _has_card() else StandInCard()
        self._on_stand_in = isinstance(self._card, StandInCard)
        self.watcher = Watcher(self._card, Report(self._on_stand_in), self._show)
        self._patches = Patches()
        self._monitor = Monitor(self._patches)
        self._folder = parents_folder
        self._own_file = parents_folder and children.new_file(parents_folder)

    def start(self) -> None:
        patches, watcher = self._patches, self.watcher
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="streamlab-check-"))
            patches.callback(self.remove_folder)
        if threading.active_count() > 1:
            watcher.report.unseen["threads that started before the check"] = 1
        _prepare_pytorch(patches)
        self._card.connect(watcher, patches)
        own_functions.run_plainly(patches)
        watch_tensors(watcher, self._monitor, patches)
        watch_threads(watcher, self._watching_thread, self._monitor, patches)
        children.watch_spawned(self._folder, patches)
        patches.wrap(multiprocessing.process.BaseProcess, "_bootstrap", self._run_child)
        observer = Observer(functools.partial(operators.handle, watcher))
        patches.enter_context(observer.observing(all_kernels=True))
        patches.set(Session, "current", self)

    def report(self) -> Report:
        """Returns the report so far, with those that children have saved. Call it once."""
        report = self.watcher.report
        report.note_extensions()
        assert self._folder is not None
        for file in sorted(self._folder.glob("*.json")):
            report.merge(file)
        return report

    def remove_folder(self) -> None:
        shutil.rmtree(self._folder or "", ignore_errors=True)

    def stop(self) -> None:
        self._patches.close()
        # Arrays, locks and threads that outlive the check still call the watcher.
        self.watcher.start(Report(self._on_stand_in))
        self.watcher.show = lambda _: None

    @contextlib.contextmanager
    def _watching_thread(self) -> Iterator[None]:
        with Observer(self._handle_while_current):
            yield

    def _handle_while_current(self, operation: Any) -> Any:
        if Session.current is self:
            return operators.handle(self.watcher, operation)
        return operation.run()

    def _show(self, text: str) -> None:
        where = f"In process {os.getpid()}: " if self._own_file else ""
        print(f"\nstreamlab check: {where}{text}\n", file=sys.stderr, flush=True)
        self._save()  # A child may be terminated at any time.

    def _save(self) -> None:
        if self._own_file:
            with contextlib.suppress(
                FileNotFoundError
            ):  # The parent's check has ended.
                self.watcher.report.save(self._own_file)

    def _run_child(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        """Runs the body of a child, whether it was forked or spawned."""
        assert self._folder is not None
        if not (self._own_file and self._own_file.name.startswith(f"{os.getpid()}-")):
            self._own_file = children.new_file(self._folder)
            self._monitor.clear()
            self.watcher.start(Report(self._on_stand_in))
        try:
            status = original(*args, **kwargs)
            self.watcher.report.has_failed = bool(status)
            return status
        finally:
            self._save()
