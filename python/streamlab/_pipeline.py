"""`pipeline` takes host tensors to the GPU, through some work, and back."""

import itertools
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from ._state.values import is_constant
from ._transfer import library
from ._transfer.layout import dense, is_dense, is_strided, view_of
from ._transfer.options import (
    ALIGNMENT,
    DEVICE_BYTES,
    Device,
    Options,
    make_options,
)

Work = Callable[[Tensor], object]
Pair = tuple[Tensor, Tensor]  # An input and its output, which may be the same.

# Pieces must be large enough to hide a call of Python. Several pageable ones must fit
# the pinned budget both ways, and a budget that outgrows the CPU's caches is slower.
_PINNED_PIECE_BYTES = 16 << 20
_PAGEABLE_PIECE_BYTES = 8 << 20
_PINNED_BYTES = 64 << 20
_LEAST_PIECES_IN_BUDGET = 4
_STORED = (Tensor, list, tuple, *map(type, ({}.values(), iter([]), iter(()))))


def pipeline(
    work: Work,
    tensors: Tensor | Iterable[Tensor],
    outputs: Tensor | Iterable[Tensor] | None = None,
    *,
    elementwise: bool = False,
    device: Device = None,
    device_bytes: int = DEVICE_BYTES,
    pinned_bytes: int = _PINNED_BYTES,
    host_threads: int = 0,
) -> list[Tensor]:
    """Gives what working on each tensor in turn would, while the copies overlap.

    Args:
        work: Gets a copy of a tensor on the device, which is valid only during the
            call. It changes that in place, or returns the result as one tensor. It runs on the
            caller's thread and current stream.
        tensors: On the host. Without `outputs`, the results replace them.
        outputs: A host tensor for each result, of any shape and dtype.
        elementwise: Says that `work` treats each element alone. It then gets flat
            pieces, and a tensor may be larger than `device_bytes`.
        device: By default the current GPU, or else the CPU, where nothing is moved.
        device_bytes: The most that tensors on their way may take.
        pinned_bytes: What pageable tensors are staged through.
        host_threads: How many stage them. 0 means about 3/4 of the cores, up to 16.

    Returns:
        The tensors that hold the results, once all are written.
    """
    options = make_options(device, device_bytes, pinned_bytes, host_threads)
    written = ("tensors", tensors) if outputs is None else ("outputs", outputs)
    results = _listed(*written)
    if _is_lazy(written[1]):
        _require_apart(written[0], results)
    if outputs is None or not _is_lazy(tensors):
        inputs = results if outputs is None else _listed("tensors", tensors)
        _require_as_many(len(inputs), results)
        _run_pairs(work, list(enumerate(zip(inputs, results))), elementwise, options)
        return results
    # The generator may refill its buffer, so each tensor is done before the next is read.
    count = 0
    for count, tensor in enumerate(tensors, 1):
        if count <= len(results):
            _check_tensor(f"tensors[{count - 1}]", tensor)
            pair = tensor, results[count - 1]
            _run_pairs(work, [(count - 1, pair)], elementwise, options)
        else:
            raise ValueError(f"there are more tensors than the {len(results)} outputs")
    _require_as_many(count, results)
    return results


def _run_pairs(
    work: Work, numbered: list[tuple[int, Pair]], elementwise: bool, options: Options
) -> None:
    pairs = []
    for i, (tensor, result) in numbered:
        _check_pair(i, tensor, result, elementwise, options)
        if tensor.numel() or result.numel():
            source = tensor.detach()
            pairs.append((source, source if result is tensor else result.detach()))
    if not options.on_gpu:
        for source, target in pairs:
            with torch.inference_mode(False):  # So that it counts its writes.
                is_direct = source is target and not source.is_inference()
                x = source if is_direct else source.clone()
            _apply(work, x, target)
    elif pairs:
        with torch.cuda.device(options.device), library.borrow(options) as prefetcher:
            # Queued copies may still be writing the tensors.
            torch.cuda.current_stream().synchronize()
            _run_all(prefetcher, work, pairs, elementwise)


def _listed(name: str, given: Tensor | Iterable[Tensor]) -> list[Tensor]:
    tensors = [given] if isinstance(given, Tensor) else list(given)
    for i, tensor in enumerate(tensors):
        _check_tensor(f"{name}[{i}]", tensor)
    return tensors


def _check_tensor(name: str, tensor: Tensor) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} is a {type(tensor).__name__}, not a tensor")
    if not tensor.is_cpu:
        raise ValueError(f"{name} is on {tensor.device}, not on the host")
    if not is_strided(tensor):
        raise ValueError(f"{name} is sparse, nested or quantized")


def _is_lazy(given: object) -> bool:
    """Whether reading it runs code, which may reuse the memory of what it gave before."""
    return not isinstance(given, _STORED)


def _require_apart(name: str, tensors: list[Tensor]) -> None:
    """Tensors with gaps may interleave, so only their first bytes count."""
    spans = sorted(
        (t.data_ptr(), t.nbytes if is_dense(t) else 1, i)
        for i, t in enumerate(tensors)
        if t.numel()
    )
    for (start, size, i), (following, _, j) in itertools.pairwise(spans):
        if following < start + size:
            raise ValueError(
                f"{name}[{i}] and {name}[{j}] share memory, as when a generator refills "
                "one buffer, so one result would overwrite the other. Yield new tensors, "
                "or give a list of outputs. To work on a tensor twice, pass a list"
            )


