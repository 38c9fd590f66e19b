"""Makes an object that is a loader in every way but the batches that it gives."""

import functools
from collections.abc import Callable, Iterator, Sized
from typing import Any

from torch.utils.data import DataLoader


class Source:
    """A loader, and the way to start reading it. No one else here refers to the loader."""

    def __init__(
        self, loader: Any, start: Callable[[Any], Iterator[Any]] = iter
    ) -> None:
        self.loader, self._start = loader, start

    def start(self) -> Iterator[Any]:
        return self._start(self.loader)


Batches = Callable[[Source], Iterator[Any]]


def stand_in(loader: Any, batches: Batches) -> Any:
    """Each loop over the result gets `batches` of the loader."""
    if issubclass(type(loader), DataLoader):
        return _as_subclass(loader, batches)
    return _proxy_class(isinstance(loader, Iterator), isinstance(loader, Sized))(
        loader, batches
    )


def _as_subclass(loader: Any, batches: Batches) -> Any:
    """Trainers ask for a DataLoader, and build another of its class to set its sampler."""
    base = type(loader)

    def iterate(self: Any) -> Iterator[Any]:
        return batches(Source(self, base.__iter__))

    def reduce(self: Any, _: int) -> Any:
        plain = object.__new__(base)
        vars(plain).update(vars(self))
        return stand_in, (plain, batches)

    methods = {"__iter__": iterate, "__reduce_ex__": reduce, "__module__": __name__}
    result: Any = object.__new__(type(base.__name__, (base,), methods))
    object.__setattr__(
        result, "__dict__", vars(loader)
    )  # The two share all attributes.
    return result


class _Prefetched:
    """Passes every attribute on to the loader."""

    _source: Source
    _batches: Batches

    def __init__(self, loader: Any, batches: Batches) -> None:
        vars(self).update(_source=Source(loader), _batches=batches)

    def __iter__(self) -> Iterator[Any]:
        return self._batches(self._source)

    def __bool__(self) -> bool:
        return bool(self._source.loader)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source.loader, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._source.loader, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._source.loader, name)

    def __reduce_ex__(self, _: Any) -> Any:
        return stand_in, (self._source.loader, self._batches)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """accelerate's loaders pass for a DataLoader in this way, and so does this."""
        loader = self._source.loader
        return type(self) if not isinstance(loader, DataLoader) else DataLoader


class _Sized:
    _source: Source

    def __len__(self) -> int:
        return len(self._source.loader)


class _Iterator(_Prefetched):
    """Its loops share one reader, so a break leaves what was read ahead for the next."""

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if "_reader" not in vars(self):
            vars(self)["_reader"] = self._batches(self._source)
        try:
            return next(vars(self)["_reader"])
        except BaseException:
            del vars(self)["_reader"]  # The loader may go on after an error.
            raise


@functools.cache
def _proxy_class(is_iterator: bool, is_sized: bool) -> type:
    bases = (_Iterator if is_iterator else _Prefetched, *([_Sized] * is_sized))
    return type("Prefetched", bases, {"__module__": __name__})
