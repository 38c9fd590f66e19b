"""These stand-ins put CPU tensors "on the card" or in "pinned" memory, by a mark."""

import contextlib
import enum
import operator
import threading
import types
from collections.abc import Callable, Iterator
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
import torch.jit._builtins
import torch.utils._device

from ..._observer.operation import Operation
from ..._patches import Patches
from ..watcher import FROM_DATA, Watcher

CARD = torch.device("cuda", 0)
_CPU = torch.device("cpu")
_Base = torch._C.TensorBase
_COPIES = "_foreach_copy_", "copy_"


class Place(enum.Enum):
    HOST = enum.auto()
    PINNED = enum.auto()
    CARD = enum.auto()


class _ThreadState(threading.local):
    # Where the script has asked for the results of the present call to be.
    wanted: Place | None = None


_local = _ThreadState()


@contextlib.contextmanager
def _wanting(place: Place | None) -> Iterator[None]:
    outer, _local.wanted = _local.wanted, place
    try:
        yield
    finally:
        _local.wanted = outer


def _storage_of(tensor: torch.Tensor) -> Any:
    """Returns the object that has a tensor's mark, which all of its views share."""
    try:
        return _Base.untyped_storage(tensor)
    except (NotImplementedError, RuntimeError):  # It is sparse, or has no memory.
        return tensor


def place_of(tensor: torch.Tensor) -> Place:
    return _storage_of(tensor).__dict__.get("_streamlab_place", Place.HOST)  # type: ignore[no-any-return]


def is_on_card(storage: torch.UntypedStorage) -> bool:
    return storage.__dict__.get("_streamlab_place") is Place.CARD


def mark(tensor: torch.Tensor, place: Place) -> torch.Tensor:
    if not tensor.is_meta:
        _storage_of(tensor)._streamlab_place = place
    return tensor


def _as_device(value: Any) -> torch.device:
    """A number means that GPU, which torch.device refuses where there is none."""
    device = (
        torch.device("cuda", value) if isinstance(value, int) else torch.device(value)
    )
    if device.type == "cuda" and device.index:
        raise NeedsCard(f"the device {device}")
    return device


