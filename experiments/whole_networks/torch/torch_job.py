"""The user's own model: loading it, and the advice that ends its run."""

import statistics
from collections.abc import Callable, Mapping

import streamlab_job
import torch
from streamlab_values import require_numbers, values_of
from torch_models import Compiler, Job
from torch_variants import Variant

# From the simplest. A later one must be faster by this factor.
_LEAST_GAIN = 1.05
_HOW = {
    "torch_eager": "call the function as it is",
    "torch_graph": "streamlab.parallelize(fn, *inputs, max_streams=1), a plain CUDA graph",
    "parallel": "streamlab.parallelize(fn, *inputs)",
    "torch_compile": "streamlab.parallelize(torch.compile(fn), *inputs, max_streams=1)",
    "compiled_parallel": "streamlab.parallelize(torch.compile(fn), *inputs)",
}


def load(batch: int, device: torch.device) -> Callable[[Compiler], Job]:
    fn, inputs = streamlab_job.make(batch, device)
    require_numbers(values_of(fn(*inputs)))
    return lambda compiler: (compiler(fn), inputs)


def recommend(
    variants: Mapping[str, Variant], samples: Mapping[str, list[float]]
) -> str:
    ms = {name: statistics.median(samples[name]) for name in _HOW if name in samples}
    if not ms:
        return "No variant ran, so there is nothing to recommend."
    best = next(iter(ms))
    for name, median in ms.items():
        if ms[best] / median > _LEAST_GAIN:
            best = name
    gains = [
        f"{ms[name] / ms[best]:.2f}x the speed of {name}"
        for name in ("torch_eager", "torch_graph", "torch_compile")
        if name in ms and name != best
    ]
    advice = f"Use {best}: {_HOW[best]}."
    if gains:
        advice += f" It runs at {' and '.join(gains)}."
    planned = variants.get("compiled_parallel" if "compile" in best else "parallel")
    return f"{advice} {planned.report.reason}" if planned and planned.report else advice
