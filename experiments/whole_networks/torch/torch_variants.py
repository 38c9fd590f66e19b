"""The ways to run a job. Each is verified against the eager function as it is made."""

import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlab_peer as peer
import torch
from streamlab import CaptureError, Parallelized, Report
from streamlab._errors import capture_error
from streamlab._gpu.capture import (
    capturing,
    pool_bytes,
    return_streams,
    take_streams,
)
from streamlab._gpu.search import Options
from streamlab._program.state import LiveState
from streamlab._program.verify import verify_plain_graph
from torch.utils import _pytree as pytree
from torch_models import Compiler, Job

# A compiled function rounds otherwise, so each is checked against its own eager calls.
_COMPILERS: dict[str, Compiler] = {
    "torch_compile": lambda fn: torch.compile(fn, dynamic=False),
    # As streamlab.parallelize compiles it.
    "compiled_parallel": lambda fn: torch.compile(
        fn, dynamic=False, options={"allow_buffer_reuse": False}
    ),
}


@dataclass
class Variant:
    call: Callable[[], Any]
    metrics: dict[str, float] = field(default_factory=dict)
    verified: str = ""
    report: Report | None = None


def _tensors(value: Any) -> list[torch.Tensor]:
    return [
        x.detach() for x in pytree.tree_leaves(value) if isinstance(x, torch.Tensor)
    ]


def _serial_graph(fn: Callable[..., Any], inputs: Any, device: torch.device) -> Variant:
    """What a user would write: copy the inputs in, and replay."""
    static = pytree.tree_map_only(torch.Tensor, torch.clone, inputs)
    copies = list(zip(_tensors(static), _tensors(inputs)))
    streams = take_streams(device)
    with capturing(streams) as graph:
        try:
            outputs = _tensors(fn(*static))
        except RuntimeError as error:
            raise capture_error(error) from error

    def call() -> list[torch.Tensor]:
        for target, source in copies:
            target.copy_(source)
        graph.replay()
        return outputs

    weakref.finalize(call, return_streams, streams)
    with LiveState(device) as state:

        def observe(run: Callable[[], Any]) -> list[torch.Tensor]:
            """Two calls, so that a training step's second loss checks its update."""
            state.snapshot.restore()
            return [tensor.clone() for _ in range(2) for tensor in _tensors(run())]

        _, verified = verify_plain_graph(
            lambda: observe(lambda: fn(*inputs)), lambda: observe(call)
        )
    return Variant(
        call,
        {
            "streams": 1,
            "peak_device_bytes": pool_bytes(graph) + streams.workspace_bytes,
        },
        verified,
    )


def _planned(fn: Callable[..., Any], inputs: Any, greedy: bool) -> Variant:
    fast = Parallelized(fn, inputs, {}, Options(greedy=greedy), copy_outputs=False)
    report = fast.report
    metrics = {
        "streams": report.streams,
        "peak_device_bytes": report.bytes,
        "bound_ms": report.bound_ms,
    }
    return Variant(lambda: fast(*inputs), metrics, report.verified, report)


def make_variant(
    name: str, make_job: Callable[[Compiler], Job], device: torch.device
) -> Variant:
    """Every graph copies its inputs in, and none copies its outputs."""
    fn, inputs = make_job(_COMPILERS.get(name, lambda fn: fn))
    try:
        for _ in range(2):  # Compiles, and lets cuDNN choose its kernels.
            fn(*inputs)
    except torch._dynamo.exc.TorchDynamoException as error:
        raise peer.Unsupported(f"torch.compile failed: {error}") from error
    if name == "torch_eager":
        return Variant(lambda: fn(*inputs))
    start = time.perf_counter()
    try:
        if name in ("torch_graph", "torch_compile"):
            variant = _serial_graph(fn, inputs, device)
        else:
            variant = _planned(fn, inputs, greedy=name == "greedy")
    except CaptureError as error:
        raise peer.Unsupported(str(error)) from error
    variant.metrics["startup_ms"] = 1e3 * (time.perf_counter() - start)
    return variant
