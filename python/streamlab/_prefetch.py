"""streamlab.prefetch: a loader's batches, already on the device."""

from collections.abc import Iterable, Iterator, Sized
from typing import Generic, TypeVar, cast

from ._transfer.options import DEVICE_BYTES, PINNED_BYTES, Device, Options, make_options
from ._transfer.uploader import Uploader

Batch = TypeVar("Batch")


class Prefetched(Generic[Batch]):
    """What `prefetch` returns. Each loop over it starts the loader afresh."""

    def __init__(
        self, loader: Iterable[Batch], options: Options, may_grow: bool
    ) -> None:
        self._loader, self._options, self._may_grow = loader, options, may_grow

    def __len__(self) -> int:
        return len(cast(Sized, self._loader))

    def __iter__(self) -> Iterator[Batch]:
        if not self._options.on_gpu:
            yield from self._loader
            return
        uploader = Uploader(self._loader, self._options, self._may_grow)
        try:
            uploader.start()
            while True:
                yield uploader.take()
        except StopIteration:
            return
        finally:
            uploader.stop()


def prefetch(
    loader: Iterable[Batch],
    *,
    device: Device = None,
    device_bytes: int | None = None,
    pinned_bytes: int = PINNED_BYTES,
    host_threads: int = 0,
) -> Prefetched[Batch]:
    """The loader's batches with their tensors on `device`, ready on the current stream.

    Another thread reads the loader and uploads up to two batches ahead.

    Args:
        loader: Any iterable. A batch may nest tensors in tuples, lists, mappings and
            dataclasses. Other values pass through.
        device: By default the current GPU, or else the CPU, where nothing is moved.
        device_bytes: The most that batches on their way may take. By default it grows
            to hold two or three of the largest.
        pinned_bytes: What pageable tensors are staged through.
        host_threads: How many stage them. 0 means about 3/4 of the cores, up to 16.
    """
    budget = DEVICE_BYTES if device_bytes is None else device_bytes
    options = make_options(device, budget, pinned_bytes, host_threads)
    return Prefetched(loader, options, may_grow=device_bytes is None)
