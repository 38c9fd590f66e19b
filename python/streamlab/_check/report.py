"""A Report gathers the faults of a check, and what the check couldn't see."""

import collections
import json
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._packages import is_sealed
from .faults import Addition, Fault
from .sites import Line

# An extension that links to one of these can launch kernels unseen.
_LAUNCHERS = (b"libcudart.so", b"libcuda.so", b"libtorch_python.so")
_HEADER_BYTES = 1 << 20
_MOST_NAMED = 8
_MOST_ADDITIONS = 6


class Report:
    """A Report is what `streamlab.check()` gives to its `with` statement.

    Attributes:
        faults: Each fault and warning so far, once.
        operators: How many operators that use the card or pinned memory were checked.
        unseen: How often each thing ran whose use of memory can't be seen.
        on_stand_in: Whether the CPU stood in for the card.
        undecided: Why the check has no verdict, if it has none.
    """

    def __init__(self, on_stand_in: bool) -> None:
        self.faults: list[Fault] = []
        self.operators = 0
        self.unseen: collections.Counter[str] = collections.Counter()
        self.on_stand_in = on_stand_in
        self.processes = 1
        self.undecided = ""
        self.has_failed = False  # Whether a thread or a child ended with an error.
        self._by_lines: dict[object, Fault] = {}

    def add(self, fault: Fault) -> str:
        """Returns what is new to print, since a loop meets one fault many times."""
        key = fault.kind, frozenset(zip(fault.lines, fault.inside))
        known = self._by_lines.setdefault(key, fault)
        if known is fault:
            self.faults.append(fault)
            return str(fault)
        # The same two lines may meet on other streams or tensors, or the other way round.
        more = [one for one in fault.additions if one not in known.additions]
        if not more or len(known.additions) >= _MOST_ADDITIONS:
            return ""
        known.additions += more
        known.cure += f" {more[0]}"
        return f"The {fault.kind} of {known.lines[0]} needs more. {more[0]}"

    def leave_undecided(self, fault: Fault) -> None:
        """Notes what is a fault unless its threads are ordered in a way that wasn't seen."""
        self.undecided = self.undecided or (
            f"It can't tell whether {fault.lines[0]} and {fault.lines[1]} are ordered, "
            "since their threads may share a flag or a container. Check with Python 3.12 "
            "or later, which can watch those."
        )

    @property
    def has_faults(self) -> bool:
        """Whether there is anything worse than a warning."""
        return not all(fault.is_warning for fault in self.faults)

    def note_extensions(self) -> None:
        for name in _extensions():
            self.unseen.setdefault(f"any kernel of the extension {name}", 1)

    def summary(self) -> str:
        warnings = sum(fault.is_warning for fault in self.faults)
        counts = _counted(len(self.faults) - warnings, "fault")
        if warnings:
            counts += f" and {_counted(warnings, 'warning')}"
        text = f"streamlab check: {counts} in {_counted(self.operators, 'operator')}"
        if self.processes > 1:
            text += f" of {self.processes} processes"
        text += ", with the CPU standing in for the card." if self.on_stand_in else "."
        if not self.operators:
            text += " Nothing ran on the card, so there was nothing to check."
        if self.has_failed:
            text += " Part of the script failed, so the rest of that wasn't checked."
        if self.undecided:
            text += f" {self.undecided}"
        if self.unseen:
            named = [
                name if count == 1 else f"{name} ({count:,} times)"
                for name, count in self.unseen.most_common(_MOST_NAMED)
            ]
            rest = len(self.unseen) - len(named)
            text += f"\nIt couldn't see what these touch: {', '.join(named)}"
            text += f", and {rest} more." if rest else "."
        return text

    def to_json(self) -> dict[str, Any]:
        return {
            "schema": 1,
            "faults": [fault.to_json() for fault in self.faults],
            "operators": self.operators,
            "processes": self.processes,
            "failed": self.has_failed,
            "undecided": self.undecided,
            "unseen": dict(self.unseen),
            "stand_in": self.on_stand_in,
        }

    def save(self, file: Path) -> None:
        """Writes it for the parent of this process, whole or not at all."""
        draft = file.with_suffix(".draft")
        draft.write_text(json.dumps(self.to_json()))
        draft.replace(file)

    def merge(self, file: Path) -> None:
        """Adds the report that a child process has saved."""
        child = json.loads(file.read_text())
        self.operators += child["operators"]
        self.processes += child["operators"] > 0
        self.has_failed |= child["failed"]
        self.undecided = self.undecided or child["undecided"]
        self.unseen.update(child["unseen"])
        for saved in child["faults"]:
            lines = saved["lines"]
            fault = Fault(
                saved["kind"],
                [Line(one["file"], one["line"]) for one in lines],
                saved["tensor"],
                saved["streams"],
                saved["message"],
                saved["cure"],
                additions=[
                    Addition(one["code"], Line(one["file"], one["line"]))
                    for one in saved["additions"]
                ],
                inside=[Line(**x["inside"]) if "inside" in x else None for x in lines],
            )
            self.add(fault)


def _counted(count: int, noun: str) -> str:
    number = f"{count:,}" if count else "no"
    return f"{number} {noun}" + ("" if count == 1 else "s")


def _extensions() -> Iterator[str]:
    """Yields the loaded native modules, other than PyTorch's own, that can use a GPU."""
    for name, module in list(sys.modules.items()):
        if type(module) is not types.ModuleType or is_sealed(name):
            continue
        file = vars(module).get("__file__") or ""
        if file.endswith(".so") and not name.startswith(("functorch", "cuda.")):
            with open(file, "rb") as library:
                header = library.read(_HEADER_BYTES)
            if any(launcher in header for launcher in _LAUNCHERS):
                yield name
