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
class Wishes:
    """Wishes say how a launcher is to be made.

    Attributes:
        searches: Whether to search for streams. Otherwise the graph is a plain one.
        copied_outputs: How many of the first outputs each call copies, or None for all.
            The others stay in the graph's memory, which the next launch overwrites.
        packs_outputs: Whether the copies of small outputs may share a storage.
        lends_gradients: Whether .grad may be left in the graph's memory.
        unset_results: The places of the outputs whose values nothing sets or reads.
    """

    searches: bool
    copied_outputs: int | None = None
    packs_outputs: bool = False
    lends_gradients: bool = False
    unset_results: Container[int] = ()

    @property
    def lends(self) -> bool:
        """Whether the graph's results must outlast the launches of other graphs."""
        return self.lends_gradients or self.copied_outputs is not None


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

    def build(self, rehearsal: Rehearsal, wishes: Wishes, started: float) -> Built:
        """`started` is when setting up began, by time.perf_counter."""

    def has_room(self) -> bool:
        """Whether its graphs take so little memory that more may be made."""

    def follow_last_call(self, launchers: Callable[[], list[Any]]) -> None:
        """Orders the caller's work after the last call, whose memory it may share."""
