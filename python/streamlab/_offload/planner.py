"""This module calls the planner and the Streamer. common/offload explains each field."""

import ctypes
import json
import weakref
from array import array
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int32, c_int64
from typing import Any, TypedDict

from .._transfer.library import raise_if_failed
from .native import library


class Weight(TypedDict):
    bytes: int
    packed_bytes: int
    is_regular: bool


class Use(TypedDict):
    weights: list[int]
    host_ns: float
    operator_ns: float
    rest_ns: float


class Problem(TypedDict):
    weights: list[Weight]
    uses: list[Use]
    device_bytes: int
    bus_rate: float
    unpack_rate: float
    upload_host_ns: float


class Solution(TypedDict):
    plan: list[dict[str, bool]]
    layout: dict[str, int]
    prediction: dict[str, Any]


class Action(ctypes.Structure):
    _fields_ = (("is_release", c_int32), ("weight", c_int32), ("offset", c_int64))


def untimed(weights: Sequence[int]) -> Use:
    return Use(weights=sorted(weights), host_ns=0, operator_ns=0, rest_ns=0)


def _text(value: object) -> bytes:
    return json.dumps(value).encode()


def solve(problem: Problem) -> Solution:
    """Returns a plan that has been proved. The budget must be at least `least_budget`."""
    text = c_char_p()
    raise_if_failed(library().StreamlabSolve(_text(problem), byref(text)))
    solution: Solution = json.loads(text.value or b"")
    return solution


def least_budget(sizes: Sequence[int], uses: Sequence[Use]) -> int:
    problem = Problem(
        weights=[Weight(bytes=size, packed_bytes=0, is_regular=True) for size in sizes],
        uses=list(uses),
        device_bytes=0,
        bus_rate=1,
        unpack_rate=1,
        upload_host_ns=0,
    )
    return int(library().StreamlabLeastBudget(_text(problem)))


def resident_ns(problem: Problem) -> float:
    return float(library().StreamlabResidentNs(_text(problem)))


def budget_of_free_streaming(problem: Problem) -> int:
    return int(library().StreamlabBudgetOfFreeStreaming(_text(problem)))


class Streamer:
    """A Streamer says what to upload and release. A step's actions last until the next."""

    def __init__(self, problem: Problem, solution: Solution) -> None:
        self._library = library()
        self._handle = library().StreamlabNewStreamer(_text(problem), _text(solution))
        finalizer = weakref.finalize(
            self, library().StreamlabDeleteStreamer, self._handle
        )
        finalizer.atexit = False  # type: ignore[misc]
        self._actions = ctypes.POINTER(Action)()
        self._out = byref(self._actions)

    def start(self) -> list[Action]:
        count = self._library.StreamlabStartStreaming(self._handle, self._out)
        return self._actions[:count]

    def begin(self, weights: Sequence[int]) -> list[Action]:
        """The weights are in ascending order, and must fit in the ring together."""
        count = self._library.StreamlabBeginUse(
            self._handle, array("i", weights).tobytes(), len(weights), self._out
        )
        return self._actions[:count]

    def end(self) -> list[Action]:
        return self._actions[: self._library.StreamlabEndUse(self._handle, self._out)]

    @property
    def surprises(self) -> int:
        return int(self._library.StreamlabSurprises(self._handle))
