"""Q5 put right in PyTorch: a prefetching loop at bus speed in fixed memory.

Copy `Ring` into your own program. It needs nothing else here.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence

import torch

Work = Callable[[torch.Tensor], object]  # Changes its argument in place.
Pairs = Iterable[tuple[torch.Tensor, torch.Tensor]]  # Inputs and outputs.


def address_range(flat: torch.Tensor) -> range:
    return range(flat.data_ptr(), flat.data_ptr() + flat.nbytes * flat.stride(0))


class Slot:
    """Memory for one piece. It is bytes, and is viewed as each piece's dtype."""

    def __init__(self, size: int) -> None:
        self.on_device = torch.empty(size, dtype=torch.uint8, device="cuda")
        self.staging = torch.empty(size, dtype=torch.uint8, pin_memory=True)
        self.downloaded = torch.cuda.Event()
        self.writes = range(0)  # The addresses of the result that is on its way.
        # A result that is staged, and where it belongs.
        self.staged: tuple[torch.Tensor, torch.Tensor] | None = None

    def finish(self) -> None:
        self.downloaded.synchronize()
        if self.staged is not None:
            (result, target), self.staged = self.staged, None
            target.copy_(result)
        self.writes = range(0)


class Ring:
    """Pieces of `piece` elements go round a few slots, with a stream for each stage.

    Nothing is allocated in the loop, so nothing grows and no record_stream is
    needed. Pageable tensors are staged by copy_, which uses every core.
    """

    def __init__(self, piece: int = 4_000_000, depth: int = 4) -> None:
        self.piece = piece
        self.upload, self.download = torch.cuda.Stream(), torch.cuda.Stream()
        self.allocate(depth, torch.float32)

    def allocate(self, depth: int, dtype: torch.dtype) -> None:
        self.itemsize = dtype.itemsize
        self.slots = deque(Slot(self.piece * self.itemsize) for _ in range(depth))
        # Work that is queued on this stream may still use the slots' memory.
        self.upload.wait_stream(torch.cuda.current_stream())

    def finish(self) -> None:
        for slot in self.slots:  # The oldest first.
            slot.finish()

    def run(self, work: Work, pairs: Pairs) -> None:
        """Returns when every output is written. An input may be an earlier output.

        `work` gets flat pieces, in the dtype that holds both the input's and the
        output's. It runs on the current stream, after what is queued there.
        """
        compute = torch.cuda.current_stream()
        lazy = not isinstance(pairs, Sequence)
        try:
            for number, (tensor, result) in enumerate(pairs):
                if lazy or number == 0:
                    self.upload.wait_stream(compute)  # It may be writing the input.
                self.send(work, tensor.view(-1), result.view(-1))
                if lazy:
                    self.upload.synchronize()  # A generator may refill the input.
        finally:
            # Also after an error, so that nothing is written once this returns.
            for stream in self.upload, compute, self.download:
                stream.synchronize()
            self.finish()

    def send(self, work: Work, tensor: torch.Tensor, result: torch.Tensor) -> None:
        if len(tensor) != len(result):
            raise ValueError(f"{len(tensor)} inputs can't give {len(result)} outputs")
        dtype = torch.promote_types(tensor.dtype, result.dtype)
        if dtype.itemsize > self.itemsize:
            self.finish()
            self.allocate(len(self.slots), dtype)
        for used in address_range(tensor), address_range(result):
            if any(
                slot.writes.start < used.stop and used.start < slot.writes.stop
                for slot in self.slots
            ):
                self.finish()
        direct_in, direct_out = (
            t.is_pinned() and t.is_contiguous() and t.dtype == dtype
            for t in (tensor, result)
        )
        compute = torch.cuda.current_stream()
        for source, target in zip(
            tensor.split(self.piece), result.split(self.piece), strict=True
        ):
            slot = self.slots[0]
            self.slots.rotate(-1)
            slot.finish()  # This is what holds the host back.
            size = len(source) * dtype.itemsize
            x, staged = (
                slot.on_device[:size].view(dtype),
                slot.staging[:size].view(dtype),
            )
            with torch.cuda.stream(self.upload):
                x.copy_(
                    source if direct_in else staged.copy_(source), non_blocking=True
                )
            compute.wait_stream(self.upload)
            work(x)
            self.download.wait_stream(compute)
            with torch.cuda.stream(self.download):
                (target if direct_out else staged).copy_(x, non_blocking=True)
                slot.downloaded.record()
            slot.writes = address_range(target)
            slot.staged = None if direct_out else (staged, target)
