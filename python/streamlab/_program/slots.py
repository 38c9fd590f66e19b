"""The places where a call can put another tensor, or None."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch


@dataclass(frozen=True)
class Slot:
    """A place that holds a tensor, or None."""

    identity: tuple[int, int, str]
    owner: Any = field(compare=False)

    def get(self) -> torch.Tensor | None:
        raise NotImplementedError

    def set(self, tensor: torch.Tensor | None) -> None:
        raise NotImplementedError


class Gradient(Slot):
    def get(self) -> torch.Tensor | None:
        return self.owner.grad

    def set(self, tensor: torch.Tensor | None) -> None:
        self.owner.grad = tensor


class Attribute(Slot):
    """`owner` is a module's buffers, or the attributes of a module or a GradScaler."""

    def get(self) -> torch.Tensor | None:
        return self.owner.get(self.identity[2])

    def set(self, tensor: torch.Tensor | None) -> None:
        self.owner[self.identity[2]] = tensor


class OptimizerState(Slot):
    def get(self) -> torch.Tensor | None:
        optimizer, parameter = self.owner
        return optimizer.state.get(parameter, {}).get(self.identity[2])

    def set(self, tensor: torch.Tensor | None) -> None:
        optimizer, parameter = self.owner
        state = optimizer.state[parameter]
        state[self.identity[2]] = tensor
        if tensor is None:
            del state[self.identity[2]]
        if not state:
            del optimizer.state[parameter]


Bindings = Mapping[Slot, torch.Tensor | None]
