"""Moves takes a model's tensors to the card or into a Store, and back again."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, NoReturn

import torch
from torch import nn
from torch.utils.weak import WeakIdKeyDictionary

from .host import HostCopy, empty_copies
from .selection import Entry
from .store import NO_BACKWARD, Store
from .tensor import Offloaded, guard_data_setter, offloaded


class _Origin(NamedTuple):
    device: torch.device
    gradient: torch.Tensor | None = None


class Moves:
    """Moves remembers what undoing needs. It keeps neither a module nor a weight alive."""

    def __init__(self) -> None:
        self._origins = WeakIdKeyDictionary()  # By tensor.
        self._usual_origin = _Origin(torch.device("cpu"))
        self._hooks: list[Any] = []
        self._copies: dict[int, HostCopy] = {}  # By weight, those not yet restored.

    def to_card(self, entry: Entry, device: torch.device) -> None:
        tensor = entry.tensor
        self._move(entry, tensor.detach().to(device, copy=tensor.is_inference()))

    def to_store(
        self, entries: list[Entry], store: Store, on_bytes: Callable[[int], object]
    ) -> None:
        guard_data_setter()
        # These have the strides that .cuda() would give.
        metas = [torch.empty_like(x.tensor.detach(), device="meta") for x in entries]
        for weight, (entry, copy) in enumerate(zip(entries, empty_copies(metas))):
            copy.values(copy.meta).copy_(entry.tensor.detach())
            store.copies.append(copy)
            self._move(entry, offloaded(store, weight, copy.meta, entry.stand_in_class))
            on_bytes(copy.bytes)

    def undo(self, model: nn.Module, store: Store | None) -> None:
        """Puts each tensor back, even one that has left the model. It can be run again."""
        for hook in self._hooks:
            hook.remove()
        if store is not None:
            self._copies |= enumerate(store.close())
        found = *self._origins, *model.parameters(), *model.buffers()
        tensors = list({id(tensor): tensor for tensor in found}.values())
        last_users = {_weight_of(tensor, store): tensor for tensor in tensors}
        for tensor in tensors:
            device, gradient = self._origins.get(tensor, self._usual_origin)
            if (weight := _weight_of(tensor, store)) is not None:
                meta = tensor._source.meta
                values = torch.empty_like(meta, device=device)
                _become(tensor, values.copy_(self._copies[weight].values(meta)))
                if last_users[weight] is tensor:  # A slab is freed with its last copy.
                    del self._copies[weight]
            elif tensor.is_cuda and not isinstance(tensor, Offloaded):
                _become(tensor, tensor.detach().to(device, copy=tensor.is_inference()))
            if gradient is not None and gradient.shape == tensor.shape:
                tensor.grad = gradient
        flatten_recurrent_layers(model)

    def _move(self, entry: Entry, values: torch.Tensor) -> None:
        """As with .cuda(), a parameter stays the same object, and a buffer is a new one."""
        old = entry.tensor
        self._usual_origin = _Origin(old.device)
        if entry.is_parameter:
            self._origins[old] = _Origin(old.device, old.grad)
            _become(old, values)
        else:
            self._origins[values] = self._usual_origin
            entry.tensor = values.requires_grad_(old.requires_grad)
            for module, key in entry.places:
                module._buffers[key] = values
        if entry.tensor.requires_grad:
            self._hooks.append(entry.tensor.register_hook(_refuse_gradient))


def flatten_recurrent_layers(model: nn.Module) -> None:
    for module in model.modules():
        if isinstance(module, nn.RNNBase):
            module._init_flat_weights()


@torch.utils.hooks.unserializable_hook  # type: ignore[untyped-decorator]
def _refuse_gradient(_: torch.Tensor) -> NoReturn:
    raise RuntimeError(NO_BACKWARD)


def _weight_of(tensor: torch.Tensor, store: Store | None) -> int | None:
    is_ours = isinstance(tensor, Offloaded) and tensor._source.store is store
    return tensor._source.weight if is_ours else None


def _become(tensor: torch.Tensor, values: torch.Tensor) -> None:
    """Gives a tensor the contents of `values`, and keeps it the same object."""
    values.requires_grad_(tensor.requires_grad)
    fields, is_parameter = vars(tensor), isinstance(tensor, nn.Parameter)
    kind, ours = nn.Parameter if is_parameter else torch.Tensor, {}
    if isinstance(values, Offloaded):
        kind, ours = type(values), {"_source": values._source, "_is_param": True}
    steps = [
        partial(torch._C._swap_tensor_impl, tensor, values),
        partial(setattr, tensor, "__class__", kind),
        partial(fields.pop, "_source", None),
        partial(fields.pop, "_is_param", None),
        partial(fields.update, ours),
    ]
    # No Python code runs between the steps, so Ctrl-C can't stop them halfway.
    list(map(partial.__call__, steps))
    # The object keeps its hooks, and setting them gives them to the new contents.
    for name in "_backward_hooks", "_post_accumulate_grad_hooks":
        if (hooks := getattr(tensor, name)) is not None:
            setattr(tensor, name, hooks)
