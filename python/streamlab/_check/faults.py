"""This module puts the judge's findings into words, each with its cure."""

import dataclasses
import re
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

from .judge import HOST, Finding, Kind
from .sites import Line, Site


class Addition(NamedTuple):
    """An Addition is a line of code that cures a fault, and the line it goes before."""

    code: str
    before: Line

    def __str__(self) -> str:
        return f"Before {self.before}, add `{self.code}`."


@dataclasses.dataclass
class Fault:
    """A Fault is something that could go wrong between two lines of a script.

    Attributes:
        kind: One of race, freed_early, host_race and memory_growth.
        lines: The two lines, each with a `file` and a `line`, in the order they ran.
        tensor: The tensor, by the script's name for it if it has one.
        streams: The stream of each line, or "the host".
        message: What can go wrong.
        cure: What to change.
        additions: The cure as lines of code to add, where it is that simple.
    """

    kind: str
    lines: list[Line]
    tensor: str
    streams: list[str]
    message: str
    cure: str
    additions: list[Addition]
    inside: list[Line | None]

    @property
    def is_warning(self) -> bool:
        return self.kind == "memory_growth"

    def __str__(self) -> str:
        rows = [
            f"{self.kind}{' (a warning)' if self.is_warning else ''}: {self.tensor}"
        ]
        for line, inside, stream in zip(self.lines, self.inside, self.streams):
            rows.append(f"  {line}, on {stream}: {line.source}")
            if inside:
                rows.append(f"    inside {inside}: {inside.source}")
        rows += textwrap.wrap(
            self.message, 96, initial_indent="  ", subsequent_indent="  "
        )
        return "\n".join([*rows, f"  Cure: {self.cure}"])

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "warning": self.is_warning,
            "lines": [
                line._asdict() | ({"inside": inside._asdict()} if inside else {})
                for line, inside in zip(self.lines, self.inside)
            ],
            "tensor": self.tensor,
            "streams": self.streams,
            "message": self.message,
            "cure": self.cure,
            "additions": [
                {"code": code} | before._asdict() for code, before in self.additions
            ],
        }


class Names(NamedTuple):
    """Names holds what the script calls the things in a finding."""

    tensor: str  # An expression for it, or nothing.
    layout: str  # Its type and shape.
    loop: str  # A `for` clause over it and its fellows, or nothing.
    stream: Callable[[int], str]  # An expression for a stream at the later line.
    current: int  # The stream that is current at the later line.


_CURRENT = "torch.cuda.current_stream()"
_DEFAULT = "torch.cuda.default_stream()"


def _runs_both(earlier: Site, later: Site) -> bool:
    """Whether one run of a statement made both uses, and not two turns of a loop."""
    return earlier.is_backward or later.is_backward or earlier.line != later.line


def describe(finding: Finding, earlier: Site, later: Site, names: Names) -> Fault:
    def expression(stream: int) -> str:
        return _DEFAULT if stream == 0 else names.stream(stream)

    def words(stream: int) -> str:
        if stream in (HOST, 0):
            return "the host" if stream == HOST else "the default stream"
        name = names.stream(stream)
        return f"the stream `{name}`" if name else f"side stream {stream}"

    first, second = words(earlier.stream), words(later.stream)
    did = "writes" if finding.earlier_writes else "reads"
    does = "writes" if finding.later_writes else "reads"
    harm = {
        ("writes", "reads"): "The read may see the old values.",
        ("reads", "writes"): "The read may see the new values.",
    }.get((did, does), "Either write may be the one that stays.")
    source = expression(earlier.stream) if earlier.stream != HOST else ""
    waiter = expression(later.stream) if later.stream != HOST else ""
    # In a loop, an element of a list may be another stream at each turn.
    if later.stream == names.current and not re.fullmatch(r"[\w.]+", waiter):
        waiter = _CURRENT
    wait = f"{waiter}.wait_stream({source})"
    if later.stream == HOST:
        wait = f"{source or 'torch.cuda'}.synchronize()"
    elif not (source and waiter):
        wait = "torch.cuda.synchronize()"
    if listed := re.fullmatch(
        r"(.+)\[\d+\]", source
    ):  # Its fellows are likely to follow.
        wait = (
            f"for other in {listed[1]}: {wait.replace(source, 'other')}"
            if source in wait
            else wait
        )
    addition: Addition | None = Addition(wait, later.innermost)
    advice = ""

    if finding.kind == Kind.UNORDERED_THREADS or earlier.stream == HOST:
        kind = "host_race" if earlier.stream == HOST else "race"
        message = (
            f"One thread {did} it on {first}, and another {does} it on {second}. "
            f"Nothing orders the threads, so either may come first. {harm}"
        )
        addition = None
        advice = (
            f"Before {later.innermost}, and before any wait between the streams, wait "
            "for the other thread with `join()`, a queue or a `threading.Event`."
        )
    elif finding.kind in (Kind.RACE, Kind.HOST_RACE):
        kind = "race" if finding.kind == Kind.RACE else "host_race"
        message = (
            f"{first[0].upper()}{first[1:]} {did} it, and {second} {does} it without "
            f"waiting for that. {harm}"
        )
    elif finding.kind == Kind.USED_EARLY:
        kind = "freed_early"
        message = (
            f"Its memory comes from {first}, whose earlier work may still be using that "
            f"for a tensor that has been freed. Meanwhile {second} {does} it."
        )
    elif finding.kind == Kind.FREED_EARLY:
        kind = "freed_early"
        message = (
            f"It was freed while {first}, which {did} it, may still be running. Its "
            f"memory went back to {second}, whose next allocation may get it."
        )
        addition = None
        if names.tensor and not earlier.is_backward:
            each = "each" if names.loop.startswith("for each ") else names.tensor
            code = f"{names.loop}{each}.record_stream({_CURRENT})"
            addition = Addition(code, earlier.innermost)
        else:
            advice = (
                f"Call `record_stream` on the tensor with {first}, which uses it at "
                f"{earlier.innermost}, or keep it until {second} has waited for that."
            )
    else:
        kind = "memory_growth"
        message = (
            f"The loop allocates on {second}, and its freed tensors can't be used again "
            f"until {first} has caught up. Nothing holds the host back, so it may run "
            "ahead until the card is full."
        )
        addition = Addition(f"{source or 'torch.cuda'}.synchronize()", later.innermost)
        advice = (
            " To keep the overlap, wait instead for an event from two steps before."
        )

    is_wait = finding.kind not in (Kind.FREED_EARLY, Kind.MEMORY_GROWTH)
    if (
        addition
        and is_wait
        and earlier.innermost == later.innermost
        and _runs_both(earlier, later)
    ):
        advice = (
            f"Between the two uses within {later.innermost}, run `{addition.code}`."
        )
        addition = None
    elif addition and not addition.before.can_be_preceded:
        advice = f"Each time that {addition.before} runs, first run `{addition.code}`.{advice}"
        addition = None

    tensor = f"`{names.tensor}`" if names.tensor else "a tensor"
    return Fault(
        kind,
        [earlier.line, later.line],
        f"{tensor}, {names.layout}",
        [first, second],
        message,
        f"{addition or ''}{advice}",
        [addition] if addition else [],
        [earlier.inside, later.inside],
    )
