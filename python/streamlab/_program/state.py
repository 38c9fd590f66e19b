"""All that outlives a call, so that trial calls can be undone."""

import contextlib
import gc
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.modules.lazy import LazyModuleMixin
from torch.optim.lr_scheduler import LRScheduler

from .._errors import CaptureError
from .program import is_plain, storage_key
from .slots import Attribute, Bindings, Gradient, OptimizerState, Slot
from .snapshot import Snapshot

_WITH_ATTRIBUTES = (torch.nn.Module, torch.amp.GradScaler, LRScheduler)


class LiveState:
    """The process's tensors on one device, and what holds them, put back on exit.

    A function is often a closure, and its kernels may be unseen, so only the
    garbage collector knows all that it can reach.
    """

    def __init__(self, device: torch.device) -> None:
        gc.collect()
        kinds = (torch.Tensor, torch.optim.Optimizer, *_WITH_ATTRIBUTES)
        # isinstance would wake lazily imported modules and dead proxies.
        found: list[Any] = [o for o in gc.get_objects() if issubclass(type(o), kinds)]
        for script in [
            o for o in found if isinstance(o, torch.jit.RecursiveScriptModule)
        ]:
            found += [*script.parameters(recurse=False), *script.buffers(recurse=False)]
        tensors = [o for o in found if is_plain(o) and o.device == device]
        self._aliases = [(tensor, tensor.detach()) for tensor in tensors]
        self._leaves = [t for t in tensors if t.requires_grad and t.is_leaf]
        self.optimizers = [
            o
            for o in found
            if isinstance(o, torch.optim.Optimizer) and "state" in vars(o)
        ]
        self._attributes = [
            table
            for holder in found
            if isinstance(holder, _WITH_ATTRIBUTES)
            for table in (vars(holder), vars(holder).get("_buffers"))
            if isinstance(table, dict)
        ]
        tables: list[Any] = list(self._attributes)
        for optimizer in self.optimizers:
            tables += [
                *optimizer.param_groups,
                optimizer.state,
                *optimizer.state.values(),
            ]
        for scaler in (o for o in found if isinstance(o, torch.amp.GradScaler)):
            tables.append(vars(scaler).get("_per_optimizer_states"))
        self._tables = [(t, dict(t)) for t in tables if isinstance(t, dict)]

        self.original = self.bindings()
        tensors += [
            tensor
            for slot, tensor in self.original.items()
            if is_plain(tensor) and not isinstance(slot, Attribute)
        ]
        self.snapshot = Snapshot(device, tensors)
        self._hooks = [
            module.register_forward_pre_hook(_refuse_lazy, prepend=True)
            for module in found
            if isinstance(module, LazyModuleMixin) and module.has_uninitialized_params()
        ]

    def __enter__(self) -> "LiveState":  # noqa: PYI034
        return self

    def __exit__(self, *_: object) -> None:
        for hook in self._hooks:
            hook.remove()
        for tensor, alias in self._aliases:
            if _layout(tensor) != _layout(alias):
                tensor.data = alias
        for table, saved in self._tables:
            if len(table) != len(saved) or any(
                table.get(k) is not v for k, v in saved.items()
            ):
                table.clear()
                table.update(saved)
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

    @contextlib.contextmanager
    def watching_gradients(self) -> Iterator[set[int]]:
        """Collects the id of each tensor whose .grad a backward pass or a step uses."""
        used: set[int] = set()

        def on_step(optimizer: Any, *_: object) -> None:
            used.update(
                id(p) for group in optimizer.param_groups for p in group["params"]
            )

        with contextlib.ExitStack() as hooks:
            for optimizer in self.optimizers:
                hooks.enter_context(optimizer.register_step_pre_hook(on_step))
            for leaf in self._leaves:
                if leaf.requires_grad:
                    hooks.enter_context(
                        leaf.register_post_accumulate_grad_hook(
                            lambda t: used.add(id(t))
                        )
                    )
            yield used

    def _slots(self) -> Iterator[Slot]:
        for leaf in self._leaves:
            yield Gradient((id(leaf), 0, ""), leaf)
        for table in self._attributes:
            for name, value in table.items():
                if is_plain(value):
                    yield Attribute((id(table), 0, name), table)
        for optimizer in self.optimizers:
            for parameter, state in optimizer.state.items():
                for name, value in state.items() if type(state) is dict else ():
                    if is_plain(value):
                        identity = (id(optimizer), id(parameter), name)
                        yield OptimizerState(identity, (optimizer, parameter))


def _layout(tensor: torch.Tensor) -> tuple[Any, ...]:
    return storage_key(tensor), tensor.shape, tensor.stride(), tensor.storage_offset()


def _refuse_lazy(module: torch.nn.Module, _: object) -> None:
    raise CaptureError(
        f"A {type(module).__name__} has no weights yet, and making them can't be undone. "
        "Call the function once first."
    )
