"""A stand-in is an object that acts as a loader in all but the batches that it gives."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from torch.utils.data import DataLoader


class Source:
    """A loader, and the way to start reading it. No one else here refers to the loader."""

    def __init__(
        self, loader: Any, start: Callable[[Any], Iterator[Any]] = iter
    ) -> None:
        self.loader, self._start = loader, start

    def start(self) -> Iterator[Any]:
        """An iterator is left where it is."""
        is_iterator = hasattr(type(self.loader), "__next__")
        return self.loader if is_iterator else self._start(self.loader)


Batches = Callable[[Source], Iterator[Any]]


def stand_in(loader: Any, batches: Batches) -> Any:
    """Each loop over the result gets `batches` of the loader."""
    if issubclass(type(loader), DataLoader):
        return _as_subclass(loader, batches)
    kind: Any = type(loader)
    return _proxy_class(kind)(loader, batches)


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


class _Iterator(_Prefetched):
    """Its loops share one reader, so a break leaves what was read ahead for the next."""

    def __iter__(self) -> Iterator[Any]:
        if not restarts_itself(self._source.loader):
            return self
        vars(self).pop("_reader", None)
        started = iter(self._source.loader)
        return (
            self if started is self._source.loader else self._batches(Source(started))
        )

    def __next__(self) -> Any:
        if "_reader" not in vars(self):
            vars(self)["_reader"] = self._batches(self._source)
        try:
            return next(vars(self)["_reader"])
        except StopIteration:
            del vars(self)["_reader"]  # The loader may have more later.
            raise


def restarts_itself(value: Any) -> bool:
    """Whether it is an iterator whose `__iter__` does more than return it."""
    code = getattr(getattr(type(value), "__iter__", None), "__code__", None)
    return hasattr(type(value), "__next__") and bool(code and code.co_names)


def _passed_on(name: str) -> Callable[..., Any]:
    def method(self: _Prefetched, *args: Any) -> Any:
        result = getattr(self._source.loader, name)(*args)
        return self if result is self._source.loader else result

    return method


@functools.cache
def _proxy_class(kind: type) -> type:
    """Python looks for special methods in the class, so each kind of loader has its own."""
    names = ("__len__", "__getitem__", "__contains__", "__enter__", "__exit__")
    methods = {name: _passed_on(name) for name in names if hasattr(kind, name)}
    base = _Iterator if hasattr(kind, "__next__") else _Prefetched
    return type("Prefetched", (base,), {**methods, "__module__": __name__})
