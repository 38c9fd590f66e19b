"""The ways to run a job. Each has a process of its own, so that none slows another.

Every call copies its inputs in and its outputs out, or has no need to, so the caller may
keep its result as it may keep that of the function itself.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlab
import streamlab_job
import streamlab_peer as peer
import torch
from streamlab_values import map_leaves
from torch.utils import _pytree as pytree
from torch_models import Compiler, Job

# These use nothing of streamlab.
PYTORCHS_OWN = ("torch_graph", "torch_compile", "reduce_overhead")
WARM_UPS = 3  # reduce_overhead compiles in its first call, and records in its second.

COMPILERS: dict[str, Compiler] = {
    "torch_compile": lambda fn: torch.compile(fn, dynamic=False),
    # As streamlab.parallelize compiles it.
    "compiled_parallel": lambda fn: torch.compile(
        fn, dynamic=False, options={"allow_buffer_reuse": False}
    ),
    "reduce_overhead": lambda fn: torch.compile(
        fn, dynamic=False, mode="reduce-overhead"
    ),
    "backend": lambda fn: torch.compile(fn, dynamic=False, backend=streamlab.backend),
}


@dataclass
class Variant:
    fn: Callable[..., Any]  # It takes the job's inputs.
    metrics: dict[str, float] = field(default_factory=dict)


def count_pieces(pieces: list[streamlab.Report]) -> dict[str, float]:
    """Returns how many run as graphs, how many don't, and the most streams of any."""
    graphs = sum(piece.is_graph for piece in pieces)
    return {
        "graphs": graphs,
        "plain_pieces": len(pieces) - graphs,
        "streams": max((piece.streams for piece in pieces), default=1),
    }


def _copied(result: Any) -> Any:
    """Clones each tensor. The usual results take no longer than a user's line would."""
    if isinstance(result, torch.Tensor):
        return result.clone()
    if type(result) in (list, tuple):
        return type(result)(map(_copied, result))
    return map_leaves(lambda x: x.clone() if isinstance(x, torch.Tensor) else x, result)


def _graph_by_hand(fn: Callable[..., Any], inputs: tuple[Any, ...]) -> Variant:
    """Captures a function that has been warmed up on the main stream.

    PyTorch's docs warm up on a side stream, which would slow every graph of the process.
    A single capture launches too little there to do so.
    """
    static = pytree.tree_map_only(
        torch.Tensor,
        lambda x: x.detach().clone().requires_grad_(x.requires_grad),
        inputs,
    )
    is_flat = all(isinstance(x, torch.Tensor) for x in inputs)
    targets = [
        (index, leaf.detach())
        for index, leaf in enumerate(pytree.tree_leaves(static))
        if isinstance(leaf, torch.Tensor)
    ]
    graph = torch.cuda.CUDAGraph()
    try:
        with torch.cuda.graph(graph):
            result = fn(*static)
    except torch.cuda.OutOfMemoryError:
        raise
    except RuntimeError as error:
        # Ending a capture that has failed raises a second error, which says less.
        cause = streamlab_job.describe(error.__context__ or error)
        raise peer.Unsupported(f"it can't be captured: {cause}") from error

    def replay(*args: Any) -> Any:
        leaves = args if is_flat else pytree.tree_leaves(args)
        for index, target in targets:
            source = leaves[index]
            target.copy_(source.detach() if source.requires_grad else source)
        graph.replay()
        return _copied(result)

    pool_bytes = sum(
        segment["total_size"]
        for segment in torch.cuda.memory_snapshot()
        if tuple(segment["segment_pool_id"]) == tuple(graph.pool())
    )
    return Variant(replay, {"streams": 1, "peak_device_bytes": pool_bytes})


def _greedy(fn: Callable[..., Any], inputs: tuple[Any, ...]) -> streamlab.Parallelized:
    # The package offers its users no such policy, so these names are private.
    from streamlab._gpu.backend import GpuBackend
    from streamlab._gpu.search import Options

    device = torch.device("cuda", torch.cuda.current_device())
    backend = GpuBackend(device, Options(greedy=True))
    return streamlab.Parallelized(fn, inputs, {}, backend, 8, True)


def _in_one_graph(
    name: str, fn: Callable[..., Any], inputs: tuple[Any, ...]
) -> Variant:
    if name in PYTORCHS_OWN:
        return _graph_by_hand(fn, inputs)
    try:
        if name == "greedy":
            return Variant(_greedy(fn, inputs))
        return Variant(streamlab.parallelize(fn, *inputs))
    except streamlab.CaptureError as error:
        raise peer.Unsupported(str(error)) from error


def make_variant(name: str, job: Job) -> Variant:
    """Returns the variant warmed up, but not yet verified."""
    fn = job.function(COMPILERS.get(name, lambda fn: fn))
    if name == "reduce_overhead":
        compiled = fn

        def fn(*args: Any) -> Any:
            torch.compiler.cudagraph_mark_step_begin()
            result = compiled(*args)
            return _copied(result) if job.returns_compiled_result else result

    try:
        for _ in range(WARM_UPS):
            fn(*job.inputs)
    except RuntimeError as error:
        # That PyTorch can't compile a function is no fault of the job's or of ours.
        is_ours = name not in COMPILERS or name == "backend"
        if is_ours or isinstance(error, torch.cuda.OutOfMemoryError):
            raise
        raise peer.Unsupported(f"torch.compile failed: {error}") from error
    if name in ("torch_eager", "reduce_overhead", "backend"):
        return Variant(fn)
    start = time.perf_counter()
    variant = _in_one_graph(name, fn, job.inputs)
    variant.metrics["startup_ms"] = 1e3 * (time.perf_counter() - start)
    return variant
