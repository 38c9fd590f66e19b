"""This module lists a model's tensors, and says which stay on the card as they are."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from torch import nn

from .._transfer.options import ALIGNMENT
from . import planner
from .store import too_small
from .tensor import LinearWeight, Offloaded

# A weight under this size costs the host more to stream than its room is worth. Vectors
# always stay, and other small weights may take a share of the budget.
_SMALL_BYTES = 1 << 20
_SHARE_FOR_SMALL = 0.01
# PyTorch's allocator rounds each tensor up to a block, and a large one to a segment.
_BLOCK_BYTES = 512
_SEGMENT_BYTES = 2 << 20
# In inference, one operator reads all the weights of such a layer.
_FUSED_LAYERS = nn.MultiheadAttention, nn.TransformerEncoderLayer


@dataclass(eq=False)
class Entry:
    """An Entry is one parameter or buffer, however many modules share it."""

    name: str
    tensor: torch.Tensor
    places: list[tuple[nn.Module, str]] = field(default_factory=list)
    is_in_fused_layer: bool = False

    @property
    def is_parameter(self) -> bool:
        module, key = self.places[0]
        return key in module._parameters

    @property
    def allocated_bytes(self) -> int:
        return int(-(-self.tensor.nbytes // _BLOCK_BYTES) * _BLOCK_BYTES)

    @property
    def stand_in_class(self) -> type:
        # A fused layer gives up its fast path if a weight has a __torch_function__.
        is_linear = any(isinstance(module, nn.Linear) for module, _ in self.places)
        return LinearWeight if is_linear and not self.is_in_fused_layer else Offloaded

    @property
    def must_stay(self) -> bool:
        # cuDNN wants a recurrent layer's weights side by side. Batch norm writes its
        # buffers, and its operator doesn't say so.
        if any(isinstance(module, nn.RNNBase) for module, _ in self.places):
            return True
        if self.tensor.dim() <= 1:
            return not self.is_parameter or self.tensor.nbytes < _SMALL_BYTES
        return not self.tensor.numel()


def entries_of(model: nn.Module) -> list[Entry]:
    found: dict[int, Entry] = {}
    for prefix, module in model.named_modules():
        for key, tensor in (*module._parameters.items(), *module._buffers.items()):
            if tensor is not None:
                entry = Entry(f"{prefix}.{key}".lstrip("."), tensor)
                found.setdefault(id(tensor), entry).places.append((module, key))
    for module in model.modules():
        for tensor in module.parameters() if isinstance(module, _FUSED_LAYERS) else ():
            found[id(tensor)].is_in_fused_layer = True
    return list(found.values())


def total_bytes(entries: list[Entry]) -> int:
    """Returns what the model would take on the card.

    Pruning and the older weight norm keep the weight that they compute beside its source.
    """
    computed = (
        entry
        for entry in entries
        for module, key in entry.places
        if torch.is_tensor(vars(module).get(re.sub("_(orig|v)$", "", key)))
    )
    return sum(entry.allocated_bytes for entry in (*entries, *computed))


def divide(
    model: nn.Module, entries: list[Entry], budget: int
) -> tuple[list[Entry], int]:
    """Returns the entries that go into a Store, and the size of its memory.

    Raises:
        ValueError: The budget can't hold the largest layer.
    """
    total = total_bytes(entries)
    if total <= budget:
        return [], 0
    stored = [entry for entry in entries if not entry.must_stay]
    staying = total - sum(entry.allocated_bytes for entry in stored)
    sizes = [entry.tensor.nbytes for entry in stored]
    layers = list(_layers_of(model, stored))
    least = planner.least_budget(sizes, [planner.untimed(x) for _, x in layers])
    size = budget - staying
    if size < least:
        what = "the weights that must stay on the card"
        if stored:
            name, _ = max(layers, key=lambda layer: sum(sizes[i] for i in layer[1]))
            what = f"the largest layer, `{name}`, beside the weights that always stay"
        raise too_small(budget, min(staying + least, total), what)
    floor, small = max(least, size * (1 - _SHARE_FOR_SMALL)), set()
    for entry in sorted(stored, key=lambda entry: entry.allocated_bytes):
        if entry.tensor.nbytes < _SMALL_BYTES and size - entry.allocated_bytes >= floor:
            small.add(entry)
            size -= entry.allocated_bytes
    # A small budget can't spare a segment's worth of rounding.
    is_large = size >= max(least + _SEGMENT_BYTES, 32 * _SEGMENT_BYTES)
    size -= size % (_SEGMENT_BYTES if is_large else ALIGNMENT)
    return [entry for entry in stored if entry not in small], size


def _layers_of(
    model: nn.Module, entries: list[Entry]
) -> Iterator[tuple[str, list[int]]]:
    """Yields the sets of `entries` that one operator is known to read, each with a name."""
    numbers = {id(entry.tensor): i for i, entry in enumerate(entries)}
    for name, module in model.named_modules():
        is_fused = isinstance(module, _FUSED_LAYERS)
        if is_fused or {"weight", "bias"} == module._parameters.keys():
            ids = map(id, module.parameters(recurse=is_fused))
            yield name or "the model", [numbers[i] for i in ids if i in numbers]
    for number, entry in enumerate(entries):
        yield entry.name, [number]


def refuse_immovable(model: nn.Module, entries: list[Entry]) -> None:
    for name, module in model.named_modules():
        name = f"the module `{name}`" if name else "the model"
        if isinstance(module, torch.jit.ScriptModule):
            raise TypeError(f"{name} is TorchScript, whose weights can't be offloaded")
        if any(isinstance(x, torch.ScriptObject) for x in vars(module).values()):
            raise TypeError(f"{name} has quantised weights, which can't be offloaded")
    for entry in entries:
        if problem := _problem_of(entry.tensor):
            raise TypeError(f"`{entry.name}` can't be offloaded, since {problem}")


def _problem_of(tensor: torch.Tensor) -> str:
    if isinstance(tensor, Offloaded):
        return "it already is, as part of another model"
    if nn.parameter.is_lazy(tensor):
        return "it has no shape yet. Call the model once first"
    if type(tensor) not in (torch.Tensor, nn.Parameter):
        return f"it is a {type(tensor).__name__}, and not a plain tensor"
    if tensor.is_meta:
        return "it is on the meta device, and has no values. Load them first"
    if tensor.is_quantized:
        return "it is quantised"
    if tensor.is_nested or tensor.layout != torch.strided:
        return "it is sparse or nested"
    return ""
