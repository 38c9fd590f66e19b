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
from torch_zoo_models import Inputs, Model

VARIANTS = ("torch_eager", "parallel", "backend")
TOLERANCES = {"float32": 1e-3, "bfloat16": 3e-2}
WARM_UPS = 3


@dataclass
class Trial:
    """A variant that has agreed with eager PyTorch. Call it under `torch.no_grad`."""

    call: Callable[[], Any]
    metrics: dict[str, float] = field(default_factory=dict)
    reason: str = ""  # Why the function, or a piece of it, runs with no graph.


def count_pieces(pieces: list[streamlab.Report]) -> dict[str, float]:
    """Returns how many run as graphs, how many don't, and the most streams of any."""
    graphs = sum(piece.is_graph for piece in pieces)
    return {
        "graphs": graphs,
        "plain_pieces": len(pieces) - graphs,
        "streams": max((piece.streams for piece in pieces), default=1),
    }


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
        torch_compare.require_close(values_of(got), values, tolerance, what)
        for got, values, what in (
            (first, expected[0], "the first input's result"),
            (second, expected[1], "the second input's result"),
        )
    )


@torch.no_grad()  # type: ignore[untyped-decorator]
def set_up(name: str, variant: str, device: torch.device) -> Trial:
    """Raises `Unsupported` if the model is refused, and `WrongResult` if it differs."""
    # TF32 would round by more than the tolerance, and the search for cuDNN's fastest
    # kernels would take longer than all the rest.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = False
    model = torch_zoo_models.build(name, device)
    fn = model.module.generate if model.generates else model.module
    inputs = [model.draw(1), model.draw(1)]
    expected = [values_of(one.give_to(fn)) for one in inputs]
    tolerance = TOLERANCES[torch_zoo_models.entries()[name].dtype]
    spread = torch_compare.spread(*expected)
    if spread < torch_compare.MARGIN * tolerance:
        raise ValueError(
            f"two inputs give results only {spread:.2g} of their norm apart, so a "
            f"comparison within {tolerance:.2g} would show nothing"
        )
    earlier = 0
    if variant == "parallel":
        try:
            fn = streamlab.parallelize(fn, *inputs[0].args, **inputs[0].kwargs)
        except streamlab.CaptureError as error:
            raise peer.Unsupported(f"refused: {error}") from error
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
