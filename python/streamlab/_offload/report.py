"""An OffloadReport says where a model's weights are, and what its calls cost."""

import functools
import math
from dataclasses import dataclass, field

from . import planner
from .store import Store


@dataclass(frozen=True)
class OffloadReport:
    """docs/offload.md describes each field. A time is NaN until a call has given it."""

    budget_bytes: int
    weight_bytes: int
    kept_bytes: int
    streamed_bytes: int = 0
    uploaded_bytes: int = 0
    packing_saving: float = 0
    predicted_ms: float = math.nan
    measured_ms: float = math.nan
    resident_ms: float = math.nan
    limit: str = "compute"
    note: str = ""
    _problem: planner.Problem | None = field(default=None, repr=False)
    _staying_bytes: int = field(default=0, repr=False)

    @functools.cached_property
    def free_from_bytes(self) -> int:
        """The predicted budget from which streaming adds no more than 2% to a call."""
        if self._problem is None:
            return self.weight_bytes
        return planner.budget_of_free_streaming(self._problem) + self._staying_bytes

    def __str__(self) -> str:
        if not self.streamed_bytes and self._problem is None:
            return self.note
        rows = {
            "weights": (
                f"{_size(self.weight_bytes)}, of which {_size(self.kept_bytes)} are "
                f"kept on the card and {_size(self.streamed_bytes)} are streamed"
            ),
            "budget": _size(self.budget_bytes),
        }
        if self._problem is not None:
            rows |= {
                "uploads": (
                    f"{_size(self.uploaded_bytes)} a call, after packing has saved "
                    f"{self.packing_saving:.0%}"
                ),
                "time": (
                    f"{self.measured_ms:.1f} ms measured, {self.predicted_ms:.1f} ms "
                    f"predicted"
                ),
                "limit": (
                    f"{'the bus' if self.limit == 'bus' else self.limit}; with every "
                    f"weight on the card, {self.resident_ms:.1f} ms (predicted)"
                ),
                "free from": f"a budget of {_size(self.free_from_bytes)} (predicted)",
            }
        rows["note"] = self.note
        return "\n".join(f"{name:<11}{text}" for name, text in rows.items() if text)


def _size(count: int) -> str:
    return f"{count / 1e9:.2f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"


def of_store(
    store: Store, *, is_timed: bool, is_settled: bool, measured_ms: float
) -> OffloadReport:
    with store.lock:
        problem, solution = store.problem, store.solution
    sizes = [weight["bytes"] for weight in problem["weights"]]
    streamed = sum(n for n, x in zip(sizes, solution["plan"]) if not x["is_kept"])
    total = sum(sizes) + store.staying_bytes
    prediction = solution["prediction"]
    if not is_timed:
        note = "The first call of the model will give the times."
        return OffloadReport(
            store.budget, total, total - streamed, streamed, limit="", note=note
        )
    resident_ns = planner.resident_ns(problem)
    uploaded, unpacked = prediction["uploaded_bytes"], prediction["unpacked_bytes"]
    return OffloadReport(
        budget_bytes=store.budget,
        weight_bytes=total,
        kept_bytes=total - streamed,
        streamed_bytes=streamed,
        uploaded_bytes=uploaded,
        packing_saving=1 - uploaded / unpacked if unpacked else 0,
        predicted_ms=prediction["call_ns"] / 1e6,
        measured_ms=measured_ms,
        resident_ms=resident_ns / 1e6,
        limit="bus" if prediction["bus_ns"] > resident_ns else "compute",
        note="" if is_settled else "The measured call was spent learning this plan.",
        _problem=problem,
        _staying_bytes=store.staying_bytes,
    )
