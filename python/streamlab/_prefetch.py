"""`prefetch` gives a loader's batches with their tensors already on the device."""

import functools
import weakref
from collections.abc import Iterable, Iterator, Sized
from typing import Any, TypeVar, cast

from ._transfer.options import DEVICE_BYTES, PINNED_BYTES, Device, Options, make_options
from ._transfer.read_ahead import ReadAhead
from ._transfer.stand_in import Source, stand_in
from ._transfer.uploader import Uploader

Loader = TypeVar("Loader", bound=Iterable[Any])


def prefetch(
    loader: Loader,
    *,
    device: Device = None,
    device_bytes: int | None = None,
    pinned_bytes: int = PINNED_BYTES,
    host_threads: int = 0,
    read_ahead: bool | None = None,
) -> Loader:
    """Stands in for the loader, and gives its batches with their tensors on `device`.

    They are ready on the current stream. Another thread reads and uploads them.

    Args:
        loader: Any iterable. A batch may nest tensors in tuples, lists, mappings,
            dataclasses and objects that have a `.to`. Other values pass through.
        device: By default the current GPU, or else the CPU, where nothing is moved.
        device_bytes: The most that batches on their way may take. By default it grows
            to hold two or three of the largest.
        pinned_bytes: What pageable tensors are staged through.
        host_threads: How many stage them. 0 means about 3/4 of the cores, up to 16.
        read_ahead: Whether to read up to two batches before they are asked for. By
            default it does so unless that could change what the program sees.
    """
    budget = DEVICE_BYTES if device_bytes is None else device_bytes
    options = make_options(device, budget, pinned_bytes, host_threads)
    if read_ahead not in (None, False, True):
        raise ValueError(
            f"read_ahead is {read_ahead!r}, and must be True, False or None"
        )
    batches = functools.partial(_batches, options, device_bytes is None, read_ahead)
    return cast(Loader, stand_in(loader, batches))


def _batches(
    options: Options, may_grow: bool, read_ahead: bool | None, source: Source
) -> Iterator[Any]:
    if not options.on_gpu:
        return source.start()
    policy = ReadAhead(source, read_ahead)
    return _Batches(Uploader(source, options, may_grow, policy))


class _Batches:
    """One loop. It goes on after an exception if the loader does, and ends when dropped."""

    def __init__(self, uploader: Uploader) -> None:
        self._uploader: Uploader | None = uploader
        self._stop = weakref.finalize(self, uploader.stop)

    def __iter__(self) -> "_Batches":
        return self

    def __next__(self) -> Any:
        if self._uploader is None:
            raise StopIteration
        try:
            return self._uploader.take()
        except StopIteration:
            self.close()
            raise StopIteration from None

    def __len__(self) -> int:
        return len(cast(Sized, self._uploader.batches)) if self._uploader else 0

    def __bool__(self) -> bool:
        return True

    def close(self) -> None:
        self._uploader = None
        self._stop()
