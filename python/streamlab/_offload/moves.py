"""Moves takes a model's tensors to the card or into a Store, and back again."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import torch
from torch import nn

from .host import empty_copies
from .selection import Entry, entries_of
from .store import NO_BACKWARD, Store
from .tensor import Offloaded, offloaded


class Moves:
    """Moves remembers what undoing needs. It holds no module, and so makes no cycle."""

    def __init__(self, entries: list[Entry]) -> None:
        self._origins = {entry.name: entry.tensor.device for entry in entries}
        self._gradients: dict[str, torch.Tensor] = {}
        self._hooks: list[Any] = []
        self._copies: dict[int, Any] = {}  # By weight, those that undoing has left.

    def to_card(self, entry: Entry, device: torch.device) -> None:
        self._move(entry, entry.tensor.detach().to(device))

    def to_store(
        self, entries: list[Entry], store: Store, on_bytes: Callable[[int], object]
    ) -> None:
        # These have the strides that .cuda() would give.
        metas = [torch.empty_like(x.tensor.detach(), device="meta") for x in entries]
        for weight, (entry, copy) in enumerate(zip(entries, empty_copies(metas))):
            copy.values().copy_(entry.tensor.detach())
            store.copies.append(copy)
            self._move(entry, offloaded(store, weight, copy.meta, entry.stand_in_class))
            on_bytes(copy.bytes)

    def undo(self, model: nn.Module, store: Store | None) -> None:
        """Puts each tensor back where it came from. After an exception, call it again."""
        for hook in self._hooks:
            hook.remove()
        if store is not None:
            self._copies |= enumerate(store.close())
        entries = entries_of(model)
        last_users = {_weight_of(x.tensor, store): x for x in entries}
        for entry in entries:
            origin = self._origins.get(entry.name, torch.device("cpu"))
            weight = _weight_of(entry.tensor, store)
            if weight is not None:
                meta = entry.tensor._source.meta
                self._copies[weight].set_packed(False)
                whole = self._copies[weight].memory.view(meta.dtype)
                start = whole.storage_offset() + meta.storage_offset()
                values = whole.as_strided(meta.shape, meta.stride(), start)
                _replace(entry, torch.empty_like(meta, device=origin).copy_(values))
                if last_users[weight] is entry:  # A slab is freed with its last copy.
                    del self._copies[weight]
            elif entry.tensor.is_cuda and not isinstance(entry.tensor, Offloaded):
                _replace(entry, entry.tensor.detach().to(origin))
            if (gradient := self._gradients.pop(entry.name, None)) is not None:
                with contextlib.suppress(RuntimeError):  # It has another shape by now.
                    entry.tensor.grad = gradient
        flatten_recurrent_layers(model)

    def _move(self, entry: Entry, values: torch.Tensor) -> None:
        if entry.is_parameter and entry.tensor.grad is not None:
            self._gradients[entry.name] = entry.tensor.grad
        _replace(entry, values)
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


def _replace(entry: Entry, values: torch.Tensor) -> None:
    """As with .cuda(), a parameter stays the same object, and a buffer is a new one."""
    tensor = entry.tensor
    values.requires_grad_(tensor.requires_grad)
    if not entry.is_parameter:
        for module, key in entry.places:
            module._buffers[key] = values
        entry.tensor = values
        return
    fields, is_offloaded = vars(tensor), isinstance(values, Offloaded)
    ours = {"_source": values._source, "_is_param": True} if is_offloaded else {}
    steps = [
        partial(torch._C._swap_tensor_impl, tensor, values),
        partial(setattr, tensor, "__class__", type(values) if ours else nn.Parameter),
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
