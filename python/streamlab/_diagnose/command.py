"""This module runs an unchanged script and diagnoses it, as `streamlab diagnose` does."""

import contextlib
import dataclasses
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from .._native import native_environment, native_path, run_native
from .._script import Ending, run_script
from .tracer import Tracer, Window

_ONE_KERNEL = '[{"ph": "X", "cat": "kernel", "name": "k", "ts": 0, "dur": 1}]'
_KEPT_TRACE = "diagnosis.trace.json"


@dataclasses.dataclass
class Options:
    """The command's flags. Paths are absolute, since a script may change its folder."""

    out: Path | None
    json: bool
    bus: str | None
    device: int | None
    after_s: float
    window_s: float
    stop: bool

    def flags(self) -> list[str]:
        """Returns those that are the C++ program's."""
        values = {"out": self.out, "bus": self.bus, "device": self.device}
        flags = [f"--{name}={x}" for name, x in values.items() if x is not None]
        return flags + ["--json"] * self.json


def _has_card() -> bool:
    """Asks another process, since the script may set variables before it imports PyTorch."""
    question = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    asked = subprocess.run(
        [sys.executable, "-c", question],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    return asked.returncode == 0


def find_obstacle(options: Options) -> str:
    """Returns what would prevent a diagnosis, so that no script is run in vain."""
    if options.bus is not None:
        with tempfile.NamedTemporaryFile("w") as trace:
            print(_ONE_KERNEL, file=trace, flush=True)
            try:
                run_native("diagnose", trace.name, f"--bus={options.bus}")
            except RuntimeError as error:
                return str(error)
    if not _has_card():
        return (
            "PyTorch finds no CUDA GPU here, so the script was not run. `streamlab "
            "diagnose TRACE` and `streamlab check` need none."
        )
    if options.out is not None:
        try:
            options.out.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=options.out).close()
        except OSError as error:
            return f"can't write in {options.out}: {error.strerror}"
    return ""


def _describe(window: Window) -> str:
    traced = f"The trace runs from {window.start_s:.1f} s to {window.end_s:.1f} s"
    if window.line:
        traced += f", when the script was at {window.line}"
    if window.steps is None:
        return f"{traced}. No steps repeat in it, so it may not be steady."
    return f"{traced}. A step is {window.steps.meaning}."


class _Command:
    def __init__(self, script: Path, options: Options) -> None:
        self._options = options
        self._folder = Path(tempfile.mkdtemp(prefix="streamlab-diagnose-"))
        self._file = self._folder / f"{script.stem}.trace.json"
        # The script may replace its streams, or be in the middle of writing to one.
        self._output, self._errors = os.dup(1), os.dup(2)
        if options.json:
            os.dup2(2, 1)
        self._is_diagnosed: bool | None = None
        self._tracer = Tracer(
            self._file, options.after_s, options.window_s, self._conclude_early
        )

    def conclude(self) -> bool:
        """Ends the command once the script has ended. Returns whether it was diagnosed."""
        self._tracer.finish()
        self._diagnose()
        return bool(self._is_diagnosed)

    def _conclude_early(self) -> None:
        with contextlib.suppress(OSError):  # It must not reach the script.
            self._diagnose()
            if not (self._options.stop and self._is_diagnosed):
                self._say("The script goes on, untraced. Ctrl-C ends it.")
                return
            self._say("The script is now interrupted, because of --stop.")
            raise KeyboardInterrupt

    def _say(self, text: str) -> None:
        lines = textwrap.fill(f"streamlab diagnose: {text}", 100)
        os.write(self._errors, f"\n{lines}\n".encode(errors="replace"))

    def _diagnose(self) -> None:
        if self._is_diagnosed is not None:
            return
        with contextlib.suppress(Exception):
            sys.stdout.flush()
        window, remark = self._tracer.best, self._tracer.remark
        if window is None:
            self._say(f"There is no diagnosis. {remark or self._why_untraced()}")
            self._is_diagnosed = False
        else:
            self._say(f"{_describe(window)} {remark}")
            self._is_diagnosed = self._run_program()
            if not self._is_diagnosed:
                self._say(f"The trace is kept as {self._file}.")
                return
            if self._options.out is not None:
                shutil.move(self._file, self._options.out / _KEPT_TRACE)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _why_untraced(self) -> str:
        after_s = self._options.after_s
        when = f" after its first {after_s:g} s" if after_s else ""
        return (
            f"The script's own process gave the GPU no work{when}. Its children "
            "aren't traced."
        )

    def _run_program(self) -> bool:
        done = subprocess.run(
            [native_path("diagnose"), self._file, *self._options.flags()],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._errors,
            env=native_environment(),
            check=False,
        )
        return done.returncode == 0


def diagnose_script(script: Path, arguments: list[str], options: Options) -> int:
    """Returns the exit status. Python then exits as it would after the script."""
    process, command = os.getpid(), _Command(script, options)
    has_failed = run_script("diagnose", script, arguments) is Ending.FAILED
    is_child = os.getpid() != process  # The script forked by itself.
    return 0 if (is_child or command.conclude()) and not has_failed else 2