class NeedsCard(RuntimeError):
    """The script does something for which the CPU can't stand in."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} needs a real GPU, so check this script on one")


class Places:
    """Places marks the results of operators. `use_card` is called at each use of it."""

    def __init__(self, use_card: Callable[[], None]) -> None:
        self._use_card = use_card

    def run(self, operation: Operation) -> Any:
        place, kwargs = _local.wanted, operation.kwargs
        if kwargs:
            device = kwargs.get("device")
            if device is not None and device.type == "cuda":
                place, kwargs["device"] = Place.CARD, _CPU
            if kwargs.get("pin_memory"):
                place, kwargs["pin_memory"] = Place.PINNED, False
        if place is None and any(place_of(x) is Place.CARD for x in operation.tensors):
            place = Place.CARD
            # PyTorch's C++ makes its temporaries beside an argument, and so on the CPU.
            if getattr(operation.op, "_opname", "copy_") not in _COPIES:
                for tensor in operation.written:
                    if place_of(tensor) is Place.HOST and tensor.dim():
                        mark(tensor, place)
        elif place is None and not operation.tensors and _is_in_engine(operation):
            place = Place.CARD
        if place is Place.CARD:
            self._use_card()
        result = operation.run()
        if place is not None and place is not Place.HOST and operation.results:
            given = {id(_storage_of(x)) for x in operation.tensors}
            for tensor in operation.results:
                if id(_storage_of(tensor)) not in given:
                    mark(tensor, place)
            if operation.op is torch.ops.aten._pack_padded_sequence.default:
                mark(operation.results[1], Place.HOST)  # These are the batch sizes.
        return result

    def install(self, patches: Patches) -> None:
        self._patch_attributes(patches)
        self._patch_moves(patches)
        self._patch_factories(patches)
        self._patch_storages(patches)
        _patch_typed_classes(patches)

    def _patch_attributes(self, patches: Patches) -> None:
        def differing(name: str, on_card: object) -> None:
            real = getattr(_Base, name).__get__
            getter = lambda x: on_card if place_of(x) is Place.CARD else real(x)
            patches.set(torch.Tensor, name, property(getter))

        differing("device", CARD)
        differing("is_cuda", True)
        differing("is_cpu", False)
        patches.set(torch.Tensor, "get_device", lambda x: 0 if x.is_cuda else -1)
        patches.set(
            torch.Tensor, "is_pinned", lambda x, *_, **__: place_of(x) is Place.PINNED
        )

        def to_numpy(original: Any, x: torch.Tensor, *, force: bool = False) -> Any:
            if x.is_cuda and not force:
                raise TypeError(
                    "can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() "
                    "to copy the tensor to host memory first."
                )
            return original(x.cpu() if force else x, force=force)

        def keeping_place(original: Any, x: torch.Tensor, *args: Any) -> Any:
            if not x.is_cuda:
                return original(x, *args)
            with _wanting(Place.CARD):
                return mark(original(x, *args), Place.CARD)

        def group(original: Any, *args: Any) -> Any:
            """Optimisers move their scalars to the device that C++ gives each group."""
            return {
                (
                    next((x.device for x in lists[0][0] if x is not None), device),
                    dtype,
                ): lists
                for (device, dtype), lists in original(*args).items()
            }

        patches.wrap(torch._C, "_group_tensors_by_device_and_dtype", group)
        patches.wrap(torch.Tensor, "numpy", to_numpy)
        patches.wrap(torch.Tensor, "__deepcopy__", keeping_place)
        patches.wrap(torch.Tensor, "new", keeping_place)

    def _patch_moves(self, patches: Patches) -> None:
        def parse_to(original: Any, *args: Any, **kwargs: Any) -> Any:
            if args and isinstance(args[0], torch.Tensor):
                args = args[0].device, args[0].dtype, *args[1:]
            elif args and type(args[0]) is int:
                args = _as_device(args[0]), *args[1:]
            if kwargs.get("device") is not None:
                kwargs["device"] = _as_device(kwargs["device"])
            return original(*args, **kwargs)

        def to(original: Any, x: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
            copy = kwargs.pop("copy", False)
            device, dtype, non_blocking, layout = torch._C._nn._parse_to(
                *args, **kwargs
            )
            options = {
                "dtype": dtype or x.dtype,
                "non_blocking": non_blocking,
                "copy": copy,
            }
            if layout is not None:
                options["memory_format"] = layout
            to_card = device is not None and _as_device(device).type == "cuda"
            device = _CPU if to_card else device
            if device is None or device.type != "cpu" or to_card == x.is_cuda:
                return original(x, device=device, **options)
            # PyTorch gives a download that doesn't block a pinned result.
            place = (
                Place.CARD if to_card else Place.PINNED if non_blocking else Place.HOST
            )
            with _wanting(place):
                moved = mark(
                    original(x, device=device, **options | {"copy": True}), place
                )

            if moved.grad_fn is not None:  # Its gradient makes the journey back.
                home = x.device
                moved.grad_fn.register_hook(
                    lambda grads, _: tuple(
                        g if g is None else g.to(home) for g in grads
                    )
                )
            return moved

        def cuda(
            x: torch.Tensor,
            device: Any = None,
            non_blocking: bool = False,
            **kwargs: Any,
        ) -> Any:
            target = CARD if device is None else device
            return x.to(target, non_blocking=non_blocking, **kwargs)

        def pin_memory(x: torch.Tensor, *_: Any, **__: Any) -> Any:
            if x.is_cuda:
                raise RuntimeError("only dense CPU tensors can be pinned")
            if x.is_pinned():
                return x
            self._use_card()
            with _wanting(Place.PINNED):
                return mark(x.clone(), Place.PINNED)

        patches.wrap(torch._C._nn, "_parse_to", parse_to)
        patches.wrap(torch.Tensor, "to", to)
        patches.set(torch.Tensor, "cuda", cuda)
        patches.set(torch.Tensor, "cpu", lambda x, **kwargs: x.to(_CPU, **kwargs))
        patches.set(torch.Tensor, "type_as", lambda x, other: x.to(other))
        patches.set(torch.Tensor, "pin_memory", pin_memory)

    def _patch_factories(self, patches: Patches) -> None:
        def factory(original: Any, *args: Any, **kwargs: Any) -> Any:
            if kwargs.get("device") is None:
                return original(*args, **kwargs)
            device = _as_device(kwargs["device"])
            place = {"cuda": Place.CARD, "cpu": Place.HOST}.get(device.type)
            with _wanting(place):
                return original(*args, **kwargs | {"device": _CPU if place else device})

        def new_tensor(x: torch.Tensor, data: Any, **kwargs: Any) -> Any:
            given = {key: value for key, value in kwargs.items() if value is not None}
            return torch.tensor(data, **{"dtype": x.dtype, "device": x.device} | given)

        # set_default_device caches the functions that it knows, so it is asked first.
        names = {f.__name__ for f in torch.utils._device._device_constructors()}
        names |= {name for name in dir(torch) if name.endswith("_like")} | {"normal"}
        for name in sorted(names - set(FROM_DATA)):
            if isinstance(
                original := getattr(torch, name, None), types.BuiltinFunctionType
            ):
                patches.wrap(torch, name, factory)
                if builtin := torch.jit._builtins._find_builtin(original):
                    torch.jit._builtins._register_builtin(getattr(torch, name), builtin)
                    _scripted.append(getattr(torch, name))
        for name in "empty", "empty_strided", "full", "ones", "zeros":
            patches.wrap(torch.Tensor, f"new_{name}", factory)
        patches.set(torch.Tensor, "new_tensor", new_tensor)

    def _patch_storages(self, patches: Patches) -> None:
        """These let torch.save and torch.load keep a tensor's place."""

        def to(original: Any, storage: Any, *, device: Any, **kwargs: Any) -> Any:
            if _as_device(device).type != "cuda":
                return original(storage, device=device, **kwargs)
            self._use_card()
            moved = storage if is_on_card(storage) else storage.clone()
            moved._streamlab_place = Place.CARD
            return moved

        def tag(original: Any, storage: Any) -> Any:
            return str(CARD) if is_on_card(storage) else original(storage)

        patches.wrap(torch.UntypedStorage, "to", to)
        patches.wrap(torch.serialization, "location_tag", tag)


