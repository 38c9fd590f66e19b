"""A Backend makes graphs. It is all that launching them needs a GPU for."""

import contextlib
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from .._program.program import Program
from .._report import Report
from .._state.rehearsal import Rehearsal
from .._state.undo import Undo

# Makes a call's copies, checks and launch with these inputs, and changes no Python state.
TrialLaunch = Callable[[Sequence[torch.Tensor]], object]


@dataclass(frozen=True)
class Request:
    """A Request says what kind of graph is wanted.

    Attributes:
        searches: Whether to search for streams. Otherwise the graph is a plain one.
        lends: Whether its results must outlast the launches of other graphs.
        unset_results: The places of the results whose values nothing sets or reads.
    """

    searches: bool
    lends: bool
    unset_results: Container[int] = ()


@dataclass
class Built:
    """A Built is a verified graph of a function.

    Attributes:
        results: As Rehearsal.run gives them. Each replay overwrites them.
        measure: Makes the report, given a launch and the places of the copied outputs.
        is_ready: If there is one, it is called before each replay. It is false if the
            function must make that call itself.
        kept_alive: What the graph needs for as long as it may be replayed.
    """

    program: Program
    replay: Callable[[], None]
    results: list[Any]
    measure: Callable[[TrialLaunch, Sequence[int]], Report]
    is_ready: Callable[[], bool] | None = None
    kept_alive: object = None


class Backend(Protocol):
    """A Backend's graphs may share memory, so its callers hold `lock` throughout a call.

    Attributes:
        copy_bytes: Takes a target's address, a source's and a size, as memcpy does.
    """

    device: torch.device
    lock: contextlib.AbstractContextManager[Any]
    copy_bytes: Callable[..., object]

    def setting_up(self) -> contextlib.AbstractContextManager[Undo]:
        """Prepares the device for trial calls, and undoes those on exit."""

    def build(self, rehearsal: Rehearsal, request: Request, started: float) -> Built:
        """`started` is when setting up began, by time.perf_counter."""

    def has_room(self) -> bool:
        """Whether its graphs take so little memory that more may be made."""

    def follow_last_call(self, launchers: Callable[[], list[Any]]) -> None:
        """Orders the caller's work after the last call, whose memory it may share."""
