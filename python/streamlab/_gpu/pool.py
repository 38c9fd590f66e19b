"""A Pool is the memory of one graph, or of several that never run at once."""

import bisect
import contextlib
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .._tensors import View, is_plain, unowned


class Pool:
    """A Pool is a private pool of PyTorch's allocator, which lasts as long as this object.

    What a capture frees goes to later captures in the pool, and to no eager operator.
    """

    def __init__(self, device: torch.device) -> None:
        self.id, self._index = torch.cuda.graph_pool_handle(), device.index
        torch._C._cuda_beginAllocateCurrentThreadToPool(self._index, self.id)
        torch._C._cuda_endAllocateToPool(self._index, self.id)
        release = weakref.finalize(
            self, torch._C._cuda_releasePool, self._index, self.id
        )
        release.atexit = False  # type: ignore[misc]
        # PyTorch can't capture in a pool again once its own graphs there have all died.
        self.first_torch_graph: torch.cuda.CUDAGraph | None = None

    @contextlib.contextmanager
    def allocating(self) -> Iterator[None]:
        """Takes this thread's allocations from the pool."""
        torch._C._cuda_beginAllocateCurrentThreadToPool(self._index, self.id)
        try:
            yield
        finally:
            torch._C._cuda_endAllocateToPool(self._index, self.id)
            torch._C._cuda_releasePool(self._index, self.id)

    def reserved_bytes(self) -> int:
        return sum(s["total_size"] for s in self._segments())

    def allocated_bytes(self) -> int:
        return sum(s["allocated_size"] for s in self._segments())

    def address_test(self) -> Callable[[int], bool]:
        """Returns a function that says whether an address is in the pool as it is now."""
        segments = self._segments()
        spans = sorted((s["address"], s["total_size"]) for s in segments)

        def holds(address: int) -> bool:
            place = bisect.bisect(spans, address, key=lambda span: span[0])
            return place > 0 and address < sum(spans[place - 1])

        return holds

    def disown(self, values: list[Any]) -> list[Any]:
        """Replaces each tensor in the pool by one that leaves its memory free.

        Later captures may then use that memory, so the values last only until another
        graph of the pool runs.
        """
        holds, storages = self.address_test(), dict[int, torch.UntypedStorage]()

        def alias(value: Any) -> Any:
            if not (is_plain(value) and holds(value.untyped_storage().data_ptr())):
                return value
            return View.of(value).on(unowned(value.untyped_storage(), storages))

        return list(map(alias, values))

    def _segments(self) -> list[dict[str, Any]]:
        # Given a pool's id, PyTorch frees the id's integers, which corrupts Python's heap.
        segments = torch.cuda.memory_snapshot()
        return [s for s in segments if tuple(s["segment_pool_id"]) == tuple(self.id)]
