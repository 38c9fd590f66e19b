"""What may run side by side in a function. It needs no GPU."""

import contextlib
import functools
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ._errors import NO_HOST_READS
from ._picture import draw
from ._program.planner import UNMEASURED_NS, make_plans
from ._program.program import Program
from ._program.recorder import Recorder
from ._program.state import LiveState


class Plan:
    """A function's operators, and the order that any streams must keep.

    Attributes:
        operators: Their names, in program order. Views and `empty` launch
            nothing, and are left out.
        longest_chain: The most operators that must run one after another.
        width: The operators over that chain: the most that streams could gain,
            if all took equal time on a card that never filled.
        streams: How many the planner would use on such a card.
    """

    def __init__(self, program: Program) -> None:
        plans = make_plans(program)
        self._tasks = [i for i, op in enumerate(program.operators) if op.name]
        self._predecessors = plans.predecessors
        self._plan = (plans.parallel or [plans.serial])[0]
        self._names = [operator.name for operator in program.operators]
        self.operators = [self._names[task] for task in self._tasks]
        self.longest_chain = round(plans.critical_path_ns / UNMEASURED_NS)
        self.width = len(self.operators) / max(1, self.longest_chain)
        self.streams = self._plan.streams

    def ordered(self, i: int, j: int) -> bool:
        """Whether operator `i` must end before operator `j` starts."""
        return bool(self._ancestors[self._tasks[j]] >> self._tasks[i] & 1)

    def picture(self, path: str | os.PathLike[str] | None = None) -> str:
        """The graph as SVG, with a column for each stream. Also saved to `path`."""
        svg = draw(self._names, self._plan)
        if path is not None:
            Path(path).write_text(svg, encoding="utf-8")
        return svg

    def _repr_svg_(self) -> str:
        return self.picture()

    def __repr__(self) -> str:
        return (
            f"{len(self.operators)} operators, with {self.longest_chain} in the longest "
            f"chain: the width is {self.width:.2f}.\n"
            f"Predicted, if all take equal time and the card never fills: "
            f"{self.streams} stream{'' if self.streams == 1 else 's'}, and a gain of "
            f"at most {max(1, self.width):.2f}x."
        )

    @functools.cached_property
    def _ancestors(self) -> list[int]:
        """A set of bits for each task."""
        sets: list[int] = []
        for predecessors in self._predecessors:
            sets.append(0)
            for earlier in predecessors:
                sets[-1] |= sets[earlier] | 1 << earlier
        return sets


def plan(fn: Callable[..., Any], /, *inputs: Any, **keyword_inputs: Any) -> Plan:
    """Calls `fn`, on the CPU or a GPU, and undoes what that did to tensors.

    A compiled function is shown with its eager operators.
    """
    call = functools.partial(fn, *inputs, **keyword_inputs)
    recorder, program = _record(call, torch.device("cpu"))
    # A closure has no inputs that would tell its device.
    for device in sorted(recorder.other_devices, key=str)[:1]:
        recorder, program = _record(call, device)
    for line in recorder.host_reads[:1]:
        warnings.warn(
            f"{line} reads a tensor's value on the host, so it is ordered against "
            f"everything, and on a GPU it can't be captured. {NO_HOST_READS}",
            stacklevel=2,
        )
    return Plan(program)


def _record(call: Callable[[], Any], device: torch.device) -> tuple[Recorder, Program]:
    recorder = Recorder(device)
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with contextlib.ExitStack() as stack:
        stack.enter_context(LiveState(torch.device("cpu")))
        for gpu in filter(torch.cuda.memory_allocated, gpus):
            stack.enter_context(LiveState(torch.device("cuda", gpu)))
        try:
            with torch.compiler.set_stance("force_eager"), recorder.recording():
                outputs = call()
        finally:
            for generator, state in reversed(recorder.generators):
                generator.set_state(state)
        pytree.tree_map(recorder.result, outputs)
        return recorder, recorder.finish()
