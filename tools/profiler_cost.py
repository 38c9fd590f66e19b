"""Measures the constants of costs.h and graph_costs.h. Needs PyTorch and a GPU.

Every program is timed before any is traced, since a process stays slower once it has
been traced.
"""

import collections
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy
import torch

Step = Callable[[], object]
Event = dict[str, Any]

STEPS = 20
RECORDS = ["launch", "other call", "operator", "Python function"]
OPTIONS: list[dict[str, Any]] = [
    {},
    {"activities": [torch.profiler.ProfilerActivity.CUDA]},
    {"with_stack": True},
]


def run(step: Step) -> float:
    """Returns the microseconds of one step, with the wait for the card."""
    start = time.perf_counter()
    step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6


def median_us(step: Step) -> float:
    return statistics.median(run(step) for _ in range(10 * STEPS))


def trace(step: Step, options: dict[str, Any]) -> tuple[float, list[Event]]:
    """Returns a step's time under the profiler, and the events of STEPS steps."""
    with torch.profiler.profile(**options) as profile:
        times = [run(step) for _ in range(STEPS)]
    with tempfile.TemporaryDirectory() as folder:
        profile.export_chrome_trace(f"{folder}/trace.json")
        with open(f"{folder}/trace.json") as file:
            return statistics.median(times), json.load(file)["traceEvents"]


def host_bound_programs() -> list[Step]:
    nn = torch.nn
    row, image = torch.ones(4, 64).cuda(), torch.ones(1, 16, 16, 16).cuda()
    side = torch.cuda.Stream()

    def repeated(layers: list[Any], x: Any) -> Step:
        model = nn.Sequential(*layers * 20).cuda().eval()
        return lambda: model(x)

    def on_two_streams() -> None:
        for _ in range(20):
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                row.cos()
            torch.cuda.current_stream().wait_stream(side)

    return [
        lambda: [row.sin() for _ in range(100)],
        on_two_streams,
        repeated([nn.Linear(64, 64), nn.GELU(), nn.LayerNorm(64)], row),
        repeated([nn.Conv2d(16, 16, 3, padding=1), nn.GroupNorm(4, 16)], image),
        repeated([nn.Linear(64, 64), nn.Softmax(1)], row),
    ]


def fork_and_join(sides: list[Any], xs: list[Any], kernels: int) -> None:
    trunk = torch.cuda.current_stream()
    for side, x in zip(sides, xs, strict=True):
        side.wait_stream(trunk)
        with torch.cuda.stream(side):
            for _ in range(kernels):
                x.sin_()
    for side in sides:
        trunk.wait_stream(side)


def graph_of(branches: int, kernels: int) -> Step:
    """Independent branches, each a chain of that many small kernels."""
    graph = torch.cuda.CUDAGraph()
    xs = [torch.ones(1 << 12).cuda().sin_() for _ in range(branches)]
    sides = [torch.cuda.Stream() for _ in xs]
    with torch.cuda.graph(graph):
        fork_and_join(sides, xs, kernels)
    return lambda: (graph.replay(), xs)


def forked_graph(rounds: int) -> Step:
    """Each round has a kernel, and then one on each of three branches."""
    graph, xs = (
        torch.cuda.CUDAGraph(),
        [torch.ones(1 << 12).cuda().sin_() for _ in range(3)],
    )
    sides = [torch.cuda.Stream() for _ in xs]
    with torch.cuda.graph(graph):
        for _ in range(rounds):
            xs[0].sin_()
            fork_and_join(sides, xs, 1)
    return lambda: (graph.replay(), xs)


def count_records(events: list[Event]) -> list[int]:
    """In the order of RECORDS."""
    seen = collections.Counter(event.get("cat") for event in events)
    launches = seen["kernel"] + seen["gpu_memcpy"] + seen["gpu_memset"]
    calls = seen["cuda_runtime"] + seen["cuda_driver"]
    return [launches, calls - launches, seen["cpu_op"], seen["python_function"]]


def release_share() -> float:
    """Freeing a fresh download's memory, as a share of the download's time."""
    x, held = torch.ones(1 << 25).cuda(), []
    download_us = sum(run(lambda: held.append(x.cpu())) for _ in range(5))
    return run(held.clear) / download_us


def main() -> None:
    print(torch.cuda.get_device_name(), torch.__version__)
    torch.set_grad_enabled(False)
    programs = host_bound_programs()
    graphs = {kernels: graph_of(1, kernels) for kernels in (10, 400)}
    wide = {branches: graph_of(branches, 40) for branches in (4, 6, 8)}
    forked = {rounds: forked_graph(rounds) for rounds in (2, 50)}
    steps = [*programs, *graphs.values(), *wide.values(), *forked.values()]
    plain_us = {step: median_us(step) for step in steps}
    print(f"release share: {release_share():.3f}")

    counts, extra = [], []
    for step in programs:
        for options in OPTIONS:
            traced_us, events = trace(step, options)
            # Dividing by the plain time makes the fit's errors relative.
            scale = STEPS * plain_us[step]
            counts.append([count / scale for count in count_records(events)])
            extra.append(traced_us / plain_us[step] - 1)
    costs = numpy.linalg.lstsq(counts, extra)[0]
    for name, cost in zip(RECORDS, costs, strict=True):
        print(f"{name}: {cost:.2f} us")
    print("slowdowns:", numpy.round(numpy.add(extra, 1), 2))
    print("fitted:   ", numpy.round(numpy.dot(counts, costs) + 1, 2))

    beyond_us = []
    for step in graphs.values():
        events = trace(step, {})[1]
        kernels_us = sum(
            event["dur"] for event in events if event.get("cat") == "kernel"
        )
        beyond_us.append(plain_us[step] - kernels_us / STEPS)
    gap_us, fixed_us = numpy.polyfit(list(graphs), beyond_us, 1)
    print(
        f"graph: {gap_us:.2f} us a kernel beyond its traced time, and {fixed_us:.1f} us once"
    )

    def slope_us(by_size: dict[int, Step]) -> float:
        return float(
            numpy.polyfit(list(by_size), [plain_us[s] for s in by_size.values()], 1)[0]
        )

    # The longest path of a round has two kernels, each after another branch.
    edge_us = slope_us(forked) / 2 - (slope_us(graphs) - gap_us)
    print(f"graph: {edge_us:.2f} us an edge, and {slope_us(wide):.1f} us a branch")


if __name__ == "__main__":
    main()
