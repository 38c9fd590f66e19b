"""An Offloaded tensor stands in a model for one weight, or for a view of one.

It says that it is on the card, and has no memory. PyTorch hands it every operator that
it takes part in, wherever that is called, and it then has the Store bring the weight.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import torch
from torch.overrides import enable_reentrant_dispatch

from .._tensors import View, map_leaves, tensors_in
from .._uncompiled import never_compiled
from .store import Store

_LINEAR = torch.nn.functional.linear
_UNDECLARED_WRITES = "running_mean", "running_var"
_call = operator.methodcaller("__call__")
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


class Source(NamedTuple):
    store: Store
    weight: int
    meta: torch.Tensor  # It has the view's type, shape, strides and offset.


class Offloaded(torch.Tensor):  # type: ignore[misc]
    _source: Source

    # Code that chooses its path by has_torch_function must choose as for a plain tensor.
    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    @never_compiled
    def __torch_dispatch__(
        cls, op: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return _handler(op)(op, args, kwargs or {})

    @property
    def data(self) -> torch.Tensor:
        return torch._C.TensorBase.data.__get__(self)

    @data.setter
    def data(self, value: torch.Tensor) -> None:
        # `weight.data += x` writes in place, and then assigns the same view.
        if not (isinstance(value, Offloaded) and _place(value) == _place(self)):
            raise RuntimeError(
                "an offloaded weight can't be given other memory. Change it in place, "
                "as with weight.data.copy_(x), or call streamlab.undo_offload(model) "
                "first."
            )

    def data_ptr(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError(
            "an offloaded weight has no lasting address, so only PyTorch's operators "
            "can read it. Pass a .clone() or .cpu() of it, or call "
            "streamlab.undo_offload(model) first."
        )

    untyped_storage = __dlpack__ = data_ptr

    def _copy_to(self, device: torch.device | str) -> torch.Tensor:
        values = self.detach().to(device, copy=True)
        if isinstance(self, torch.nn.Parameter):
            return torch.nn.Parameter(values, self.requires_grad)
        return values

    def tolist(self) -> Any:
        return self.detach().cpu().tolist()

    def __repr__(self, **_: Any) -> str:
        shape = ", ".join(map(str, self.shape))
        return f"<offloaded {self.dtype}[{shape}] for {self.device}>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        """It is saved as a tensor on the host, so that loading it needs no room."""
        return self._copy_to("cpu").__reduce_ex__(protocol)

    def __deepcopy__(self, memo: dict[int, Any]) -> torch.Tensor:
        return self._copy_to(self.device)


class LinearWeight(Offloaded):
    """A LinearWeight is an Offloaded tensor with a short cut through `linear`.

    As two operators, a transpose and a product, that costs the host twice as much.
    """

    @classmethod
    @never_compiled
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            if function is _LINEAR and not kwargs and _is_simple(*args):
                return _linear(*args)
            if len(types) == 1:
                return function(*args, **kwargs or {})
            # Another subclass takes part, and must get its turn.
            args, kwargs = map_leaves(_without_short_cut, [args, kwargs or {}])
        return function(*args, **kwargs)


def _is_simple(x: torch.Tensor, _: torch.Tensor, bias: Any = None) -> bool:
    """Whether `linear` may be given the slot itself, which nothing must keep."""
    return bool(
        type(x) is torch.Tensor
        and (bias is None or type(bias) in (torch.Tensor, torch.nn.Parameter))
        and not torch.is_grad_enabled()
        and not torch._C._is_tracing()
    )


def _linear(x: torch.Tensor, weight: Offloaded, bias: Any = None) -> Any:
    source = weight._source

    def run(offsets: dict[int, int]) -> Any:
        values = _values(source, offsets)
        if weight.requires_grad:  # PyTorch chooses its kernel by this too.
            values = values.detach().requires_grad_()
            _stop_autocast_cache()
        return _LINEAR(x, values, bias)

    return source.store.run([source.weight], (), run)


def _without_short_cut(value: Any) -> Any:
    if type(value) is LinearWeight:
        value = value.view_as(value)
        value.__class__ = Offloaded
    return value


def _values(source: Source, offsets: dict[int, int]) -> torch.Tensor:
    """Returns a plain tensor on the slot that the weight is in."""
    store, weight, meta = source
    start = offsets[weight] // meta.itemsize + meta.storage_offset()
    values = store.typed(meta.dtype).as_strided(meta.shape, meta.stride(), start)
    return _with_bits_of(meta, values)


@functools.cache
def guard_data_setter() -> torch.library.Library:
    """Makes `plain.data = offloaded` raise. It would leave `plain` with no memory.

    That assignment reaches neither of a subclass's hooks, but it does ask this operator.
    """
    op = torch.ops.aten._has_compatible_shallow_copy_type.default

    def is_compatible(target: torch.Tensor, value: torch.Tensor) -> Any:
        if isinstance(value, Offloaded) and not isinstance(target, Offloaded):
            raise RuntimeError(  # noqa: TRY004
                "another tensor can't take an offloaded weight as its .data. Give it a "
                ".clone() of the weight."
            )
        return op._op_dk(_COMPOSITE, target, value)

    library = torch.library.Library("aten", "IMPL")
    library.impl(
        op, is_compatible, "PythonTLSSnapshot"
    )  # Only subclasses have this key.
    return library


def _place(tensor: Offloaded) -> object:
    store, weight, meta = tensor._source
    return store, weight, View.of(meta)


def shell(kind: type, meta: torch.Tensor, device: torch.device) -> Offloaded:
    """Returns a tensor with no memory, which is like `meta` but for its device."""
    tensor: Offloaded = torch.Tensor._make_wrapper_subclass(
        kind,
        meta.shape,
        meta.stride(),
        meta.storage_offset(),
        dtype=meta.dtype,
        device=device,
    )
    return tensor


def offloaded(
    store: Store, weight: int, meta: torch.Tensor, kind: type = Offloaded
) -> Offloaded:
    # A view shares its weight's version counter, which an inference tensor can't do.
    with torch._C._InferenceMode(False):
        tensor = shell(kind, meta, store.device)
    tensor._source = Source(store, weight, meta)
    torch._C._set_throw_on_mutable_data_ptr(tensor)  # C++ extensions then raise too.
    _with_bits_of(meta, tensor)
    return tensor


def _with_bits_of(model: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    if model.is_conj():
        torch._C._set_conj(tensor, True)
    if model.is_neg():
        torch._C._set_neg(tensor, True)
    return tensor


Handler = Callable[[Any, Any, dict[str, Any]], Any]


@functools.cache
def _handler(op: Any) -> Handler:
    def has_kernel(*keys: str) -> bool:
        has = torch._C._dispatch_has_kernel_for_dispatch_key
        return any(has(op.name(), key) for key in keys)

    arguments = op._schema.arguments
    writes = [
        (i, argument.name)
        for i, argument in enumerate(arguments)
        if (argument.alias_info and argument.alias_info.is_write)
        or argument.name in _UNDECLARED_WRITES
    ]
    has_autocast = has_kernel("AutocastCUDA", "AutocastCPU")
    compute = functools.partial(_compute, op, writes)
    if has_kernel(_COMPOSITE.name) and not has_kernel("CUDA", "CPU"):
        return functools.partial(_decompose, has_autocast, compute)
    if (
        "c10d" in op.namespace
    ):  # A collective goes on using the memory after it returns.
        return _refuse
    if op.namespace != "aten":
        as_called = functools.partial(_as_called, has_autocast, op)
        return functools.partial(_compute, as_called, writes)
    name = op._opname
    if name == "detach_":
        return lambda op, args, kwargs: args[0]
    if name == "record_stream":  # The Store keeps track of streams itself.
        return lambda op, args, kwargs: None
    if op.is_view:
        return _view
    # These would see the budget's whole memory, and not the weight's own.
    if torch.Tag.inplace_view in op.tags or name.startswith("as_strided"):
        return _refuse
    if name == "_to_copy":
        return functools.partial(_convert, compute)
    if (name.endswith("_like") or name.startswith("new_")) and not writes:
        return functools.partial(_make_like, compute)
    return compute


def _refuse(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    raise RuntimeError(
        f"{op} could reshape an offloaded weight, or hold on to its memory. Use it on "
        "a .clone(), or call streamlab.undo_offload(model) first."
    )


def _as_called(has_autocast: bool, function: Any, *args: Any, **kwargs: Any) -> Any:
    """Runs an operator's body with the settings that it would have had without us."""
    with enable_reentrant_dispatch(), torch._C._AutoDispatchBelowAutograd():
        if not has_autocast:
            return function(*args, **kwargs)
        with torch._C._DisableAutocast():
            return function(*args, **kwargs)


