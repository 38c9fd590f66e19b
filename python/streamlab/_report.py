"""A Report says what setting up measured."""

import math
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Report:
    """A Report compares the graph that was kept with a plain serial graph made by hand.

    Times are for a whole call and its wait, with the copies of its inputs and outputs.
    Memory is a graph's pool and its cuBLAS workspaces.
    """

    gain: float
    interval: tuple[float, float]  # Holds the gain with at least 95% confidence.
    ms: float
    plain_ms: float
    eager_ms: float
    bound_ms: float  # Predicted: the longer of the critical path and the SMs' work.
    streams: int
    bytes: int
    plain_bytes: int
    budget_bytes: int
    operators: int
    setup_s: float
    verified: str
    reason: str
    is_graph: bool = True  # If false, the function runs itself, and `reason` says why.
    # Whether its quickest call beat the quickest eager one. Others' work on the card can
    # lengthen the medians, but seldom those.
    beats_eager: bool = False
    name: str = ""  # Of a piece of a compiled function.

    @property
    def eager_gain(self) -> float:
        return self.eager_ms / self.ms

    @classmethod
    def of_plain_calls(cls, reason: str, started: float | None = None) -> "Report":
        """`started` is when setting up began, by time.perf_counter."""
        return cls(
            gain=math.nan,
            interval=(math.nan, math.nan),
            ms=math.nan,
            plain_ms=math.nan,
            eager_ms=math.nan,
            bound_ms=math.nan,
            streams=1,
            bytes=0,
            plain_bytes=0,
            budget_bytes=0,
            operators=0,
            setup_s=0 if started is None else time.perf_counter() - started,
            verified="not needed, since each call runs the function itself",
            reason=reason,
            is_graph=False,
        )

    def __str__(self) -> str:
        if not self.is_graph:
            subject = self.name[:1].upper() + self.name[1:] or "The function"
            return f"{subject} runs as it is, with no graph. {self.reason}"
        low, high = self.interval
        rows = {
            "piece": self.name,
            "gain": (
                f"{self.gain:.2f}x over a plain CUDA graph (95% interval {low:.2f} to "
                f"{high:.2f}): {self.ms:.3g} ms against {self.plain_ms:.3g} ms"
            ),
            "eager": (
                f"{self.eager_gain:.2f}x over calls with no graph, which take "
                f"{self.eager_ms:.3g} ms"
            ),
            "bound": f"{self.bound_ms:.3g} ms (predicted)",
            "streams": f"{self.streams}, for {self.operators} operators",
            "memory": (
                f"{self.bytes / 1e6:.0f} MB against {self.plain_bytes / 1e6:.0f} MB, "
                f"of a budget of {self.budget_bytes / 1e6:.0f} MB"
            ),
            "verified": self.verified,
            "set-up": f"{self.setup_s:.1f} s",
            "reason": self.reason,
        }
        return "\n".join(f"{name:<10}{text}" for name, text in rows.items() if text)
