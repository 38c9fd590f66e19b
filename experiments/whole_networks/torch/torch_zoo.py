"""Sets a model of the zoo up as one variant, and compares it with eager PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlab
import streamlab_peer as peer
import torch
import torch_compare
import torch_zoo_models
from streamlab_values import Values, values_of
from torch_variants import count_pieces
from torch_zoo_models import Inputs, Model

VARIANTS = ("torch_eager", "parallel", "backend")
TOLERANCES = {"float32": 1e-3, "bfloat16": 3e-2}
MARGIN = 10  # The results of two inputs must be this many tolerances apart.
WARM_UPS = 3


class Refused(peer.Unsupported):
    """streamlab.parallelize raised CaptureError, with this message."""


@dataclass
class Trial:
    """A variant that has agreed with eager PyTorch. Call it under `torch.no_grad`."""

    call: Callable[[], Any]
    metrics: dict[str, float] = field(default_factory=dict)
    reason: str = ""  # Why the function, or a piece of it, runs with no graph.

    def labels(self) -> dict[str, str]:
        """A model is `taken` only if it ran as a graph, or a piece of it did."""
        if "graphs" not in self.metrics:
            return {}
        taken = {"taken": "yes" if self.metrics["graphs"] else "no"}
        return taken | ({"why_plain": self.reason} if self.reason else {})


def _compile(model: Model) -> Any:
    if not model.generates:
        return torch.compile(model.module, backend=streamlab.backend)
    module = model.module
    module.forward = torch.compile(module.forward, backend=streamlab.backend)
    return module.generate


def _compare(
    fn: Callable[..., Any],
    inputs: list[Inputs],
    expected: list[Values],
    tolerance: float,
) -> float:
    for _ in range(WARM_UPS):
        inputs[0].give_to(fn)
    # Both calls come before either is read, so a result that is overwritten fails.
    second, first = inputs[1].give_to(fn), inputs[0].give_to(fn)
    return max(
        torch_compare.require_close(
            values_of(got), right, [tolerance] * len(right), what
        )
        for got, right, what in zip((first, second), expected, torch_compare.RESULTS)
    )


def _spread(first: Values, second: Values) -> float:
    """Returns how far apart two inputs' results are, in their first value that is real.

    That is a model's main output. Later values, such as a cache, may differ though it
    doesn't. It is 0 if that value is not finite.
    """
    for one, other in zip(first, second):
        if one.is_floating_point() and one.numel() > 1:
            is_finite = one.isfinite().all() and other.isfinite().all()
            return torch_compare.distance(one, other) if is_finite else 0
    return 0


@torch.no_grad()  # type: ignore[untyped-decorator]
def set_up(name: str, variant: str, device: torch.device) -> Trial:
    """Raises `Refused` if the model is refused, and `WrongResult` if it differs."""
    torch.backends.cudnn.allow_tf32 = False  # It rounds by more than the tolerance.
    model = torch_zoo_models.build(name, device)
    fn = model.module.generate if model.generates else model.module
    inputs = [model.draw(1), model.draw(1)]
    expected = [values_of(one.give_to(fn)) for one in inputs]
    tolerance = TOLERANCES[torch_zoo_models.entries()[name].dtype]
    spread = _spread(*expected)
    if spread < MARGIN * tolerance:
        raise ValueError(
            f"two inputs give results only {spread:.2g} of their norm apart, so a "
            f"comparison within {tolerance:.2g} would show nothing"
        )
    earlier = 0
    if variant == "parallel":
        try:
            fn = streamlab.parallelize(fn, *inputs[0].args, **inputs[0].kwargs)
        except streamlab.CaptureError as error:
            raise Refused(str(error)) from error
    elif variant == "backend":
        earlier = len(streamlab.reports())
        fn = _compile(model)
    metrics = {"error": _compare(fn, inputs, expected, tolerance)}
    reason = ""
    if variant != "torch_eager":
        pieces = streamlab.reports()[earlier:] if variant == "backend" else [fn.report]
        metrics |= count_pieces(pieces)
        reason = next((piece.reason for piece in pieces if not piece.is_graph), "")
    return Trial(lambda: inputs[0].give_to(fn), metrics, reason)