def _decompose(
    has_autocast: bool, compute: Handler, op: Any, args: Any, kwargs: dict[str, Any]
) -> Any:
    """Runs an operator that is made of others, some of which may only make views."""
    if any(tensor.is_nested for tensor in tensors_in(args)):  # It has its own kernel.
        return compute(op, args, kwargs)
    return _as_called(has_autocast, op._op_dk, _COMPOSITE, *args, **kwargs)


def _view(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Makes views of a weight, which needs none of its values."""
    kind, (store, weight, meta) = type(args[0]), args[0]._source
    made = op(meta, *args[1:], **kwargs)
    if isinstance(made, (list, tuple)):
        return [offloaded(store, weight, view, kind) for view in made]
    if (
        op._opname == "as_strided"
        and made.numel()
        and View.of(made).byte_range()[1] > meta.untyped_storage().nbytes()
    ):
        raise RuntimeError("as_strided reaches past the end of an offloaded weight")
    return offloaded(store, weight, made, kind)


def _make_like(compute: Handler, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if len(tensors_in(args)) > 1:
        return compute(op, args, kwargs)
    store, _, meta = args[0]._source
    return op(
        meta, *args[1:], **kwargs | {"device": kwargs.get("device") or store.device}
    )


def _stop_autocast_cache() -> None:
    """Autocast would keep every converted weight on the card until its block ends.

    The block restores the setting then.
    """
    # No Python code runs between these two, so Ctrl-C can't leave the depth wrong.
    steps = torch.autocast_increment_nesting, torch.autocast_decrement_nesting
    _, depth = map(_call, steps)
    if depth:
        torch.set_autocast_cache_enabled(False)


def _convert(compute: Handler, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    _stop_autocast_cache()
    return compute(op, args, kwargs)


def _compute(
    function: Any,
    writes: list[tuple[int, str]],
    op: Any,
    args: Any,
    kwargs: dict[str, Any],
) -> Any:
    """Runs an operator on the values. `writes` has the arguments that it may change."""
    given = tensors_in([args, *kwargs.values()] if kwargs else args)
    sources = [x._source for x in given if isinstance(x, Offloaded)]
    # Two models' stores are always entered in the same order, so no threads deadlock.
    store = min((source.store for source in sources), key=id)
    written = set()
    for position, name in writes:
        is_out = position >= len(args)
        for x in tensors_in(kwargs.get(name) if is_out else args[position]):
            if isinstance(x, Offloaded) and x._source.store is store:
                if is_out:  # PyTorch may resize such an argument.
                    _refuse(op, args, kwargs)
                written.add(x._source.weight)

    def run(offsets: dict[int, int]) -> Any:
        def real(x: Any) -> Any:
            # Another model's weight goes through its own store, in the call below.
            is_ours = isinstance(x, Offloaded) and x._source.store is store
            return _values(x._source, offsets) if is_ours else x

        def lasting(x: Any) -> Any:
            """Turns a result that lies in a slot into a view of the slot's weight."""
            if not isinstance(x, torch.Tensor):
                return x
            if x.layout != torch.strided:  # Its parts may lie in one.
                return x.clone()
            if not torch._C._is_alias_of(x, store.memory):
                return x
            start = x.storage_offset() * x.itemsize
            offset, weight = max((at, w) for w, at in offsets.items() if at <= start)
            whole = store.copies[weight].meta.as_strided((0,), (1,)).view(x.dtype)
            meta = whole.as_strided(x.shape, x.stride(), (start - offset) // x.itemsize)
            return offloaded(store, weight, _with_bits_of(x, meta))

        result = function(*map_leaves(real, args), **map_leaves(real, kwargs))
        return map_leaves(lasting, result)

    weights = sorted({source.weight for source in sources if source.store is store})
    return store.run(weights, written, run)
