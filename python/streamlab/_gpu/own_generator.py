"""This module gives each random graph a seed and an offset of its own on the card.

A random kernel in a graph reads those from two tensors, which each replay fills. In
PyTorch 2.11, all graphs of one generator share the tensors. Two graphs that ran at once
on different streams would then both read the later offset, and draw the same numbers.
"""

import contextlib
from collections.abc import Iterator

import torch

from .generator_lock import GeneratorLock


class OwnGenerator:
    """An OwnGenerator replays a graph with the next numbers of the default generator.

    Attributes:
        tensors: Those that PyTorch made for the seed and the offset.
    """

    def __init__(self, graph: torch.cuda.CUDAGraph, device: torch.device) -> None:
        self.tensors: list[torch.Tensor] = []
        self._graph, self._index = graph, device.index
        self._default = torch.cuda.default_generators[device.index]
        self._own = self._default.clone_state()
        self._lock = GeneratorLock(self._default)
        self._count = 0  # Of the offsets that a replay uses. The first one finds it.
        self._streams_told: set[int] = set()

    @contextlib.contextmanager
    def standing_in(self) -> Iterator[None]:
        """Surrounds the capture, while other threads' draws are held back."""
        shared = self._default.graphsafe_get_state()
        self._default.graphsafe_set_state(self._own)
        try:
            yield
        finally:
            self._default.graphsafe_set_state(shared)

    def replay(self) -> None:
        """Is first called during the set-up, when no other thread draws."""
        # Setting the generator itself would have cuDNN's dropout seeded again.
        shared = self._default.graphsafe_get_state()
        start = self._lock.advance(shared.get_offset, shared.set_offset, self._count)
        self._own.manual_seed(shared.initial_seed())
        self._own.set_offset(start)
        self._graph.replay()
        if not self._count and (count := self._own.get_offset() - start):
            self._count = count
            shared.set_offset(start + count)
        # Or freeing the graph would let PyTorch reuse memory that this stream needs.
        handle = torch._C._cuda_getCurrentRawStream(self._index)
        if handle not in self._streams_told:
            self._streams_told.add(handle)
            for tensor in self.tensors:
                tensor.record_stream(torch.cuda.current_stream(self._index))
