"""offload makes a model run within a budget on the card, and undo_offload reverses that."""

import copy
import functools
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import nn

from .._transfer.options import Device, resolve_device, whole_number
from .._uncompiled import never_compiled
from .calls import Calls
from .moves import Moves, flatten_recurrent_layers
from .report import OffloadReport
from .selection import Entry, divide, entries_of, refuse_immovable, total_bytes
from .store import Store

Model = TypeVar("Model", bound=nn.Module)

_SHARE_FOR_WEIGHTS = 0.75  # Of the free memory, by default. Activations get the rest.
_UNDO = "call streamlab.undo_offload(model) first."


@dataclass
class _State:
    """A _State is what an offloaded model holds. With nothing streamed it has no store."""

    own_class: type
    device: torch.device
    moves: Moves
    report: OffloadReport
    store: Store | None = None
    calls: Calls | None = None


def offload(
    model: Model,
    device_bytes: int | None = None,
    *,
    device: Device = None,
    pack: bool = True,
    progress: bool = True,
) -> Model:
    """Makes a model act as if it were on the card, with only some of its weights there.

    The others wait in pinned memory, and each is uploaded ahead of its use. Results are
    those of `model.cuda()`, bit for bit. It is for inference. `model.offload_report` says
    what is kept, and what limits a call. With no GPU, the model stays as it is.

    Args:
        model: It is changed in place, and returned.
        device_bytes: The most that weights may take on the card. By default it is three
            quarters of the free memory.
        device: The card. By default it is the current one.
        pack: Whether bfloat16 weights may be packed, without loss, where that saves time.
        progress: Whether to show a progress bar while the weights are pinned.

    Raises:
        TypeError: A weight is of a kind that can't be moved.
        ValueError: The budget is too small. The message names the least that would do.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model is a {type(model).__name__}, and must be an nn.Module")
    if any(_is_offloaded(module) for module in model.modules()):
        raise ValueError(
            "the model, or a part of it, is offloaded already. Call "
            "streamlab.undo_offload on that first."
        )
    if device_bytes is not None:
        device_bytes = whole_number("device_bytes", device_bytes, 0, 2**62)
    card, entries = resolve_device(device), entries_of(model)
    if card.type == "cpu":
        note = "The model runs on the CPU, so nothing is offloaded."
        vars(model)["offload_report"] = OffloadReport(
            device_bytes or 0, 0, 0, note=note
        )
        return model
    refuse_immovable(model, entries)
    budget = _default_budget(card) if device_bytes is None else device_bytes
    total = total_bytes(entries)
    note = "Every weight fits in the budget, so the whole model is on the card."
    report = OffloadReport(budget, total, total, note=note)
    state = _State(_offloaded_class(type(model)), card, Moves(), report)
    with torch.cuda.device(card), torch.inference_mode(False), torch.no_grad():
        streamed, size = divide(model, entries, budget)
        if streamed:
            memory = torch.empty(size, dtype=torch.uint8, device=card)
            staying = total - sum(entry.allocated_bytes for entry in streamed)
            state.store = Store(memory, budget, staying, may_pack=pack)
        try:
            _move(model, entries, streamed, state, progress)
            vars(model)["_streamlab_offload"] = state
            model.__class__ = state.own_class
        except BaseException:
            _undo(model, state)
            raise
    return model


def undo_offload(model: Model) -> Model:
    """Moves an offloaded model's weights back to where they were, and returns the model.

    It frees the memory on the card. Changes that were made to the weights are kept.
    """
    if not (isinstance(model, nn.Module) and _is_offloaded(model)):
        raise ValueError("this is not a model that streamlab.offload has returned")
    if vars(model).pop("offload_report", None) is None:
        with torch.inference_mode(False), torch.no_grad():
            _undo(model, vars(model)["_streamlab_offload"])
    return model


def _is_offloaded(module: nn.Module) -> bool:
    return bool(vars(module).keys() & {"offload_report", "_streamlab_offload"})


def _undo(model: nn.Module, state: _State) -> None:
    state.calls = None
    state.moves.undo(model, state.store)
    if type(model) is state.own_class:  # A parametrization may have derived another.
        model.__class__ = state.own_class.__bases__[0]
    vars(model).pop("_streamlab_offload", None)


def _default_budget(card: torch.device) -> int:
    cached = torch.cuda.memory_reserved(card) - torch.cuda.memory_allocated(card)
    return int(_SHARE_FOR_WEIGHTS * (torch.cuda.mem_get_info(card)[0] + cached))


def _move(
    model: nn.Module,
    entries: list[Entry],
    streamed: list[Entry],
    state: _State,
    progress: bool,
) -> None:
    chosen = set(streamed)
    with torch.hub.tqdm(
        total=sum(entry.tensor.nbytes for entry in entries),
        disable=not progress,
        unit="B",
        unit_scale=True,
    ) as bar:
        for entry in entries:
            if entry not in chosen:
                state.moves.to_card(entry, state.device)
                bar.update(entry.tensor.nbytes)
        flatten_recurrent_layers(model)
        if state.store is not None:
            state.moves.to_store(streamed, state.store, bar.update)
            state.store.start()
            state.calls = Calls(state.store)


def _offloaded_class(base: Any) -> type:
    """Returns a subclass that passes for `base`, and acts as it does once undone.

    Hooks wouldn't do, since they turn PyTorch's fused layers off, and since a direct
    call of `forward` skips them.
    """

    def state_of(model: nn.Module) -> _State | None:
        state: _State | None = vars(model).get("_streamlab_offload")
        return state

    def as_call(name: str) -> Any:
        @never_compiled
        @functools.wraps(getattr(base, name))
        def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            call = functools.partial(getattr(base, name), self, *args, **kwargs)
            state = state_of(self)
            return state.calls.run(call) if state and state.calls else call()

        return method

    def refusing(name: str, error: Exception) -> Any:
        def method(self: Any, /, *args: Any) -> Any:
            if state_of(self):
                raise copy.copy(error)
            return getattr(base, name)(self, *args)

        return method

    def report(self: Any) -> OffloadReport:
        state: _State = self._streamlab_offload
        return state.report if state.calls is None else state.calls.report()

    def apply(self: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
        if state := state_of(self):
            _refuse_conversion(self, function, state.device)
        return base._apply(self, function, *args, **kwargs)

    no_copy = TypeError(
        f"an offloaded model can't be copied or pickled. Save its state_dict(), or {_UNDO}"
    )
    members = {
        # A slice of a Sequential is made from its class, and is an ordinary module.
        "__new__": lambda _, /, *args, **kwargs: base(*args, **kwargs),
        "__call__": as_call("__call__"),  # The model may have a `forward` of its own.
        "forward": as_call("forward"),
        "offload_report": property(report),
        "_apply": apply,
        "__reduce_ex__": refusing("__reduce_ex__", no_copy),
        "__module__": base.__module__,
        "__qualname__": base.__qualname__,
    }
    if issubclass(base, torch.fx.GraphModule):  # It writes its code into its class.
        no_change = RuntimeError(f"an offloaded graph can't be recompiled, so {_UNDO}")
        members["recompile"] = refusing("recompile", no_change)
    return type(base)(base.__name__, (base,), members)  # type: ignore[no-any-return]


def _refuse_conversion(model: nn.Module, function: Any, card: torch.device) -> None:
    for dtype in {x.dtype for x in (*model.parameters(), *model.buffers())}:
        probe = torch.empty((2, 2, 2, 2), dtype=dtype, device=card)
        if function(probe) is not probe:
            raise RuntimeError(
                "an offloaded model can't change its device, type or memory format. Do "
                f"that before streamlab.offload, or {_UNDO}"
            )
