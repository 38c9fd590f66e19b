"""BlockSwap keeps evenly spaced blocks on the card, and uploads the others on a side stream.

It is the best policy that offloading tools have published. Each block is one pinned
buffer and one copy, and the uploads for the next call start during this one.
"""

import functools
from collections.abc import Sequence

import streamlab_peer as peer
import torch
from torch import nn

SLOTS = 2
ALIGNMENT = 512


def _padded(tensor: torch.Tensor) -> int:
    return int(-(-tensor.nbytes // ALIGNMENT) * ALIGNMENT)


def _bytes_of(module: nn.Module) -> int:
    return sum(map(_padded, module.parameters()))


def _views(block: nn.Module, memory: torch.Tensor) -> list[torch.Tensor]:
    views, offset = [], 0
    for weight in block.parameters():
        flat = memory[offset : offset + weight.nbytes].view(weight.dtype)
        views.append(flat.view(weight.shape))
        offset += _padded(weight)
    return views


def choose_streamed(sizes: Sequence[int], room: int) -> list[int]:
    """Returns the fewest evenly spaced blocks that leave room for the rest and the slots."""
    for count in range(SLOTS, len(sizes) + 1):
        chosen = [(2 * i + 1) * len(sizes) // (2 * count) for i in range(count)]
        streamed = [sizes[i] for i in chosen]
        if sum(sizes) - sum(streamed) + SLOTS * max(streamed) <= room:
            return chosen
    raise peer.Unsupported("the budget has no room for two blocks")


class BlockSwap:
    """It moves `model` to the card in place. `blocks` are in the order of their calls."""

    def __init__(
        self, model: nn.Module, blocks: Sequence[nn.Module], budget: int
    ) -> None:
        sizes = [_bytes_of(block) for block in blocks]
        room = budget - (_bytes_of(model) - sum(sizes))
        streamed = [blocks[i] for i in choose_streamed(sizes, room)]
        slot_bytes = max(map(_bytes_of, streamed))
        self._slots = [
            torch.empty(slot_bytes, dtype=torch.uint8, device="cuda")
            for _ in range(SLOTS)
        ]
        self._weights = [list(block.parameters()) for block in streamed]
        self._views = [[_views(x, slot) for slot in self._slots] for x in streamed]
        self._pinned = []
        for i, block in enumerate(streamed):
            pinned = torch.empty(_bytes_of(block), dtype=torch.uint8, pin_memory=True)
            for view, weight in zip(_views(block, pinned), self._weights[i]):
                view.copy_(weight.detach())
            self._pinned.append(pinned)
            self._point(i, slot=0)
            block.register_forward_pre_hook(functools.partial(self._before, i))
            block.register_forward_hook(self._after)
        model.cuda()
        self._side = torch.cuda.Stream()
        self._uploaded = [torch.cuda.Event() for _ in range(SLOTS)]
        self._turn = 0  # How many streamed blocks have run.
        for turn in range(SLOTS):
            self._upload(turn)

    def _point(self, block: int, slot: int) -> None:
        for weight, view in zip(self._weights[block], self._views[block][slot]):
            weight.data = view

    def _upload(self, turn: int) -> None:
        source, slot = self._pinned[turn % len(self._pinned)], turn % SLOTS
        self._side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._side):
            self._slots[slot][: len(source)].copy_(source, non_blocking=True)
            self._uploaded[slot].record()

    def _before(self, block: int, *_: object) -> None:
        self._uploaded[self._turn % SLOTS].wait()
        self._point(block, self._turn % SLOTS)

    def _after(self, *_: object) -> None:
        self._upload(self._turn + SLOTS)
        self._turn += 1
