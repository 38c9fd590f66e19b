"""A job for --job=examples/jobs/towers.py:make: four small MLPs on one input."""

from collections.abc import Callable

import torch
from torch import nn


def make(
    batch: int, device: torch.device
) -> tuple[Callable[..., torch.Tensor], tuple[torch.Tensor]]:
    towers = [
        nn.Sequential(nn.Linear(256, 256), nn.GELU(), nn.Linear(256, 64)).to(device)
        for _ in range(4)
    ]

    def forward(x: torch.Tensor) -> torch.Tensor:
        with torch.no_grad():
            return torch.cat([tower(x) for tower in towers], dim=1)

    return forward, (torch.randn(batch, 256, device=device),)
