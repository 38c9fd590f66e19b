"""`plan` shows what may run side by side in a function, and needs no GPU."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from ._errors import CaptureError, NotRepeatable, warn
from ._flatten import Outcome, Own
from ._picture import draw
from ._program.planner import UNMEASURED_NS, make_plans
from ._program.program import Program
from ._program.recorder import Recorder
from ._state.call import Call
from ._state.rehearsal import Rehearsal
from ._state.tracker import TrackerOptions
from ._state.undo import Undo

_CPU = torch.device("cpu")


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
        sets = [0] * len(self._predecessors)
        next_join = len(self._names)
        for task in range(len(self._names)):
            joins = range(next_join, max(self._predecessors[task], default=0) + 1)
            next_join += len(joins)
            for node in (*joins, task):
                for earlier in self._predecessors[node]:
                    sets[node] |= sets[earlier] | 1 << earlier
        return sets


class _RecordedCall(Call):
    """Records each trial call, on the device that the earlier ones turned out to use."""

    device = _CPU
    program: Program | None = None  # Of the last call that ended.
    recorder: Recorder

    def outcome(self, result: Any, own: Own) -> Outcome:
        outcome = super().outcome(result, own)
        for leaf in outcome.leaves:
            self.recorder.result(leaf)
        return outcome

    @contextlib.contextmanager
    def trial(self) -> Iterator[None]:
        self.recorder = recorder = Recorder(self.device)
        with torch.compiler.set_stance("force_eager"), recorder.recording():
            yield
        self.program = recorder.finish()
        self.device = min(recorder.other_devices - {_CPU}, key=str, default=self.device)


def plan(fn: Callable[..., Any], /, *inputs: Any, **keyword_inputs: Any) -> Plan:
    """Calls `fn` a few times, on the CPU or a GPU, and undoes what that changed.

    It warns of whatever would keep `parallelize` from making a graph of `fn`. A
    compiled function is shown with its eager operators.

    Raises:
        CaptureError: If a call would do what can't be undone.
    """
    call = _RecordedCall(fn, inputs, keyword_inputs)
    problems: list[str] = []
    options = TrackerOptions(
        keeps_one_stream=False, on_host_read=lambda: call.recorder.add_barrier()
    )
    try:
        # Backward then runs on this thread, whose draws aren't held back.
        with torch.autograd.set_multithreading_enabled(False), Undo() as undo:
            rehearsal = Rehearsal(call, undo, None, options)
            by_line = {refusal.line: refusal for refusal in rehearsal.tracker.refusals}
            problems += map(str, by_line.values())
            if rehearsal.variation:
                raise NotRepeatable(rehearsal.variation)
            try:
                rehearsal.check_interface()
            except CaptureError as error:
                problems.append(str(error))
    except NotRepeatable as variation:
        if call.program is None:
            raise CaptureError(
                f"A trial call couldn't be undone. {variation}"
            ) from None
        problems.append(
            f"parallelize would run the function with no graph. {variation}"
        )
    for problem in problems:
        warn(problem)
    assert call.program is not None
    return Plan(call.program)
