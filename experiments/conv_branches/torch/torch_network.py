"""A block or a workload in eager PyTorch, and as a graph, at its own precision.

peer_job.cc writes the description.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import streamlab_peer as peer
import torch
import torch.nn.functional as F
from torch_graphs import Graphed

Description = dict[str, Any]
Step = Callable[[torch.Tensor], torch.Tensor]

DTYPES = {
    "float32": torch.float32,
    "tf32": torch.float32,
    "float16": torch.float16,
    "bfloat16": torch.bfloat16,
}


def linear(
    weights: torch.Tensor, bias: torch.Tensor | None, x: torch.Tensor
) -> torch.Tensor:
    """Over the channels of an image."""
    if x.movedim(1, -1).is_contiguous():
        return F.linear(x.movedim(1, -1), weights, bias).movedim(-1, 1)
    return F.conv2d(x, weights[:, :, None, None], bias)


class Branch:
    def __init__(self, description: Description, x: torch.Tensor) -> None:
        self.description = description
        self.layers = description["layers"]
        # Only linear layers: the features are last, as a PyTorch user has them.
        self.tokens = x.movedim(1, -1).is_contiguous() and all(
            layer["op"] == "linear" for layer in self.layers
        )
        self.x = x.movedim(1, -1).flatten(0, 2) if self.tokens else x
        self.parameters = [self.initialise(layer) for layer in self.layers]
        self.steps = self.steps_in(x.dtype)

    def initialise(self, layer: Description) -> list[torch.Tensor]:
        """As in network_schedules.cc."""
        if layer["op"].endswith("pool"):
            return []
        shape = layer["out"], layer["in"] // layer["groups"], *layer["kernel"]
        reach = ((6 if layer["relu"] else 3) / torch.Size(shape[1:]).numel()) ** 0.5
        weights = self.x.new_empty(shape).uniform_(-reach, reach)
        if layer["op"] == "linear":
            weights = weights.flatten(1)
        elif self.description["channels_last"]:
            weights = weights.contiguous(memory_format=torch.channels_last)
        bias = self.x.new_empty(layer["out"]).uniform_(0.25, 0.5)
        return [weights, bias] if layer["bias"] else [weights]

    def step(self, layer: Description, parameters: Sequence[torch.Tensor]) -> Step:
        stride, padding = layer["stride"], layer["padding"]
        if not parameters:
            pool = F.max_pool2d if layer["op"] == "max_pool" else F.avg_pool2d
            return lambda x: pool(x, layer["kernel"], stride, padding)
        weights, bias = parameters[0], parameters[1] if layer["bias"] else None
        if self.tokens:
            return lambda x: F.linear(x, weights, bias)
        if layer["op"] == "linear":
            return functools.partial(linear, weights, bias)
        dilation, groups = layer["dilation"], layer["groups"]
        return lambda x: F.conv2d(x, weights, bias, stride, padding, dilation, groups)

    def steps_in(self, dtype: torch.dtype) -> list[Step]:
        steps = []
        for layer, parameters in zip(self.layers, self.parameters, strict=True):
            steps.append(self.step(layer, [p.to(dtype) for p in parameters]))
            if layer["relu"]:
                steps.append(torch.relu_)
        return steps

    def run(self) -> torch.Tensor:
        x = self.x
        for step in self.steps:
            x = step(x)
        return x

    def verify(self, output: torch.Tensor) -> None:
        expected = self.x.double()
        for step in self.steps_in(torch.float64):
            expected = step(expected)
        allowed = self.description["tolerance"]
        if self.description["relative"]:
            allowed *= expected.square().mean().sqrt().item()
        if not (error := (output - expected).abs().max().item()) <= allowed:
            raise peer.WrongResult(f"off by {error:.3g}, and {allowed:.3g} is allowed")


def build(job: Description, device: str) -> list[Branch]:
    def draw(branch: Description) -> torch.Tensor:
        last = branch["channels_last"]
        return torch.empty(
            branch["shape"],
            dtype=DTYPES[job["dtype"]],
            device=device,
            memory_format=torch.channels_last if last else torch.contiguous_format,
        ).uniform_(-1, 1)

    shared = next((draw(b) for b in job["branches"] if not b["own_input"]), None)
    return [Branch(b, draw(b) if b["own_input"] else shared) for b in job["branches"]]


def set_precision(dtype: str) -> None:
    if dtype == "bfloat16" and torch.cuda.get_device_capability() < (8, 0):
        raise peer.Unsupported("bfloat16 takes compute capability 8.0")
    matmul = torch.backends.cuda.matmul
    torch.backends.cudnn.allow_tf32 = matmul.allow_tf32 = dtype == "tf32"
    matmul.allow_fp16_reduced_precision_reduction = False
    matmul.allow_bf16_reduced_precision_reduction = False


def measure(case: peer.Case, samples: int) -> peer.Case:
    set_precision(case["job"]["dtype"])
    with torch.inference_mode():
        branches = build(case["job"], "cuda")

        def serial() -> list[torch.Tensor]:
            return [branch.run() for branch in branches]

        job = Graphed(serial) if case["variant"] == "torch_graph" else serial
        for output in job():
            output.fill_(torch.nan)  # The next result usually gets this memory.
        for branch, output in zip(branches, job(), strict=True):
            branch.verify(output)
        return {"samples_ms": peer.sample_ms(job, samples)}
