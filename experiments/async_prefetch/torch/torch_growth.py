"""Q5's memory growth in PyTorch's own allocator, and its cure."""

import time
from collections.abc import Callable, Sequence

import torch


def free_running(
    work: Callable[[torch.Tensor], object],
    tensors: Sequence[torch.Tensor],
    results: Sequence[torch.Tensor],
    epochs: int,
    in_flight: int | None,
    streams: Sequence[torch.cuda.Stream],
) -> list[tuple[float, int]]:
    """Each epoch works on the last one's results. Returns (ms, reserved bytes).

    Every wait and record_stream that the data needs is here, and yet memory grows
    unless `in_flight` limits how far the host runs ahead.
    """
    upload, download = streams
    compute = torch.cuda.current_stream()
    downloaded: list[torch.cuda.Event] = []
    start = time.perf_counter()
    curve = [(0.0, 0)]

    def note() -> None:
        curve.append(
            (1e3 * (time.perf_counter() - start), torch.cuda.memory_reserved())
        )

    upload.wait_stream(compute)  # It may still be writing the tensors.
    for epoch in range(epochs):
        for tensor, result in zip(tensors, results, strict=True):
            if in_flight is not None and len(downloaded) >= in_flight:
                downloaded[-in_flight].synchronize()  # The cure.
            if epoch > 0:
                upload.wait_event(downloaded[-len(tensors)])
            with torch.cuda.stream(upload):
                x = (result if epoch > 0 else tensor).to("cuda", non_blocking=True)
            note()
            compute.wait_stream(upload)
            work(x)
            download.wait_stream(compute)
            with torch.cuda.stream(download):
                result.copy_(x, non_blocking=True)
            x.record_stream(download)
            del x
            downloaded.append(download.record_event())
    download.synchronize()
    note()
    return curve
