"""The ways to run a job. Each is verified against the eager function as it is made."""

import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlab_peer as peer
import torch
from streamlab import CaptureError, Parallelized, Report
from streamlab._errors import NotRepeatable
from streamlab._gpu.capture import return_streams, take_streams
from streamlab._gpu.function import CapturedFunction
from streamlab._gpu.launcher import GpuBackend, setting_up
from streamlab._gpu.search import Options
from streamlab._state.call import CopiedCall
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
    streams, copied = take_streams(device), CopiedCall(fn, inputs, {})
    with setting_up(streams) as undo:
        function = CapturedFunction(copied, streams, undo)
        _, verified = function.verify()
    graph = function.plain
    copies = list(zip(_tensors(copied.tensors), _tensors(inputs)))
    # The graph has the addresses of these.
    held = function.rehearsal.reach, function.rehearsal.starts

    def call() -> Any:
        for target, source in copies:
            target.copy_(source)
        graph.cuda.replay()
        return graph.results, held

    weakref.finalize(call, return_streams, streams)
    peak_bytes = graph.pool_bytes + streams.workspace_bytes
    return Variant(call, {"streams": 1, "peak_device_bytes": peak_bytes}, verified)


def _planned(
    fn: Callable[..., Any], inputs: Any, device: torch.device, greedy: bool
) -> Variant:
    backend = GpuBackend(device, Options(greedy=greedy))
    fast = Parallelized(fn, inputs, {}, backend, max_shapes=2, copy_outputs=False)
    report = fast.report
    if not report.is_graph:
        raise NotRepeatable(report.reason)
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
            variant = _planned(fn, inputs, device, greedy=name == "greedy")
    except (CaptureError, NotRepeatable) as error:
        raise peer.Unsupported(str(error)) from error
    variant.metrics["startup_ms"] = 1e3 * (time.perf_counter() - start)
    return variant
