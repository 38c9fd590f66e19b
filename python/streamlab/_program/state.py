"""The tensors that outlive a call: saving them, and putting them back.

A function can change a tensor's values, which a Snapshot undoes, or put another
tensor in its place, which a Slot follows.
"""

import gc
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from .program import is_plain, storage_key, whole_storage


@dataclass(frozen=True)
class Slot:
    """A place that holds a tensor, or None."""

    identity: tuple[int, int, str]
    owner: Any = field(compare=False)

    def get(self) -> torch.Tensor | None:
        raise NotImplementedError

    def set(self, tensor: torch.Tensor | None) -> None:
        raise NotImplementedError


class Gradient(Slot):
    def get(self) -> torch.Tensor | None:
        return self.owner.grad

    def set(self, tensor: torch.Tensor | None) -> None:
        self.owner.grad = tensor


class Attribute(Slot):
    """Of a module. `owner` is its buffers, or its other attributes."""

    def get(self) -> torch.Tensor | None:
        return self.owner.get(self.identity[2])

    def set(self, tensor: torch.Tensor | None) -> None:
        self.owner[self.identity[2]] = tensor


class OptimizerState(Slot):
    def get(self) -> torch.Tensor | None:
        optimizer, parameter = self.owner
        return optimizer.state.get(parameter, {}).get(self.identity[2])

    def set(self, tensor: torch.Tensor | None) -> None:
        optimizer, parameter = self.owner
        state = optimizer.state[parameter]
        state[self.identity[2]] = tensor
        if tensor is None:
            del state[self.identity[2]]
        if not state:
            del optimizer.state[parameter]


Bindings = Mapping[Slot, torch.Tensor | None]


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    a, b = (t.resolve_conj().flatten().contiguous().view(torch.uint8) for t in (a, b))
    return bool(torch.equal(a, b.to(a.device)))


class Snapshot:
    """The values of some tensors' whole storages, and the random state."""

    def __init__(self, device: torch.device, tensors: Iterable[torch.Tensor]) -> None:
        self._device = device
        unique = {storage_key(tensor): tensor for tensor in tensors}.values()
        self.tensors = [t for t in map(whole_storage, unique) if t.numel()]
        self._copies = _copy(device, self.tensors)
        self._cpu_random = torch.get_rng_state()
        if device.type == "cuda":
            self._cuda_random = torch.cuda.get_rng_state(device)

    def keep_changed(self, also: Iterable[torch.Tensor] = ()) -> None:
        """Forgets the storages that still have their values, but for `also`."""
        keys = set(map(storage_key, also))
        kept = [
            (tensor, copy)
            for tensor, copy in zip(self.tensors, self._copies)
            if storage_key(tensor) in keys or not same_bits(tensor, copy)
        ]
        self.tensors, self._copies = [t for t, _ in kept], [c for _, c in kept]

    def restore(self) -> None:
        for tensor, copy in zip(self.tensors, self._copies):
            tensor.copy_(copy)
        torch.set_rng_state(self._cpu_random)
        if self._device.type == "cuda":
            torch.cuda.set_rng_state(self._cuda_random, self._device)


def _copy(device: torch.device, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    nbytes = sum(tensor.nbytes for tensor in tensors)
    if device.type == "cuda" and 4 * nbytes > torch.cuda.mem_get_info(device)[0]:
        return [tensor.to("cpu", copy=True) for tensor in tensors]
    return [tensor.clone() for tensor in tensors]


def _tables(module: torch.nn.Module) -> list[dict[str, Any]]:
    tables = (vars(module), vars(module).get("_buffers"))
    return [table for table in tables if isinstance(table, dict)]


class LiveState:
    """Every tensor, module and optimiser of the process, put back on exit.

    A function is often a closure, and its kernels may be unseen, so only the
    garbage collector knows all that it can reach.
    """

    def __init__(self, device: torch.device) -> None:
        gc.collect()
        kinds = (torch.Tensor, torch.nn.Module, torch.optim.Optimizer)
        # isinstance would wake lazy modules and dead proxies.
        found: list[Any] = [o for o in gc.get_objects() if issubclass(type(o), kinds)]
        tensors = [o for o in found if is_plain(o) and o.device == device]
        self._leaves = [t for t in tensors if t.requires_grad and t.is_leaf]
        self._modules = [o for o in found if isinstance(o, torch.nn.Module)]
        optimizers = [o for o in found if isinstance(o, torch.optim.Optimizer)]
        self._optimizers = [o for o in optimizers if "param_groups" in vars(o)]
        self.groups = [g for o in self._optimizers for g in o.param_groups]
        self._saved_groups = list(map(dict, self.groups))
        self._saved_tables = [list(map(dict, _tables(m))) for m in self._modules]
        self.original = self.bindings()
        tensors += [
            tensor
            for slot, tensor in self.original.items()
            if is_plain(tensor) and not isinstance(slot, Attribute)
        ]
        self.snapshot = Snapshot(device, tensors)

    def __enter__(self) -> "LiveState":  # noqa: PYI034
        return self

    def __exit__(self, *_: object) -> None:
        changed = {
            id(slot.owner)
            for slot in {*self._slots(), *self.original}
            if slot.get() is not self.original.get(slot)
        }
        # All of such a module's attributes, since one may describe a cached tensor.
        for module, saved in zip(self._modules, self._saved_tables):
            if any(id(table) in changed for table in _tables(module)):
                for table, values in zip(_tables(module), saved):
                    table.clear()
                    table.update(values)
        for group, values in zip(self.groups, self._saved_groups):
            group.update(values)
        self.bind(self.original)
        self.snapshot.keep_changed()
        self.snapshot.restore()

    def bindings(self) -> Bindings:
        return {slot: slot.get() for slot in self._slots()}

    def bind(self, bindings: Bindings) -> None:
        """Slots that `bindings` lacks are emptied."""
        for slot in {*self._slots(), *bindings}:
            if slot.get() is not bindings.get(slot):
                slot.set(bindings.get(slot))

    def _slots(self) -> Iterator[Slot]:
        for leaf in self._leaves:
            yield Gradient((id(leaf), 0, ""), leaf)
        for module in self._modules:
            for table in _tables(module):
                for name, value in table.items():
                    if is_plain(value):
                        yield Attribute((id(table), 0, name), table)
        for optimizer in self._optimizers:
            for parameter, state in optimizer.state.items():
                for name, value in state.items() if type(state) is dict else ():
                    if is_plain(value):
                        identity = (id(optimizer), id(parameter), name)
                        yield OptimizerState(identity, (optimizer, parameter))
