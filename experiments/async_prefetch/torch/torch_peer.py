"""The experiment's Python variants, which run under --peers."""

import contextlib
import functools
import mmap
import statistics
from collections.abc import Callable

import streamlab
import streamlab_peer as peer
import torch
import torch_loader
import torch_offload
from torch_growth import free_running
from torch_ring import Pairs, Ring, Work

# (elements of a piece, depth). The fastest stands for the ring.
RINGS = ((1_000_000, 8), (2_000_000, 8), (4_000_000, 4), (6_250_000, 3), (4_000_000, 8))
TENSORS_PER_EPOCH = 10


def chain(x: torch.Tensor, rounds: int = 10) -> None:
    for _ in range(rounds):
        x.mul_(1.01).add_(1.01).sqrt_()


@functools.cache
def fused_chain() -> Work:
    compiled: Work = torch.compile(chain, dynamic=True)
    return compiled


def mark(x: torch.Tensor) -> None:
    """Exact, unlike the chain, which converges and would hide a misplaced piece."""
    x.view(torch.int32).add_(1)


def blocking(work: Work, pairs: Pairs) -> None:
    for tensor, result in pairs:
        x = tensor.cuda()
        work(x)
        result.copy_(x)


def through_library(work: Work, pairs: Pairs) -> None:
    tensors, results = zip(*pairs, strict=True)
    streamlab.pipeline(work, tensors, results, elementwise=True)


def pageable(elements: int) -> torch.Tensor:
    """On huge pages, as the harness's buffers are. They are faster to copy."""
    memory = mmap.mmap(-1, 4 * elements, flags=mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return torch.frombuffer(memory, dtype=torch.float32)


def host_tensors(
    role: str, count: int, elements: int, memory: str
) -> list[torch.Tensor]:
    tensors = [
        torch.empty(elements, pin_memory=True)
        if memory == "pinned"
        else pageable(elements)
        for _ in range(count)
    ]
    for tensor in tensors if role == "inputs" else []:
        tensor.copy_(torch.rand(elements, device="cuda"))
    return tensors


def require_room_for(count: int, elements: int, memory: str) -> None:
    """For inputs and outputs. PyTorch rounds pinned memory up to a power of two."""
    size = 4 * elements
    if memory == "pinned":
        size = 1 << (size - 1).bit_length()
    peer.require_host_memory(2 * count * size)


def verify(
    run: Callable[[Work], object],
    expect: Work,
    work: Work,
    pairs: Pairs,
    tolerance: float,
) -> None:
    for _, result in pairs:
        result.fill_(torch.nan)
    run(work)
    for tensor, result in pairs:
        expected = tensor.cuda()
        expect(expected)
        if not (error := (result.cuda() - expected).abs().max().item()) <= tolerance:
            raise peer.WrongResult(f"off by {error:.3g}")


def pipeline(case: peer.Case, samples: int) -> peer.Case:
    params = case["params"]
    size = params["tensors"], params["elements"], params["memory"]
    require_room_for(*size)
    pairs = list(
        zip(host_tensors("inputs", *size), host_tensors("outputs", *size), strict=True)
    )
    work = fused_chain() if params["kernels"] == "fused" else chain
    work(torch.zeros(1000, device="cuda"))
    forms: dict[str, Callable[[Work, Pairs], None]] = {"blocking": blocking}
    if case["variant"] == "python_pipeline":
        forms = {"default budgets": through_library}
    elif case["variant"] == "torch_ring":
        forms = {
            f"{n} slots of {4 * piece // 10**6} MB": Ring(piece, n).run
            for piece, n in RINGS
        }

    def trial_ms(name: str) -> float:
        return min(peer.time_ms(lambda: forms[name](work, pairs[:3])) for _ in range(2))

    best = min(forms, key=trial_ms) if len(forms) > 1 else next(iter(forms))

    def run(work: Work) -> None:
        forms[best](work, pairs)

    verify(run, mark, mark, pairs, 0)
    # A compiled square root may be two units in the last place off.
    verify(run, chain, work, pairs, 8 * 2**-23)
    return {
        "samples_ms": peer.sample_ms(lambda: run(work), samples),
        "labels": {"form": best},
    }


def memory_growth(case: peer.Case, samples: int) -> peer.Case:
    params = case["params"]
    size = TENSORS_PER_EPOCH, params["elements"]
    require_room_for(*size, "pinned")
    tensors = host_tensors("inputs", *size, params["first_pass"])
    results = host_tensors("outputs", *size, "pinned")
    in_flight = 4 if case["variant"] == "torch_in_flight_4" else None
    streams = torch.cuda.Stream(), torch.cuda.Stream()
    curve: list[tuple[float, int]] = []
    peaks, overflows = [], []

    def run(work: Work) -> None:
        curve[:] = free_running(
            work, tensors, results, params["epochs"], in_flight, streams
        )

    def sample() -> float:
        torch.cuda.empty_cache()
        torch.cuda.reset_accumulated_memory_stats()
        ms = peer.time_ms(
            lambda: run(functools.partial(chain, rounds=params["rounds"]))
        )
        peaks.append(max(reserved for _, reserved in curve))
        overflows.append(torch.cuda.memory_stats()["num_alloc_retries"])
        return ms

    def marks(x: torch.Tensor) -> None:
        x.view(torch.int32).add_(params["epochs"])

    torch.cuda.empty_cache()
    cap = params["cap_mb"] * 1e6 / torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction(min(1.0, cap))
    verify(run, marks, mark, list(zip(tensors, results, strict=True)), 0)
    chain(torch.zeros(1000, device="cuda"))
    samples_ms = peer.collect(sample, samples)
    traffic = 4 * params["epochs"] * TENSORS_PER_EPOCH * params["elements"]
    metrics = {
        "peak_device_bytes": statistics.median(peaks),
        "overflows": statistics.median(overflows),
        "gb_per_s": traffic / 1e6 / statistics.median(samples_ms),
    }
    return {"samples_ms": samples_ms, "metrics": metrics, "curve": curve}


def measure(case: peer.Case, samples: int) -> peer.Case:
    study = pipeline if case["study"] == "pipeline" else memory_growth
    return study(case, samples)


if __name__ == "__main__":
    by_point = {"loader": torch_loader.measure, "offload": torch_offload.measure}
    peer.main(measure, by_point)
