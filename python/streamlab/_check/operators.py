"""This module lowers each PyTorch operator to allocations, uses and waits."""

import operator
from typing import Any

import torch

from .._observer.operation import Operation
from .._offload.tensor import Offloaded
from .._tensors import is_plain
from .sites import Callers
from .watcher import Use, Watcher

_COPIES = frozenset(("copy_", "_foreach_copy_", "_to_copy", "to"))
# By operator, its arguments that hold the indexed tensor and the indices.
_INDEXED = {
    "embedding": ("weight", "indices"),
    "index": ("self", "indices"),
    "index_put_": ("self", "indices"),
    "_index_put_impl_": ("self", "indices"),
    **dict.fromkeys(
        ("index_select", "index_copy_", "index_fill_", "index_add_"), ("self", "index")
    ),
}
_MOST_INDICES = 1024
_is_cuda = operator.attrgetter("is_cuda")


def handle(watcher: Watcher, operation: Operation) -> Any:
    """Runs an operator, and tells the watcher what it did."""
    if any(issubclass(type(x), Offloaded) for x in operation.tensors):
        return NotImplemented  # It comes back, with the weights' slots in their place.
    result = watcher.card.run(operation)
    if watcher.local.is_paused:
        return result
    tensors = operation.tensors + operation.results
    if any(map(_is_cuda, tensors)):
        _note_card_operator(watcher, operation)
    elif any(is_plain(x) and watcher.find(x.untyped_storage()) for x in tensors):
        _note_host_uses(watcher, operation, _uses(operation))
    return result


def _note_host_uses(watcher: Watcher, operation: Operation, uses: list[Use]) -> None:
    """Notes those of memory that a stream has used. Any other is the host's own affair."""
    if uses := [use for use in uses if watcher.find(use.tensor.untyped_storage())]:
        watcher.work(watcher.callers(operation.caller), None, uses)


def _has_new_results(operation: Operation) -> bool:
    return bool(operation.new_results()) or not all(map(is_plain, operation.results))


def _waits(operation: Operation) -> bool:
    """Whether the host waits for the stream, to learn something from the values."""
    return bool(operation.why_it_waits) or operation.schema.is_waiting_composite


def _uses(operation: Operation) -> list[Use]:
    """Returns the uses that are certain. An opaque operator may write more."""
    reads_values = operation.schema.reads_values
    if not (_has_new_results(operation) or operation.written or operation.is_opaque):
        # It returns a view or a number. Only what the host waits for needs the values.
        reads_values = _waits(operation)
    doubtful: set[int] = set()
    if operation.is_opaque:
        doubtful = set(map(id, operation.tensors)) - set(map(id, operation.written))
    return [
        Use.of(x, writes, is_whole)
        for x, writes, is_whole in operation.accesses()
        if (id(x) not in doubtful if writes else reads_values)
    ]


def _note_card_operator(watcher: Watcher, operation: Operation) -> None:
    name = operation.schema.aten_name
    if name == "record_stream":
        tensor, target = operation.args
        watcher.record_stream(tensor, watcher.card.handle_of(target) or 0)
        return
    callers, stream = watcher.callers(operation.caller), watcher.card.current_stream()
    watcher.stream(stream)
    if watcher.card.is_between_nodes():
        return
    # torch.tensor makes its result out of sight, and then shows it in lift_fresh.
    made = operation.results if name == "lift_fresh" else operation.new_results()
    for tensor in made:
        if tensor.is_cuda and not watcher.find(storage := tensor.untyped_storage()):
            watcher.allocate(storage, callers, stream)
    if operation.schema.may_resize:
        _note_resizing(watcher, operation, callers, stream)
    if operation.is_opaque:
        watcher.report.unseen[f"the operator {operation.name}"] += 1
    elif len(operation.plain_tensors) < len(operation.tensors):
        watcher.report.unseen["sparse tensors and subclasses of Tensor"] += 1
    uses = _uses(operation)
    on_card = [use for use in uses if use.tensor.is_cuda]
    on_host = (
        []
        if len(on_card) == len(uses)
        else [use for use in uses if not use.tensor.is_cuda]
    )
    waits = False
    if on_host and name in _COPIES:
        for tensor in {id(use.tensor): use.tensor for use in on_host}.values():
            own = [use for use in on_host if use.tensor is tensor]
            waits |= _note_transfer(watcher, operation, on_card, own)
    elif on_host:  # The host reads a number itself, and uploads indices as it waits.
        waits = name in _INDEXED and any(use.tensor.dim() for use in on_host)
        _note_host_uses(watcher, operation, on_host)
    if name in _INDEXED and watcher.has_side_streams and not watcher.is_capturing:
        on_card = _only_indexed_rows(watcher, operation, on_card)
    if on_card:
        watcher.work(callers, stream, on_card)
        if waits or _waits(operation):
            watcher.wait_for_stream(stream)


def _note_resizing(
    watcher: Watcher, operation: Operation, callers: Callers, stream: int
) -> None:
    for tensor in operation.written:
        if tensor.is_cuda and is_plain(tensor):
            buffer = watcher.find(storage := tensor.untyped_storage())
            if buffer and buffer.size != storage.nbytes():
                del buffer  # The old memory is freed before the new is taken.
                watcher.allocate(storage, callers, stream)


def _note_transfer(
    watcher: Watcher,
    operation: Operation,
    on_card: list[Use],
    on_host: list[Use],
) -> bool:
    """Notes the host's side of a copy, and returns whether the host waits for it.

    If the stream itself touches the host's memory, that is added to `on_card`.
    """
    host = on_host[0].tensor
    is_download = any(use.writes for use in on_host)
    is_blocking = not operation.arguments.get("non_blocking")
    # Memory with gaps in it goes through a pageable copy on the host.
    is_direct = host.is_contiguous() or (
        host.permute(sorted(range(host.dim()), key=host.stride)[::-1]).is_contiguous()
        and all(
            use.tensor.stride() == host.stride() for use in on_card if not use.writes
        )
    )
    if is_direct and host.is_pinned():
        on_card += on_host
        return is_blocking
    if not is_download:
        _note_host_uses(watcher, operation, on_host)
    return is_blocking or is_download


def _only_indexed_rows(
    watcher: Watcher, operation: Operation, uses: list[Use]
) -> list[Use]:
    """Narrows the uses of an indexed tensor, so that disjoint rows don't conflict."""
    indexed, indices = (
        operation.arguments[key] for key in _INDEXED[operation.schema.aten_name]
    )
    dimension = operation.arguments.get("dim", 0)
    if isinstance(indices, (list, tuple)):
        given = [(i, x) for i, x in enumerate(indices) if x is not None]
        if len(given) != 1:
            return uses
        dimension, indices = given[0]
    is_small = indices.numel() <= _MOST_INDICES and indexed.dim() and indexed.numel()
    if not is_small or indices.dtype not in (torch.int32, torch.int64):
        return uses
    size, _, shape, strides = Use.of(indexed, writes=False).layout
    shape, strides = list(shape), list(strides)
    count, shape[dimension] = shape[dimension], 1
    offsets = {
        indexed.storage_offset() + index % count * strides[dimension]
        for index in watcher.card.peek(indices.flatten())
    }
    return [use for use in uses if use.tensor is not indexed] + [
        Use(indexed, use.writes, (size, offset, shape, strides))
        for use in uses
        if use.tensor is indexed
        for offset in offsets
    ]
