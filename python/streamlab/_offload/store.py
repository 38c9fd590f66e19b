"""A Store owns a model's offloaded weights and the memory through which they pass."""

import threading
from collections.abc import Callable, Collection
from typing import Any

import torch

from . import link, planner
from .host import HostCopy
from .placement import Placement
from .planner import Problem, Solution, Use, Weight
from .timer import Timer, measure_bus_rate, measure_unpack_rate

_USUAL_UPLOAD_HOST_NS = 50_000.0  # It serves until a call has been timed.

NO_BACKWARD = (
    "an offloaded model is for inference, and has no backward pass. Call it under "
    "torch.no_grad(), or call streamlab.undo_offload(model) before training."
)


def too_small(budget: int, least: int, what: str) -> ValueError:
    return ValueError(
        f"device_bytes is {budget}, which is too little for {what}. The least that "
        f"would do is device_bytes={least}."
    )


class Store:
    """A Store runs one operator at a time, from any thread and on any stream.

    The host copies are always up to date, so the card's state can be made again from
    them. That is how it recovers from an exception at any point.

    Attributes:
        timer: While this is set, it hears of each use.
        wants_plan: Whether a change to the weights has put the plan out of date.
        upload_host_ns: What the next plan takes each upload to cost the host.
    """

    def __init__(
        self, memory: torch.Tensor, budget: int, staying_bytes: int, may_pack: bool
    ) -> None:
        self.memory, self.device = memory, memory.device
        self._index = self.device.index
        self.budget, self.staying_bytes = budget, staying_bytes
        self.copies: list[HostCopy] = []
        self.timer: Timer | None = None
        self.is_in_call = self.wants_plan = False
        self.upload_host_ns = _USUAL_UPLOAD_HOST_NS
        self.lock = threading.RLock()
        self._may_pack = may_pack
        self._written_in_calls: set[int] = set()
        self._placement: Placement | None = None
        self._is_whole = self._is_closed = self._is_running = False
        self._typed: dict[torch.dtype, torch.Tensor] = {}
        self._stream = torch.cuda.current_stream(self.device)
        self._handle = link.current_handle(self.device)

    def start(self) -> None:
        """Expects the weights in the order of their copies, until a call shows better."""
        self._bus_rate = measure_bus_rate(self.memory, self.copies)
        self._unpack_rate = measure_unpack_rate(self.memory)
        everyone = range(len(self.copies))
        self.plan([planner.untimed([i]) for i in everyone], everyone, may_pack=False)

    def plan(
        self, uses: list[Use], regular: Collection[int], may_pack: bool = True
    ) -> None:
        """Finds a plan for calls that make these uses, and puts it in force."""
        with self.lock, torch.cuda.device(self.device), torch.inference_mode(False):
            may_pack &= self._may_pack
            weights = [
                Weight(
                    bytes=copy.bytes,
                    packed_bytes=(
                        copy.packed_bytes()
                        if may_pack and i not in self._written_in_calls
                        else 0
                    ),
                    is_regular=i in regular,
                )
                for i, copy in enumerate(self.copies)
            ]
            problem = Problem(
                weights=weights,
                uses=uses,
                device_bytes=len(self.memory),
                bus_rate=self._bus_rate,
                unpack_rate=self._unpack_rate,
                upload_host_ns=self.upload_host_ns,
            )
            solution = planner.solve(problem)
            if self._is_whole and _outline(problem, solution) != _outline(
                self.problem, self.solution
            ):
                self._is_whole = False
            self.problem: Problem = problem
            self.solution: Solution = solution
            if not self._is_whole:
                self._place()

    @property
    def surprises(self) -> int:
        """How many uses have not been the expected one, since the plan was put in force."""
        return self._placement.streamer.surprises if self._placement else 0

    def typed(self, dtype: torch.dtype) -> torch.Tensor:
        """Returns the memory as elements of a type."""
        if dtype not in self._typed:
            self._typed[dtype] = self.memory.view(dtype)
        return self._typed[dtype]

    def run(
        self,
        weights: list[int],
        written: Collection[int],
        operator: Callable[[dict[int, int]], Any],
    ) -> Any:
        """Calls `operator` with the offset in memory of each weight, by its number.

        The weights are distinct and in ascending order.
        """
        if torch.cuda.current_device() != self._index:
            with torch.cuda.device(self.device):
                return self.run(weights, written, operator)
        with self.lock:
            self._refuse_misuse()
            try:
                self._is_running = True
                return self._run(weights, written, operator)
            finally:
                self._is_running = False

    def close(self) -> list[HostCopy]:
        """Frees the card's memory, and hands the copies over. Later uses raise."""
        with self.lock:
            self._is_closed = True
            self._stop()
            copies, self.copies = self.copies, []
            self.memory, self._typed = torch.empty(0), {}
            return copies

    def _refuse_misuse(self) -> None:
        if self._is_closed:
            raise RuntimeError(
                "this tensor is a view of a weight of an offloaded model, and "
                "undo_offload has since moved that weight. Take it from the model again."
            )
        if torch._C._current_graph_task_id() != -1:
            raise RuntimeError(NO_BACKWARD)
        if torch.cuda.is_current_stream_capturing():
            raise RuntimeError(
                "an offloaded model can't be captured in a CUDA graph, since its "
                "weights move from call to call."
            )
        if self._is_running:
            raise RuntimeError(
                "an operator that was given an offloaded weight read another by "
                "itself. Pass it every weight that it reads as an argument."
            )

    def _run(
        self,
        weights: list[int],
        written: Collection[int],
        operator: Callable[[dict[int, int]], Any],
    ) -> Any:
        if timer := self.timer:
            timer.arrive(weights)
        if (stream := link.current_handle(self.device)) != self._handle:
            self._follow_stream()
        if written or len(weights) > 1 or not self._is_whole:
            self._prepare(weights, written)
        placement = self._placement
        assert placement is not None
        self._is_whole = False
        offsets = placement.begin(weights, stream)
        if timer:
            timer.launch()
        result = operator(offsets)
        for weight in written:
            copy, offset = self.copies[weight], offsets[weight]
            copy.overwrite(self.memory[offset : offset + copy.bytes])
        if timer:
            timer.launched()
        placement.end(stream)
        self._is_whole = True
        if timer:
            timer.resume(placement.is_streaming)
        return result

    def _follow_stream(self) -> None:
        """Orders this stream after the last, so that one stream covers every use so far."""
        stream = torch.cuda.current_stream()
        stream.wait_stream(self._stream)
        self.memory.record_stream(stream)
        self._stream, self._handle = stream, stream.cuda_stream

    def _prepare(self, weights: list[int], written: Collection[int]) -> None:
        """Makes the placement whole, with room for these weights, and none written packed."""
        if not self._is_whole:
            self._place()
        assert self._placement is not None
        if written:
            self.wants_plan |= not self.is_in_call
            self._written_in_calls.update(written if self.is_in_call else ())
        has_room = self._placement.has_room_for(weights)
        if has_room and not any(self.copies[weight].is_packed for weight in written):
            return
        uses = self.problem["uses"]
        if not has_room:
            uses = [*uses, planner.untimed(weights)]
            least = planner.least_budget([copy.bytes for copy in self.copies], uses)
            if least > len(self.memory):
                what = f"an operator that reads {len(weights)} weights at once"
                raise too_small(self.budget, least + self.staying_bytes, what)
        regular = {i for i, x in enumerate(self.problem["weights"]) if x["is_regular"]}
        # Writes come in runs, as in load_state_dict, so everything is unpacked at once.
        self.plan(uses, regular, may_pack=False)
        self.wants_plan = True

    def _stop(self) -> None:
        self._is_whole = False
        if self._placement is not None:
            self._placement.close()
            self._placement = None
        self._stream.record_event().synchronize()

    def _place(self) -> None:
        self._stop()
        self._placement = Placement(
            self.memory, self.copies, self.problem, self.solution
        )
        self._is_whole = True


def _outline(problem: Problem, solution: Solution) -> object:
    """Returns all that a Placement takes from a problem and its solution."""
    order = [use["weights"] for use in problem["uses"]]
    return order, problem["weights"], solution["plan"], solution["layout"]
