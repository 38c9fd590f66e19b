"""A job as a CUDA graph."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch

Result = TypeVar("Result")


class Graphed(Generic[Result]):
    """Each call replays the graph, and returns the same tensors, overwritten."""

    def __init__(self, job: Callable[[], Result]) -> None:
        self.job = job  # The graph holds no reference to the job's tensors.
        job()  # Choosing algorithms and compiling can't be captured.
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.result = job()

    def __call__(self) -> Result:
        self.graph.replay()
        return self.result