def _require_as_many(inputs: int, results: list[Tensor]) -> None:
    if inputs != len(results):
        raise ValueError(f"there are {inputs} tensors, and {len(results)} outputs")


def _check_pair(
    i: int, tensor: Tensor, result: Tensor, elementwise: bool, options: Options
) -> None:
    if elementwise and tensor.shape != result.shape:
        raise ValueError(
            f"the work is elementwise, but tensors[{i}] has the shape "
            f"{tuple(tensor.shape)} and its output {tuple(result.shape)}"
        )
    if not elementwise and options.on_gpu:
        size = max(tensor.nbytes, result.nbytes)
        cure = ", or pass elementwise=True if the work allows splitting it"
        options.require_room(f"tensors[{i}]", size, cure)


def _run_all(
    prefetcher: library.Prefetcher, work: Work, pairs: list[Pair], elementwise: bool
) -> None:
    """A pair that needs copies on the host runs alone, since others may alias it."""
    direct: list[Pair] = []
    for tensor, result in pairs:
        if is_dense(tensor) and _can_write(tensor, result, elementwise):
            direct.append((tensor, result))
            continue
        _run_dense(prefetcher, work, direct, elementwise)
        direct = []
        source = dense(tensor)
        if tensor is result:
            target = source
        elif _can_write(source, result, elementwise):
            target = result
        else:
            target = torch.empty_like(
                source if elementwise else result, dtype=result.dtype
            )
        _run_dense(prefetcher, work, [(source, target)], elementwise)
        if target is not result:
            result.copy_(target)
    _run_dense(prefetcher, work, direct, elementwise)


def _can_write(source: Tensor, target: Tensor, elementwise: bool) -> bool:
    """Whether the results of a dense `source` can go straight to `target`."""
    if source is target:
        return True
    if not is_dense(target) or (elementwise and source.stride() != target.stride()):
        return False
    gap = target.data_ptr() - source.data_ptr()
    apart = gap >= source.nbytes or -gap >= target.nbytes
    return bool(apart or (gap == 0 and source.nbytes == target.nbytes))


def _run_dense(
    prefetcher: library.Prefetcher, work: Work, pairs: list[Pair], elementwise: bool
) -> None:
    items: list[library.Item] = []
    pieces: list[tuple[Tensor, Tensor, int]] = []  # With the elements of each.
    for source, target in pairs:
        torch.autograd.graph.increment_version(target)
        start, end = source.data_ptr(), target.data_ptr()
        if not elementwise:
            items.append((start, source.nbytes, end, target.nbytes))
            pieces.append((source, target, 0))
            continue
        up, down, total = source.itemsize, target.itemsize, source.numel()
        step = _piece_bytes(prefetcher.options, source, target) // max(up, down)
        for first in range(0, total, step):
            count = min(step, total - first)
            items.append(
                (start + first * up, count * up, end + first * down, count * down)
            )
            pieces.append((source, target, count))

    def work_on(index: int, offset: int) -> None:
        source, target, count = pieces[index]

        def view(host: Tensor) -> Tensor:
            shape = ((count,), (1,)) if elementwise else (host.shape, host.stride())
            return view_of(prefetcher.memory, offset, host.dtype, *shape)

        with torch.inference_mode(False):  # So that it counts its writes.
            x = view(source)
        _apply(work, x, x if source is target else view(target))

    if items:
        prefetcher.run(items, work_on)


def _piece_bytes(options: Options, source: Tensor, target: Tensor) -> int:
    most = options.device_bytes // _LEAST_PIECES_IN_BUDGET // ALIGNMENT * ALIGNMENT
    # is_pinned asks the driver, which a small tensor can do without.
    large = max(source.nbytes, target.nbytes) > _PAGEABLE_PIECE_BYTES
    pinned = large and source.is_pinned() and target.is_pinned()
    return min(most, _PINNED_PIECE_BYTES if pinned else _PAGEABLE_PIECE_BYTES)


def _apply(work: Work, x: Tensor, out: Tensor) -> None:
    """Leaves the result in `out`, which may share memory with `x`."""
    in_place = out is x
    if in_place:
        out = x.detach()  # The work may assign to x.data.
    version = x._version
    result = work(x)
    is_changed = x._version != version
    if not isinstance(result, Tensor):
        if result is not None and not (is_changed and is_constant(result)):
            raise TypeError(
                f"the work returns a {type(result).__name__}. Return one tensor, as in "
                "`lambda x: torch.sort(x).values`, or work in place and return None"
            )
        result = x
    if in_place and result is x and x.dtype == out.dtype and x.is_set_to(out):
        return
    fits = result.shape == out.shape and result.dtype in (x.dtype, out.dtype)
    if is_changed and not fits and _shares_storage(result, x):
        result = x  # It was changed in place through a view.
    if result.shape != out.shape or not torch.can_cast(result.dtype, out.dtype):
        raise ValueError(
            f"the work's result is {result.dtype} of shape {tuple(result.shape)}, and its "
            f"output is {out.dtype} of shape {tuple(out.shape)}"
        )
    if _shares_storage(result, out):
        if result.dtype == out.dtype and result.is_set_to(out) and is_dense(result):
            return
        result = result.clone()
    out.detach().copy_(result.detach())


def _shares_storage(a: Tensor, b: Tensor) -> bool:
    return bool(a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr())