def from_data(original: Any, data: Any, *args: Any, **kwargs: Any) -> Any:
    """PyTorch fills such a tensor out of sight, so it is made and then moved."""
    names = "dtype", "device"
    kwargs.update(zip(names, args))
    device = kwargs.pop("device", None)
    if device is None:
        device = _default_device()
    if device is None and isinstance(data, torch.Tensor):
        device = data.device
    is_pinned = kwargs.pop("pin_memory", False)
    on_card = device is not None and _as_device(device).type == "cuda"
    made = original(data, device=_CPU if on_card else device, **kwargs)
    if not (is_pinned or made.is_cuda != on_card):
        return made
    is_leaf = kwargs.get("requires_grad", False)
    made = made.detach() if is_leaf else made
    made = made.pin_memory() if is_pinned else made.to(device)
    return made.requires_grad_() if is_leaf else made


def keep_between_processes(watcher: Watcher, patches: Patches) -> None:
    """Has a card's tensor stay on the card as multiprocessing sends it."""

    def reduce(storage: torch.UntypedStorage) -> Any:
        if not is_on_card(storage):
            return reduce_on_host(storage)
        # The CPU moves it to shared memory, where a card would copy nothing.
        with watcher.paused():
            return _rebuild_on_card, reduce_on_host(storage)

    def share(original: Any, tensor: torch.Tensor) -> Any:
        return tensor if tensor.is_cuda else original(tensor)

    reducers = ForkingPickler._extra_reducers  # type: ignore[attr-defined]
    reduce_on_host = reducers[torch.UntypedStorage]
    ForkingPickler.register(torch.UntypedStorage, reduce)
    patches.callback(ForkingPickler.register, torch.UntypedStorage, reduce_on_host)
    patches.wrap(torch.Tensor, "share_memory_", share)


def _rebuild_on_card(rebuild: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    torch.cuda.init()
    storage = rebuild(*arguments)
    getattr(storage, "_untyped_storage", storage)._streamlab_place = Place.CARD
    return storage


class _TypedClass(type):
    """Its classes stand in for torch.cuda.FloatTensor and the like."""

    on_host: Any
    is_cuda = True

    def __call__(cls, *args: Any, device: Any = None) -> Any:
        return cls.on_host(*args).cuda()

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.on_host) and bool(value.is_cuda)


def _patch_typed_classes(patches: Patches) -> None:
    def convert(
        original: Any, x: torch.Tensor, dtype: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        if dtype is None:
            return original(x).replace(
                "torch.", "torch.cuda." if x.is_cuda else "torch."
            )
        if isinstance(dtype, torch.dtype):
            return original(x, dtype, *args, **kwargs)
        if isinstance(dtype, str):
            dtype = operator.attrgetter(dtype.removeprefix("torch."))(torch)
        if dtype is torch.Tensor:
            dtype = torch.FloatTensor
        return x.to(CARD if dtype.is_cuda else _CPU, dtype.dtype, *args, **kwargs)

    for kind in [
        "BFloat16",
        "Bool",
        "Byte",
        "Char",
        "Double",
        "Float",
        "Half",
        "Int",
        "Long",
        "Short",
    ]:
        on_host = getattr(torch, name := f"{kind}Tensor")
        fields = {"on_host": on_host, "dtype": on_host.dtype}
        patches.set(torch.cuda, name, _TypedClass(name, (), fields))
    patches.wrap(torch.Tensor, "type", convert)

    def set_default(original: Any, kind: Any) -> None:
        if isinstance(kind, str):
            kind = operator.attrgetter(kind.removeprefix("torch."))(torch)
        original(getattr(kind, "on_host", kind))
        patches.callback(torch.set_default_device, None)
        torch.set_default_device(CARD if kind.is_cuda else None)

    patches.wrap(torch, "set_default_tensor_type", set_default)


# TorchScript knows its built-in functions by their ids, so ours must never be freed.
_scripted: list[object] = []


def _default_device() -> torch.device | None:
    for mode in reversed(torch.overrides._get_current_function_mode_stack()):
        if isinstance(mode, torch.utils._device.DeviceContext):
            return mode.device
    return None


def _is_in_engine(operation: Operation) -> bool:
    """Whether one of autograd's own formulas called it, and no Python code."""
    caller = operation.caller
    while caller is not None and "/torch/_" in caller.f_code.co_filename:
        caller = caller.f_back
    return caller is not None and caller.f_code.co_name == "_engine_run_backward"
